"""What a forecast takes from the daily maps: the latest days, their normal, and the part of a month that has gone by.

Each function is given `past`, the record as it stood at the start. Its last whole month is `past.last`, and the
month after that is the running month, which is lead 1.
"""

import datetime

import numpy as np

from ice.core import months
from ice.seaice.record import Record

MOST_DAYS_OLD = 5  # before the last whole month's end; an older day tells little that the month's mean does not
ICE = "siconc_filled"


def latest_day(past: Record) -> datetime.date | None:
    """Find the day that a forecast starts from: the latest in the running month, or else in the few days before it."""
    end = months.last_day(past.last + 1)
    return max(_days_to(past, end, end.day + MOST_DAYS_OLD + 1), default=None)


def recent_days(past: Record, span: int) -> list[datetime.date]:
    """List those of the `span` days up to `latest_day` that have a map, in order. Before 1987 every other day has."""
    latest = latest_day(past)
    return _days_to(past, latest, span) if latest else []


def latest_map(past: Record) -> np.ndarray:
    """Give the map of `latest_day`, which must exist. A cell that it did not see keeps its value from a day before."""
    first, *later = recent_days(past, MOST_DAYS_OLD)
    seen = past.observed_day(first)
    for day in later:
        siconc = past.observed_day(day)
        seen = np.where(np.isnan(siconc), seen, siconc)
    return np.where(np.isnan(seen), past.read_day(max([first, *later])), seen)


def normal_on(past: Record, day: datetime.date) -> np.ndarray:
    """Give the ten-year mean at a date, interpolated between those of the two months whose middles are nearest.

    It needs no daily maps, so it is the same however few of the ten years have them.
    """
    month = months.number(day.year, day.month)
    before = month if day.toordinal() >= middle_of(month) else month - 1
    share = (day.toordinal() - middle_of(before)) / (middle_of(before + 1) - middle_of(before))
    return (1 - share) * past.recent_mean(ICE, before) + share * past.recent_mean(ICE, before + 1)


def middle_of(month: int) -> float:
    """Give the middle of a month as the ordinal of a date."""
    last = months.last_day(month)
    return last.toordinal() - (last.day - 1) / 2


def share_gone(past: Record) -> float:
    """Give the share of the running month that has gone by at the end of `latest_day`, or 0 if it has no day."""
    latest = latest_day(past)
    if latest is None or latest <= months.last_day(past.last):
        return 0.0
    return latest.day / months.last_day(past.last + 1).day


def mean_so_far(past: Record) -> np.ndarray:
    """Give the running month's mean up to `latest_day`, or zeros if it has no day.

    A day with no map is interpolated between its neighbours. The last whole month's mean counts as one, in mid-month.
    """
    before, latest = months.last_day(past.last), latest_day(past)
    gone = range(before.toordinal() + 1, (latest or before).toordinal() + 1)
    days = recent_days(past, len(gone) + MOST_DAYS_OLD)
    if not gone:
        return np.zeros_like(past.read(ICE, past.last))
    knots = [middle_of(past.last), *(day.toordinal() for day in days)]
    of_month, *of_days = (float(np.interp(gone, knots, unit).mean()) for unit in np.eye(len(knots)))
    weighted = (weight * past.read_day(day) for weight, day in zip(of_days, days, strict=True) if weight)
    return sum(weighted, of_month * past.read(ICE, past.last))


def joined(past: Record, rest: np.ndarray) -> np.ndarray:
    """Make the running month's mean from its days so far and a forecast of the mean of the `rest` of its days."""
    share = share_gone(past)
    return share * mean_so_far(past) + (1 - share) * rest if share else rest


def _days_to(past: Record, end: datetime.date, span: int) -> list[datetime.date]:
    """List those of the `span` days up to `end` that have a map, in order."""
    days = (end - datetime.timedelta(days=back) for back in reversed(range(span)))
    return [day for day in days if day in past.days]
