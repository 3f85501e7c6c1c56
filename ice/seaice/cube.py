"""Build the cube: every month of the record on one grid, in one Zarr store with a chunk for each month."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import dask
import dask.array
import numpy as np
import pandas as pd
import xarray as xr
import zarr

from ice.core import months
from ice.core.errors import InputError, reading
from ice.core.polar import polar_grid
from ice.core.regrid import fill_from_nearest
from ice.core.store import STAMP, check_format
from ice.seaice.extent import EXTENT_ATTRS, map_extent
from ice.sources.icemap import Observation

log = logging.getLogger(__name__)

# No satellite observed from 1987-12-03 to 1988-01-12, yet the monthly files exist and carry no flag.
SATELLITE_GAP = (months.number(1987, 12), months.number(1988, 1))
MOST_MISSING = 0.1  # of the ocean cells; a map with more is a gap
MOST_LAND_CHANGE = 0.02  # of all cells; products differ by less, over lakes and coasts
SMALLEST_SIDE = 16  # cells; the networks pool twice by four

SICONC_ATTRS = {"standard_name": "sea_ice_area_fraction", "units": "%", "grid_mapping": "crs"}
_MAPS = {
    "siconc": (np.float32(np.nan), SICONC_ATTRS),
    "siconc_filled": (np.float32(np.nan), {"long_name": "siconc with no holes, 0 on land", "units": "%"}),
    "pole_hole": (np.False_, {"long_name": "cells that the satellite's orbit leaves unseen"}),
}


@dataclass(frozen=True)
class _Summary:
    map_extent: float = np.nan
    digest: str = ""


def build_cube(observations: dict[int, Observation], index: pd.Series | None, path: Path) -> None:
    """Write the cube. Memory does not grow with the record, as each task handles one month."""
    usable = {month: found for month, found in observations.items() if month not in SATELLITE_GAP}
    if not usable:
        path = next(iter(observations.values())).path
        raise InputError(path, "lies in the satellite gap of 1987-88", "Add the files of other months")
    record = range(min(usable), max(usable) + 1)
    first = usable[record[0]]
    if min(first.x.size, first.y.size) < SMALLEST_SIDE:
        raise InputError(first.path, "has too small a grid", f"Use at least {SMALLEST_SIDE} cells each way")
    cube = _empty_cube(first, record)
    cube.to_zarr(path, compute=False, zarr_format=2)

    # Wrapped once, so that dask neither copies nor hashes the arrays for each month.
    writer = dask.delayed(_MonthWriter(path, first.path, cube.ocean.to_numpy(), cube.cell_area.to_numpy()))
    tasks = {month: writer(dask.delayed(usable[month], traverse=False), month - record[0]) for month in usable}
    written = dask.compute(tasks)[0]
    summaries = [written.get(month, _Summary()) for month in record]

    measured = np.array([summary.map_extent for summary in summaries])
    observed = ~np.isnan(measured)
    if not observed.any():
        raise InputError(first.path, "and every other map is mostly missing", "Download the files again")
    extent = measured if index is None else np.where(observed, index.reindex(record), np.nan)
    source = "the observed maps" if index is None else "the Sea Ice Index"
    series = {
        "observed": ("time", observed, {"long_name": "false in a gap"}),
        "map_extent": ("time", measured, EXTENT_ATTRS),
        "extent": ("time", extent, {**EXTENT_ATTRS, "source": source}),
        "digest": ("time", [summary.digest for summary in summaries], {"long_name": "checksum of the maps"}),
    }
    generated = int(any(found.generated for found in usable.values()))
    attrs = {**STAMP, "Conventions": "CF-1.11", "title": "Monthly sea-ice record", "generated": generated}
    xr.Dataset(series, attrs=attrs).to_zarr(path, mode="a", zarr_format=2)
    if gaps := [month for month, seen in zip(record, observed, strict=True) if not seen]:
        log.info("No usable map for %s", months.listing(gaps))


def open_cube(path: Path) -> xr.Dataset:
    """Open a cube. Its maps are lazy dask arrays, and all else is in memory."""
    with reading(path, "a cube", "Delete it and run `ice seaice prepare`"):
        cube = xr.open_zarr(path, decode_coords="all")
        check_format(cube.attrs, path)
        for variable in cube.variables.values():
            variable.encoding = {}
            if variable.ndim < 3:
                variable.load()
    return cube


def _empty_cube(first: Observation, record: range) -> xr.Dataset:
    cube = polar_grid(first.x, first.y).assign_coords(time=months.to_times(record))
    cube["ocean"] = ("y", "x"), ~first.read().land, {"long_name": "water, lakes and pole hole included"}
    for name, (blank, attrs) in _MAPS.items():
        maps = dask.array.full((len(record), *cube.ocean.shape), blank, chunks=(1, -1, -1))
        cube[name] = ("time", "y", "x"), maps, attrs
    return cube


@dataclass(frozen=True)
class _MonthWriter:
    cube: Path
    mask_source: Path
    ocean: np.ndarray
    cell_area: np.ndarray

    def __call__(self, observation: Observation, step: int) -> _Summary:
        found = observation.read()
        siconc, pole_hole = np.where(self.ocean, found.siconc, np.nan), found.pole_hole & self.ocean
        unseen = np.isnan(siconc)
        if (unseen & self.ocean & ~pole_hole & ~found.land).sum() > MOST_MISSING * self.ocean.sum():
            return _Summary()
        if unseen.all() or (found.land == self.ocean).mean() > MOST_LAND_CHANGE:
            fault = f"has another land mask than {self.mask_source}, or no ocean"
            raise InputError(observation.path, fault, "One of them is damaged: download it again")

        filled = np.where(self.ocean, fill_from_nearest(siconc), 0)
        digest = hashlib.blake2b(digest_size=8)
        for name, values in {"siconc": siconc, "siconc_filled": filled, "pole_hole": pole_hole}.items():
            zarr.open_array(self.cube / name, mode="r+", zarr_format=2)[step] = values
            digest.update(values.tobytes())
        return _Summary(float(map_extent(filled, pole_hole, self.cell_area)), digest.hexdigest())
