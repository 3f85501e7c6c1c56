"""Work out which stretch of time each step of a NetCDF file stands for.

The bounds, the spacing of the steps and the dates in the file's name are held against each other. A step's length is
never assumed where one of them shows it.
"""

import enum
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.calendars import DIGITS, Calendar
from ice.sources.io.netcdf import MOST_STEPS, attribute, floats

SHORTEST_MONTH, LONGEST_MONTH = 26.0, 35.0  # days, with room for bounds that end on a month's last day
NEAR_EDGE = 0.11  # of a month: a mean may lack three days at either end and still stand for the month
_NAMED_SPAN = re.compile(r"(?<![\d-])(\d{4})(\d\d)?(\d{0,6})-(\d{4})(\d\d)?(\d{0,6})(?!\d|-\d)")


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


_FREQUENCIES = {"day": Period.DAY, "mon": Period.MONTH, "yr": Period.YEAR, "year": Period.YEAR}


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
    units = str(getattr(time, "units", DIGITS if time.name == "date" else ""))
    stamps = _Stored(_as_bytes(time), units)
    names = str(getattr(time, "bounds", getattr(time, "climatology", ""))), f"{time.name}_bnds", f"{time.name}_bounds"
    found = (file.variables[name] for name in names if name in file.variables)
    bounds = next((one for one in found if one.size == 2 * time.size and one.shape[-1] == 2), None)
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


def counted_axis(first: int, month_count: int, steps: int) -> TimeAxis | None:
    """The axis of undated steps that fill so many months from `first`, if there is one a year, a month or a day."""
    if month_count < 1:
        return None
    calendar = Calendar("standard")
    edges = calendar.start_of(np.arange(first, first + month_count + 1))
    middles = (edges[:-1] + edges[1:]) / 2
    choices = {Period.YEAR: middles[6::12], Period.MONTH: middles, Period.DAY: np.arange(edges[0], edges[-1])}
    fitting = ((period, stamps) for period, stamps in choices.items() if len(stamps) == steps)
    return next((_from_spacing(stamps, calendar, period, None, False) for period, stamps in fitting), None)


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
    return np.asarray(floats(variable[...]), float).tobytes()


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
    bounds = None if edges is None else _usable_bounds(edges, calendar)
    if bounds is not None and _holds(bounds, stamps).mean() > 0.5:
        axis = _from_bounds(stamps, bounds, calendar)
    else:
        axis = _from_spacing(stamps, calendar, assumed, named, stamps_ends)
        if bounds is not None and axis.span != named:
            fault = "has time bounds that do not enclose its dates, so one of the two is wrong"
            raise InputError("", fault, "Correct their units, or delete the bounds if the dates are right")
    dated = calendar.months(np.array([stamps.min(), stamps.max()])).astype(int)
    if named and named != tuple(dated):  # some tools name a file by its dates, though they are the ends of months
        _check_name(axis, named)
    return axis


def _usable_bounds(edges: _Stored, calendar: Calendar) -> np.ndarray | None:
    """Bounds over (step, 2) in days, with NaN for a faulty pair. None if most pairs enclose nothing."""
    values = np.frombuffer(edges.values).reshape(-1, 2)
    sound = (values[:, 0] < values[:, 1]) & (abs(values) < 1e19).all(axis=1)  # fill values are larger
    if sound.mean() < 0.5:
        return None
    bounds = np.full(values.shape, np.nan)
    bounds[sound] = calendar.days(values[sound], edges.units)
    return bounds


def _holds(bounds: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    slack = np.minimum(bounds[:, 1] - bounds[:, 0], 1)
    return (bounds[:, 0] - slack <= stamps) & (stamps <= bounds[:, 1] + slack)


def _usual(values: np.ndarray) -> float:
    """The lower median, which unlike the median is always one of the values. It is NaN if there are none."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else np.nan


def _longer_usual(lengths: np.ndarray) -> float:
    """The upper median, as the first and last steps of a file may be cut short."""
    return -_usual(-lengths)


def _spacing(stamps: np.ndarray) -> float:
    return _usual(np.diff(np.unique(stamps)))


def _from_bounds(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar) -> TimeAxis:
    sound = _holds(bounds, stamps)
    widths, middles = bounds[:, 1] - bounds[:, 0], bounds.mean(axis=1)
    width = _longer_usual(widths[sound])
    # A longer step with its date in the middle is a longer mean. With its date elsewhere, it has a faulty bound.
    sound &= (widths < 1.5 * width) | (abs(stamps - middles) < 0.1 * widths)
    middles = np.where(sound, middles, stamps + _usual((middles - stamps)[sound]))
    spacing = _spacing(middles)
    if width > 1.5 * spacing:
        fault = f"has steps of {width:.4g} days that lie {spacing:.4g} apart, as a running mean or a climatology has"
        raise InputError("", fault, "Use the series from which it was made")
    bounds = np.where(sound[:, None], bounds, middles[:, None] + [-width / 2, width / 2])
    is_monthly = SHORTEST_MONTH < spacing < LONGEST_MONTH
    if is_monthly and 1.5 < width < SHORTEST_MONTH and _is_mid_month(calendar.months(middles)).all():
        return _from_spacing(middles, calendar, None, None, False)  # FGOALS-f3-L bounds each month by 20 days
    if width >= SHORTEST_MONTH:
        return _whole_months(stamps, bounds, calendar, spacing)
    # cdo bounds a day's mean by its first and last hour.
    period = Period.DAYS if width > 1.5 else Period.HOURS if width < 0.5 or spacing < 0.9 else Period.DAY
    last_step = 1 - width if period is Period.DAY and width < 0.99 else 0
    lengths = bounds[:, 1] - bounds[:, 0] + last_step
    return _within_months(period, middles, lengths, calendar, True, Period.HOURS if last_step else None)


def _whole_months(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar, spacing: float) -> TimeAxis:
    """The axis of steps whose bounds are a month or more apart."""
    edges = calendar.months(bounds)
    widths = bounds[:, 1] - bounds[:, 0]
    is_mid_month = _is_mid_month(edges).all(axis=1)
    is_whole = (abs(edges - np.round(edges)) <= NEAR_EDGE).all(axis=1)
    if _longer_usual(widths) <= LONGEST_MONTH and is_mid_month.mean() > 0.5:  # guessed around the first of each month
        first = np.floor(calendar.months(stamps))
        end, is_whole = first + 1, is_mid_month
    elif is_mid_month.mean() > 0.5 or _ends_on_last_months_date(stamps, bounds, calendar, spacing):
        first, end = np.floor(edges[:, 0]), np.floor(edges[:, 1]) + 1
        is_whole |= is_mid_month
    else:
        first, end = np.round(edges).T
    if is_whole.mean() < 0.5 and len(stamps) > 2:
        fault = f"has time bounds that do not fall on the months of its calendar, '{calendar.name}'"
        raise InputError("", fault, "Correct the calendar attribute, or use means of whole months")
    is_whole &= end > first
    counts = np.where(is_whole, end - first, 0).astype(int)
    first = np.where(is_whole, first, np.floor(edges.mean(axis=1))).astype(int)
    whole = calendar.start_of(np.column_stack([first, first + counts]))
    lengths = np.where(is_whole, whole[:, 1] - whole[:, 0], widths)
    lacking = _usual((lengths - widths)[is_whole])  # the length of one of the steps that were averaged
    averaged_from = _period_of(lacking) if 0.01 < lacking < 1.01 else None
    period = _period_of(_longer_usual(lengths))
    return TimeAxis(period, calendar, first, counts, np.zeros(len(first)), lengths, True, averaged_from)


def _is_mid_month(numbers: np.ndarray) -> np.ndarray:
    return abs(numbers % 1 - 0.5) <= NEAR_EDGE


def _ends_on_last_months_date(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar, spacing: float) -> bool:
    """Whether these are cdo's means of months that were dated on the first and had no bounds.

    Such a summer runs from 1 June to 1 August. Either a month lies between it and the next step, or its date,
    1 July, shows that it is no mean of June and July, whose middle is half a day later.
    """
    width = _longer_usual(bounds[:, 1] - bounds[:, 0])
    is_inside = (bounds[:, 0] < stamps) & (stamps < bounds[:, 1]) & (stamps != bounds.mean(axis=1))
    is_on_a_first = is_inside & (calendar.months(stamps) % 1 == 0)
    return width > LONGEST_MONTH and (SHORTEST_MONTH < spacing - width < LONGEST_MONTH or is_on_a_first.mean() > 0.5)


def _period_of(days: float) -> Period:
    limits = {Period.HOURS: 0.9, Period.DAY: SHORTEST_MONTH, Period.MONTH: 45, Period.SEASON: 350, Period.YEAR: 380}
    return next((period for period, limit in limits.items() if days < limit), Period.YEARS)


def _from_spacing(
    stamps: np.ndarray,
    calendar: Calendar,
    assumed: Period | None,
    named: tuple[int, int] | None,
    stamps_ends: bool | None,
) -> TimeAxis:
    spacing = _spacing(stamps)
    period = Period.UNKNOWN if np.isnan(spacing) else _period_of(spacing)
    if assumed and period not in (Period.HOURS, Period.DAY, Period.MONTH):
        period = assumed
    dated = calendar.months(stamps)
    first, into_month = dated.astype(int), dated % 1
    if period is Period.MONTH:
        count, first = 1, first - (not into_month.any() and _are_ends(first, named, stamps_ends))
    elif period is Period.YEAR:
        count, first = 12, first - first % 12
    elif period is Period.SEASON and 85 < spacing < 95:  # dated at the start, in the middle or at the end
        count, first = 3, first - np.digitize(into_month, [NEAR_EDGE, 1 - NEAR_EDGE])
    else:
        length = {Period.HOURS: spacing, Period.DAY: 1.0}.get(period, np.nan)
        return _within_months(period, stamps, np.full(len(stamps), length), calendar, False)
    lengths = calendar.start_of(first + count) - calendar.start_of(first)
    return TimeAxis(period, calendar, first, np.full(len(first), count), np.zeros(len(first)), lengths, False)


def _are_ends(dated: np.ndarray, named: tuple[int, int] | None, stamps_ends: bool | None) -> bool:
    """Whether monthly means that are dated on the first of these months are those of the months before."""
    first, last = int(dated.min()), int(dated.max())
    runs = months.calendar(first), months.calendar(last)
    if named == (first - 1, last - 1) or (stamps_ends and runs == (2, 1)):
        return True
    is_doubtful = runs == (2, 1) if stamps_ends is None else stamps_ends and runs == (1, 12) and named != (first, last)
    if is_doubtful:
        fault = "has no time bounds, and its dates may be the ends of months, as CESM writes them, or their starts"
        raise InputError("", fault, "Keep its time bounds, or date each step in the middle of its month")
    return bool(stamps_ends) and named != (first, last)


def _within_months(
    period: Period,
    days: np.ndarray,
    lengths: np.ndarray,
    calendar: Calendar,
    has_bounds: bool,
    averaged_from: Period | None = None,
) -> TimeAxis:
    numbers = calendar.months(days).astype(int)
    into_month = days - calendar.start_of(numbers)
    return TimeAxis(period, calendar, numbers, np.zeros_like(numbers), into_month, lengths, has_bounds, averaged_from)


def _check_name(axis: TimeAxis, named: tuple[int, int]) -> None:
    """A file that was cut or extended may keep its name. Dates that are shifted against the name are a fault."""
    first, last = axis.span
    slack = 0 if axis.has_bounds else max(int(axis.month_counts.max()) - 1, 0)
    if (first - named[0]) * (last - named[1]) > 0 and min(abs(first - named[0]), abs(last - named[1])) > slack:
        found, claimed = (" to ".join(map(months.label, span)) for span in (axis.span, named))
        fault = f"has dates from {found} in the calendar '{axis.calendar.name}', but its name says {claimed}"
        raise InputError("", fault, "Correct the units and calendar of its time axis, or else its name")
