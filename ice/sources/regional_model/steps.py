"""Work out what stretch of time each of a regional model's steps covers, and what mass its values stand for."""

import re
from pathlib import Path

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.core.units import DAY, conversion, converts
from ice.sources.io.netcdf import attribute, floats
from ice.sources.io.time_axis import Period, TimeAxis, counted_axis, read_time_axis

# kg m-2 that no cell gains or loses in a day, on average over a step of up to so many days.
_MOST_IN_A_DAY = {2: 2000, 35: 300, 100: 200, np.inf: 90}
_WATER_EQUIVALENT = re.compile(r"(?<=m)[ ._]*w\.? ?e\.?q?\.?", re.IGNORECASE)
_PER_PERIOD = re.compile(r"(?P<amount>.+?) ?(?:/| per )(?P<a>[a-z]+)|(?P<mass>.+?)[ .](?P<b>[a-z]+)\^?-1")
_PERIODS = {
    **dict.fromkeys(("d", "day", "dd", "daily"), Period.DAY),
    **dict.fromkeys(("mon", "month", "mm", "monthly"), Period.MONTH),
    **dict.fromkeys(("a", "y", "yr", "year", "yy", "yearly", "annual"), Period.YEAR),
}
_PERIOD_IN_NAME = re.compile(r"(?<=[._-])(DD|MM|YY|daily|monthly|yearly|annual)(?=[._-])")
_YEARS_IN_NAME = re.compile(r"(?<![\dA-Za-z])((?:1[89]|2[0-3])\d\d)(?:-(\d{4})|_(JFM|AMJ|JAS|OND))?(?![\dA-Za-z])")
_QUARTERS = "JFM", "AMJ", "JAS", "OND"


def time_axis_of(file: netCDF4.Dataset, variable: netCDF4.Variable, path: Path) -> tuple[str, TimeAxis]:
    """The name of a variable's time dimension, and its steps.

    RACMO's axis may be a bare count. The years in the file's name and the number of steps then date it.
    """
    dimension = next((name for name in variable.dimensions if name.lower().startswith(("time", "year"))), None)
    if dimension is None:
        raise InputError(path, f"has no time dimension for {variable.name}", "Use daily, monthly or yearly output")
    time = file.variables.get(dimension)
    word = _PERIOD_IN_NAME.search(path.name)
    named = _PERIODS[word[0].lower()] if word else None
    counted = _counted(path.name, file.dimensions[dimension].size)
    if time is not None and re.search(" (since|as) ", str(getattr(time, "units", "")), re.IGNORECASE):
        sole = named or _amount_and_period(variable)[1] if time.size == 1 else None
        axis = read_time_axis(file, time, path, assumed=sole)
        if axis.period is Period.DAY and counted and counted.period is named is not Period.DAY:
            axis = counted  # a count of months or years that is labelled as days
    elif found := _from_years(time) or counted:
        axis = found
    else:
        fault = "has a time axis with no dates, and its name gives no years that its number of steps fits"
        raise InputError(path, fault, "Put its years in its name, as in runoff.1958-2017.nc, or give the axis CF units")
    if axis.period not in (Period.DAY, Period.MONTH, Period.YEAR):
        raise InputError(
            path, f"has {axis.period.value} steps", "Use daily, monthly or yearly output, with time bounds"
        )
    return dimension, axis


def _counted(name: str, steps: int) -> TimeAxis | None:
    """The axis on which so many steps fill the last years, or the quarter, in a file's name."""
    if not (spans := _YEARS_IN_NAME.findall(name)):
        return None
    first, last, quarter = spans[-1]
    if quarter:
        return counted_axis(months.number(int(first), 1 + 3 * _QUARTERS.index(quarter)), 3, steps)
    return counted_axis(months.number(int(first), 1), 12 * (int(last or first) - int(first) + 1), steps)


def _from_years(time: netCDF4.Variable | None) -> TimeAxis | None:
    """The axis whose values are years, such as 1958 or 1958.04, if its steps fill them."""
    years = np.zeros(1) if time is None else np.floor(floats(time[:]))
    if not (years.size and 1800 <= years[0] <= years[-1] < 2400):
        return None
    return counted_axis(months.number(int(years[0]), 1), 12 * int(years[-1] - years[0] + 1), years.size)


def ice_sector(variable: netCDF4.Variable, time: str, path: Path) -> dict[str, int | slice]:
    """The position to read along each further dimension. MAR's first sector is the ice, and its second the tundra."""
    sizes = dict(zip(variable.dimensions[:-2], variable.shape, strict=False))
    for name, size in sizes.items():
        if name != time and size > 1 and not name.upper().startswith("SECTOR"):
            raise InputError(path, f"has {variable.name} along '{name}' too", "Choose a variable of the surface")
    return dict.fromkeys(sizes.keys() - {time}, 0)


def to_kg_per_m2(file: netCDF4.Dataset, variable: netCDF4.Variable, time: TimeAxis, path: Path) -> np.ndarray:
    """For each step, the factor from the variable's values to the mass that the step adds up to."""
    amount, period = _amount_and_period(variable)
    methods = re.findall(r"time: *(sum|mean)", str(getattr(variable, "cell_methods", "")), re.IGNORECASE)
    method = methods[-1].lower() if methods else ""
    if not period and converts(amount, "kg m-2 s-1") and method != "sum":
        return conversion(amount, "kg m-2 s-1", path)[0] * DAY * time.lengths
    if not converts(amount, "kg m-2"):
        fault = f"has {variable.name} in '{getattr(variable, 'units', '')}', which is no mass of water in a step"
        raise InputError(path, fault, "Give it units such as mmWE/day or kg m-2")
    if method == "sum" and period is Period.DAY and re.search("(mon|seas)(mean|avg)", attribute(file, "history")):
        fault = f"has sums of longer means of {variable.name}, which are in no unit of mass"
        raise InputError(path, fault, "Use the means themselves, or sums of the daily values")
    if method == "mean" and not period and time.period is not Period.DAY:  # a mean of shorter steps' totals
        if time.averaged_from is not Period.DAY:
            fault = f"has means of {variable.name} in '{amount}', and does not say in what time that much falls"
            raise InputError(path, fault, "Use sums, or give it units such as mmWE/month")
        period = Period.DAY
    return conversion(amount, "kg m-2", path)[0] * _periods_in_a_step(None if method == "sum" else period, time)


def _periods_in_a_step(period: Period | None, time: TimeAxis) -> np.ndarray:
    if period is Period.DAY:
        return time.lengths
    if period is Period.MONTH:
        return np.where(time.month_counts, time.month_counts, time.lengths / time.calendar.length_of(time.months))
    if period is Period.YEAR:
        january = time.months - time.months % 12
        return time.lengths / (time.calendar.start_of(january + 12) - time.calendar.start_of(january))
    return np.ones(len(time.lengths))


def _amount_and_period(variable: netCDF4.Variable) -> tuple[str, Period | None]:
    """`mmWE/day` is `mm` in a day. Units that name no day, month or year are returned whole."""
    units = _WATER_EQUIVALENT.sub("", str(getattr(variable, "units", ""))).strip().lower()
    parts = _PER_PERIOD.fullmatch(units)
    if parts and (period := _PERIODS.get(parts["a"] or parts["b"])):
        return parts["amount"] or parts["mass"], period
    return units, None


def check_magnitude(amounts: np.ndarray, days: float, what: str, path: Path) -> None:
    """Refuse a step's kg m-2 if they show wrong units, such as a month's sum that is still labelled per day."""
    most = days * next(limit for longest, limit in _MOST_IN_A_DAY.items() if days <= longest)
    if (largest := np.fmax.reduce(abs(amounts))) > most:
        fault = f"has an implausible magnitude for {what}: {largest / 1000:.3g} m of water in one cell"
        raise InputError(path, fault, "Correct its units or its missing value; a sum over time is no longer a rate")
