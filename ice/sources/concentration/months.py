"""From days, months and overlapping products to one map for each month."""

import datetime
import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources.concentration.maps import IceMap, Observation, mean_map

FEWEST_DAYS = 20
FEWEST_SMMR_DAYS, LAST_SMMR_MONTH = 10, months.number(1987, 8)  # that sensor ran every second day
MOST_MISSING = 0.1  # of the ocean, in a month's map
MOST_MISSING_IN_A_DAY = 0.5


@dataclass(frozen=True)
class MonthSource:
    """Everything that was found for one month."""

    month: int
    observations: list[Observation]

    @property
    def files(self) -> list[Path]:
        return sorted({observation.path for observation in self.observations})

    def read(self) -> tuple[IceMap, str] | None:
        """The month's map and its source, or None if too little was observed.

        Final data win: a final monthly map, then daily maps if any is final, then a near-real-time monthly map.
        """
        monthly = {one.final: one for one in self.observations if one.day is None}
        days = [one for one in self.observations if one.day is not None]
        choices = [monthly.get(True), days, monthly.get(False)]
        if not any(one.final for one in days):
            choices = [choices[0], choices[2], days]
        for choice in filter(None, choices):
            found = (choice.read(), choice.product) if isinstance(choice, Observation) else self._mean_of(choice)
            if found and found[0].missing_share <= MOST_MISSING:
                return found
        return None

    def _mean_of(self, observations: list[Observation]) -> tuple[IceMap, str] | None:
        today = datetime.date.today()
        if self.month == months.number(today.year, today.month):  # its mean would lack the days to come
            return None
        days: dict[int | None, IceMap] = {}
        products = set()
        ranked = sorted(observations, key=lambda one: (not one.final, one.day))
        for (product, day), sensors in itertools.groupby(ranked, key=lambda one: (one.product, one.day)):
            if day not in days:
                seen = [found for one in sensors if (found := one.read()).missing_share < MOST_MISSING_IN_A_DAY]
                if seen:
                    days[day] = mean_map(seen)
                    products.add(product)
        if len(days) < (FEWEST_SMMR_DAYS if self.month <= LAST_SMMR_MONTH else FEWEST_DAYS):
            return None
        return mean_map(list(days.values())), f"{' and '.join(sorted(products))}, {len(days)} days"


def by_month(observations: list[Observation]) -> dict[int, MonthSource]:
    """Refuses what cannot be ranked: two grids, or two products or monthly maps of the same standing."""
    first = observations[0]
    found: dict[int, list[Observation]] = defaultdict(list)
    for new in observations:
        if not (np.array_equal(new.x, first.x) and np.array_equal(new.y, first.y)):
            raise InputError(new.path, f"is on another grid than {first.path}", "Use files of one grid")
        for earlier in found[new.month]:
            if earlier.final == new.final and (earlier.product != new.product or earlier.day is new.day is None):
                fault = f"holds {months.label(new.month)}, and so does {earlier.path}"
                raise InputError(new.path, fault, "Keep one final product, and one near-real-time one, for each month")
        found[new.month].append(new)
    return {month: MonthSource(month, own) for month, own in sorted(found.items())}
