"""The cube: every month of the record on one grid, in one Zarr store with a chunk for each month."""

from collections.abc import Callable
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr
from dask.optimization import cull

from ice.core.errors import InputError, reading
from ice.core.store import Store, check_format

SICONC_ATTRS = {"standard_name": "sea_ice_area_fraction", "units": "%", "grid_mapping": "crs"}
_MEAN = "_mean"
_REMEDY = "Run `ice seaice prepare`"


def open_cube(path: Path) -> xr.Dataset:
    """Open a cube. Its maps are lazy dask arrays, and all else is in memory.

    Zarr reads a missing chunk as NaN, so a cube in an output folder is first checked against its stamp.
    """
    path = Path(path)
    if Store(path.parent).is_damaged(path.name):
        raise InputError(path, "has lost files, or has been changed, since it was written", _REMEDY)
    with reading(path, "a cube", _REMEDY):
        cube = xr.open_zarr(path, zarr_format=2)
        check_format(cube.attrs, path)
        small = [name for name, variable in cube.variables.items() if variable.ndim < 3]
        cube.update(cube[small].compute(scheduler="synchronous"))
        for variable in cube.variables.values():
            variable.encoding = {}
    return cube.set_coords("crs")


def month_reader(values: np.ndarray | dask.array.Array) -> Callable[[int], np.ndarray]:
    """Return a function that reads one step of an array over time, by running that step's part of its dask graph.

    Slicing the array would optimise the graph anew for each month, which takes as long as the reading.
    """
    if isinstance(values, np.ndarray):
        return values.__getitem__
    monthly = values.rechunk((1, *values.shape[1:]))
    tasks, keys = dict(monthly.dask), list(dask.core.flatten(monthly.__dask_keys__()))
    return lambda step: dask.get(cull(tasks, [keys[step]])[0], keys[step])[0]


def mean_of(predictor: str) -> str:
    """Name the variable that holds a predictor's series: the area means of its maps, if it has any."""
    return predictor + _MEAN


def predictor_names(cube: xr.Dataset) -> list[str]:
    """List the cube's predictors in their order. A cube of format 1 does not state it, and has only their series."""
    if "predictors" in cube.attrs:
        return cube.attrs["predictors"].split()
    return sorted(str(name).removesuffix(_MEAN) for name in cube if str(name).endswith(_MEAN))


def means_of(cube: xr.Dataset) -> list[str]:
    """List the series of all the cube's predictors."""
    return list(map(mean_of, predictor_names(cube)))


def own_means_of(cube: xr.Dataset) -> list[str]:
    """List the series of those predictors that come from `data.predictors`."""
    return list(map(mean_of, cube.attrs.get("own_predictors", "").split()))


def predictors_of(cube: xr.Dataset) -> list[str]:
    """List the variable that a network reads for each predictor: its maps, or else its series."""
    return [name if name in cube else mean_of(name) for name in predictor_names(cube)]
