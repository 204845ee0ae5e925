"""`zscore`: distance from the centre of the whole series, in deviations."""

from forecastai.core.settings import Rules
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection, level_band
from forecastai.engine.ranks import real_spread


def detect(scaled: Scaled, rules: Rules) -> Detection:
    ranked = scaled.ranked
    centre, spread = (ranked.median(), ranked.sigma()) if rules.zscore.use_mad else ranked.moments()
    reach = rules.zscore.threshold * real_spread(spread, scaled.noise)
    return level_band(scaled.values, ranked.offsets, centre, centre - reach, centre + reach)
