"""The events that people plan by, their seasons, and the one rule that finds their dates in a sequence of maps.

Days are ordinals, as `datetime.date.toordinal` gives them, held as floats so that two more values can be said:
`FROM_THE_START` and `NOT_REACHED`. They sort before and after every date.
"""

import datetime
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ice.core import months
from ice.core.grids.polar import Hemisphere
from ice.seaice.extent import ICE_EDGE

FROM_THE_START, NOT_REACHED = -np.inf, np.inf
_HAIR = 1e-3  # percent; a cell that is at a threshold counts as above it, as it does for extent


def middle(month: int) -> datetime.date:
    """Give the day for which a month's mean stands. Seasons begin and end on such days."""
    return months.last_day(month).replace(day=15)


@dataclass(frozen=True)
class Event:
    """The first day of a season on which the concentration is past a threshold, as the Sea Ice Outlook defines it.

    A month's mean hides both the single days that go past first and how abruptly ice comes and goes, so it is held
    against a threshold of its own. That and `leeway` were chosen on the Arctic's daily maps of 1999-2001.
    """

    name: str
    is_melt: bool
    threshold: float  # percent
    monthly_threshold: float
    leeway: int  # days added to each end of the spread, for what monthly means cannot tell

    @property
    def meaning(self) -> str:
        """The definition in words."""
        side, season = ("below", "maximum") if self.is_melt else ("above", "minimum")
        return f"first day with concentration {side} {self.threshold:g}% after the seasonal {season}"

    def season(self, hemisphere: Hemisphere, day: datetime.date) -> range:
        """List the months of the first season that ends after `day`. It runs from one's `middle` to another's."""
        opening, closing = hemisphere.maximum_month, hemisphere.minimum_month
        if not self.is_melt:
            opening, closing = closing, opening
        last = months.number(day.year, closing)
        if middle(last) <= day:
            last += 12
        return range(last - (closing - opening) % 12, last + 1)

    def to_go(self, siconc: np.ndarray, *, monthly: bool) -> np.ndarray:
        """Say by how many points a day's or a month's map is short of the event. Past it, they are negative."""
        excess = siconc - (self.monthly_threshold if monthly else self.threshold) + _HAIR
        return excess if self.is_melt else -excess


EVENTS = (
    Event("ice_free_date", is_melt=True, threshold=ICE_EDGE, monthly_threshold=32, leeway=5),
    Event("ice_free_date_80", is_melt=True, threshold=80, monthly_threshold=91, leeway=7),
    Event("advance_date", is_melt=False, threshold=ICE_EDGE, monthly_threshold=20, leeway=14),
)

Step = tuple[datetime.date, np.ndarray]  # a day, and `Event.to_go` on it


def first_day_past(steps: Iterable[Step]) -> np.ndarray:
    """Find the first day on which each cell is past the event, going in straight lines from step to step.

    The steps, at least one, are in order and of one shape.
    """
    steps = iter(steps)
    first = next(steps)
    found = np.where(first[1] < 0, FROM_THE_START, NOT_REACHED)
    is_waiting = first[1] >= 0
    for (day, before), (next_day, after) in itertools.pairwise(itertools.chain([first], steps)):
        crosses = is_waiting & (after < 0)
        share = before[crosses] / (before[crosses] - after[crosses]).astype(float)
        found[crosses] = day.toordinal() + np.floor(share * (next_day - day).days) + 1
        is_waiting &= ~crosses
    return found
