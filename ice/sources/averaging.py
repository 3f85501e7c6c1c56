"""Tell a product's own monthly means from the longer means, sums and extremes that users make of it."""

import re
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.sources.io.calendars import DIGITS
from ice.sources.io.netcdf import floats
from ice.sources.io.time_axis import Period, TimeAxis, months_in_name, read_time_axis


def read_axis_of_monthly_product(
    file: netCDF4.Dataset, time: netCDF4.Variable, path: Path, as_issued: bool = False
) -> TimeAxis:
    """Decode the time axis of a product that is issued by month or finer.

    Steps that lie far apart, such as every September, are single months if the file is known to be `as_issued`, or if
    they are not dated as xarray and cdo date a longer mean.
    """
    named = months_in_name(path.name)
    axis = read_time_axis(file, time, path, named=named)
    if axis.has_bounds or time.size == 1 or axis.period in (Period.HOURS, Period.DAY, Period.MONTH):
        return axis
    units = getattr(time, "units", DIGITS)
    dated = axis.calendar.months(axis.calendar.days(floats(time[...]).astype(float), units))
    into_year = dated % 12
    if axis.period in (Period.YEAR, Period.YEARS):
        at_turn_of_year = (into_year < 0.1) | (into_year > 11.9)
        mid_year = (abs(into_year - 6) < 0.1) & ~((into_year >= 6) & (into_year < 6.01))  # 1 July is July's own date
        may_be_longer = bool((at_turn_of_year | mid_year).all())
    else:
        may_be_longer = axis.period is Period.SEASON and np.ptp(np.diff(dated)) < 0.5
    return axis if may_be_longer and not as_issued else read_time_axis(file, time, path, Period.MONTH, named)


def last_statistic(variable: netCDF4.Variable, path: Path, may_be_sum: bool) -> str:
    """Find the last statistic that was taken over time, and refuse any that a monthly mean cannot be made from."""
    taken = re.findall(r"time: (\w+)", getattr(variable, "cell_methods", ""))
    allowed = {"mean", "avg", "average", "point", *(["sum"] if may_be_sum else [])}
    if other := set(taken) - allowed:
        fault = f"holds the {min(other)} of {variable.name} over time, not its mean"
        raise InputError(path, fault, "Use means, or the files from which it was made")
    return taken[-1] if taken else ""
