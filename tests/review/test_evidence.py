"""What a series shows beside its own history."""

import re

import numpy as np
import pandas as pd

from tests import samples
from tests.database import config_file
from tests.page import Planner, charts, text, words_in


def test_peers_drivers_and_holidays(db, tmp_path):
    rng = np.random.default_rng(0)
    shared = np.exp(rng.normal(0, 0.3, 120))
    shared[51] = 3  # the week of Christmas 2020
    sales = (
        samples.series(rng.poisson(400 * shared), f"{store}_{item}", "2020-01-03", "W-FRI")
        for store in range(6)
        for item in "ab"
    )
    db.sql("ALTER TABLE demand_actuals ADD COLUMN price numeric DEFAULT 2.49")
    db.insert(pd.concat(sales))
    context = {"id_format": "{store}_{item}", "drivers": ["price"]}
    db.run("--config", config_file(tmp_path, holidays="DE", context=context))
    page = Planner(db).get("/series", id="1_a", date="2020-12-25")
    for name in ("Similar series", "All in item a"):
        assert 2.3 < float(re.search(name + r" ([\d.]+)x their usual", text(page))[1]) < 3.5
    assert "price 2.49 Christmas Day 25 Dec 2020" in text(page)
    assert {"Similar series, against their usual", "price", "Public holiday"} <= set(
        words_in(charts(page)[0])
    )
