"""A decoded time axis: which months or days each step covers."""

import enum
from dataclasses import dataclass

import numpy as np

from ice.sources.io.calendars import Calendar

SHORTEST_MONTH, LONGEST_MONTH = 26.0, 35.0  # days, with room for bounds that end on a month's last day
NEAR_EDGE = 0.11  # of a month: a mean may lack three days at either end and still stand for the month


class Period(enum.Enum):
    """The length of a file's usual step. The value completes the words "it has ... steps"."""

    HOURS = "sub-daily"
    DAY = "daily"
    DAYS = "multi-day"
    MONTH = "monthly"
    SEASON = "seasonal"
    YEAR = "annual"
    YEARS = "multi-year"
    UNKNOWN = "undescribed"  # one step, with no bounds


def period_of(days: float) -> Period:
    """The period that lasts about so many days."""
    limits = {Period.HOURS: 0.9, Period.DAY: SHORTEST_MONTH, Period.MONTH: 45, Period.SEASON: 350, Period.YEAR: 380}
    return next((period for period, limit in limits.items() if days < limit), Period.YEARS)


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """The steps of a file, in the file's order, which may repeat or go back. Files share these arrays: do not write."""

    period: Period
    calendar: Calendar
    months: np.ndarray
    """The number of the month in which each step lies, or of the first that it covers."""
    month_counts: np.ndarray
    """How many whole months each step covers. It is 0 for a finer step, and for a mean of part of a month."""
    days: np.ndarray
    """How far into that month each step lies, in days: its middle if it has bounds, or 0 if it covers months."""
    lengths: np.ndarray
    """The days that each step covers. It is NaN if the period is unknown."""
    has_bounds: bool
    averaged_from: Period | None = None
    """HOURS or DAY, where the bounds of longer steps end on the last hour or day that went into them, as cdo's do."""

    @property
    def days_of_month(self) -> np.ndarray:
        """From 1 to 31."""
        return self.days.astype(int) + 1

    @property
    def times(self) -> np.ndarray:
        """`months` and `days` as datetime64 in minutes. It suits the real calendar only."""
        firsts = np.datetime64("0000-01") + self.months.astype("timedelta64[M]")
        return firsts + np.round(self.days * 1440).astype("timedelta64[m]")

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last month."""
        return int(self.months.min()), int((self.months + np.maximum(self.month_counts, 1)).max()) - 1


def within_months(
    period: Period,
    days: np.ndarray,
    lengths: np.ndarray,
    calendar: Calendar,
    has_bounds: bool,
    averaged_from: Period | None = None,
) -> TimeAxis:
    """The axis of steps that cover no whole month, and lie at these counts of days."""
    numbers = calendar.months(days).astype(int)
    into_month = days - calendar.start_of(numbers)
    return TimeAxis(period, calendar, numbers, np.zeros_like(numbers), into_month, lengths, has_bounds, averaged_from)


def usual(values: np.ndarray) -> float:
    """The lower median, which unlike the median is always one of the values. It is NaN if there are none."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else np.nan


def usual_spacing(stamps: np.ndarray) -> float:
    """The usual days from one date to the next."""
    return usual(np.diff(np.unique(stamps)))
