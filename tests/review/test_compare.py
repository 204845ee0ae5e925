"""The detectors side by side, and the YAML for the one chosen."""

import html
import re

import pandas as pd
import pytest

from forecastai.core.config_file import load_config
from tests import samples
from tests.database import ROOT, config_file
from tests.page import ODD_IDS, Planner, charts, links, queued, text


def yaml_in(card, scope):
    return html.unescape(re.search(f'id="yaml-{scope}">(.*?)</pre>', card, re.S)[1])


def test_any_id_is_text_and_its_yaml_picks_just_that_series(db, iqr, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=name) for name in ODD_IDS]))
    db.run("--config", iqr)
    planner = Planner(db)
    queue = planner.get("/queue")
    assert sorted(name for name, _ in queued(queue)) == sorted(ODD_IDS)
    for link, (name, _) in zip(links(queue, "/series"), queued(queue), strict=True):
        page = planner.post(links(planner.get(link), "/decide")[0], {"action": "keep"})
        assert html.unescape(re.search("<h1><bdi>([^<]*)</bdi>", page)[1]) == name
        card = planner.get("/compare/yaml", id=name, method="zscore", zscore=1e-5)
        assert "<script>" not in queue + page + card
        pasted = tmp_path / "pasted.yaml"
        pasted.write_text(yaml_in(card, "series"), encoding="utf-8")
        settings = load_config(pasted).outlier_detection
        assert (settings.segments[0].ids, settings.rule_sets[0].zscore.threshold) == ([name], 1e-5)
    assert db.one("SELECT count(*) FROM demand_actuals WHERE corrected_qty = 1000") == len(ODD_IDS)


@pytest.mark.parametrize(
    "method, setting",
    {
        "auto": 2,
        "iqr": 0.5,
        "zscore": 1.2,
        "hampel": 1,
        "stl_residuals": 2,
        "grubbs": 0.2,
        "esd": 0.1,
    }.items(),
)
def test_a_run_with_the_pasted_yaml_does_what_compare_showed(db, tmp_path, method, setting):
    db.insert(samples.panel(count=1, length=130))
    segment = {"match": "S*", "correction_method": "series_median", "hampel": {"window": 2}}
    db.run("--config", config_file(tmp_path, detection_method="iqr", segments=[segment]))
    planner, asked = Planner(db), {"id": "S000", "method": method, method: setting}
    card = planner.get("/compare/card", **asked) + planner.get("/compare/yaml", **asked)
    pasted = tmp_path / "pasted.yaml"
    pasted.write_text(yaml_in(card, "series"))
    summary = db.run("--config", pasted)
    shown = "{points_flagged} flagged · {points_changed} changed · {units_moved:,.0f} units"
    assert shown.format_map(summary) in text(card)
    assert db.sql("SELECT DISTINCT detection_method FROM detected_outliers") == [(method,)]
    pasted.write_text(yaml_in(card, "all"))
    assert load_config(pasted).outlier_detection.detection_method == method


def test_compare_leaves_unused_detectors_for_later(db, iqr):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", iqr)
    planner = Planner(db)
    page = planner.get("/compare", id="A")
    assert (len(charts(page)), page.count("Preparing this detector")) == (1, 6)
    planner.get("/compare/card", id="A", method="zscore")
    assert len(charts(planner.get("/compare", id="A"))) == 2


def test_the_yaml_takes_the_place_of_the_section_and_names_the_segments_that_it_misses(db, tmp_path):
    db.insert(samples.steady(spikes=[5]))
    config = tmp_path / "config.yaml"
    segments = (
        "  segments: [{name: own, match: B*, detection_method: esd}, {name: flag, ids: [007], detrend: true}]"
    )
    config.write_text(
        (ROOT / "config" / "config.yaml").read_text().replace("  # holidays", "  holidays") + segments
    )
    given = load_config(config).outlier_detection
    card = Planner(db, config).get("/compare/yaml", id="A", method="iqr", iqr=2)
    assert "These segments keep their own settings: own." in card
    config.write_text(yaml_in(card, "series"))
    pasted = load_config(config).outlier_detection
    assert pasted.model_copy(update={"segments": pasted.segments[1:]}).model_dump() == given.model_dump()
    config.write_text(yaml_in(card, "all"))
    changed = {"detection_method": "iqr", "iqr": {"multiplier": 2}}
    assert load_config(config).outlier_detection.model_dump() == given.model_dump() | changed
