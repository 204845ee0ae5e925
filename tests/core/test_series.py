"""Keys, ids and attributes."""

from dataclasses import replace

import numpy as np
import pytest

from forecastai.core import series
from forecastai.core.errors import InputError
from forecastai.core.panel import Panel
from forecastai.core.settings import Context


def panel_of(*ids, **attributes):
    count = len(ids)
    return Panel(ids, np.arange(count + 1), np.zeros(count, np.int32), np.ones(count), attributes=attributes)


def test_keys_are_joined_and_two_that_would_share_an_id_are_refused():
    assert series.join_keys({"store": ["1", "a/b"], "item": ["x", "c"]}) == ["1/x", "a/b/c"]
    with pytest.raises(InputError, match=r"\('a', 'b/c'\) and \('a/b', 'c'\) of \(store, item\)"):
        series.join_keys({"store": ["a/b", "a"], "item": ["c", "b/c"]})


def test_id_format_gives_attributes_which_are_the_default_groups():
    context = Context(id_format="S{store}.{item}")
    panel = series.described(panel_of("S1.a.b", "S22.c"), context)
    assert panel.attributes == {"store": ["1", "22"], "item": ["a.b", "c"]}
    assert series.group_names(context) == ("store", "item")
    assert series.group_names(Context(), ("a", "b")) == ("a", "b")
    assert series.group_names(Context(groups=[]), ("a", "b")) == ()
    assert series.group_columns(Context(id_format="{store}_{item}", groups=["store", "brand"])) == ["brand"]
    with pytest.raises(InputError, match="The id 'S1xa' does not fit"):
        series.described(panel_of("S1.a", "S1xa"), context)


@pytest.mark.parametrize("id_format", ["store_item", "{a}{b}", "{a}_{a}", "{a}_{b"])
def test_an_id_format_that_cannot_split_an_id_is_refused(id_format):
    with pytest.raises(InputError, match="id_format should name each part once"):
        series.parse_ids(["a_b"], id_format)


def test_series_are_matched_by_their_attributes():
    panel = panel_of("a", "b", "c", store=["1", "1", "2"], brand=["x", None, "x"])
    where = {"store": ["1", "2"], "brand": ["x"]}
    assert list(series.matching(panel.attributes, where, "")) == [True, False, True]
    scopes = [(("store", "1"),), (("brand", "x"), ("store", "2")), (("store", "3"),), ()]
    assert list(series.members(panel, scopes).values()) == [[0, 1], [2], [], [0, 1, 2]]
    with pytest.raises(InputError, match=r"An event names `shop`.*They have: brand, store"):
        series.members(panel, [(("shop", "1"),)])


def test_a_group_takes_its_latest_value_that_is_not_null():
    dates = np.array([-9, -8, -7, 5, 5, 5, 1], np.int32)
    panel = replace(panel_of(*"abcd"), offsets=np.array([0, 3, 6, 7, 7]), dates=dates)
    codes = np.array([0, 1, -1, 1, 0, 1, -1])
    assert series.latest_values(panel, codes, ["toys", "games"]) == ["games", "toys", None, None]
