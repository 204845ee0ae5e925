"""The trials of the current config in plain sentences, with what would help most."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from forecastai.core.settings import Settings
from forecastai.evaluation.trials import Single, Trials

RELIABLY = 0.8  # the share of a fault's tries that must be caught, or of its error that must be repaired
CROWDED = 0.05  # of the series, lowered on one date: more than chance, so probably one real cause
NOTABLE_CUT = 0.005  # of the volume
MOST_HINTS = 2


def outlook(trials: Trials, settings: Settings) -> list[str]:
    """Each is a short paragraph."""
    hints = "; ".join(islice(_hints(trials, settings), MOST_HINTS))
    said = [_caught(trials["single_faults"]), _feeds(trials), _at_risk(trials)]
    return [*filter(None, said), *([f"What would help most: {hints}."] if hints else [])]


def _caught(faults: Sequence[Single]) -> str:
    rises = [fault for fault in reversed(faults) if fault["factor"] > 1]
    drops = [fault for fault in faults if fault["factor"] < 1]
    if not (rises and drops):
        return "There are too few sales to tell which faults the current config would catch."
    return f"The current config catches {_reach(rises, 'or more')}, and {_reach(drops, 'or less')}."


def _reach(faults: Sequence[Single], onward: str) -> str:
    """`faults` begin with the most glaring."""
    caught = list(takewhile(lambda fault: fault["caught"] >= RELIABLY, faults))
    fault = caught[-1] if caught else faults[0]
    sales = f"sales at {fault['factor']:g}x their true size" if fault["factor"] else "sales lost altogether"
    if not caught:
        return f"only {fault['caught']:.0%} of {sales}"
    return f"at least {RELIABLY:.0%} of {sales}" + f" {onward}" * bool(fault["factor"])


def _feeds(trials: Trials) -> str:
    outcomes = [
        f"at {fault['factor']:g}x, {fault['reported']} of {fault['planted']} tries are reported and "
        f"{fault['repaired']:.0%} of the error is repaired"
        for fault in trials["feed_faults"]
    ]
    feed = f"one {trials['feed']}" if trials["feed"] else "some of the series"
    return f"When the feed of {feed} is wrong for one period: {'; '.join(outcomes)}." if outcomes else ""


def _at_risk(trials: Trials) -> str:
    said = f"From the history as it is, it removes {trials['volume_cut']:.2%} of the volume"
    dates = [
        f"{cut['date']} ({cut['volume']:.1%} of its demand, in {cut['series']:.1%} of the series)"
        for cut in trials["dates_most_cut"]
    ]
    most = f", most on {', '.join(dates)}" if dates else ""
    return f"{said}{most}." + " Whatever of that is real demand is lost." * (trials["volume_cut"] > 0)


def _hints(trials: Trials, settings: Settings) -> Iterator[str]:
    if settings.detection_method != "auto":
        yield "`detection_method: auto`, which learns from the calendar and the other series"
    if any(cut["series"] >= CROWDED for cut in trials["dates_most_cut"]):
        country = (
            "" if any(rules.holidays for rules in settings.rule_sets) else "a country in `holidays`, or "
        )
        yield f"{country}events for those dates, if their peaks are real"
    if trials["volume_cut"] >= NOTABLE_CUT and not settings.context.drivers:
        yield "a price or promotion column in `context.drivers`"
    if not trials["feed"] and any(fault["repaired"] < RELIABLY for fault in trials["feed_faults"]):
        yield "the store or region of each series in `context.groups`"
