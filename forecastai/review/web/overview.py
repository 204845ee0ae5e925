"""The overview: what is broken now, and then how the outliers stand."""

from flask import Blueprint

from forecastai.core.incident import Incident
from forecastai.db.decisions.bulk import totals
from forecastai.db.decisions.incidents import list_incidents
from forecastai.db.decisions.listing import Filters, has_many_overrides, page_of_outliers
from forecastai.review.nights import Nights, read_nights
from forecastai.review.web import charts
from forecastai.review.web.site import page, site

LISTED = 6  # incidents, runs, and stale overrides
RECENT_RUNS = 7  # so that what broke at the weekend is still news on Monday
# The page says how these stand now, which a run's warning of them would soon contradict.
SHOWN_LIVE = ("Overrides made for a qty", "Incident ")

views = Blueprint("overview", __name__)


@views.get("/")
def show() -> str:
    tables = site().tables
    with site().database() as connection:
        nights, now = read_nights(connection, tables, LISTED), site().scan(totals, connection)
        found_stale = has_many_overrides(connection, tables)
        stale, now["stale"] = page_of_outliers(
            connection, tables, Filters(stale=True, found_stale=found_stale), LISTED
        )
        trends, warnings = {}, []
        if runs := nights.published[::-1]:
            names = [f"Run {run['run_id']}" for run in runs]
            flagged, moved = (
                [run["summary"][key] for run in runs] for key in ("points_flagged", "volume_moved")
            )
            trends["Outliers in each run"] = charts.runs_chart(names, flagged)
            trends["Volume that each run would move, before overrides"] = charts.runs_chart(
                names, [100 * share for share in moved], "%"
            )
        if nights.last:
            summary = nights.last["summary"]
            warnings = [warning for warning in summary["warnings"] if not warning.startswith(SHOWN_LIVE)]
            if summary["units_moved"]:  # a summary has the table's volume only as this ratio
                now["volume_moved"] = now["units_moved"] / summary["units_moved"] * summary["volume_moved"]
        incidents = list_incidents(connection, tables, ("open", "believed"))
        broken = [found for found in incidents if _is_pressing(found[0], nights)][:LISTED]
        values = {
            "broken": broken,
            "other_incidents": len(incidents) - len(broken),
            "nights": nights,
            "now": now,
            "trends": trends,
            "warnings": warnings,
        }
        return page(connection, "overview.html", stale=stale, found_stale=found_stale, **values)


def _is_pressing(incident: Incident, nights: Nights) -> bool:
    """Whether it goes on, or a recent run warned of it and nobody has decided it since."""
    warnings = (warning for run in nights.published[:RECENT_RUNS] for warning in run["summary"]["warnings"])
    warned = any(warning.startswith(f"Incident {incident.id}:") for warning in warnings)
    return (incident.current and incident.status == "open") or (warned and not incident.decision)
