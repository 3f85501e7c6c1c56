"""The task that reads some months of the inputs and writes them into the cube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
import xxhash

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import polar_grid
from ice.core.grids.regrid import fill_from_nearest
from ice.core.store import fingerprint, signatures
from ice.seaice.cube import mean_of, write_chunk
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
                return cls(cube, grid, source, xxhash.xxh3_64_hexdigest(found[0].land.tobytes()))
        fault = "and the other files give no whole month: too few days or cells are observed"
        remedy = "Add monthly files, or at least 20 daily files of one month"
        raise InputError(next(iter(sources.values())).files[0], fault, remedy)

    def fingerprint(self, source: MonthSource, era5: MonthFields | None) -> str:
        """Of all that decides what is written for one month."""
        fields = sorted({one.path for one in era5.fields}) if era5 else []
        return fingerprint(signatures([*source.files, *fields]), self.mask_digest)

    def __call__(self, inputs: dict[int, tuple[MonthSource, MonthFields | None]], first: int) -> dict[int, dict]:
        """Write these months' maps into a cube that begins with the month `first`. Returns their rows of the series."""
        return {month: self._write(*files, month - first) for month, files in inputs.items()}

    def _write(self, source: MonthSource, era5: MonthFields | None, step: int) -> dict[str, object]:
        if not (found := source.read()):
            return {}
        ice, product = found
        ocean, area = self.grid.ocean.to_numpy(), self.grid.cell_area.to_numpy()
        siconc, pole_hole = np.where(ocean, ice.siconc, np.nan), ice.pole_hole & ocean
        self._check_land(source, ice, siconc)
        filled = np.where(ocean & ~ice.land, fill_from_nearest(siconc), 0)
        row = {
            "source": product,
            "map_extent": map_extent(filled, pole_hole, area),
            "area": (filled * area).sum() / 1e8,
        }
        digest = xxhash.xxh3_64()

        def store(name: str, values: np.ndarray, dtype: type = np.float32) -> None:
            values = np.ascontiguousarray(values, dtype)
            write_chunk(self.cube, name, step, values)
            digest.update(values.data)

        store("siconc", siconc)
        store("siconc_filled", filled)
        store("pole_hole", pole_hole, bool)
        arctic = np.flatnonzero(self.grid.lat.to_numpy() >= ARCTIC_MEAN_FROM)
        arctic_area = area.take(arctic)
        for name, values in era5.read(self.grid.x.to_numpy(), self.grid.y.to_numpy(), ocean) if era5 else ():
            store(name, values)
            row[mean_of(name)] = _mean_of_known(values.take(arctic), arctic_area)
        return {**row, "digest": digest.hexdigest()}

    def _check_land(self, source: MonthSource, ice: IceMap, siconc: np.ndarray) -> None:
        first = self.mask_source.observations[0]
        alike = source.observations[0].product == first.product
        if np.isnan(siconc).all() or (alike and (ice.land == self.grid.ocean.to_numpy()).mean() > MOST_LAND_CHANGE):
            raise InputError(
                source.files[0], f"has another land mask than {first.path}", "One is damaged: download it again"
            )


def _mean_of_known(values: np.ndarray, weights: np.ndarray) -> float:
    if (gaps := np.isnan(values)).any():
        values, weights = values[~gaps], weights[~gaps]
    return float((values * weights).sum() / weights.sum())
