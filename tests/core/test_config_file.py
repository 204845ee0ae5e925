"""Reading settings, and refusing wrong ones by name."""

import pytest

from forecastai.core.config_file import load_config, load_settings
from forecastai.core.errors import InputError
from forecastai.core.settings import Config
from tests.database import ROOT


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.yaml")

    return from_text


def test_the_shipped_configs_are_the_defaults_and_the_textbook_recipe():
    assert load_config(ROOT / "config" / "config.yaml") == Config()
    assert (Config().outlier_detection.detection_method, Config().outlier_detection.corrector) == (
        "auto",
        "expected",
    )
    classic = load_settings(ROOT / "config" / "classic.yaml")
    assert classic == load_settings({"detection_method": "iqr", "correction_method": "clip"})
    assert load_settings({"detection_method": "hampel"}).corrector == "clip"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_stages_sections_are_ignored_and_ids_stay_as_typed(load, encoding):
    config = load(
        "etl: !secret {a: &k 3}\r\noutlier_detection:\r\n  enabled: no\r\n  iqr:\r\n"
        "  esd: {alpha: 1e-2, max_outliers: *k}\r\n"
        "  segments:\r\n  - ids: [007, NO, 1.50, 2024-01-01]\r\n",
        encoding,
    ).outlier_detection
    assert (config.enabled, config.esd.alpha, config.esd.max_outliers) == (False, 0.01, 3)
    assert config.segments[0].ids == ["007", "NO", "1.50", "2024-01-01"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "outlier_detection: {detection_metod: iqr}",
            "`outlier_detection.detection_metod`. Did you mean `detection_method`",
        ),
        (
            "outlier_detection: {iqr: {multiplyer: 2}}",
            "`outlier_detection.iqr.multiplyer`. Did you mean `multiplier`",
        ),
        ("outlier_detection: {detection_method: zcore}", "cannot be 'zcore'. Did you mean `zscore`"),
        ("outlier_detection: {correction_method: Clip}", "Did you mean `clip`"),
        ("outlier_detection: {events: {promo: kep}}", "`outlier_detection.events.promo` cannot be 'kep'"),
        (
            "outlier_detection: {iqr: {multiplier: -1}}",
            "`outlier_detection.iqr.multiplier` should be greater than 0",
        ),
        ("outlier_detection: {iqr: {multiplier: '1,5'}}", "should be a valid number, not '1,5'"),
        ("outlier_detection: {iqr: {multiplier: nan}}", "finite"),
        ("outlier_detection: {iqr: 1.5}", "`outlier_detection.iqr` should be a section"),
        (
            "outlier_detection: {stl_residuals: {seasonal_period: 1}}",
            "`outlier_detection.stl_residuals.seasonal_period` should",
        ),
        ("outlier_detection: {segments: [{match: A, iqr: {k: 1}}]}", "`outlier_detection.segments[0].iqr.k`"),
        ("outlier_detection: {segments: [{ids: A, mach: B}]}", "Did you mean `match`"),
        ("outlier_detection: {segments: [{name: all}]}", "`outlier_detection.segments[0]` needs `match`"),
        ("outlier_detection: {segments: [{name: a, ids: A}, {name: a, ids: B}]}", "two segments are named"),
        ("outlier_detection:\n  enabled: true\n  enabled: false", "line 3: `enabled` is given twice"),
        ("outlier_detection:\ndetection_method: iqr", "`detection_method` belongs under `outlier_detection`"),
        ("outlier_detection: {}\nDatabase: {}", "Did you mean `database`"),
        ("outlier_detecton: {enabled: false}\ndatabase: {}", "Did you mean `outlier_detection`"),
        ("database: {shema: x}", "Did you mean `schema`"),
        ("database: {timezone: Mars/Olympus}", "`database.timezone` should be a time zone"),
        ("database: {corrected_column: qty}", "should all differ"),
        ("forecasting: {}", "has no `outlier_detection` or `database` section. It has: forecasting"),
        ("", "has no `outlier_detection`"),
        ("outlier_detection: !!python/object:os.system x", "not valid YAML"),
        ("a: " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_wrong_config_is_refused_by_name(load, text, words):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "database:\n  url: postgresql://u:s3cret@h/d: x",
        "database:\n  uri: postgresql://u:s3cret@h/d",
        "database: postgresql://u:s3cret@h/d",
        "database: {url:postgresql://u:s3cret@h/d}",
    ],
)
def test_no_refusal_quotes_a_password(load, text):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert "s3cret" not in str(refusal.value)


def test_an_alias_bomb_is_refused(load):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="expands to over the limit"):
        load("\n".join(["a0: &a0 [x]", *levels, "outlier_detection: {segments: [{ids: *a11}]}"]))
