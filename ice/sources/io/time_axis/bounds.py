"""Work out what steps cover from their bounds, as models and cdo write them."""

import numpy as np

from ice.core.errors import InputError
from ice.sources.io.calendars import Calendar
from ice.sources.io.time_axis.spacing import from_spacing
from ice.sources.io.time_axis.steps import (
    LONGEST_MONTH,
    NEAR_EDGE,
    SHORTEST_MONTH,
    Period,
    TimeAxis,
    period_of,
    usual,
    usual_spacing,
    within_months,
)


def usable_bounds(stored: np.ndarray, units: str, calendar: Calendar) -> np.ndarray | None:
    """Bounds over (step, 2) in days, with NaN for a faulty pair. None if most pairs enclose nothing."""
    values = stored.reshape(-1, 2)
    sound = (values[:, 0] < values[:, 1]) & (abs(values) < 1e19).all(axis=1)  # fill values are larger
    if sound.mean() < 0.5:
        return None
    ends = [0, -1]  # where cdo may have averaged a single instant
    sound[ends] |= (values[ends, 0] == values[ends, 1]) & (abs(values[ends, 0]) < 1e19)
    bounds = np.full(values.shape, np.nan)
    bounds[sound] = calendar.days(values[sound], units)
    return bounds


def encloses_most(bounds: np.ndarray, stamps: np.ndarray) -> bool:
    """Whether most steps have their date within their bounds."""
    return bool(_holds(bounds, stamps).mean() >= 0.5 and _holds(bounds, stamps)[bounds[:, 0] < bounds[:, 1]].any())


def are_averaged(bounds: np.ndarray, axis: TimeAxis) -> bool:
    """Whether these are months' bounds that xarray averaged along with the data, to the seasons of `axis`."""
    seasons_middles = axis.calendar.start_of(axis.months) + axis.lengths / 2
    return axis.period is Period.SEASON and usual(abs(bounds.mean(axis=1) - seasons_middles)) < 2


def from_bounds(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar) -> TimeAxis:
    """The steps that these bounds show. Dates and bounds are counts of days."""
    stamps, bounds = _mended(stamps, bounds, calendar)
    middles = bounds.mean(axis=1)
    width = _usual_width(bounds)
    spacing = usual_spacing(middles)
    distinct = np.unique(bounds, axis=0)
    if usual(distinct[:-1, 1] - distinct[1:, 0]) > width / 3:  # most steps reach well into the next
        fault = f"has steps of {width:.4g} days that lie {spacing:.4g} apart, as a running mean or a climatology has"
        raise InputError("", fault, "Use the series from which it was made")
    is_monthly = SHORTEST_MONTH < spacing < LONGEST_MONTH
    if is_monthly and 1.5 < width < SHORTEST_MONTH and _is_mid_month(calendar.months(middles)).all():
        return from_spacing(middles, calendar, None, None, False)  # FGOALS-f3-L bounds each month by 20 days
    if width >= SHORTEST_MONTH:
        return _whole_months(stamps, bounds, calendar, spacing)
    # cdo bounds a day's mean by its first and last hour.
    period = Period.DAYS if width > 1.5 else Period.HOURS if width < 0.5 or spacing < 0.9 else Period.DAY
    last_step = 1 - width if period is Period.DAY and width < 0.99 else 0
    lengths = bounds[:, 1] - bounds[:, 0] + last_step
    return within_months(period, middles, lengths, calendar, True, Period.HOURS if last_step else None)


def _mended(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar) -> tuple[np.ndarray, np.ndarray]:
    """The dates and the bounds, with a faulty one here and there replaced from the other."""
    holds = _holds(bounds, stamps)
    widths, middles = bounds[:, 1] - bounds[:, 0], bounds.mean(axis=1)
    width = _usual_width(bounds[holds])
    # A mean of a longer or shorter time has its date in its middle. A step with a faulty bound has not.
    is_short_month = (width >= SHORTEST_MONTH) & (widths < SHORTEST_MONTH) & _is_mid_month(calendar.months(stamps))
    is_odd = (widths > 1.5 * width) | is_short_month
    is_sound = holds & ~(is_odd & (abs(stamps - middles) > 0.1 * widths))
    # Bounds that join those of both neighbours are right, whatever the date.
    joins = bounds[1:, 0] == bounds[:-1, 1]
    has_wrong_date = ~holds & np.append(False, joins) & np.append(joins, False)
    offset = usual((middles - stamps)[is_sound if is_sound.any() else holds])
    from_dates = (stamps + offset)[:, None] + [-width / 2, width / 2]
    mended = np.where((is_sound | has_wrong_date)[:, None], bounds, from_dates)
    return np.where(has_wrong_date, middles - offset, stamps), mended


def _whole_months(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar, spacing: float) -> TimeAxis:
    """The axis of steps whose bounds are a month or more apart."""
    edges = calendar.months(bounds)
    widths = bounds[:, 1] - bounds[:, 0]
    is_mid_month = _is_mid_month(edges).all(axis=1)
    is_whole = (abs(edges - np.round(edges)) <= NEAR_EDGE).all(axis=1)
    if _usual_width(bounds) <= LONGEST_MONTH and is_mid_month.mean() > 0.5:  # guessed around the first of each month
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
    lacking = usual((lengths - widths)[is_whole])  # the length of one of the steps that were averaged
    averaged_from = period_of(lacking) if 0.01 < lacking < 1.01 else None
    period = period_of(_usual_length(lengths))
    return TimeAxis(period, calendar, first, counts, np.zeros(len(first)), lengths, True, averaged_from)


def _ends_on_last_months_date(stamps: np.ndarray, bounds: np.ndarray, calendar: Calendar, spacing: float) -> bool:
    """Whether these are cdo's means of months that were dated on the first and had no bounds.

    Such a summer runs from 1 June to 1 August. Either a month lies between it and the next step, or its date,
    1 July, shows that it is no mean of June and July, whose middle is half a day later.
    """
    width = _usual_width(bounds)
    is_inside = (bounds[:, 0] < stamps) & (stamps < bounds[:, 1]) & (stamps != bounds.mean(axis=1))
    is_on_a_first = is_inside & (calendar.months(stamps) % 1 == 0)
    return width > LONGEST_MONTH and (SHORTEST_MONTH < spacing - width < LONGEST_MONTH or is_on_a_first.mean() > 0.5)


def _holds(bounds: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    slack = np.minimum(bounds[:, 1] - bounds[:, 0], 1)
    return (bounds[:, 0] - slack <= stamps) & (stamps <= bounds[:, 1] + slack)


def _is_mid_month(numbers: np.ndarray) -> np.ndarray:
    return abs(numbers % 1 - 0.5) <= NEAR_EDGE


def _usual_width(bounds: np.ndarray) -> float:
    return _usual_length(bounds[:, 1] - bounds[:, 0])


def _usual_length(lengths: np.ndarray) -> float:
    """The upper median. The first and last steps may be cut short, so they count only if there are no others."""
    return -usual(-(lengths[1:-1] if len(lengths) > 2 else lengths))
