"""Public holidays, from the `holidays` package, which is imported only when they are asked for."""

import datetime as dt
import re
from functools import lru_cache

lazy import holidays

YEARS = range(1900, 2101)  # the package knows none later


def require_region(region: str) -> None:
    """Raise ValueError unless this names a country, or a country and one of its regions."""
    country = region.partition("-")[0]
    if not (re.fullmatch("[A-Za-z]{2,3}", country) and hasattr(holidays, country.upper())):
        raise ValueError("should be a country's ISO code, such as DE or US, or a region's, such as DE-BY")
    try:
        in_year(region, 2020)
    except NotImplementedError:
        regions = holidays.country_holidays(country.upper()).subdivisions
        choices = f"or one of its regions ({', '.join(regions)})" if regions else "which has no regions"
        raise ValueError(f"should be {country.upper()}, {choices}") from None


@lru_cache(maxsize=4096)
def in_year(region: str, year: int) -> dict[dt.date, str]:
    """The name of each holiday of a year, such as "Christmas Day"."""
    country, _, subdivision = region.partition("-")
    subdivision = subdivision.upper() if len(subdivision) <= 3 else subdivision  # a code, or a name
    found = holidays.country_holidays(country.upper(), subdivision or None, year, language="en_US")
    return dict(found)
