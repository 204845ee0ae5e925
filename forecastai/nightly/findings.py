"""Picking the rows of a cleaned batch that publishing needs to know of."""

import numpy as np

from forecastai.db.packing import Coded
from forecastai.db.publish.staging import Findings
from forecastai.db.read.reader import Batch
from forecastai.engine.result import CORRECTIONS, METHODS, Result

MANY_LAPSED = 0.05  # of rows: past this, as after a restated load, a scan takes them back faster


def findings_of(batch: Batch, result: Result) -> tuple[Findings, bool]:
    """The rows that are flagged or overridden, and those whose stored correction has lapsed.

    The second value is False where lapsed rows are left out, and publishing must search for them.
    """
    panel, wanted = batch.panel, result.is_outlier.copy()
    wanted[batch.overridden] = np.isfinite(panel.values[batch.overridden])
    lapsed = np.flatnonzero(~(np.isnan(batch.places) | wanted))
    complete = bool(
        len(lapsed) <= MANY_LAPSED * len(wanted)
        and np.isfinite(panel.values[lapsed]).all()
        and np.isfinite(batch.stored[~np.isnan(batch.places)]).all()
        and not result.counts.series_with_repeated_dates
    )
    wanted[lapsed] = complete
    rows = np.flatnonzero(wanted)
    flagged = result.is_outlier[rows]
    # An override on an ordinary row gets no figures, which would drift and be rewritten each night.
    figures = (result.corrected, result.z_score, result.lower, result.upper, result.expected)
    suggested, z_score, lower, upper, expected = (
        np.where(flagged, figure[rows], np.nan) for figure in figures
    )
    findings = Findings(
        date=panel.dates[rows],
        qty=panel.values[rows],
        stored=batch.stored[rows],
        place=np.nan_to_num(batch.places[rows], nan=-1).astype(np.int64),
        suggested=suggested,
        z_score=z_score,
        lower_bound=lower,
        upper_bound=upper,
        expected=expected,
        unique_id=Coded(panel.ids, panel.series_of(rows)),
        detection_method=Coded(METHODS, np.where(flagged, result.method[rows], -1)),
        correction_method=Coded(CORRECTIONS, result.correction[rows]),
        reason=Coded(result.reasons, result.reason[rows]),
    )
    return findings, complete
