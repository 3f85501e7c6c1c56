"""Make one map for each day and each month, from days, monthly means and products that overlap."""

import datetime
import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources import whole_months
from ice.sources.concentration import plausibility, products
from ice.sources.concentration.maps import IceMap, Observation, mean_map
from ice.sources.io.overlap import choose

log = logging.getLogger(__name__)

MOST_MISSING = 0.1  # of the ocean, in a map that stands by itself
MOST_MISSING_IN_A_DAY = 0.5  # in a day that goes into a month's mean
MOST_CHANGE_IN_A_DAY = 10.0  # percentage points of a region's mean concentration

Note = Callable[[str], object]


@dataclass(frozen=True)
class MonthMap:
    """A month's mean concentration, and what it was made from."""

    ice: IceMap
    source: str  # such as "NSIDC-0051 and NSIDC-0081, 21 days"
    product: str  # the leading one, with its version
    last_day: datetime.date
    whole: bool  # false if its days do not reach both ends of the month


@dataclass(frozen=True)
class DayMap:
    """A day's concentration, and the first of the observations that it was made from."""

    ice: IceMap
    source: Observation


Days = dict[int, DayMap]  # by day of the month, in order


@dataclass(frozen=True)
class MonthSource:
    """Everything that was found for one month."""

    month: int
    observations: list[Observation]
    ends_record: bool = False

    @property
    def files(self) -> list[Path]:
        return sorted({observation.path for observation in self.observations})

    def day_maps(self, note: Note = log.warning) -> Days:
        """Read each day's map from the best product that has it, as the mean of that product's sensors."""
        days: Days = {}
        daily = [one for one in self.observations if one.day is not None]
        for day, own in sorted(_grouped(daily, lambda one: one.day).items()):
            for ranked in _by_rank(own):
                sensors = _grouped(ranked, lambda one: one.sensor).values()
                if seen := [found for rivals in sensors if (found := _agreed_map(rivals, note))]:
                    days[day] = DayMap(mean_map(seen) if len(seen) > 1 else seen[0], ranked[0])
                    break
        return days

    def month_map(self, note: Note = log.warning, days: Days | None = None) -> MonthMap | None:
        """Read the month's map, or give None if too little was observed. `note` is told of each file that is no use.

        A whole month beats part of one. After that final data win, and then a monthly mean beats days.
        `days` are the `day_maps`, if they have been read already.
        """
        daily = [one for one in self.observations if one.day is not None]
        monthly = _by_rank([one for one in self.observations if one.day is None])
        choices = sorted(filter(None, [*monthly, daily]), key=lambda own: min(map(_rank, own))[0])
        part = None
        for choice in choices:
            if choice is daily:
                found = self._mean_of_days(self.day_maps(note) if days is None else days, note)
            else:
                found = self._monthly_mean(choice, note)
            if found and (missing := found.ice.missing_share) > MOST_MISSING:
                note(f"{choice[0].path}: {missing:.0%} of the ocean is missing in {months.label(self.month)}")
            elif found and found.whole:
                return found
            else:
                part = part or found
        if part and not (daily and self.ends_record):  # the running month is no gap
            note(f"{months.label(self.month)} is not whole, and counts as a gap: its data end on {part.last_day}")
        return part

    def _monthly_mean(self, rivals: list[Observation], note: Note) -> MonthMap | None:
        found = _agreed_map(rivals, note)
        if found is None:
            return None
        every_day = range(1, months.last_day(self.month).day + 1)
        days = max((every_day if one.averaged_days is None else one.averaged_days for one in rivals), key=len)
        if not whole_months.has_enough_days(self.month, days):
            note(f"{rivals[0].path}: its mean of {rivals[0].date} covers only {len(days)} days of that month")
            return None
        return self._described(found, rivals[0].dataset, rivals, days)

    def _mean_of_days(self, found: Days, note: Note) -> MonthMap | None:
        days = {day: one.ice for day, one in found.items()}
        used = [one.source for one in found.values()]
        for day in _sudden_open_water(days):
            path = found[day].source.path
            note(f"{path}: has no ice on day {day}, between days that have much, so that day counts as lost")
            del days[day]
        if not whole_months.has_enough_days(self.month, days):
            if not self.ends_record:  # where the other days are yet to come
                note(f"{self.files[-1]}: {months.label(self.month)} has only {len(days)} days, too few for a mean")
            return None
        source = f"{' and '.join(sorted({one.dataset for one in used}))}, {len(days)} days"
        return self._described(mean_map(list(days.values())), source, used, days)

    def _described(self, ice: IceMap, source: str, used: list[Observation], days: Collection[int]) -> MonthMap:
        return MonthMap(
            ice,
            source,
            product=products.leading(one.product for one in used),
            last_day=months.last_day(self.month).replace(day=max(days)),
            whole=whole_months.is_whole(self.month, days, self.ends_record),
        )


def standalone_days(days: Days) -> Days:
    """Keep the days that a forecast may start from: those that are nearly whole, and plausible after the days before.

    No day is judged by a later one, which a forecast on that day would not have had. So a month's first map is
    not believed if it has no ice at all.
    """
    kept: Days = {}
    may_be_open = False
    for day, found in days.items():
        if plausibility.has_no_ice(found.ice):
            is_plausible = may_be_open
            may_be_open = may_be_open or day == min(days)
        else:
            is_plausible = True
            may_be_open = _cover(found.ice) <= MOST_CHANGE_IN_A_DAY
        if is_plausible and found.ice.missing_share <= MOST_MISSING:
            kept[day] = found
    return kept


def by_month(observations: list[Observation]) -> dict[int, MonthSource]:
    """Gather observations by month. Two grids are refused, and so are products that do not continue each other."""
    first = observations[0]
    for product, own in _grouped(observations, lambda one: one.product).items():
        if not products.are_intercalibrated(product, first.product):
            fault = f"is {product}, but {first.path} is {first.product}: different products, not intercalibrated"
            remedy = "Keep one final product, in one version, and the near-real-time stream of that version"
            raise InputError(own[0].path, fault, remedy)
    for other in observations:
        if not (np.array_equal(other.x, first.x) and np.array_equal(other.y, first.y)):
            raise InputError(other.path, f"is on another grid than {first.path}", "Use files of one grid")
    found = _grouped(observations, lambda one: one.month)
    last = max(found)
    return {month: MonthSource(month, own, month == last) for month, own in sorted(found.items())}


def _agreed_map(rivals: list[Observation], note: Note) -> IceMap | None:
    """Read observations of equal standing for one date. Those that were lost drop out, and the rest must be equal."""
    usable = {one: found for one in rivals if (found := _usable_map(one, note))}
    if not usable:
        return None
    return usable[choose(list(usable), rivals[0].date, lambda one: usable[one].siconc, lambda one: one.path)]


def _usable_map(observation: Observation, note: Note) -> IceMap | None:
    ice = plausibility.checked(observation)
    if plausibility.has_no_ice(ice) and plausibility.always_has_ice(observation):
        if observation.day is None and not ice.land.any():
            fault = "is zero everywhere: it has no ice, and another land mask than its product"
            raise InputError(observation.path, fault, "Download it again")
        note(f"{observation.path}: has no ice at all in {observation.date}, so that map counts as lost")
        return None
    if (missing := ice.missing_share) >= MOST_MISSING_IN_A_DAY:
        note(f"{observation.path}: {missing:.0%} of the ocean is missing in {observation.date}")
        return None
    return ice


def _sudden_open_water(days: dict[int, IceMap]) -> list[int]:
    """Find the lost days of a region that may truly be free of ice: none has ice, but the days around have much."""
    open_days = [day for day, ice in days.items() if plausibility.has_no_ice(ice)]
    if not open_days:
        return []
    cover = {day: _cover(ice) for day, ice in days.items() if day not in open_days}
    lost = []
    for day in open_days:
        before = [value for other, value in cover.items() if other < day][-1:]
        after = [value for other, value in cover.items() if other > day][:1]
        if min(before + after, default=0) > MOST_CHANGE_IN_A_DAY:
            lost.append(day)
    return lost


def _cover(ice: IceMap) -> float:
    """Give the mean concentration of the cells that were observed."""
    return float(np.nanmean(ice.siconc))


def _rank(observation: Observation) -> tuple[int, ...]:
    """Order observations of one date, best first: final before near-real-time, and then the later version."""
    return products.precedence(observation.dataset), *(-part for part in observation.version or (0,))


def _by_rank(observations: list[Observation]) -> list[list[Observation]]:
    return [own for _, own in sorted(_grouped(observations, _rank).items())]


def _grouped(observations: list[Observation], key: Callable) -> dict:
    groups = defaultdict(list)
    for observation in observations:
        groups[key(observation)].append(observation)
    return groups
