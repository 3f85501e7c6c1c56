"""Line up one forecast's inputs with what they were at the same point of each earlier year."""

import datetime
import functools
from typing import NamedTuple

import numpy as np

from ice.core import months
from ice.seaice.series import ALASKAN, Series, alaskan_seas, month_ends

FEWEST_YEARS = 3
ENOUGH_YEARS = 10  # an input that has this many, or half of the years, is used
WEIGHT_YEARS = 15
DAYS_IN_MEAN = 30
DAYS_IN_MONTH = 365.25 / 12
OLDEST_ICE, OLDEST_SLOW = 31, 100  # days: how long before the start the ice's series, and the others, may end


class Input(NamedTuple):
    """One input in each of the earlier years, where it may be NaN, and then at the start."""

    name: str
    values: np.ndarray
    last_day: np.datetime64


class Persistence(NamedTuple):
    """The latest extent, and how many months it lies before the middle of the target month."""

    extent: Input
    gap: float


class Cases:
    """A forecast of `region`'s mean extent in the month `target` from data to `start`, and its earlier years.

    The earlier years come from `history` and the start's values from `latest`. Both are cut at the start here,
    so nothing later can reach a forecast. Each input is taken on its own last day, and on the same day of the
    earlier years, so one that is published late is as late in the fit.
    """

    def __init__(self, history: Series, latest: Series, region: str, start: datetime.date, target: int) -> None:
        self.latest = latest.until(start)
        self.history = self.latest if history is latest else history.until(start)
        self.region, self.start, self.target = region, np.datetime64(start, "D"), target

        extent = self.history.extent
        first = int(months.from_times(extent.index[:1].to_numpy())[0]) if len(extent) else target
        back = np.arange((target - first) // 12, 0, -1)
        observed = self.history.values_on("extent", [region], month_ends(target - 12 * back))[:, 0]
        self._back = back[~np.isnan(observed)]
        self.observed = observed[~np.isnan(observed)]  # the target month's extent in the earlier years
        self.years = np.append(-self._back, 0).astype(float)  # counted from the target's

    def persistence(self) -> Persistence | None:
        """The freshest extent that has enough earlier years."""
        choices = [one for one in (self.daily_extent(), self.monthly_extent()) if one]
        return min(choices, key=lambda one: one.gap, default=None)

    def monthly_extent(self) -> Persistence | None:
        """The mean extent of the last whole month."""
        if not (extent := self._read("extent", [self.region], OLDEST_ICE)):
            return None
        gap = self.target - int(months.from_times(extent.last_day))
        return Persistence(extent._replace(name="monthly extent", values=extent.values[:, 0]), gap)

    def daily_extent(self) -> Persistence | None:
        """The last day's extent. Within the target month, it stands only for the days that are left."""
        if not (extent := self._read("daily_extent", [self.region], OLDEST_ICE)):
            return None
        before, last = month_ends([self.target - 1, self.target])
        length, gone = (last - before).astype(int), (extent.last_day - before).astype(int)
        values, days_ahead = extent.values[:, 0], length / 2 - gone
        if gone > 0 and (so_far := self._read("daily_extent", [self.region], OLDEST_ICE, days=gone)):
            left = 1 - gone / length
            values, days_ahead = (1 - left) * so_far.values[:, 0] + left * values, left * (length - gone) / 2
        return Persistence(extent._replace(name="daily extent", values=values), days_ahead / DAYS_IN_MONTH)

    def latest_areas(self) -> list[Input]:
        """The latest weighted ice area from each source that has one: the daily seas, and the monthly maps."""
        on_maps = ("block_area", "block_extent") if self.region == self.latest.whole else ("area", "extent")
        daily = self._weighted_area("daily area of the seas", "daily_area", "extent")
        return [area for area in (daily, self._weighted_area("area on the maps", *on_maps)) if area]

    def mean_area(self) -> Input | None:
        """The weighted area of the seas over the last thirty days."""
        return self._weighted_area("30-day area", "daily_area", "extent", DAYS_IN_MEAN)

    def log_volume(self) -> Input | None:
        volume = self._read("volume", ["volume"], OLDEST_SLOW)
        return volume and volume._replace(values=np.log(volume.values[:, 0]))

    def predictors(self) -> list[Input]:
        """The user's own monthly series."""
        found = {name: self._read("predictors", [name], OLDEST_SLOW) for name in self.latest.columns("predictors")}
        return [Input(name, one.values[:, 0], one.last_day) for name, one in found.items() if one]

    def _parts(self, table: str) -> list[str]:
        """The columns of a table of areas that make up the region."""
        columns = self.latest.columns(table)
        if self.region == self.latest.whole:
            return columns
        if self.region in columns:
            return [self.region]
        return alaskan_seas(columns) if self.region == ALASKAN else []

    def _weighted_area(self, name: str, areas: str, extents: str, days: int = 1) -> Input | None:
        """Sum the parts' areas, each weighted by how far it can matter to the target month.

        The weight is the spread of the part's extent in the target month over that of its area at the start,
        in recent years, and at most 1. So a sea that always melts out, or always freezes over, counts for nothing.
        """
        parts = self._parts(areas)
        if not parts or not (area := self._read(areas, parts, OLDEST_ICE, days)):
            return None
        targets = self.history.values_on(extents, parts, month_ends(self.target - 12 * self._back))
        recent = np.flatnonzero(~np.isnan(area.values[:-1] + targets).any(axis=1))[-WEIGHT_YEARS:]
        if len(recent) < FEWEST_YEARS:
            return None
        weights = targets[recent].std(axis=0) / (area.values[recent].std(axis=0) + 1e-6)
        return Input(name, area.values @ weights.clip(max=1), area.last_day)

    def _read(self, table: str, columns: list[str], oldest: int, days: int = 1) -> Input | None:
        """Read these columns, over (year, column), as means of their last `days`. None if too old or too short."""
        latest, history = (functools.partial(one.values_on, table, columns) for one in (self.latest, self.history))
        candidates = self.start - np.arange(oldest + 1)
        is_whole = ~np.isnan(latest(candidates)).any(axis=1)
        if not is_whole.any():
            return None
        last_day, before = candidates[is_whole.argmax()], np.arange(days)
        wanted = in_earlier_years(last_day, self._back)[:, None] - before
        earlier = history(wanted)
        if table.startswith("daily") and np.isnan(earlier).any():  # until 1987 the satellite observed every second day
            between = (history(wanted - 1) + history(wanted + 1)) / 2
            earlier = np.where(np.isnan(earlier), between, earlier)
        now = np.nanmean(latest(last_day - before), axis=0)
        values = np.vstack([earlier.mean(axis=1), now])
        years = np.count_nonzero(~np.isnan(values[:-1]).any(axis=1))
        is_enough = years >= max(FEWEST_YEARS, min(ENOUGH_YEARS, len(self._back) / 2))
        return Input(table, values, last_day) if is_enough else None


def in_earlier_years(day: np.datetime64, back: np.ndarray) -> np.ndarray:
    """The same day, `back` years before. A month's last day stays its last, whatever February does."""
    month = int(months.from_times(day))
    days_to_end = month_ends(month) - day
    return month_ends(month - 12 * back) - days_to_end
