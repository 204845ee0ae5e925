"""forecastai outliers plot"""

from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.image import imread

from tests import samples
from tests.database import cli
from tests.page import ODD_IDS, words_in

ORANGE = (0xC2 / 255, 0x41 / 255, 0x0C / 255)


@pytest.mark.parametrize("spike", [3, 32])
def test_png_marks_the_outlier_where_it_is(db, tmp_path, spike):
    db.insert(samples.steady(spikes=[spike]))
    db.run()
    db.ok("outliers", "plot", "A", "--output", tmp_path / "a.PNG")
    pixels = imread(tmp_path / "a.PNG", format="png")[:, :, :3]
    height, width, _ = pixels.shape
    stem = (abs(pixels[: height * 3 // 4] - ORANGE).max(axis=2) < 0.02).sum(axis=0)
    assert stem.argmax() / width == pytest.approx(spike / 35, abs=0.08)  # give or take the margins
    assert stem.max() > height / 3


def test_svg_holds_any_id_as_text(db, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=name) for name in ODD_IDS]))
    db.run()
    for name in ODD_IDS:
        outcome = cli(
            "outliers", "plot", "--output", tmp_path / "a.svg", "--database-url", db.url, "--", name
        )
        assert (outcome.code, outcome.err) == (0, "")
        words = words_in((tmp_path / "a.svg").read_bytes())
        assert {"Actual", "Expected", "Usual range", "Outlier", "Corrected", "↑ 1,000"} <= set(words)
        assert (name if name.isprintable() else ascii(name)[1:-1]) in words


def test_daily_years_get_a_strip_each_and_no_label_covers_another(db, tmp_path):
    db.insert(samples.steady(1826, spikes=range(700, 740, 5), freq="D", start="2019-01-01"))
    db.run()
    db.ok("outliers", "plot", "A", "--output", tmp_path / "a.svg")
    texts = ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")
    assert len({text.get("y") for text in texts if text.text.startswith("Jul 20")}) == 5
    labels = sorted((float(text.get("y")), float(text.get("x"))) for text in texts if text.text == "↑ 1,000")
    assert 1 < len(labels) < 8
    assert all(b[0] != a[0] or b[1] - a[1] > 50 for a, b in pairwise(labels))


@pytest.mark.parametrize(
    "name, output, message",
    [("B", "a.png", "no series 'B'"), ("A", "a.pdf", ".png or .svg"), ("A", "no/a.svg", "Cannot write")],
)
def test_refusals_write_nothing(db, tmp_path, name, output, message):
    db.insert(samples.steady())
    outcome = db.cli("outliers", "plot", name, "--output", tmp_path / output)
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / output).exists()
