"""Volume that only moved in time. Both ends are repaired or neither, so that the total holds."""

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Codes, Days, Floats
from forecastai.engine.auto.zeros import Selling

REVERSED, REVERSAL, BACKLOGGED, BACKLOG = 1, 2, 3, 4
NOTES = (
    "",
    "a later return reversed it",
    "it reverses an order that was removed",
    "its backlog followed",
    "it is the backlog of the gap before it",
)
REVERSAL_DAYS = 100  # an order is taken back within a quarter
# The two ends are one movement if the smaller is this share of the larger.
MATCH = 0.6
PART_REVERSAL = 0.2  # an order may be taken back in part
STEADY = 0.8  # the share of periods with a sale in a series whose gaps build a backlog


@kernel_part
def pair_reversals(
    values: Floats, days: Days, expected: Floats, lower: Floats, upper: Floats, moved: Codes
) -> None:
    """Give bounds to each return that takes back an order which is being removed."""
    for t in range(len(values)):
        if values[t] < 0:
            order, best = t, PART_REVERSAL
            for earlier in range(t - 1, -1, -1):
                if days[t] - days[earlier] > REVERSAL_DAYS:
                    break
                if values[earlier] > upper[earlier]:
                    share = -values[t] / (values[earlier] - expected[earlier])
                    if best < min(share, 1 / share) and share < 1 / MATCH and moved[earlier] != REVERSED:
                        order, best = earlier, min(share, 1 / share)
            if order != t:
                lower[t], upper[t], moved[t] = 0.0, expected[t], REVERSAL
                moved[order] = REVERSED * (best > MATCH)


@kernel_part
def pair_backlogs(
    values: Floats,
    sizes: Floats,
    typical: float,
    selling: Selling,
    expected: Floats,
    lower: Floats,
    upper: Floats,
    moved: Codes,
) -> None:
    """Where the sale after a gap makes up for it, and one of the two is an outlier, so is the other."""
    start, missing = 0, 0.0
    for t in range(len(values) if selling.share > STEADY else 0):
        usual = sizes[t] ** 2 * typical
        if values[t] == 0 and not selling.closed[t]:
            missing += usual
        elif values[t] > 0:
            if start and missing:
                share = (values[t] - usual) / missing
                filled = False
                for gap in range(start, t):
                    filled |= values[gap] < lower[gap]
                # A lone zero is often followed by a good day, which has to be well on its way to the bound.
                high = values[t] > (usual + upper[t]) / 2 if filled else values[t] > upper[t]
                if MATCH < share < 1 / MATCH and high:
                    for gap in range(start, t):
                        if values[gap] == 0 and not selling.closed[gap]:
                            lower[gap] = expected[gap] = sizes[gap] ** 2 * typical
                            upper[gap], moved[gap] = max(upper[gap], expected[gap]), BACKLOGGED
                    expected[t], upper[t], moved[t] = usual, min(upper[t], (usual + values[t]) / 2), BACKLOG
            start, missing = t + 1, 0.0
