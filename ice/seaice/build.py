"""Build the cube. Each task handles one month, so memory does not grow with the record."""

import hashlib
import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask
import dask.array
import numpy as np
import pandas as pd
import xarray as xr
import zarr

from ice.core import months
from ice.core.errors import InputError
from ice.core.polar import polar_grid
from ice.core.regrid import fill_from_nearest
from ice.core.store import STAMP, fingerprint, signatures
from ice.core.variables import ICE_PREDICTORS
from ice.seaice.cube import SICONC_ATTRS, mean_of, open_cube
from ice.seaice.extent import EXTENT_ATTRS, map_extent
from ice.sources.concentration.maps import IceMap
from ice.sources.concentration.months import MonthSource
from ice.sources.era5.predictors import MonthFields

log = logging.getLogger(__name__)

MOST_LAND_CHANGE = 0.02  # of all cells, between maps of one product
SMALLEST_SIDE = 16  # cells; the networks pool to a sixteenth
ARCTIC_MEAN_FROM = 60.0  # degrees north

_MAPS = {
    "siconc": SICONC_ATTRS,
    "siconc_filled": {"long_name": "siconc with no holes, and 0 on land", "units": "%"},
    "pole_hole": {"long_name": "cells that the satellite's orbit leaves unseen"},
}
_SERIES = {
    "source": {"long_name": "the product that the month comes from"},
    "map_extent": {**EXTENT_ATTRS, "long_name": "extent of the monthly map"},
    "area": {"standard_name": "sea_ice_area", "units": "1e6 km2"},
    "digest": {"long_name": "checksum of the month's maps"},
    "made_from": {"long_name": "fingerprint of the month's files"},
}


@dataclass(frozen=True)
class Inputs:
    concentration: dict[int, MonthSource]
    index: pd.Series | None = None
    era5: dict[int, MonthFields] = field(default_factory=dict)
    area_means: pd.DataFrame | None = None


def build_cube(inputs: Inputs, path: Path, earlier: Path | None = None, scheduler: Any = "threads") -> None:
    """Write the cube with dask's `scheduler`. Months whose files are unchanged are taken from an `earlier` cube."""
    sources = {month: source for month, source in inputs.concentration.items() if month not in months.SATELLITE_GAP}
    record = range(min(inputs.concentration), max(inputs.concentration) + 1)
    gridded = [
        name
        for name in ICE_PREDICTORS
        if any(name in inputs.era5[month].recipes for month in inputs.era5.keys() & sources)
    ]
    writer = _MonthWriter.starting_with(sources, inputs, path)
    _empty_cube(writer.grid, record, gridded).to_zarr(path, compute=False, zarr_format=2)

    made_from = {month: _fingerprint(source, inputs.era5.get(month), writer) for month, source in sources.items()}
    rows = _carry_over(earlier, path, made_from, record[0], [*_MAPS, *gridded]) if earlier else {}
    log.info("Building the cube: %d months to read, %d unchanged", len(sources) - len(rows), len(rows))
    write = dask.delayed(writer, traverse=False)  # wrapped once, so that dask neither copies nor hashes its arrays
    tasks = {
        month: write(dask.delayed((source, inputs.era5.get(month)), traverse=False), month - record[0])
        for month, source in sources.items()
        if month not in rows
    }
    rows |= dask.compute(tasks, scheduler=scheduler, chunksize=1)[0]

    columns = [*_SERIES, *map(mean_of, gridded)]
    series = (
        pd.DataFrame(list(rows.values()), list(rows), columns).assign(made_from=pd.Series(made_from)).reindex(record)
    )
    generated = any(one.generated for source in sources.values() for one in source.observations)
    generated |= any(one.generated for own in inputs.era5.values() for one in own.fields)
    attrs = {
        **STAMP,
        "Conventions": "CF-1.11",
        "title": "Monthly sea-ice record",
        "generated": int(generated),
    }
    _series_dataset(series, inputs).assign_attrs(attrs).to_zarr(path, mode="a", zarr_format=2)


def _empty_cube(grid: xr.Dataset, record: range, gridded: list[str]) -> xr.Dataset:
    cube = grid.assign_coords(time=months.to_times(record))
    for name, attrs in (_MAPS | {name: _predictor_attrs(name) for name in gridded}).items():
        blank = np.False_ if name == "pole_hole" else np.float32(np.nan)
        cube[name] = (
            ("time", "y", "x"),
            dask.array.full((len(record), *grid.ocean.shape), blank, chunks=(1, -1, -1)),
            attrs,
        )
    return cube


def _predictor_attrs(name: str) -> dict[str, str]:
    return {"long_name": ICE_PREDICTORS[name].long_name, "units": ICE_PREDICTORS[name].units}


def _series_dataset(series: pd.DataFrame, inputs: Inputs) -> xr.Dataset:
    """The variables over time alone, from a row for each month."""
    observed = series.map_extent.notna()
    if gaps := series.index[~observed].tolist():
        log.info("No usable map for %s", months.listing(gaps))
    if inputs.area_means is not None:
        series = series.join(inputs.area_means.rename(columns=mean_of))
    predictors = [
        name for name in ICE_PREDICTORS if mean_of(name) in series and series[mean_of(name)][observed].notna().any()
    ]
    if predictors:
        log.info("The predictors are %s", ", ".join(predictors))
    elif inputs.era5 or inputs.area_means is not None:
        raise InputError("data.era5", "has none of the months that have concentration", "Give it the same years")

    data = xr.Dataset({"observed": ("time", observed.to_numpy(), {"long_name": "false in a gap"})})
    for name, attrs in (_SERIES | {mean_of(name): _predictor_attrs(name) for name in predictors}).items():
        values = series[name].to_numpy(float) if "units" in attrs else np.array(series[name].fillna("").tolist(), str)
        data[name] = "time", values, attrs
    extent = series.map_extent if inputs.index is None else inputs.index.reindex(series.index).where(observed)
    if extent.isna().all():
        raise InputError(
            "data.extent_index", "has none of the months that have concentration", "Give it the same years"
        )
    source = "the observed maps" if inputs.index is None else "the Sea Ice Index"
    return data.assign(extent=("time", extent.to_numpy(float), {**EXTENT_ATTRS, "source": source}))


def _fingerprint(source: MonthSource, era5: MonthFields | None, writer: "_MonthWriter") -> str:
    fields = sorted({one.path for one in era5.fields}) if era5 else []
    return fingerprint(signatures([*source.files, *fields]), writer.mask_digest)


def _carry_over(earlier: Path, path: Path, made_from: dict[int, str], first: int, names: list[str]) -> dict[int, dict]:
    """Copy the chunks of the months that are unchanged, and return their rows of the series."""
    try:
        old = open_cube(earlier)
    except InputError:  # a damaged cube is simply rebuilt
        return {}
    table = (
        old.drop_dims(["y", "x"])
        .to_dataframe()
        .assign(step=range(old.sizes["time"]))
        .set_axis(months.from_times(old.time))
    )
    unchanged = table[table.observed & (table.made_from == pd.Series(made_from).reindex(table.index))]
    for month, step in unchanged.step.items():
        for chunk in filter(
            Path.exists, (earlier / name / f"{step}.0.0" for name in names)
        ):  # a blank chunk has no file
            shutil.copyfile(chunk, path / chunk.parent.name / f"{month - first}.0.0")
    return unchanged.to_dict("index")


@dataclass(frozen=True, eq=False)
class _MonthWriter:
    cube: Path
    grid: xr.Dataset
    mask_source: MonthSource
    mask_digest: str

    @classmethod
    def starting_with(cls, sources: dict[int, MonthSource], inputs: Inputs, cube: Path) -> "_MonthWriter":
        """The first month that has a map gives the land mask."""
        for source in sources.values():
            if found := source.read():
                first = source.observations[0]
                if min(first.x.size, first.y.size) < SMALLEST_SIDE:
                    raise InputError(first.path, "has too small a grid", f"Use at least {SMALLEST_SIDE} cells each way")
                grid = polar_grid(first.x, first.y)
                grid["ocean"] = ("y", "x"), ~found[0].land, {"long_name": "water, the pole hole included"}
                return cls(cube, grid, source, hashlib.blake2b(found[0].land.tobytes(), digest_size=8).hexdigest())
        fault = "and the other files give no whole month: too few days or cells are observed"
        remedy = "Add monthly files, or at least 20 daily files of one month"
        raise InputError(next(iter(inputs.concentration.values())).files[0], fault, remedy)

    def __call__(self, month: tuple[MonthSource, MonthFields | None], step: int) -> dict[str, object]:
        """Write one month's maps, and return its row of the series."""
        source, era5 = month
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

        arctic = area * (self.grid.lat.to_numpy() >= ARCTIC_MEAN_FROM)
        for name, values in era5.read(self.grid.x.to_numpy(), self.grid.y.to_numpy(), ocean) if era5 else ():
            known = ~np.isnan(values)
            maps[name], row[mean_of(name)] = values, np.average(values[known], weights=arctic[known])

        digest = hashlib.sha1(usedforsecurity=False)
        for name, values in maps.items():
            zarr.open_array(self.cube / name, mode="r+", zarr_format=2)[step] = values
            digest.update(values.tobytes())
        return {**row, "digest": digest.hexdigest()[:16]}

    def _check_land(self, source: MonthSource, ice: IceMap, siconc: np.ndarray) -> None:
        first = self.mask_source.observations[0]
        alike = source.observations[0].product == first.product
        if np.isnan(siconc).all() or (alike and (ice.land == self.grid.ocean.to_numpy()).mean() > MOST_LAND_CHANGE):
            raise InputError(
                source.files[0], f"has another land mask than {first.path}", "One is damaged: download it again"
            )
