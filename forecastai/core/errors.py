"""Errors that reach the user as one message and an exit code, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

from forecastai.core.passwords import without_passwords


class ForecastaiError(Exception):
    """The job failed and changed nothing."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class InputError(ForecastaiError, ValueError):
    """The usage, the config or the data is wrong."""

    exit_code = 2


class HeldBackError(ForecastaiError):
    """A guardrail stopped the run from publishing."""

    exit_code = 3


class BusyError(ForecastaiError):
    """Another run holds the lock."""

    exit_code = 4


class IncidentError(ForecastaiError):
    """The run has published, and found a new incident."""

    exit_code = 5


def nearest(word: object, valid: Iterable[str]) -> str:
    """The valid word that the user most likely meant."""
    return get_close_matches(str(word).lower(), list(valid), n=1, cutoff=0)[0]
