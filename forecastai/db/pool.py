"""Connections that a long-lived process uses again.

A new server process is slower over a scan of cached pages, since it must first map each of them.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from forecastai.db.connection import Connection, Target, connect, prepare


class Pool:
    """It keeps as many as have been in use at once, and closes them when it is dropped."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._idle: list[Connection] = []
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """One that commits if the block ends well."""
        connection = self._take()
        try:
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            with connection.transaction():
                prepare(connection, self._target.settings)
                yield connection
        finally:
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    def _take(self) -> Connection:
        with suppress(IndexError):  # none is idle
            while connection := self._idle.pop():
                try:
                    connection.execute("")
                    return connection
                except psycopg.Error:  # the server has restarted, or has ended an idle session
                    connection.close()
        return connect(self._target)


def _close(connections: list[Connection]) -> None:
    for connection in connections:
        connection.close()
