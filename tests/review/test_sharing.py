"""Planners who ask one question at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from forecastai.review.web.sharing import Sharing
from tests.database import wait_until


def test_those_who_wait_share_one_answer_that_began_after_they_asked():
    sharing, table, scans, go = Sharing(), ["old"], [], threading.Event()

    def scan():
        scans.append(seen := list(table))
        go.wait(60)
        return seen

    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(sharing.answer, "queue", scan)
        assert wait_until(lambda: scans)
        table[0] = "decided"
        later = [pool.submit(sharing.answer, "queue", scan) for _ in range(4)]
        assert wait_until(lambda: repr(sharing._clock) == "count(6)")  # all four have arrived
        assert sharing.answer("another", list) == []
        go.set()
    assert (first.result(), scans) == (["old"], [["old"], ["decided"]])
    later[0].result().clear()  # each has a copy of its own
    assert [each.result() for each in later[1:]] == [["decided"]] * 3


def test_a_failure_is_nobody_elses():
    sharing = Sharing()
    with pytest.raises(ZeroDivisionError):
        sharing.answer("queue", lambda: 1 / 0)
    assert sharing.answer("queue", lambda: 1) == 1
