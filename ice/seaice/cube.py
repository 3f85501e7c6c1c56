"""The cube: every month of the record on one grid, in one Zarr store with a chunk for each month."""

from pathlib import Path

import numcodecs
import numpy as np
import xarray as xr

from ice.core.errors import reading
from ice.core.store import check_format
from ice.core.variables import ICE_PREDICTORS

SICONC_ATTRS = {"standard_name": "sea_ice_area_fraction", "units": "%", "grid_mapping": "crs"}
COMPRESSOR = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)


def open_cube(path: Path) -> xr.Dataset:
    """Open a cube. Its maps are lazy dask arrays, and all else is in memory."""
    with reading(path, "a cube", "Delete it and run `ice seaice prepare`"):
        cube = xr.open_zarr(path)
        check_format(cube.attrs, path)
        for variable in cube.variables.values():
            variable.encoding = {}
            if variable.ndim < 3:
                variable.load()
    return cube.set_coords("crs")


def chunk_file(cube: Path, name: str, step: int) -> Path:
    """Where version 2 of Zarr keeps one month's map."""
    return cube / name / f"{step}.0.0"


def write_chunk(cube: Path, name: str, step: int, values: np.ndarray) -> None:
    """Zarr's own way to store a chunk takes several times as long as compressing it."""
    chunk_file(cube, name, step).write_bytes(COMPRESSOR.encode(values))


def mean_of(predictor: str) -> str:
    """The name of a predictor's series of Arctic means."""
    return f"{predictor}_mean"


def means_of(cube: xr.Dataset) -> list[str]:
    return [mean_of(name) for name in ICE_PREDICTORS if mean_of(name) in cube]


def predictors_of(cube: xr.Dataset) -> list[str]:
    """The variable for each predictor that the cube has: its maps, or else its area means."""
    return [name if name in cube else mean_of(name) for name in ICE_PREDICTORS if mean_of(name) in cube]
