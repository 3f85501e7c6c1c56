"""Forecast the dates, and their spread, from the season so far and a forecast of monthly maps."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ice.core import months
from ice.core.grids.polar import hemisphere_of
from ice.seaice.dates.rule import NOT_REACHED, Event, Step, first_day_past, middle
from ice.seaice.record import Record, recent_years

FEWEST_YEARS = 8  # the range of fewer would be too narrow for a 90% interval
HINDSIGHT_DAYS = 20  # the leeway of a past date that only monthly means show, chosen on 1999-2001
_ONE_DAY = datetime.timedelta(days=1)


def last_day_seen(past: Record) -> datetime.date:
    """Give the last day that a monthly or daily map covers."""
    return max(past.days | {months.last_day(past.last)})


def season_ahead(event: Event, past: Record) -> range:
    """List the months of the event's season that is under way at the end of `past`, or else of the next."""
    return event.season(hemisphere_of(past.cube), last_day_seen(past))


def recent_departures(past: Record, leads: int, cells: np.ndarray) -> np.ndarray:
    """Give the last ten years' departures from their mean, over (month, year, cell).

    The months are that of the start and the `leads` after it. A year that lacks one of them is left out.
    """
    ahead = range(leads + 1)
    starts = [start for start in recent_years(past.last) if all(start + lead in past.observed for lead in ahead)]
    if not starts:
        return np.zeros((leads + 1, 0, cells.size), np.float32)
    maps = np.array([[past.read("siconc_filled", start + lead).take(cells) for start in starts] for lead in ahead])
    return np.asarray(maps - maps.mean(axis=1, keepdims=True))


class Paths:
    """Turns a forecast of `leads` months into as many possible paths as there are recent years, and itself."""

    def __init__(self, past: Record, leads: int, cells: np.ndarray) -> None:
        self._departures = recent_departures(past, leads, cells)
        self.has_spread = self._departures.shape[1] >= FEWEST_YEARS
        normals = [past.recent_mean("siconc_filled", past.last + lead).take(cells) for lead in range(leads + 1)]
        self.normals = np.array(normals[1:])
        self._anomaly = past.read("siconc_filled", past.last).take(cells) - normals[0]

    def around(self, siconc: np.ndarray) -> np.ndarray:
        """Give the paths around a forecast over (lead, cell), over (lead, path, cell).

        A forecast that keeps a share of the start's anomaly would have foreseen that share of each year's too,
        so only the rest of that year's departure is added to it.
        """
        if not self.has_spread:
            return siconc[:, None]
        kept = (siconc - self.normals) @ self._anomaly / max(self._anomaly @ self._anomaly, 1)
        paths = np.repeat(siconc[:, None], 1 + self._departures.shape[1], axis=1)
        for own, departures, share in zip(paths, self._departures[1:], kept.clip(0, 1), strict=True):
            own[1:] += departures - share * self._departures[0]
        return paths.clip(0, 100, out=paths)


@dataclass(frozen=True)
class Dates:
    """One event's days for each cell, as `first_day_past` gives them. The spread is NaN if there is none."""

    median: np.ndarray
    low: np.ndarray  # of the 90% interval
    high: np.ndarray
    chance: np.ndarray  # the share of paths that are past the event by the horizon
    is_possible: np.ndarray  # some path has a date


class SeasonSoFar:
    """What `past` shows of an event's season in `cells`, which are flat indices, and the dates that may follow.

    `false_coast` holds, for any month, the cells that are to count as open water.
    """

    def __init__(
        self, event: Event, past: Record, leads: int, cells: np.ndarray, false_coast: Mapping[int, np.ndarray]
    ) -> None:
        self.event, self.season, self.seen_to = event, season_ahead(event, past), last_day_seen(past)
        self._past, self._cells, self._false_coast = past, cells, false_coast
        self.horizon = max(self.seen_to, middle(min(self.season[-1], past.last + leads)))
        ahead = range(past.last + 1, past.last + leads + 1)
        self._ahead = [month for month in ahead if month in self.season and middle(month) > self.seen_to]

        self._days = sorted(day for day in past.days if day >= middle(self.season[0]))
        seen = sorted(self._observed_steps(), key=lambda step: step[0])
        self.first_day = seen[0][0] if seen else middle(min(self._ahead, default=self.season[0]))
        self._latest = seen[-1:]
        self._happened = first_day_past(seen) if seen else np.full(cells.size, NOT_REACHED)

    def dates(self, paths: np.ndarray) -> Dates:
        """Go on from the observations along each of `paths`, over (lead, path, cell), and sum up their dates."""
        steps = [(day, np.broadcast_to(to_go, paths.shape[1:])) for day, to_go in self._latest]
        steps += [self._step(middle(month), paths[month - self._past.last - 1], monthly=True) for month in self._ahead]
        found = first_day_past(steps) if steps else np.full(paths.shape[1:], NOT_REACHED)
        found = np.where(self._happened < NOT_REACHED, self._happened, found)
        found.sort(axis=0)
        median, is_possible = found[len(found) // 2], np.isfinite(found).any(axis=0)
        if len(found) == 1:
            unknown = np.full(median.shape, np.nan)
            return Dates(median, unknown, unknown, unknown, is_possible)
        return Dates(median, *self._interval(found, median), (found < NOT_REACHED).mean(axis=0), is_possible)

    def _interval(self, found: np.ndarray, median: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the ends of the 90% interval around the paths' days, which are sorted along the first axis."""
        is_past = median <= self.seen_to.toordinal()
        is_shown = np.isin(median, [day.toordinal() for day in self._days])
        leeway = np.select([is_shown, is_past], [0, HINDSIGHT_DAYS], self.event.leeway)
        # What the daily maps have not yet shown can only come after them.
        after_days = self._days[-1] + _ONE_DAY if self._days else self.first_day
        earliest = np.where(is_past, self.first_day.toordinal(), after_days.toordinal())
        return np.maximum(found[0] - leeway, earliest), found[-1] + leeway

    def within_sight(self, days: np.ndarray) -> np.ndarray:
        """Move earlier days to the season's first, and later ones to the day after the horizon."""
        return days.clip(self.first_day.toordinal(), self.horizon.toordinal() + 1)

    def width(self, dates: Dates) -> np.ndarray:
        """Count the days from the early end of the interval to its late end or the horizon."""
        return np.asarray(self.within_sight(dates.high) - self.within_sight(dates.low))

    def _observed_steps(self) -> Iterator[Step]:
        """Yield the daily maps, and the mean of each month that has none at its middle."""
        for day in self._days:
            yield self._step(day, self._past.read_day(day).take(self._cells), monthly=False)
        for month in self._past.observed.intersection(self.season):
            day = middle(month)
            if self._past.days.isdisjoint([day - _ONE_DAY, day, day + _ONE_DAY]):
                yield self._step(day, self._past.read("siconc_filled", month).take(self._cells), monthly=True)

    def _step(self, day: datetime.date, siconc: np.ndarray, *, monthly: bool) -> Step:
        if (false_coast := self._false_coast.get(months.number(day.year, day.month))) is not None:
            siconc = np.where(false_coast.take(self._cells), 0, siconc)
        # The first month only says how the season begins, which must be as its map shows.
        return day, self.event.to_go(siconc, monthly=monthly and day != middle(self.season[0]))
