"""Clean outliers from demand history before anything forecasts from it."""

__version__ = "0.1.0"
