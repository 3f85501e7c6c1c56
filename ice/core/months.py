"""Months as whole numbers, counted from January of year 0, so that a lead is an addition."""

import datetime

import numpy as np
from numpy.typing import ArrayLike

_EPOCH = 1970 * 12  # NumPy counts months from January 1970


def number(year: int, month: int) -> int:
    return year * 12 + month - 1


# No satellite observed from 1987-12-03 to 1988-01-12, yet the monthly files exist and carry no flag.
SATELLITE_GAP = (number(1987, 12), number(1988, 1))


def of_years(years: tuple[int, int]) -> range:
    """Every month from January of the first year to December of the last."""
    return range(number(years[0], 1), number(years[1], 12) + 1)


def calendar(month: int) -> int:
    """1 for January to 12 for December."""
    return month % 12 + 1


def last_day(month: int) -> datetime.date:
    return datetime.date((month + 1) // 12, calendar(month + 1), 1) - datetime.timedelta(days=1)


def last_whole(day: datetime.date) -> int:
    """Give the latest month that is over by the end of `day`."""
    month = number(day.year, day.month)
    return month if day == last_day(month) else month - 1


def label(month: int) -> str:
    return f"{month // 12:04d}-{calendar(month):02d}"


def parse(text: str) -> int:
    """The reverse of `label`."""
    return number(*map(int, text.split("-")))


def listing(months: list[int], most: int = 6) -> str:
    more = f" and {len(months) - most} more" if len(months) > most else ""
    return ", ".join(map(label, months[:most])) + more


def to_times(months: ArrayLike) -> np.ndarray:
    """The first instant of each month."""
    return (np.asarray(months) - _EPOCH).astype("datetime64[M]").astype("datetime64[ns]")


def from_times(times: ArrayLike) -> np.ndarray:
    return np.asarray(times).astype("datetime64[M]").astype(int) + _EPOCH
