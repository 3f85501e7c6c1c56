"""The task that reads some months of the inputs and writes them into the cube."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
import xxhash

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import hemisphere_of
from ice.core.grids.regrid import fill_from_nearest
from ice.core.store import fingerprint, signatures
from ice.seaice.cube import daily, mean_of
from ice.seaice.cube.unfinished import Row, UnfinishedCube
from ice.seaice.extent import map_extent
from ice.sources.concentration.maps import IceMap, Observation
from ice.sources.concentration.months import Days, MonthMap, MonthSource, standalone_days
from ice.sources.era5.predictors import MonthFields
from ice.sources.predictors.gridded import Step, read_maps

MOST_LAND_CHANGE = 0.02  # of all cells, between maps of one product
SMALLEST_SIDE = 16  # cells; the networks pool to a sixteenth


@dataclass(frozen=True)
class MonthInputs:
    """Where the inputs of one month are."""

    concentration: MonthSource
    era5: MonthFields | None
    own_fields: dict[str, list[Step]]  # by predictor


@dataclass(frozen=True, eq=False)
class MonthWriter:
    cube: UnfinishedCube
    grid: xr.Dataset
    mask_source: MonthSource
    mask_digest: str

    @classmethod
    def starting_with(cls, sources: dict[int, MonthSource], cube: UnfinishedCube) -> Self:
        """Make a writer whose grid and land mask are those of the first month that has a map."""
        for source in sources.values():
            if source.month not in months.SATELLITE_GAP and (found := source.month_map(lambda note: None)):
                first, land = source.observations[0], found.ice.land
                if min(first.x.size, first.y.size) < SMALLEST_SIDE:
                    raise InputError(first.path, "has too small a grid", f"Use at least {SMALLEST_SIDE} cells each way")
                grid = first.hemisphere.grid(first.x, first.y)
                grid["ocean"] = ("y", "x"), ~land, {"long_name": "water, the pole hole included"}
                return cls(cube, grid, source, xxhash.xxh3_64_hexdigest(land.tobytes()))
        fault = "and the other files give no whole month: too few days or cells are observed"
        remedy = "Add monthly files, or the daily files of a whole month"
        raise InputError(next(iter(sources.values())).files[0], fault, remedy)

    def fingerprint(self, inputs: MonthInputs) -> str:
        """Fingerprint all that decides what is written for one month."""
        source = inputs.concentration
        era5 = {field.path for field in inputs.era5.fields} if inputs.era5 else set()
        own = {
            name: [(step.variable.path, step.variable.units) for step in steps]
            for name, steps in inputs.own_fields.items()
        }
        own_files = {step.variable.path for steps in inputs.own_fields.values() for step in steps}
        files = signatures([*source.files, *sorted(era5), *sorted(own_files)])
        may_be_part = any(one.day or one.averaged_days for one in source.observations)
        return fingerprint(files, own, source.ends_record and may_be_part, self.mask_digest)

    def __call__(self, inputs: dict[int, MonthInputs]) -> dict[int, Row]:
        """Write these months' maps, and return their rows. A row's `notes` tell of files that were no use."""
        rows: dict[int, Row] = {month: {"notes": []} for month in inputs}
        digests = {month: xxhash.xxh3_64() for month in inputs}
        ice_and_weather = (self._ice_and_weather(own, rows[month]) for month, own in inputs.items())
        for month, name, values in itertools.chain(*ice_and_weather, self._own_fields(inputs, rows)):
            values = np.ascontiguousarray(values, bool if values.dtype == bool else np.float32)
            self.cube.write_map(name, month, values)
            digests[month].update(name.encode())
            digests[month].update(values.data)
            rows[month]["digest"] = digests[month].hexdigest()
        return rows

    def _ice_and_weather(self, inputs: MonthInputs, row: Row) -> Iterator[tuple[int, str, np.ndarray]]:
        """Yield the month, name and values of each map, and add the month's numbers to its row.

        The daily maps are written here, since they have digests of their own and are no part of the month's.
        """
        source = inputs.concentration
        days = source.day_maps(row["notes"].append)
        self._write_days(source.month, standalone_days(days), row)
        if not (found := source.month_map(row["notes"].append, days)):
            return
        for name, values in self._ice(source, found, row).items():
            yield source.month, name, values
        if inputs.era5 is None:
            return
        polar = np.flatnonzero(hemisphere_of(self.grid).is_polar(self.grid.lat.to_numpy()))
        polar_area = self.grid.cell_area.to_numpy().take(polar)
        for name, values in inputs.era5.read(*(self.grid[axis].to_numpy() for axis in ("x", "y", "ocean"))):
            row[mean_of(name)] = _mean_of_known(values.take(polar), polar_area)
            yield source.month, name, values

    def _write_days(self, month: int, days: Days, row: Row) -> None:
        if days:
            maps = {day: self._on_ocean(found.ice, found.source) for day, found in days.items()}
            chunks, row[daily.DIGESTS] = daily.packed(maps)
            for name, values in chunks.items():
                self.cube.write_map(name, month, values)

    def _on_ocean(self, ice: IceMap, source: Observation) -> tuple[np.ndarray, np.ndarray]:
        """Give a map under the cube's land mask: as it was observed, and with its holes filled."""
        ocean = self.grid.ocean.to_numpy()
        siconc = np.where(ocean, ice.siconc, np.nan)
        self._check_land(source, ice, siconc)
        return siconc, np.where(ocean & ~ice.land, fill_from_nearest(siconc), 0)

    def _ice(self, source: MonthSource, found: MonthMap, row: Row) -> dict[str, np.ndarray]:
        ocean, area = self.grid.ocean.to_numpy(), self.grid.cell_area.to_numpy()
        siconc, filled = self._on_ocean(found.ice, source.observations[0])
        pole_hole = found.ice.pole_hole & ocean
        row |= {"source": found.source, "product": found.product, "last_day": found.last_day.isoformat()}
        if found.whole:
            row |= {"map_extent": map_extent(filled, pole_hole, area), "area": (filled * area).sum() / 1e8}
        return {"siconc": siconc, "siconc_filled": filled, "pole_hole": pole_hole}

    def _own_fields(
        self, inputs: dict[int, MonthInputs], rows: dict[int, Row]
    ) -> Iterator[tuple[int, str, np.ndarray]]:
        """Yield the maps of the user's own fields, for the months that have a map of ice."""
        area = self.grid.cell_area.to_numpy()
        seen = {month: own.own_fields for month, own in inputs.items() if "source" in rows[month]}
        for name in sorted(set().union(*seen.values())):
            steps = {month: fields[name] for month, fields in seen.items() if name in fields}
            for month, values in read_maps(steps, self.grid):
                rows[month][mean_of(name)] = _mean_of_known(values, area)
                yield month, name, values

    def _check_land(self, source: Observation, ice: IceMap, siconc: np.ndarray) -> None:
        first = self.mask_source.observations[0]
        alike = source.product == first.product
        if np.isnan(siconc).all() or (alike and (ice.land == self.grid.ocean.to_numpy()).mean() > MOST_LAND_CHANGE):
            raise InputError(
                source.path, f"has another land mask than {first.path}", "One is damaged: download it again"
            )


def _mean_of_known(values: np.ndarray, weights: np.ndarray) -> float:
    if (gaps := np.isnan(values)).any():
        values, weights = values[~gaps], weights[~gaps]
    return float((values * weights).sum() / weights.sum())
