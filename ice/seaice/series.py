"""Time series of the ice, which may cover months and days that have no map."""

import dataclasses
import datetime
import functools
import hashlib
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ice.core import months
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.core.store import fingerprint

ALASKAN = "Alaskan"
ALASKAN_SEAS = ("Bering", "Chukchi", "Beaufort")  # as the Sea Ice Outlook defines the region
VOLUME_DELAY = datetime.timedelta(days=10)  # PIOMAS issues a month some days after its end


def month_ends(numbers: ArrayLike) -> np.ndarray:
    """The last day of each of these months."""
    return months.to_times(np.asarray(numbers, int) + 1).astype("datetime64[D]") - 1


def by_month_end(table: pd.DataFrame) -> pd.DataFrame:
    """Index a table by the last day of each month, in place of the month's number."""
    return table.set_axis(pd.DatetimeIndex(month_ends(table.index)))


def alaskan_seas(regions: Iterable[str]) -> list[str]:
    """The three regions that make up the Alaskan one, or none if any is missing."""
    by_sea = {region.lower().removesuffix(" sea"): region for region in regions}
    found = [by_sea[sea.lower()] for sea in ALASKAN_SEAS if sea.lower() in by_sea]
    return found if len(found) == len(ALASKAN_SEAS) else []


def with_alaskan(extent: pd.DataFrame) -> pd.DataFrame:
    """Add the Alaskan region to a table with a column for each region, if the table has its seas."""
    seas = alaskan_seas(extent.columns)
    return extent.assign(**{ALASKAN: extent[seas].sum(axis=1, skipna=False)}) if seas else extent


def _no_table() -> pd.DataFrame:
    return pd.DataFrame(index=pd.DatetimeIndex([]), dtype=float)


class _Arrays(NamedTuple):
    """A table without pandas, whose look-ups take longer than a forecast's arithmetic."""

    days: np.ndarray
    places: dict[str, int]  # of the columns
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Series:
    """Tables whose rows are indexed by the last day that they cover, in order. Any may be empty.

    Extents and areas are in million km², and a value that is missing is NaN.
    """

    extent: pd.DataFrame = field(default_factory=_no_table)  # monthly means, by region
    daily_extent: pd.DataFrame = field(default_factory=_no_table)  # by region
    daily_area: pd.DataFrame = field(default_factory=_no_table)  # by sea
    volume: pd.DataFrame = field(default_factory=_no_table)  # monthly means in 1,000 km³, in one column
    # These four are monthly, and come from the cube.
    area: pd.DataFrame = field(default_factory=_no_table)  # by region of `mask`
    block_area: pd.DataFrame = field(default_factory=_no_table)  # by square block of cells
    block_extent: pd.DataFrame = field(default_factory=_no_table)
    predictors: pd.DataFrame = field(default_factory=_no_table)  # the user's own, by name

    mask: xr.DataArray | None = None  # of the regions to measure on the maps, over (region, y, x)
    volume_delay: datetime.timedelta = VOLUME_DELAY

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that have any values, by name."""
        return {name: table for name, table in vars(self).items() if isinstance(table, pd.DataFrame) and table.size}

    @property
    def hemisphere(self) -> Hemisphere:
        """The hemisphere whose whole extent the tables have."""
        return SOUTH if SOUTH.whole in self.extent or SOUTH.whole in self.daily_extent else NORTH

    @functools.cached_property
    def whole(self) -> str:
        """The name of the region that holds all the ice: `pan-Arctic` or `pan-Antarctic`."""
        return self.hemisphere.whole

    @property
    def regions(self) -> list[str]:
        """The regions that have a monthly extent, with those of the Sea Ice Outlook first."""
        first = [region for region in (self.whole, ALASKAN) if region in self.extent]
        return first + [region for region in self.extent if region not in first]

    @property
    def last_day(self) -> datetime.date:
        """The last day that the whole hemisphere's extent covers."""
        tables = (table for table in (self.extent, self.daily_extent) if self.whole in table)
        return max(day.date() for table in tables if (day := table[self.whole].last_valid_index()))

    @functools.cached_property
    def _arrays(self) -> dict[str, _Arrays]:
        arrays = {}
        for name, table in self.tables.items():
            places = {column: place for place, column in enumerate(table.columns.tolist())}
            arrays[name] = _Arrays(table.index.to_numpy("datetime64[D]"), places, table.to_numpy())
        return arrays

    def columns(self, table: str) -> list[str]:
        """The columns of the table with this name, or none if it is empty."""
        return list(self._arrays[table].places) if table in self._arrays else []

    def values_on(self, table: str, columns: list[str], days: np.ndarray) -> np.ndarray:
        """Look up these columns of a table on these days, with the columns on a last axis. What is absent is NaN."""
        arrays = self._arrays.get(table)
        if not arrays or not arrays.places.keys() >= set(columns):
            return np.full((*days.shape, len(columns)), np.nan)
        rows = np.minimum(arrays.days.searchsorted(days), len(arrays.days) - 1)
        values = arrays.values[rows[..., None], [arrays.places[column] for column in columns]].astype(float)
        values[arrays.days[rows] != days] = np.nan
        return values

    def until(self, day: datetime.date) -> Self:
        """Keep what a forecast from data to the end of `day` could have had."""
        cut = {}
        for name, (days, _, _) in self._arrays.items():
            last = np.datetime64(day - self.volume_delay if name == "volume" else day, "D")
            if days[-1] > last:
                cut[name] = getattr(self, name).iloc[: days.searchsorted(last, "right")]
        return dataclasses.replace(self, **cut) if cut else self

    def fingerprint(self) -> str:
        """A digest that changes only if the values do."""
        digests = {}
        for name, table in self.tables.items():
            known = table.dropna(how="all").dropna(how="all", axis=1)
            days, values = known.index.to_numpy("datetime64[D]"), np.nan_to_num(known.to_numpy(float), nan=-1)
            if known.size:
                digests[name] = list(known), hashlib.blake2b(days.tobytes() + values.tobytes()).hexdigest()
        if self.mask is not None:
            digests["mask"] = (
                self.mask.region.to_numpy().tolist(),
                hashlib.blake2b(self.mask.data.tobytes()).hexdigest(),
            )
        return fingerprint(digests)

    def to_dataset(self, only: Container[str] | None = None) -> xr.Dataset:
        """Give the tables, or `only` some, as variables `series_NAME`, each with dimensions of its own."""
        variables = {}
        for name, table in self.tables.items():
            if only is not None and name not in only:
                continue
            axes = {f"series_{name}_day": table.index.to_numpy(), f"series_{name}_column": list(table)}
            variables[f"series_{name}"] = xr.DataArray(table.to_numpy(), axes)
        return xr.Dataset(variables)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """Undo `to_dataset`. Other variables are passed over."""
        stored = (name for name in map(str, dataset) if name.startswith("series_"))
        tables: dict[str, Any] = {name.removeprefix("series_"): dataset[name].to_pandas() for name in stored}
        return cls(**tables)
