"""Finding the periods that events cover, and how high a series' events usually go."""

import numpy as np

from forecastai.kernels.jit import kernel
from forecastai.panel import Days, Floats, Ints

# With fewer event periods than this, their upper quartile would be the suspect itself.
MIN_EVENT_PERIODS = 5
ASSUMED_LIFT = 2.0  # for a series with fewer: a promotion often doubles the highest ordinary sale


@kernel
def cover(
    offsets: Ints,
    first_days: Days,
    last_days: Days,
    begins: Ints,
    stops: Ints,
    starts: Days,
    ends: Days,
    ranks: Ints,
    strongest: Ints,
) -> None:
    """Raise `strongest`, per slot, to the rank of each event that overlaps it.

    The events of series `i` are `begins[i]:stops[i]`, in order of their starts.
    """
    for series in range(len(begins)):
        first, end = offsets[series], offsets[series + 1]
        for event in range(begins[series], stops[series]):
            while first < end and last_days[first] < starts[event]:
                first += 1
            slot = first
            while slot < end and first_days[slot] <= ends[event]:
                strongest[slot] = max(strongest[slot], ranks[event])
                slot += 1


@kernel
def usual_lifts(lifts: Floats, offsets: Ints, usual: Floats) -> None:
    """Per series, the upper quartile of its lifts that are not NaN, and at least 1."""
    for series in range(len(usual)):
        own = lifts[offsets[series] : offsets[series + 1]]
        raised, known, count = np.empty(len(own)), 0, 0
        for lift in own:
            known += not np.isnan(lift)
            if lift > 1:
                raised[count] = lift
                count += 1
        # Lifts of 1 or less all count as 1, so only the others need to be ordered.
        from_top = max(known // 4, 1)
        if known < MIN_EVENT_PERIODS:
            usual[series] = ASSUMED_LIFT
        elif count <= from_top:
            usual[series] = 1.0
        else:
            usual[series] = np.sort(raised[:count])[count - 1 - from_top]
