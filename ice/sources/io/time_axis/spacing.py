"""Work out what steps cover where they have no bounds: from the spacing of their dates, or from their number."""

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.calendars import Calendar
from ice.sources.io.time_axis.steps import NEAR_EDGE, Period, TimeAxis, period_of, usual_spacing, within_months


def from_spacing(
    stamps: np.ndarray,
    calendar: Calendar,
    assumed: Period | None,
    named: tuple[int, int] | None,
    stamps_ends: bool | None,
) -> TimeAxis:
    """The steps that the spacing of these dates shows. The other arguments are those of `read_time_axis`."""
    spacing = usual_spacing(stamps)
    period = Period.UNKNOWN if np.isnan(spacing) else period_of(spacing)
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
        return within_months(period, stamps, np.full(len(stamps), length), calendar, False)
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


def counted_axis(first: int, month_count: int, steps: int) -> TimeAxis | None:
    """The axis of undated steps that fill so many months from `first`, if there is one a year, a month or a day."""
    if month_count < 1:
        return None
    calendar = Calendar("standard")
    edges = calendar.start_of(np.arange(first, first + month_count + 1))
    middles = (edges[:-1] + edges[1:]) / 2
    choices = {Period.YEAR: middles[6::12], Period.MONTH: middles, Period.DAY: np.arange(edges[0], edges[-1])}
    fitting = ((period, stamps) for period, stamps in choices.items() if len(stamps) == steps)
    return next((from_spacing(stamps, calendar, period, None, False) for period, stamps in fitting), None)
