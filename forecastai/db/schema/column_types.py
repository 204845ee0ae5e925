"""SQL for reading and writing the column types that other teams' demand tables have."""

from psycopg import sql

from forecastai.db.schema.catalog import Column

INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64}
SMALL_INTEGERS = ("int2", "int4")
TEXT_TYPES = ("text", "varchar", "bpchar", "citext")
ID_TYPES = (*TEXT_TYPES, *INTEGER_BITS, "numeric", "uuid")
DATE_TYPES = ("date", "timestamp", "timestamptz")
QUANTITY_TYPES = (*INTEGER_BITS, "float4", "float8", "numeric")
SMALLEST, LARGEST = 1e-307, 1e308  # of the numbers that a float can stand for


def cast(value: sql.Composable, type_name: str) -> sql.Composable:
    """`type_name` comes from the catalog, which has quoted it."""
    return sql.SQL("({})::{}").format(value, sql.SQL(type_name))


def as_float(value: sql.Composable, column: Column) -> sql.Composable:
    """A value of this column as the engine sees it."""
    if column.type == "float4":  # through text, a stored 0.1 reads as 0.1 and not 0.10000000149
        return sql.SQL("({})::text::float8").format(value)
    if column.type == "numeric" and column.modifier < 0:  # one that no float can hold counts as NULL
        fits = "CASE WHEN {0} = 0 OR abs({0}) BETWEEN {1} AND {2} THEN ({0})::float8 END"
        return sql.SQL(fits).format(value, SMALLEST, LARGEST)
    return cast(value, "float8")


def day_number(date: sql.Composable) -> sql.Composable:
    """Days since 1970, or NULL for an infinite date."""
    return sql.SQL("CASE WHEN isfinite({0}) THEN {0} - date '1970-01-01' END").format(date)


def hash_of_quantity(value: sql.Composable, column: Column, seed: sql.Composable) -> sql.Composable:
    """One that is never NULL for a NULL quantity."""
    if column.type != "numeric":
        return sql.SQL("hashfloat8extended(coalesce({}::float8, 'NaN'), {})").format(value, seed)
    # This takes a fifth of the time of a cast to float. It ignores the sign, and gives 0 the seed less one.
    hashed = (
        "hash_numeric_extended(coalesce({0}, 'NaN'), 4::bigint * {1} + CASE WHEN {0} < 0 THEN 2 ELSE 0 END)"
    )
    return sql.SQL(hashed).format(value, seed)


def copy_of(value: sql.Composable, source: Column, target: Column) -> sql.Composable:
    """A value of `source` in the type of `target`, with every digit."""
    if source.declared == target.declared:
        return value
    through_text = source.type.startswith("float") and target.type == "numeric"
    return cast(cast(value, "text") if through_text else value, target.declared)


def as_stored(value: sql.Composable, column: Column) -> sql.Composable:
    """A float as it would read back from this column: within its range, and rounded to its scale."""
    if column.type == "float8":
        return value
    within = sql.SQL("greatest(least({0}, {1}), -{1})").format(value, largest(column))
    return as_float(cast(within, column.declared), column)


def largest(column: Column) -> float:
    if column.type in INTEGER_BITS:
        return float(min(2 ** (INTEGER_BITS[column.type] - 1) - 1, 2**63 - 1024))  # the last float below
    if column.type == "numeric" and column.modifier >= 0:
        digits, scale = _digits(column)
        return (10.0 ** min(digits, 15) - 1) * 10.0 ** min(max(digits - 15, 0) - scale, 290)
    return 3.4e38 if column.type == "float4" else LARGEST


def can_hold(target: Column, source: Column) -> bool:
    """Whether copying `source` into `target` keeps its digits."""
    if target.type == "float8" or (target.type == "numeric" and target.modifier < 0):
        return True
    if source.type in INTEGER_BITS:
        return target.type == "numeric" or INTEGER_BITS.get(target.type, 0) >= INTEGER_BITS[source.type]
    if source.type == target.type == "numeric":
        return source.modifier >= 0 and _digits(target)[1] >= _digits(source)[1]
    return source.type == target.type


def column_for_corrections(qty: Column) -> Column:
    """A column that holds every value of `qty` exactly, and a correction's decimals too."""
    kind = {"numeric": "numeric", "int8": "numeric", "float4": "float4"}.get(qty.type, "float8")
    declared = {"float4": "real", "float8": "double precision"}.get(kind, kind)
    return Column("corrected_qty", kind, declared, declared, -1, False, False, False)


def _digits(column: Column) -> tuple[int, int]:
    """The precision and scale of a numeric column, which the catalog packs into one number."""
    packed = column.modifier - 4
    return packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400
