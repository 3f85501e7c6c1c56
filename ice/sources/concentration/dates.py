"""Work out which day or month each map of a NetCDF file stands for."""

import datetime
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources.averaging import last_statistic, read_axis_of_monthly_product
from ice.sources.concentration import maps
from ice.sources.io.netcdf import attribute, floats
from ice.sources.io.time_axis import Period, TimeAxis, months_in_name, read_time_axis

_RESOLUTIONS = {"P1M": Period.MONTH, "P01M": Period.MONTH, "P1D": Period.DAY, "P01D": Period.DAY}
_RESOLUTIONS |= {"mon": Period.MONTH, "day": Period.DAY}
_USE_DAYS_OR_MONTHS = "Use the daily or monthly files from which it was made"


class Date(NamedTuple):
    month: int
    day: int | None  # None for a monthly mean
    averaged_days: range | None = None


def dates_of(file: netCDF4.Dataset, name: str, path: Path, usual: Period | None = None) -> list[Date]:
    """Date each step of a variable. `usual` is its product's period, for a time axis that does not show one."""
    if "time" not in file.variables:
        return [Date(*maps.date_in(path))]
    axis = _time_axis(file, path, usual)
    last_statistic(file[name], path, may_be_sum=usual is Period.MONTH or axis.period is Period.DAY)  # of one map
    if axis.period is Period.DAY:
        return list(map(Date, axis.months.tolist(), axis.days_of_month.tolist()))
    is_part_of_a_month = axis.period is Period.DAYS and len(set(axis.months)) == len(axis.months)
    if axis.period is Period.UNKNOWN:
        fault = "does not say whether its time steps are days or months"
        raise InputError(path, fault, "Give it time bounds, or the attribute time_coverage_resolution, P1D or P1M")
    if not (axis.period is Period.MONTH or is_part_of_a_month) or axis.month_counts.max() > 1:
        raise InputError(path, f"has {axis.period.value} steps, not daily or monthly ones", _USE_DAYS_OR_MONTHS)
    return [Date(month, None, days) for month, days in zip(axis.months.tolist(), _averaged(file, axis), strict=True)]


def lone_stamp(file: netCDF4.Dataset, path: Path) -> datetime.date | None:
    """Give the date of a file's only map, unless bounds, an attribute or the file's name show it to be a month's."""
    if file["time"].size != 1 or _stated_period(file) is Period.MONTH or _is_named_for_a_month(path):
        return None
    axis = read_time_axis(file, file["time"], path, Period.DAY, months_in_name(path.name))
    last = months.last_day(int(axis.months[0]))
    return None if axis.has_bounds else last.replace(day=min(int(axis.days_of_month[0]), last.day))


def is_surely_a_day(file: netCDF4.Dataset, stamp: datetime.date) -> bool:
    """Whether the file says so, or its date is none that monthly means get: a month's first, middle or last day."""
    last = months.last_day(months.number(stamp.year, stamp.month))
    return _stated_period(file) is Period.DAY or stamp.day not in (1, 14, 15, 16, 17, last.day)


def _stated_period(file: netCDF4.Dataset) -> Period | None:
    stated = (_RESOLUTIONS.get(attribute(file, name)) for name in ("frequency", "time_coverage_resolution"))
    return next(filter(None, stated), None)


def _is_named_for_a_month(path: Path) -> bool:
    return [day for _, day in maps.dates_in(path.name)] == [None]


def check_name(dates: list[Date], path: Path) -> None:
    """Refuse a file of one map whose name gives another date than its time axis."""
    named = maps.dates_in(path.name)
    if len(dates) == len(named) == 1 and dates[0].month != named[0][0]:
        fault = f"has the date {months.label(dates[0].month)}, but its name says {months.label(named[0][0])}"
        raise InputError(path, fault, "Correct its time axis, or else its name")


def _time_axis(file: netCDF4.Dataset, path: Path, usual: Period | None) -> TimeAxis:
    time, span = file["time"], months_in_name(path.name)
    usual = usual or _RESOLUTIONS.get(attribute(file, "time_coverage_resolution"))
    if time.size == 1:  # an average keeps the attributes of what went into it, so its name is the better clue
        named = [Period.MONTH if day is None else Period.DAY for _, day in maps.dates_in(path.name)]
        if attribute(file, "frequency") == "mon" or _is_named_for_a_month(path):
            usual = Period.MONTH
        return read_time_axis(file, time, path, usual or next(iter(named), None), span)
    if usual is Period.MONTH:
        return read_axis_of_monthly_product(file, time, path)
    return read_time_axis(file, time, path, named=span)


def _averaged(file: netCDF4.Dataset, axis: TimeAxis) -> list[range | None]:
    """The days that went into each monthly mean, where bounds show them.

    cdo ends a mean's bounds on the date of its last day, unless the days had bounds of their own, as OSI SAF's have.
    """
    time = file["time"]
    bounds = file.variables.get(getattr(time, "bounds", "time_bnds"))
    is_of_days = _RESOLUTIONS.get(attribute(file, "time_coverage_resolution")) is Period.DAY
    if bounds is None or not (axis.has_bounds or is_of_days):
        return [None] * len(axis.months)
    edges = axis.calendar.days(np.nan_to_num(floats(bounds[...])).reshape(-1, 2), getattr(bounds, "units", time.units))
    edges -= axis.calendar.start_of(axis.months)[:, None]
    ends_on_last_date = "cdo" in attribute(file, "history") and "ice_conc" not in file.variables
    found: list[range | None] = []
    for (start, end), length, count in zip(edges, axis.calendar.length_of(axis.months), axis.month_counts, strict=True):
        if 0 <= start <= end <= length + 1 and (start < end or ends_on_last_date):
            last = int(end) + 1 if ends_on_last_date else int(np.ceil(end))
            found.append(range(int(start) + 1, min(last, int(length)) + 1))
        else:  # the bounds are faulty, or reach into another month
            found.append(None if count else range(0))
    return found
