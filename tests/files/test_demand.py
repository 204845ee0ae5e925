"""Demand files as people save them. All data is synthetic."""

import datetime as dt
import gzip
import math
import zipfile

import polars as pl
import pytest
import xlsxwriter

from forecastai.core.errors import InputError
from forecastai.core.panel import to_date
from forecastai.files.demand import read_demand
from forecastai.files.formats import delimited
from forecastai.files.options import ReadOptions

HEADER = "unique_id,date,qty\n"
ROWS = [
    ("007", "2024-01-01", 1200.5),
    ("007", "2024-02-01", 7),
    ("NA", "2024-01-01", 3),
    ("NA", "2024-02-01", 0),
]
PLAIN = HEADER + "007,2024-01-01,1200.5\n007,2024-02-01,7\nNA,2024-01-01,3\nNA,2024-02-01,0\n"


def rows_of(path, **options):
    demand = read_demand(path, ReadOptions(**options))
    return [
        (demand.ids[series], str(to_date(day)), None if math.isnan(qty) else qty)
        for series, day, qty in zip(demand.series, demand.dates, demand.values, strict=True)
    ]


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "sales.csv").write_bytes(text.encode(encoding))
        return tmp_path / "sales.csv"

    return save


@pytest.fixture
def workbook(tmp_path):
    def workbook(corner=(0, 0), **tables):
        with xlsxwriter.Workbook(tmp_path / "sales.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
            for name, rows in tables.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
        return tmp_path / "sales.xlsx"

    return workbook


@pytest.fixture(params=[delimited.BLOCK_CHARS, 10], ids=["one block", "a block a row"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", request.param)


SAME = {
    "plain": PLAIN,
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal comma": "sep=;\n" + PLAIN.replace(",", ";").replace("1200.5", "1.200,5"),
    "thousands": PLAIN.replace("1200.5", '"1,200.5"'),
    "spaces": PLAIN.replace(",", " , ").replace(" 007", ' "007"'),
    "spare separator": PLAIN.replace("\n", ",\n").replace("qty,", "qty"),
    "titles and captions": "Sales, by item\nDate,2024-03-05\n\n"
    + PLAIN
    + ",,\n \nTotal,,1210.5\nSource: ERP\n",
    "filters and subtotals": "Item:,all,Period:,2024\n\n" + PLAIN + "NA Total,,3\n",
    "usual names": PLAIN.replace(HEADER, " SKU ,Month,Units\n"),
    "unknown names": PLAIN.replace(HEADER, "Report\nwhat,when,how many\n"),
    "across": "item,Jan 2024,Feb-24,Total\n007,1200.5,7,1207.5\nNA,3,0,3\nTotal,1203.5,7,1210.5\n",
    "across, two header rows": "Code,,\n,2024-01,2024-02\n007,1200.5,7\nNA,3,0\n",
    "across, numbered id header": "3PL ref,2024-01,2024-02\n007,1200.5,7\nNA,3,0\n",
    "per item": "Month,007,NA,Total\n2024-01,1200.5,3,1203.5\n2024-02,7,0,7\n",
    "Jahr and Monat": "Artikelnummer;Jahr;Monat;Absatz\n"
    "007;2024;1;1200,5\n007;2024;2;7\nNA;2024;1;3\nNA;2024;2;0\n",
    "quantity beside money": PLAIN.replace("\n", ",9,EA\n").replace("qty,9,EA", "OrderQty,Value,Units"),
    "across, with a quarter": "item,2024-01-01,Feb 2024,Q1 2024\n007,1200.5,7,1207.5\nNA,3,0,3\n",
    "dated totals": PLAIN + "Total,2024-01-01,1203.5\nTotal,2024-02-01,7\n",
    "year and month": "sku,year,month,y\n007,2024,1,1200.5\n007,2024,2,7\nNA,2024,Jan,3\nNA,2024,FEV,0\n",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_rows(save, form, any_blocks):
    assert sorted(rows_of(save(SAME[form]))) == ROWS


def test_one_line_says_what_was_understood(save):
    path = save("sku;week;units;price\nA;13.01.2024;1,5;2\nA;20.01.2024;;2\nEnd of report\n")
    assert read_demand(path, ReadOptions()).understood == (
        "Read sales.csv: text with semicolons; long, id 'sku', date 'week', quantity 'units', "
        "not using 'price'; dates day first; decimal comma; 1 series, 2 rows "
        "from 2024-01-13 to 2024-01-20, 1 empty cell; "
        "left out 1 row of notes or totals (from row 4, 'End of report')."
    )


def test_ids_stay_text_and_rows_keep_their_order(save, any_blocks):
    cells = ["1E5", '12" pipe', '"a,\nb"', "null", "Cafe\u0301\u00a0B", '3" nail', "#1"]
    rows = rows_of(save(HEADER + "".join(f"{cell},2024-01-01,1\n" for cell in cells)))
    assert [row[0] for row in rows] == ["1E5", '12" pipe', "a,\nb", "null", "Café B", '3" nail', "#1"]


def test_a_file_without_ids_is_one_series(save):
    path = save("when,bottles\n1964-01,5\n1964-02,6\n")
    assert rows_of(path)[0] == ("sales", "1964-01-01", 5)
    assert rows_of(path, series_name="wine")[1] == ("wine", "1964-02-01", 6)


def test_repeated_item_headers_take_their_group(save):
    rows = rows_of(save(",North,,South\n,cars,vans,cars\n2024-01,1,2,3\n2024-02,4,5,\n"))
    assert [row[0] for row in rows] == ["North/cars", "North/vans", "South/cars", "North/cars", "North/vans"]


def test_options_name_the_columns(save):
    path = save("ANO;MÊS;UF;PRODUTO;VENDAS\n2012;DEZ;ACRE;ÓLEO;1,5\n", "cp1252")
    options = {"id_columns": ("uf", "#4"), "date_columns": ("ANO", "MÊS"), "qty_columns": ("VENDAS",)}
    assert rows_of(path, encoding="cp1252", **options) == [("ACRE/ÓLEO", "2012-12-01", 1.5)]
    with pytest.raises(InputError, match="--encoding"):
        rows_of(path, **options)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-03"], "2024-03-01"),
        (["Mar. 2024"], "2024-03-01"),
        (["März 2024"], "2024-03-01"),
        (["03/2024"], "2024-03-01"),
        (["2024-W09"], "2024-02-26"),
        (["2024 Q2"], "2024-04-01"),
        (["2024"], "2024-01-01"),
        (["45352"], "2024-03-01"),
        (["20240301"], "2024-03-01"),
        (["Friday, March 1st, 2024"], "2024-03-01"),
        (["01-Mar-24"], "2024-03-01"),
        (["2024-03-01T23:30:00-05:00"], "2024-03-01"),
        (["03/01/2024", "13/01/2024"], "2024-01-03"),
        (["03/01/2024 9:15 PM", "03/13/2024 1:00 AM"], "2024-03-01"),
        (["01/11/2023", "01/12/2023", "01/01/2024"], "2023-11-01"),
        (["11/01/2023", "12/01/2023", "01/01/2024"], "2023-11-01"),
        (["24-01-17", "24-01-24", "24-01-31"], "2024-01-17"),
        (["202411", "202412", "202501"], "2024-11-01"),
        (["202409", "202413"], "2024-02-26"),
    ],
)
def test_dates(save, cells, first, any_blocks):
    path = save(HEADER + "".join(f'A,"{cell}",1\n' for cell in cells))
    assert rows_of(path)[0][1] == first


def test_weeks_that_look_like_months(save):
    assert rows_of(save(HEADER + "A,2024-09,1\n"), date_order="yw") == [("A", "2024-02-26", 1)]
    for across, order in (("2024-03,2024-13", "yw"), ("202403,202413", None)):
        rows = rows_of(save(f"sku,{across}\nA,1,2\n"), date_order=order)
        assert [row[1] for row in rows] == ["2024-01-15", "2024-03-25"]


@pytest.mark.parametrize(
    ("header", "cells", "date"),
    [
        ("week", "2024-09", "2024-02-26"),
        ("week", "202409", "2024-02-26"),
        ("Year,Week", "2024,9", "2024-02-26"),
        ("Year,Week No", "2024,9", "2024-02-26"),
        ("Jahr,KW", "2024,9", "2024-02-26"),
        ("Calendar Week", "09.2024", "2024-02-26"),
        ("Delivery Week", "09.2024", "2024-02-26"),
        ("quarter,year", "4,2024", "2024-10-01"),
        ("quarter", "2024-04", "2024-04-01"),
        ("day,month,year", "2,3,2024", "2024-03-02"),
    ],
)
def test_a_header_says_what_a_period_counts(save, header, cells, date):
    assert rows_of(save(f"sku,{header},qty\nA,{cells},1\n")) == [("A", date, 1)]


def test_dates_that_are_regular_either_way_need_the_option(save):
    path = save(HEADER + "".join(f"A,01/{n:02}/2024,1\n" for n in range(1, 13)))
    with pytest.raises(
        InputError, match=r"'01/02/2024'.*--date-order dmy \(2024-02-01\) or --date-order mdy"
    ):
        rows_of(path)
    assert rows_of(path, date_order="mdy")[1][1] == "2024-01-02"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1.234", "7", "1.234.567"], [1234, 7, 1234567]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1\u00a0234,5", "1'000", "1,5E3"], [1234.5, 1000, 1500]),
        (["(12)", "12-", "\u22123", "1e3"], [-12, -12, -3, 1000]),
        (["", "NaN", "#N/A", "inf"], [None, None, None, math.inf]),
    ],
)
def test_numbers(save, cells, values, any_blocks):
    path = save("sku;date;qty\n" + "".join(f"{n};2024-01-01;{cell}\n" for n, cell in enumerate(cells)))
    assert [row[2] for row in rows_of(path)] == values


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_mark_in_doubt_needs_the_option(save, cell, point, comma):
    path = save(f"sku;date;qty\nA;2024-01-01;{cell}\n")
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        rows_of(path)
    assert [rows_of(path, decimal=mark)[0][2] for mark in ("point", "comma")] == [point, comma]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows below the header"),
        ("A,2024-01-01,5\nA,2024-02-01,6\nA,2024-03-01,6\n", "needs a header row"),
        (PLAIN + "B,2024-02-30,5\n", "row 6: '2024-02-30' is not a date"),
        (HEADER + "A,2024-12,1\nA,2024-13,1\n", "row 3: '2024-13' is not a month.*--date-order yw"),
        (PLAIN + "B,2024-0", "row 6: '2024-0' is not a date"),
        (PLAIN + "B,2402-12-31,5\n", "row 6: '2402-12-31' is not a date"),
        (PLAIN + "B,,5\n", "row 6: the date is missing"),
        (PLAIN + "B,soon,about 5\n", "row 6: 'soon' is not a date"),
        ("a,b,c\nA,soon,4\nA,2024-01-01,5\nA,2024-02-01,5\n", "row 2: 'soon' is not a date"),
        (PLAIN + "\n,2024-01-01,5\n", "row 7: the series id .* is empty"),
        (PLAIN + "B,2024-01-01,about 5\n", "row 6: 'about 5' is not a number"),
        (PLAIN + 'B,2024-01-01,"5,5"\n', "row 6: '5,5' is not a number with a decimal point"),
        (PLAIN + "B,2024-01-01,5,5\n", "row 6: 4 cells, but the header has 3"),
        (PLAIN + '"B,2024-01-01,5\nC,2024-01-01,5\n', "row 6: .*quotation mark"),
        (PLAIN + "007,2024-01-01,5\n", "'007' has more than one quantity for 2024-01-01, in rows 2, 6"),
        (HEADER + "A,13/01/2024,1\nA,14/01/2024,1\nA,01/15/2024,1\n", "row 4: '01/15/2024' is not a date"),
        ("store,item,date,qty\n1,2,2024-01-01,5\n", "'store', 'item'.*--id-column"),
        ("sku,date,units,sales\nA,2024-01-01,5,50\n", "'units', 'sales'.*--qty-column"),
        ("sku,made,sent,qty\nA,2024-01-01,2024-01-05,5\n", "'made', 'sent'.*--date-column"),
        ("date,qty,who\n2024-01-01,5,a\n2024-01-02,5,b\n", "--id-column, or --series-name"),
        ("sku,2024-01,2024-02,2024-13\nA,1,2,3\n", "'2024-13' is not"),
        ("sku,2024-01-01,2024-02-01,2024-02-30\nA,1,2,3\n", "'2024-02-30' is not headed by a date"),
        ("id,date,family,sales\n0,2024-01-01,a,5\n1,2024-01-02,a,5\n", "'id', 'family'.*--id-column"),
        ("nr,date,sold\n1,2024-01-01,5\n2,2024-01-02,5\n", "'nr', 'sold'.*--qty-column"),
        ("date,sku,Qty Shipped,Sales\n2024-01-01,A,5,499.5\n", "'Qty Shipped', 'Sales'.*--qty-column"),
        ("date,Store,Item Name,qty\n2024-01-01,S1,Nuts,5\n", "'Store', 'Item Name'.*--id-column"),
        ("date,Ref,Sold\n2024-01-01,17,5\n2024-01-01,18,5\n", "'Ref', 'Sold'.*--qty-column"),
        ("date,who,sku,qty\n2024-01-01,X,A,5\n2024-01-01,Y,A,7\n", "If 'who' tells them apart.*--aggregate"),
        ("sku,Feb 2024,Mar 2024,Q2 2024\nA,1,2,3\n", "'Q2 2024' are periods of different lengths"),
        ("sku,year,week,qty\nA,2023,53,1\n", "row 2: '2023 53' is not a week. Weeks are ISO"),
        ("sku,23-Nov,23-Dec,24-Jan\nA,1,2,3\n", "'23-Nov' may have no year.*--date-order ymd"),
        ("Year,Jan,Feb,Mar\n2023,1,2,3\n", "have no year"),
        (HEADER + "A,Jan 01,1\nA,Jan 08,1\n", "'Jan 01' seem to lack a year"),
        ("sku,2024-01,2024-02,Jan 2024\nA,1,2,3\n", "two columns of row 2"),
    ],
)
def test_what_cannot_be_read_right_is_named(save, text, message, any_blocks):
    with pytest.raises(InputError, match=message):
        rows_of(save(text))


@pytest.mark.parametrize(
    ("period", "sums"),
    [
        ("day", [("2024-03-31", 3), ("2024-04-01", 4), ("2024-05-07", None)]),
        ("week", [("2024-03-25", 3), ("2024-04-01", 4), ("2024-05-06", None)]),
        ("month", [("2024-03-01", 3), ("2024-04-01", 4), ("2024-05-01", None)]),
        ("quarter", [("2024-01-01", 3), ("2024-04-01", 4)]),
    ],
)
def test_order_lines_are_summed(save, period, sums, any_blocks):
    path = save(HEADER + "A,2024-03-31 09:00,1\nA,2024-04-01 10:00,4\nA,2024-03-31 17:30,2\nA,2024-05-07,\n")
    assert [row[1:] for row in rows_of(path, aggregate=period, keep_partial=True)] == sums


def test_a_short_year_may_stand_before_its_month(save):
    assert rows_of(save("sku,23-Dec,24-Jan\nA,1,2\n"), date_order="ymd")[1] == ("A", "2024-01-01", 2)


@pytest.mark.parametrize(
    ("header", "cells", "ids"),
    [
        ("UPC,Cases", "4006381333931,5", ["4006381333931"]),
        ("sku,Item Name,qty", "A,Nuts,5", ["A"]),
        ("North Store,Online", "4,5", ["North Store", "Online"]),
    ],
)
def test_the_words_of_a_header_and_its_cells_find_the_id(save, header, cells, ids):
    assert [row[0] for row in rows_of(save(f"Date,{header}\n2024-01-01,{cells}\n"))] == ids


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_bom_names_the_encoding(save, encoding):
    assert rows_of(save(SAME["tabs"], encoding)) == ROWS


def test_gzip(tmp_path):
    path, packed = tmp_path / "sales.TSV.GZ", gzip.compress(SAME["tabs"].encode())
    path.write_bytes(packed)
    assert rows_of(path) == ROWS
    path.write_bytes(packed[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        rows_of(path)


def test_parquet_keeps_its_types(tmp_path):
    table = {"sku": [7.0], "ds": [dt.datetime(2024, 3, 1, 8)], "y": [1.234], "tags": [["a"]]}
    pl.DataFrame(table).write_parquet(tmp_path / "sales[1].parquet")
    assert rows_of(tmp_path / "sales[1].parquet", decimal="comma") == [("7", "2024-03-01", 1.234)]


def test_a_workbook_mixes_stored_numbers_with_text(workbook):
    day = dt.date(2024, 3, 1)
    table = [["sku", "date", "qty"], ["007", day, 1.234], [12, day, "2,5"], [1.5, "2024-03", "1.234"]]
    path = workbook(corner=(2, 1), Notes=[["Read me"]], Sales=table)
    assert rows_of(path) == [("007", str(day), 1.234), ("12", str(day), 2.5), ("1.5", str(day), 1234)]
    with pytest.raises(InputError, match="row 7: 'x' is not a number"):
        rows_of(workbook(corner=(2, 1), Sales=[*table, ["B", day, "x"]]))


def test_two_sheets_with_tables_need_the_option(workbook):
    months = ["sku", dt.date(2024, 1, 1), dt.date(2024, 2, 1)]
    path = workbook(North=[months, ["A", 1, 2]], South=[months, ["B", None, 4]])
    with pytest.raises(InputError, match=r"sheet 'North' and sheet 'South'.*--sheet"):
        rows_of(path)
    assert rows_of(path, sheet="south") == [("B", "2024-02-01", 4)]


def test_sizes_past_the_limits_are_refused(workbook, save, monkeypatch):
    with pytest.raises(InputError, match="reaches cell XFD1000001"):
        rows_of(workbook(corner=(1_000_000, 0), Sales=[["x"] * 16_384]))
    with pytest.raises(InputError, match="a line is over the limit"):
        rows_of(save("x" * (delimited.MAX_LINE_CHARS + 1)))
    monkeypatch.setattr("forecastai.files.formats.workbook.MAX_WORKBOOK_BYTES", 1 << 20)
    path = workbook(Sales=[["x"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * (2 << 20))
    with pytest.raises(InputError, match="unpacks to over"):
        rows_of(path)
