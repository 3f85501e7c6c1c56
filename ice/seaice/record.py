"""The observations as forecasters see them: monthly and daily maps, and time series, only up to a last day."""

import bisect
import copy
import datetime
import functools
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.store import fingerprint
from ice.seaice.cube import daily, means_of, month_reader, own_means_of, predictors_of
from ice.seaice.extent import ICE_EDGE
from ice.seaice.map_series import with_maps
from ice.seaice.series import Series

CACHE_BYTES = 2**29
CACHED_MONTHS_OF_DAYS = 8  # 8 MB each on the Arctic grid
RECENT_YEARS = 10
_NO_SERIES = Series()


def recent_years(month: int) -> range:
    """The same calendar month in each of the ten years before."""
    return range(month - 12 * RECENT_YEARS, month, 12)


def _read_only(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Guard arrays that are kept and shared, since one forecaster's change to them would reach all the others."""

    def guarded(*arguments: object) -> np.ndarray:
        values = np.asarray(make(*arguments)).view()
        values.flags.writeable = False
        return values

    return guarded


class Record:
    """A cube's maps, and `series` that may also cover months with no map.

    It reads single months through dask and keeps the latest, so a cube may be larger than memory.
    `until` and `until_day` give a record that ends earlier, in its maps and in every series. Fitting and
    forecasting are handed nothing else, which is what keeps later observations out of them.
    """

    def __init__(self, cube: xr.Dataset, series: Series | None = None) -> None:
        self._whole, self._steps = cube, cube.sizes["time"]
        self._cut = functools.lru_cache(maxsize=4)(lambda steps: cube.isel(time=slice(steps)))
        self.first = int(months.from_times(cube.time)[0])
        self.observed = frozenset(months.from_times(cube.time[cube.observed]).tolist())

        self.has_maps = bool(cube.ocean.any())
        self.predictors = predictors_of(cube)
        whole = np.all([cube.observed, *(cube[name].notnull() for name in means_of(cube))], axis=0)
        self.complete = frozenset(months.from_times(cube.time[whole]).tolist())  # observed, with every predictor

        reader = functools.cache(lambda name: month_reader(cube.variables[name].data))

        def read(name: str, step: int) -> np.ndarray:
            return np.asarray(reader(name)(step))

        self._read = read
        self._read_and_keep = functools.lru_cache(maxsize=CACHE_BYTES // (4 * cube.ocean.size))(_read_only(read))
        # Every start and every baseline asks for the same ten-year maps. They are kept by the months that go into them.
        kept = functools.lru_cache(maxsize=CACHE_BYTES // (32 * cube.ocean.size))
        self._kept_mean, self._kept_frequency = kept(_read_only(self.mean)), kept(_read_only(self._frequency))

        self._day_digests = daily.digests_by_day(cube)
        self._all_days = list(self._day_digests)
        self._first_days = functools.lru_cache(maxsize=4)(lambda count: frozenset(self._all_days[:count]))
        self._read_days = functools.lru_cache(maxsize=CACHED_MONTHS_OF_DAYS)(read)

        self._series = series or _NO_SERIES
        self._end: datetime.date | None = None  # where it has been cut
        first, own = self.first, own_means_of(cube)
        self._with_maps = functools.cache(
            lambda series: with_maps(series, cube, lambda month: read("siconc_filled", month - first), own)
        )

    @property
    def cube(self) -> xr.Dataset:
        """The cube up to the record's end. It is cut only when asked for, as that outlasts a baseline's forecast."""
        return self._cut(self._steps)

    @property
    def last(self) -> int:
        """The latest observed month."""
        return max(self.observed)

    @property
    def last_day(self) -> datetime.date:
        """The day at which the record was cut, or else the end of the latest observed month."""
        return self._end or months.last_day(self.last)

    @property
    def days(self) -> frozenset[datetime.date]:
        """The days that have a usable map. They may run on past the last whole month."""
        return self._first_days(bisect.bisect(self._all_days, self._end or datetime.date.max))

    @property
    def extent_source(self) -> str:
        """Whose definition of extent the record has."""
        return str(self._whole.variables["extent"].attrs["source"])

    @property
    def series(self) -> Series:
        """The time series that were given, as far as they had been published at the record's end."""
        return self._series.until(self._end) if self._end else self._series

    @property
    def all_series(self) -> Series:
        """`series` with those that the cube gives: its extent, the ice by block and region, the user's predictors."""
        whole = self._with_maps(self._series)
        return whole.until(self._end) if self._end else whole

    def without_series(self) -> Self:
        """The same record with its cube alone, whose fingerprint does not change when only a series does."""
        maps = copy.copy(self)
        maps._series = _NO_SERIES
        return maps

    def until(self, last: int) -> Self:
        """The record as it stood at the end of the month `last`."""
        return self.until_day(months.last_day(last))

    def at_start(self, start: int) -> Self:
        """The record as a forecast from the month `start` sees it: with the days after, if it was cut among them."""
        return self if self._end and months.last_whole(self._end) == start else self.until(start)

    def until_day(self, day: datetime.date) -> Self:
        """The record as it stood at the end of `day`: whole months, and the days and series up to that day."""
        past, last = copy.copy(self), months.last_whole(day)
        past._end = min(day, self._end or day)
        past._steps = min(self._steps, max(0, last - self.first + 1))
        past.observed = frozenset(month for month in self.observed if month <= last)
        past.complete = self.complete & past.observed
        return past

    def within(self, years: tuple[int, int]) -> list[int]:
        """The observed months of these years."""
        return [month for month in months.of_years(years) if month in self.observed]

    def read(self, name: str, month: int) -> np.ndarray:
        """One observed month of a variable. The array is shared, so do not write to it."""
        if month not in self.observed:
            raise LookupError(f"{months.label(month)} is not in the record")
        # Rolling means and validation come back to each month's ice many times. Nothing else is worth its memory.
        is_ice = name in ("siconc", "siconc_filled", "pole_hole")
        return (self._read_and_keep if is_ice else self._read)(name, month - self.first)

    def mean(self, name: str, chosen: Iterable[int]) -> np.ndarray:
        """The mean over the observed months among `chosen`, skipping NaN. It is NaN if none is left."""
        total = np.zeros(self._whole.variables[name].shape[1:], np.float32)
        present = sorted(self.observed.intersection(chosen))
        if present and name == "siconc_filled":  # it has no NaN, and the plain sum takes a third of the time
            return sum((self.read(name, month) for month in present), total) / len(present)
        count = np.zeros_like(total)
        for month in present:
            values = self.read(name, month)
            known = ~np.isnan(values)
            np.add(total, values, out=total, where=known)
            count += known
        return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)

    def read_day(self, day: datetime.date) -> np.ndarray:
        """One day's concentration in percent, as `siconc_filled` has a month's: with no holes, and 0 on land.

        A month's days are unpacked together, so days are quickest to read in their order.
        """
        return daily.in_percent(self._stored_day(daily.FILLED, day))

    def observed_day(self, day: datetime.date) -> np.ndarray:
        """One day's concentration in percent, as `siconc` has a month's: NaN where it was not observed."""
        return np.where(self._stored_day(daily.OBSERVED, day), self.read_day(day), np.nan)

    def mean_of_days(self, chosen: Iterable[datetime.date]) -> np.ndarray:
        """The mean of `read_day` over those of `chosen` that have a map. It is NaN if none has."""
        days = sorted(self.days.intersection(chosen))
        total = np.zeros(self._whole.variables["ocean"].shape, np.float32)
        for day in days:
            total += self.read_day(day)
        return total / len(days) if days else np.full_like(total, np.nan)

    def _stored_day(self, name: str, day: datetime.date) -> np.ndarray:
        if day not in self.days:
            raise LookupError(f"{day} is not in the record")
        return self._read_days(name, months.number(day.year, day.month) - self.first)[day.day - 1]

    def recent_mean(self, name: str, month: int) -> np.ndarray:
        """The mean of the same calendar month in the previous ten years, or in as many as there are. It is shared."""
        return self._kept_mean(name, self.observed.intersection(recent_years(month)))

    def recent_frequency(self, month: int) -> np.ndarray:
        """The share of those years in which each cell had ice. The array is shared."""
        return self._kept_frequency(self.observed.intersection(recent_years(month)))

    def _frequency(self, chosen: frozenset[int]) -> np.ndarray:
        ice = np.stack([self.read("siconc_filled", month) >= ICE_EDGE for month in chosen])
        return ice.sum(axis=0, dtype=np.uint8) / np.float32(len(chosen))

    def recent_spread(self, month: int) -> np.ndarray:
        """The standard deviation of concentration over those years, in percentage points."""
        years = sorted(self.observed.intersection(recent_years(month)))
        return np.asarray(np.std([self.read("siconc_filled", other) for other in years], axis=0))

    def has_recent_mean(self, month: int) -> bool:
        """Whether any of those years was observed."""
        return not self.observed.isdisjoint(recent_years(month))

    def climatology(self, name: str, chosen: Iterable[int]) -> xr.DataArray:
        """The mean of each calendar `month` over `chosen`."""
        chosen = list(chosen)
        means = [self.mean(name, (month for month in chosen if month % 12 == index)) for index in range(12)]
        return xr.DataArray(means, {"month": range(1, 13)}, ("month", *self.cube[name].dims[1:]))

    def fingerprint(self) -> str:
        """A digest that changes only if the data do, so that a longer record leaves earlier fits up to date."""
        cube = self.cube
        names = ("x", "y", "digest", "extent", *(name for name in self.predictors if cube[name].ndim == 1))
        content = {name: cube[name].to_numpy().tolist() for name in names}
        of_cube = fingerprint(self.first, content, cube.attrs["generated"])
        if days := self._all_days[: len(self.days)]:
            of_cube = fingerprint(of_cube, [(day.toordinal(), self._day_digests[day]) for day in days])
        series = self.series
        return fingerprint(of_cube, series.fingerprint()) if series.tables or series.mask is not None else of_cube
