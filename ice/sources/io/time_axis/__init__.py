"""Work out which stretch of time each step of a NetCDF file stands for.

The bounds, the spacing of the steps and the dates in the file's name are held against each other. A step's length is
never assumed where one of them shows it.
"""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.calendars import DIGITS, Calendar
from ice.sources.io.netcdf import MOST_STEPS, attribute, floats
from ice.sources.io.time_axis.bounds import are_averaged, encloses_most, from_bounds, usable_bounds
from ice.sources.io.time_axis.spacing import counted_axis, from_spacing
from ice.sources.io.time_axis.steps import LONGEST_MONTH, SHORTEST_MONTH, Period, TimeAxis

__all__ = ["LONGEST_MONTH", "SHORTEST_MONTH", "Period", "TimeAxis", "counted_axis", "months_in_name", "read_time_axis"]

_NAMED_SPAN = re.compile(r"(?<![\d-])(\d{4})(\d\d)?(\d{0,6})-(\d{4})(\d\d)?(\d{0,6})(?!\d|-\d)")
_FREQUENCIES = {"day": Period.DAY, "mon": Period.MONTH, "yr": Period.YEAR, "year": Period.YEAR}


def read_time_axis(
    file: netCDF4.Dataset,
    time: netCDF4.Variable,
    path: Path,
    assumed: Period | None = None,
    named: tuple[int, int] | None = None,
    stamps_ends: bool | None = False,
) -> TimeAxis:
    """Decode the coordinate `time`, or refuse it with the cause.

    `assumed` is the period that the product is known to have. It counts only where there are no bounds, and either one
    step or steps more than a month apart. `named` is the first and last month that the file's name claims.
    `stamps_ends` says that the format dates a monthly mean at the first instant of the next month, as CESM does.
    It is None for files that may have come from such a format, and have lost the signs of it.
    """
    if not 0 < time.size <= MOST_STEPS:
        raise InputError(path, f"has {time.size:,} time steps", f"Give it from 1 to {MOST_STEPS:,}")
    if "climatology" in time.ncattrs():
        raise InputError(path, "holds a climatology, and no series", "Use the series from which it was made")
    units = str(getattr(time, "units", DIGITS if time.name == "date" else ""))
    stamps = _Stored(_as_bytes(time), units)
    names = str(getattr(time, "bounds", "")), f"{time.name}_bnds", f"{time.name}_bounds"
    found = (file.variables[name] for name in names if name in file.variables)
    bounds = next((one for one in found if one.size == 2 * time.size and 2 in one.shape), None)
    edges = None if bounds is None else _Stored(_as_bytes(bounds), str(getattr(bounds, "units", units)))
    stated = _FREQUENCIES.get(attribute(file, "frequency"))
    assumed = stated if stated is Period.YEAR or (assumed is None and time.size == 1) else assumed
    try:
        return _decode(stamps, edges, str(getattr(time, "calendar", "")), assumed, named, stamps_ends)
    except InputError as error:
        raise InputError(path, error.fault, error.remedy) from None
    except (ValueError, OverflowError) as error:
        fault = f"has a time axis in '{units}' that cannot be decoded ({error})"
        raise InputError(path, fault, "Give it a CF calendar, and units such as 'days since 1850-01-01'") from error


def months_in_name(name: str) -> tuple[int, int] | None:
    """The first and last month of a span such as `185001-201412`, `18500101-20141231` or `1850-2014`."""
    for span in reversed(list(_NAMED_SPAN.finditer(name))):
        first_month, last_month = int(span[2] or 1), int(span[5] or 12)
        first, last = months.number(int(span[1]), first_month), months.number(int(span[4]), last_month)
        is_symmetric = len(span[0].partition("-")[0]) * 2 + 1 == len(span[0])
        if is_symmetric and first <= last and 1 <= first_month <= 12 and 1 <= last_month <= 12:
            return first, last
    return None


class _Stored(NamedTuple):
    """Times as the file has them. They can be hashed, so that files which share an axis decode it once."""

    values: bytes
    units: str


def _as_bytes(variable: netCDF4.Variable) -> bytes:
    """The values as 64-bit floats, with a pair of bounds side by side."""
    values = np.asarray(floats(variable[...]), float)
    return (values.T if values.ndim == 2 and values.shape[1] != 2 else values).tobytes()


@functools.lru_cache(maxsize=64)
def _decode(
    times: _Stored,
    edges: _Stored | None,
    calendar_name: str,
    assumed: Period | None,
    named: tuple[int, int] | None,
    stamps_ends: bool | None,
) -> TimeAxis:
    calendar, values = Calendar(calendar_name), np.frombuffer(times.values)
    if not np.isfinite(values).all():
        raise InputError("", "has time steps with no date, as an unfinished file does", "Write or download it again")
    stamps = calendar.days(values, times.units)
    bounds = None if edges is None else usable_bounds(np.frombuffer(edges.values), edges.units, calendar)
    if bounds is not None and encloses_most(bounds, stamps):
        axis = from_bounds(stamps, bounds, calendar)
    else:
        axis = from_spacing(stamps, calendar, assumed, named, stamps_ends)
        if bounds is not None and axis.span != named and not are_averaged(bounds, axis):
            fault = "has time bounds that do not enclose its dates, so one of the two is wrong"
            raise InputError("", fault, "Correct their units, or delete the bounds if the dates are right")
    dated = calendar.months(np.array([stamps.min(), stamps.max()])).astype(int)
    if named and named != tuple(dated):  # some tools name a file by its dates, though they are the ends of months
        _check_name(axis, named)
    return axis


def _check_name(axis: TimeAxis, named: tuple[int, int]) -> None:
    """A file that was cut or extended may keep its name. Dates that are shifted against the name are a fault."""
    first, last = axis.span
    slack = 0 if axis.has_bounds else max(int(axis.month_counts.max()) - 1, 0)
    if (first - named[0]) * (last - named[1]) > 0 and min(abs(first - named[0]), abs(last - named[1])) > slack:
        found, claimed = (" to ".join(map(months.label, span)) for span in (axis.span, named))
        fault = f"has dates from {found} in the calendar '{axis.calendar.name}', but its name says {claimed}"
        raise InputError("", fault, "Correct the units and calendar of its time axis, or else its name")
