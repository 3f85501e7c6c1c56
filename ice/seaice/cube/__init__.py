"""The cube: every month of the record on one grid, in one Zarr store with a chunk for each month."""

import functools
import uuid
from collections.abc import Callable
from pathlib import Path

import dask.array
import numcodecs
import numpy as np
import xarray as xr
from dask.optimization import cull

from ice.core.errors import reading
from ice.core.store import check_format
from ice.core.variables import ICE_PREDICTORS

SICONC_ATTRS = {"standard_name": "sea_ice_area_fraction", "units": "%", "grid_mapping": "crs"}
COMPRESSOR = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)
_REMEDY = "Delete the cube and run `ice seaice prepare`"


def open_cube(path: Path) -> xr.Dataset:
    """Open a cube. Its maps are lazy dask arrays, and all else is in memory."""
    with reading(path, "a cube", _REMEDY):
        cube = xr.open_zarr(path, chunks=None, zarr_format=2)
        check_format(cube.attrs, path)
        for name, variable in cube.variables.items():
            if variable.ndim == 3:
                variable.data = _lazy_maps(path, str(name), variable)
            else:
                variable.load()
            variable.encoding = {}
    return cube.set_coords("crs")


def _lazy_maps(cube: Path, name: str, variable: xr.Variable) -> dask.array.Array:
    """Zarr's own way to read or store a chunk takes several times as long as the compression, so ice has its own."""
    steps, *shape = variable.shape
    if variable.encoding["chunks"] != (1, *shape):
        raise ValueError(f"{name} does not have one chunk for each month")
    read = functools.partial(_read_chunk, cube, name, shape, variable.dtype)
    key = f"{name}-{uuid.uuid4().hex}"
    tasks = {(key, step, 0, 0): (read, step) for step in range(steps)}
    return dask.array.Array(tasks, key, (1, *shape), variable.dtype, shape=variable.shape)


def _read_chunk(cube: Path, name: str, shape: list[int], dtype: np.dtype, step: int) -> np.ndarray:
    if not (path := chunk_file(cube, name, step)).exists():  # a blank one has no file
        return np.full((1, *shape), False if dtype.kind == "b" else np.nan, dtype)
    with reading(path, "a month of a cube", _REMEDY):
        stored = path.read_bytes()
        if len(stored) < 16 or len(stored) != int.from_bytes(stored[12:16], "little"):  # Blosc trusts its header
            raise ValueError("it is cut short")
        return np.frombuffer(bytearray(COMPRESSOR.decode(stored)), dtype).reshape(1, *shape)


def month_reader(values: np.ndarray | dask.array.Array) -> Callable[[int], np.ndarray]:
    """Slicing a dask array and optimising its graph for each month would take ten times as long as the reading."""
    if isinstance(values, np.ndarray):
        return values.__getitem__
    monthly = values.rechunk((1, *values.shape[1:]))
    tasks, keys = dict(monthly.dask), list(dask.core.flatten(monthly.__dask_keys__()))
    return lambda step: dask.get(cull(tasks, [keys[step]])[0], keys[step])[0]


def write_chunk(cube: Path, name: str, step: int, values: np.ndarray) -> None:
    chunk_file(cube, name, step).write_bytes(COMPRESSOR.encode(values))


def chunk_file(cube: Path, name: str, step: int) -> Path:
    """Where version 2 of Zarr keeps one month's map."""
    return cube / name / f"{step}.0.0"


def mean_of(predictor: str) -> str:
    """The name of a predictor's series of Arctic means."""
    return f"{predictor}_mean"


def means_of(cube: xr.Dataset) -> list[str]:
    return [mean_of(name) for name in ICE_PREDICTORS if mean_of(name) in cube]


def predictors_of(cube: xr.Dataset) -> list[str]:
    """The variable for each predictor that the cube has: its maps, or else its area means."""
    return [name if name in cube else mean_of(name) for name in ICE_PREDICTORS if mean_of(name) in cube]
