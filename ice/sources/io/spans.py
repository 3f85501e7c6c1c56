"""Find which daily, monthly, seasonal or annual steps make up a stretch of months."""

import functools
from collections.abc import Container
from typing import NamedTuple

from ice.core import months
from ice.sources.io.calendars import Calendar
from ice.sources.io.time_axis import Period, TimeAxis


class Span(NamedTuple):
    """What a step covers: `month_count` months from `month`, or else one `day` of it."""

    month: int
    month_count: int
    day: int = 0

    def __str__(self) -> str:
        first = months.label(self.month)
        if self.month_count > 1:
            return f"{first} to {months.label(self.month + self.month_count - 1)}"
        return f"{first}-{self.day:02d}" if self.day else first


@functools.lru_cache(maxsize=64)  # the members of a model have the same axes
def spans_of(time: TimeAxis) -> list[Span]:
    """The span of each step. That of a step which is neither a day nor whole months is part of nothing."""
    days = time.days_of_month * (time.period is Period.DAY)
    return list(map(Span, time.months.tolist(), time.month_counts.tolist(), days.tolist()))


def parts_of(whole: Span, present: Container[Span], calendar: Calendar) -> list[Span]:
    """The spans among `present` that make up `whole`, or none if any of it is missing.

    A month is taken from a monthly step, else from all its days. A longer step stands only for exactly its own months.
    """
    parts: list[Span] = []
    for single in _single_months(whole):
        if not (own := [single] if single in present else _days_of(single.month, present, calendar)):
            return [whole] if whole in present else []
        parts += own
    return parts


@functools.lru_cache(maxsize=2048)  # every run is asked for the same summers
def _single_months(whole: Span) -> list[Span]:
    return [Span(month, 1) for month in range(whole.month, whole.month + whole.month_count)]


def _days_of(month: int, present: Container[Span], calendar: Calendar) -> list[Span]:
    """Every day of the month, if all are present."""
    if Span(month, 0, 1) not in present:
        return []
    days = [Span(month, 0, day) for day in range(1, int(calendar.length_of(month)) + 1)]
    return days if all(day in present for day in days) else []
