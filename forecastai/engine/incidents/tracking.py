"""Following incidents from one night to the next."""

from collections.abc import Sequence
from dataclasses import replace

from forecastai.core.incident import Incident
from forecastai.engine.incidents.finding import Finder


def follow(known: Sequence[Incident], found: Sequence[Incident], finder: Finder | None) -> list[Incident]:
    """Tonight's state of the `known` incidents, which are open or believed, and then those that are new.

    One that was believed is left out, unless its corrections have come back.
    """
    unclaimed, followed = list(found), []
    for earlier in known:
        # A decision may take an incident's rows out of sight. It still goes on if the next period is alike.
        reach = (
            replace(earlier, last_date=finder.after(earlier.last_date))
            if finder and earlier.decision
            else earlier
        )
        again = [one for one in unclaimed if reach.is_same_cause(one)]
        unclaimed = [one for one in unclaimed if one not in again]
        tonight = _seen(earlier, again) if again else _unseen(earlier, finder)
        if _is_believed(earlier, finder):
            tonight = replace(earlier, status="believed")
        whole_again = again and tonight.repaired and tonight.last_date >= earlier.last_date
        if earlier.status == "open" or (whole_again and tonight.status == "open"):
            followed.append(replace(tonight, new=False))
    # As evidence comes in, the same rows may be laid to a wider or a narrower group, and settled rows to one
    # for the first time. Neither is news.
    told = [one for one in followed if one.status == "open"]
    return followed + [
        one for one in unclaimed if one.new and not any(_is_retold(one, other) for other in told)
    ]


def _seen(earlier: Incident, sightings: Sequence[Incident]) -> Incident:
    first, last = min(one.first_date for one in sightings), max(one.last_date for one in sightings)
    return replace(
        max(sightings, key=lambda one: one.series),
        first_date=min(first, earlier.first_date) if earlier.decision else first,
        last_date=last,
        id=earlier.id,
        decision=earlier.decision,
    )


def _unseen(incident: Incident, finder: Finder | None) -> Incident:
    """An incident that tonight's data does not show by itself lasts as long as its corrections stand."""
    if (
        finder
        and "event" in (incident.decision or "")
        and finder.after(incident.last_date) == incident.last_date
    ):
        return incident  # its event hides it, and only the next period can tell whether it goes on
    if finder is None or incident.kind not in ("zero", "scaled"):
        return replace(incident, status="resolved")
    stands = 3 * finder.standing(incident)[0] > incident.series
    return replace(incident, current=False) if stands else replace(incident, status="resolved")


def _is_believed(earlier: Incident, finder: Finder | None) -> bool:
    """Whether it had lasted, and its last period has lost its corrections though its rows are the same."""
    if finder is None or not earlier.repaired or earlier.first_date == earlier.last_date or earlier.decision:
        return False
    flagged, withdrawn = finder.standing(replace(earlier, first_date=earlier.last_date))
    return withdrawn > flagged and 3 * withdrawn > earlier.series


def _is_retold(found: Incident, known: Incident) -> bool:
    within = known.first_date <= found.first_date and found.last_date <= known.last_date
    return within and found.overlaps(known) and found.series <= 2 * known.series
