"""The cube as forecasters see it: month by month, and only up to a last month."""

import copy
import functools
from collections.abc import Iterable
from typing import Self

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.store import fingerprint
from ice.seaice.cube import means_of, month_reader, predictors_of
from ice.seaice.extent import ICE_EDGE

CACHE_BYTES = 2**29
RECENT_YEARS = 10


def recent_years(month: int) -> range:
    return range(month - 12 * RECENT_YEARS, month, 12)


class Record:
    """Reads single months through dask and keeps the latest, so a cube may be larger than memory.

    `until` gives a record that ends earlier. Fitting and forecasting are handed nothing else, which is
    what keeps later months out of them.
    """

    def __init__(self, cube: xr.Dataset) -> None:
        self._whole, self._steps = cube, cube.sizes["time"]
        self._cut = functools.lru_cache(maxsize=4)(lambda steps: cube.isel(time=slice(steps)))
        self.first = int(months.from_times(cube.time)[0])
        self.observed = frozenset(months.from_times(cube.time[cube.observed]).tolist())

        self.predictors = predictors_of(cube)
        whole = np.all([cube.observed, *(cube[name].notnull() for name in means_of(cube))], axis=0)
        self.complete = frozenset(months.from_times(cube.time[whole]).tolist())  # observed, with every predictor

        reader = functools.cache(lambda name: month_reader(cube.variables[name].data))

        def read(name: str, step: int) -> np.ndarray:
            return np.asarray(reader(name)(step))

        self._read = read
        self._read_and_keep = functools.lru_cache(maxsize=CACHE_BYTES // (4 * cube.ocean.size))(read)

    @property
    def cube(self) -> xr.Dataset:
        """It is cut only when asked for, which takes longer than a baseline's forecast."""
        return self._cut(self._steps)

    @property
    def last(self) -> int:
        """The latest observed month."""
        return max(self.observed)

    def until(self, last: int) -> Self:
        past = copy.copy(self)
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
        # Rolling means come back to each month's ice many times. Nothing else is worth its memory.
        return (self._read_and_keep if name == "siconc_filled" else self._read)(name, month - self.first)

    def mean(self, name: str, chosen: Iterable[int]) -> np.ndarray:
        """The mean over the observed months among `chosen`, skipping NaN. It is NaN if none is left."""
        total = np.zeros(self._whole.variables[name].shape[1:], np.float32)
        count = np.zeros_like(total)
        for month in sorted(self.observed.intersection(chosen)):
            values = self.read(name, month)
            known = ~np.isnan(values)
            np.add(total, values, out=total, where=known)
            count += known
        return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)

    def recent_mean(self, name: str, month: int) -> np.ndarray:
        """The mean of the same calendar month in the previous ten years, or in as many as there are."""
        return self.mean(name, recent_years(month))

    def recent_frequency(self, month: int) -> np.ndarray:
        """The share of those years in which each cell had ice."""
        years = self.observed.intersection(recent_years(month))
        ice = np.stack([self.read("siconc_filled", other) >= ICE_EDGE for other in years])
        return np.asarray(ice.mean(axis=0, dtype=np.float32))

    def has_recent_mean(self, month: int) -> bool:
        return not self.observed.isdisjoint(recent_years(month))

    def climatology(self, name: str, chosen: Iterable[int]) -> xr.DataArray:
        """The mean of each calendar `month` over `chosen`."""
        chosen = list(chosen)
        means = [self.mean(name, (month for month in chosen if month % 12 == index)) for index in range(12)]
        return xr.DataArray(means, {"month": range(1, 13)}, ("month", *self.cube[name].dims[1:]))

    def fingerprint(self) -> str:
        """Changes only if the data do, so that a longer record leaves earlier fits up to date."""
        cube = self.cube
        names = ("x", "y", "digest", "extent", *(name for name in self.predictors if cube[name].ndim == 1))
        content = {name: cube[name].to_numpy().tolist() for name in names}
        return fingerprint(self.first, content, cube.attrs["generated"])
