"""Clean outliers from demand history before anything forecasts from it."""

from typing import TYPE_CHECKING, Any

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.version import __version__

if TYPE_CHECKING:
    from forecastai.api import OutlierDetector, clean

__all__ = ["ForecastaiError", "InputError", "OutlierDetector", "__version__", "clean"]


def __getattr__(name: str) -> Any:
    # pandas and numba take a second to import, which the command line should not pay.
    if name in __all__:
        from forecastai import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
