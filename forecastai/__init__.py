"""Clean outliers from demand history before anything forecasts from it."""

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.version import __version__

# pandas and numba take a second to import, which the command line should not pay.
lazy from forecastai.api import OutlierDetector, clean

__all__ = ["ForecastaiError", "InputError", "OutlierDetector", "__version__", "clean"]
