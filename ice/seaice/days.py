"""What a forecast takes from the daily maps: the latest days, their normal, and the part of a month that has gone by.

Each function is given `past`, the record as it stood at the start. Its last whole month is `past.last`, and the
month after that is the running month, which is lead 1.
"""

import datetime

import numpy as np
import xarray as xr

from ice.core import months
from ice.seaice.record import Record

MOST_DAYS_OLD = 5  # before the last whole month's end; an older day tells little that the month's mean does not
ICE = "siconc_filled"
FITTED_DAYS = "daily_maps"  # an attribute of each fit that starts from days: the number that its record had


def latest_day(past: Record) -> datetime.date | None:
    """Find the day that a forecast starts from: the latest in the running month, or else in the few days before it."""
    end = months.last_day(past.last + 1)
    return max(_days_to(past, end, end.day + MOST_DAYS_OLD + 1), default=None)


def day_used(fitted: xr.Dataset, past: Record) -> datetime.date:
    """Give the day on which the maps behind a fit's forecast end. With no daily maps, it is a month's last day."""
    latest = latest_day(past) if FITTED_DAYS in fitted.attrs else None
    return max(latest or datetime.date.min, months.last_day(past.last))


def is_up_to_date(record: Record, day: datetime.date) -> bool:
    """Say whether this day or the one before has a map, which is the most that a record of every other day can do."""
    return bool(_days_to(record, day, 2))


def recent_days(past: Record, span: int) -> list[datetime.date]:
    """List those of the `span` days up to `latest_day` that have a map, in order. Before 1987 every other day has."""
    latest = latest_day(past)
    return _days_to(past, latest, span) if latest else []


def latest_map(past: Record) -> np.ndarray:
    """Give the map of `latest_day`, which must exist. A cell that it did not see keeps its value from a day before."""
    days = recent_days(past, MOST_DAYS_OLD)
    latest = past.read_day(days[-1])
    for siconc in map(past.observed_day, days):
        latest = np.where(np.isnan(siconc), latest, siconc)
    return latest


def normal_on(past: Record, day: datetime.date) -> np.ndarray:
    """Give the ten-year mean at a date, interpolated between those of the two months whose middles are nearest.

    It needs no daily maps, so it is the same however few of the ten years have them.
    """
    month = months.number(day.year, day.month)
    before = month if day.toordinal() >= middle_of(month) else month - 1
    if not (past.has_recent_mean(before) and past.has_recent_mean(before + 1)):
        return past.recent_mean(ICE, month)
    share = (day.toordinal() - middle_of(before)) / (middle_of(before + 1) - middle_of(before))
    return (1 - share) * past.recent_mean(ICE, before) + share * past.recent_mean(ICE, before + 1)


def middle_of(month: int) -> float:
    """Give the middle of a month as the ordinal of a date."""
    last = months.last_day(month)
    return last.toordinal() - (last.day - 1) / 2


def days_gone(past: Record) -> int:
    """Count the running month's days up to `latest_day`, with a map or without."""
    latest = latest_day(past)
    return latest.day if latest and latest > months.last_day(past.last) else 0


def share_gone(past: Record) -> float:
    """Give `days_gone` as a share of the running month."""
    return days_gone(past) / months.last_day(past.last + 1).day


def mean_so_far(past: Record) -> np.ndarray:
    """Give the running month's mean up to `latest_day`, or zeros if it has no day.

    A day with no map is interpolated between its neighbours. The last whole month's mean counts as one, in mid-month.
    """
    gone = months.last_day(past.last).toordinal() + 1 + np.arange(days_gone(past))
    if not len(gone):
        return np.zeros_like(past.read(ICE, past.last))
    days = recent_days(past, len(gone) + MOST_DAYS_OLD)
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
