"""Turn the numbers of a time axis into days and months, in any CF calendar.

cftime dates only the axis's origin and the first of each month. All else is arithmetic on arrays, as an hourly record
has a million steps.
"""

import functools
import re

import cftime
import numpy as np
from numpy.typing import ArrayLike

from ice.core import months
from ice.core.units import DAY

_DAYS = "days since 2000-01-01"  # what a count of days means in this module
_MINUTES_A_DAY = 1440
_SPELLINGS = {"": "standard", "360": "360_day", "365": "noleap", "366": "all_leap", "no_leap": "noleap"}
_MONTHS_SINCE = re.compile(r"(?P<unit>month|year)s? since (?P<origin>.+)", re.IGNORECASE)
DIGITS = "day as %Y%m%d.%f"  # cdo's absolute axis, on which noon of 2 January 2000 is 20000102.5


class Calendar:
    """One CF calendar. Months are numbered as in `ice.core.months`. An unknown name or unit raises ValueError."""

    def __init__(self, name: str) -> None:
        name = name.strip().lower()
        self.name = _SPELLINGS.get(name, name)

    def days(self, values: np.ndarray, units: str) -> np.ndarray:
        """Convert stored times to a count of days, to the nearest minute."""
        units = units.strip()
        if units.startswith("nano"):  # xarray may write them, and cftime does not know them
            values, units = values / 1e9, units.removeprefix("nano")
        if units == DIGITS:
            whole = values.astype(int)
            days = self.start_of(whole // 10_000 * 12 + whole // 100 % 100 - 1) + values % 100 - 1
        elif since := _MONTHS_SINCE.fullmatch(units):
            origin = cftime.num2date(0, f"days since {since['origin']}", self.name)
            count = np.round(values * (12 if since["unit"].lower() == "year" else 1), 3)
            month = months.number(origin.year, origin.month) + np.floor(count).astype(int)
            length = self.length_of(month)
            into_month = np.minimum(origin.day, length) - 1 + origin.hour / 24
            days = self.start_of(month) + into_month + count % 1 * length
        else:
            origin, after_one = cftime.num2date([0, 1], units, self.name)
            unit_days = (after_one - origin).total_seconds() / DAY
            days = cftime.date2num(origin, _DAYS, self.name) + values * unit_days
        return np.round(days * _MINUTES_A_DAY) / _MINUTES_A_DAY

    def start_of(self, month: ArrayLike) -> np.ndarray:
        """The count of days at the first instant of each month."""
        years, within = np.divmod(month, 12)
        distinct, place = np.unique(years, return_inverse=True)
        starts = np.array([_month_starts(self.name, year) for year in distinct.tolist()])
        return starts[place.reshape(np.shape(years)), within]

    def length_of(self, month: ArrayLike) -> np.ndarray:
        """The days in each month."""
        return self.start_of(np.add(month, 1)) - self.start_of(month)

    def months(self, days: np.ndarray) -> np.ndarray:
        """Convert a count of days to month numbers, with the share of the month that has passed as the fraction."""
        first, last = cftime.num2date([days.min(), days.max()], _DAYS, self.name)
        numbers = np.arange(months.number(first.year, first.month), months.number(last.year, last.month) + 2)
        return np.interp(days, self.start_of(numbers), numbers)


@functools.cache
def _month_starts(calendar: str, year: int) -> np.ndarray:
    if not 0 <= year <= 10_000:
        raise ValueError(f"it reaches the year {year}")
    firsts = [cftime.datetime(year, month, 1, calendar=calendar) for month in range(1, 13)]
    return np.asarray(cftime.date2num(firsts, _DAYS, calendar), float)
