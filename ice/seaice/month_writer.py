"""The task that reads some months of the inputs and writes them into the cube."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from ice.core import months
from ice.core.errors import InputError
from ice.core.polar import polar_grid
from ice.core.regrid import fill_from_nearest
from ice.core.store import fingerprint, signatures
from ice.seaice.cube import chunk_file, mean_of
from ice.seaice.extent import map_extent
from ice.sources.concentration.maps import IceMap
from ice.sources.concentration.months import MonthSource
from ice.sources.era5.predictors import MonthFields

MOST_LAND_CHANGE = 0.02  # of all cells, between maps of one product
SMALLEST_SIDE = 16  # cells; the networks pool to a sixteenth
ARCTIC_MEAN_FROM = 60.0  # degrees north


@dataclass(frozen=True, eq=False)
class MonthWriter:
    cube: Path
    grid: xr.Dataset
    mask_source: MonthSource
    mask_digest: str

    @classmethod
    def starting_with(cls, sources: dict[int, MonthSource], cube: Path) -> "MonthWriter":
        """The first month that has a map gives the land mask."""
        for source in sources.values():
            if source.month not in months.SATELLITE_GAP and (found := source.read()):
                first = source.observations[0]
                if min(first.x.size, first.y.size) < SMALLEST_SIDE:
                    raise InputError(first.path, "has too small a grid", f"Use at least {SMALLEST_SIDE} cells each way")
                grid = polar_grid(first.x, first.y)
                grid["ocean"] = ("y", "x"), ~found[0].land, {"long_name": "water, the pole hole included"}
                return cls(cube, grid, source, hashlib.blake2b(found[0].land.tobytes(), digest_size=8).hexdigest())
        fault = "and the other files give no whole month: too few days or cells are observed"
        remedy = "Add monthly files, or at least 20 daily files of one month"
        raise InputError(next(iter(sources.values())).files[0], fault, remedy)

    def fingerprint(self, source: MonthSource, era5: MonthFields | None) -> str:
        """Of all that decides what is written for one month."""
        fields = sorted({one.path for one in era5.fields}) if era5 else []
        return fingerprint(signatures([*source.files, *fields]), self.mask_digest)

    def __call__(self, inputs: dict[int, tuple[MonthSource, MonthFields | None]], first: int) -> dict[int, dict]:
        """Write these months' maps into a cube that begins with the month `first`. Returns their rows of the series."""
        array = functools.cache(lambda name: zarr.open_array(self.cube / name, mode="r", zarr_format=2))
        return {month: self._write(*files, array, month - first) for month, files in inputs.items()}

    def _write(
        self, source: MonthSource, era5: MonthFields | None, array: Callable[[str], zarr.Array], step: int
    ) -> dict[str, object]:
        if not (found := source.read()):
            return {}
        ice, product = found
        ocean, area = self.grid.ocean.to_numpy(), self.grid.cell_area.to_numpy()
        siconc, pole_hole = np.where(ocean, ice.siconc, np.nan), ice.pole_hole & ocean
        self._check_land(source, ice, siconc)
        filled = np.where(ocean & ~ice.land, fill_from_nearest(siconc), 0)
        maps = {"siconc": siconc, "siconc_filled": filled, "pole_hole": pole_hole}
        row = {
            "source": product,
            "map_extent": map_extent(filled, pole_hole, area),
            "area": (filled * area).sum() / 1e8,
        }

        is_arctic = self.grid.lat.to_numpy() >= ARCTIC_MEAN_FROM
        arctic_area = area[is_arctic]
        for name, values in era5.read(self.grid.x.to_numpy(), self.grid.y.to_numpy(), ocean) if era5 else ():
            northern = values[is_arctic]
            known = ~np.isnan(northern)
            maps[name], row[mean_of(name)] = values, np.average(northern[known], weights=arctic_area[known])

        digest = hashlib.sha1(usedforsecurity=False)
        for name, values in maps.items():
            stored = np.ascontiguousarray(values, array(name).dtype)
            # A month is one chunk. Zarr's own way to store it takes several times as long as compressing it.
            compressor: Any = array(name).compressors[0]
            chunk_file(self.cube, name, step).write_bytes(compressor.encode(stored))
            digest.update(stored.data)
        return {**row, "digest": digest.hexdigest()[:16]}

    def _check_land(self, source: MonthSource, ice: IceMap, siconc: np.ndarray) -> None:
        first = self.mask_source.observations[0]
        alike = source.observations[0].product == first.product
        if np.isnan(siconc).all() or (alike and (ice.land == self.grid.ocean.to_numpy()).mean() > MOST_LAND_CHANGE):
            raise InputError(
                source.files[0], f"has another land mask than {first.path}", "One is damaged: download it again"
            )
