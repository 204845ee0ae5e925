"""forecastai outliers plot"""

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


@pytest.mark.filterwarnings("ignore:Glyph")  # as the command does; pytest resets its filter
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
