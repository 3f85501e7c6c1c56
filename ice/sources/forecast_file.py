"""Read another group's forecasts, laid out as ice's hindcasts are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError, reading
from ice.core.grids.polar import Hemisphere, hemisphere_of
from ice.core.units import conversion
from ice.sources.concentration.plausibility import LARGEST_FRACTION
from ice.sources.extent_index import LARGEST_EXTENT
from ice.sources.hemispheres import Located, hemisphere_of_extents, hemisphere_of_seasons, stated_hemisphere
from ice.sources.io.netcdf import opened
from ice.sources.io.tables import without_codes

_MAP_DIMS = ("time", "lead", "y", "x")


@contextmanager
def open_forecasts(path: Path, grid: xr.Dataset) -> Iterator[xr.Dataset]:
    """Open them lazily, over (time, lead, ...) on `grid`, with `time` the first day of the target month.

    `siconc` keeps its own units, and the attribute `to_percent` is the factor from them.
    """
    cube = Located(grid.encoding.get("source", "the cube"), hemisphere_of(grid))
    with opened(path) as stored:  # which refuses a truncated file
        for name in {"siconc", "extent"} & set(stored.variables):
            cube.check(path, stated_hemisphere(stored, stored[name], path))
    with reading(path, "NetCDF"):
        file = xr.open_dataset(path, engine="netcdf4", decode_timedelta=False)
    with file:
        data = file[[name for name in ("siconc", "probability", "extent", "extent_low", "extent_high") if name in file]]
        wanted = {name: set(_MAP_DIMS if name in ("siconc", "probability") else _MAP_DIMS[:2]) for name in data}
        if not ({"siconc", "extent"} & wanted.keys()) or any(
            set(data[name].dims) != dims for name, dims in wanted.items()
        ):
            remedy = "Give it siconc(time, lead, y, x) or extent(time, lead), with time as the target month"
            raise InputError(path, "is not laid out as a hindcast", remedy)
        if data.time.dtype.kind != "M" or "lead" not in data.coords or not np.isin(data.lead, range(1, 25)).all():
            raise InputError(
                path, "has no dates for time, or no months for lead", "Count lead from 1, the month after the start"
            )
        data = data.assign_coords(time=months.to_times(months.from_times(data.time)), lead=data.lead.astype(int))
        if not (data.indexes["time"].is_unique and data.indexes["lead"].is_unique):
            raise InputError(path, "has a month or a lead twice", "Give each once")
        for name in {"extent", "extent_low", "extent_high"} & wanted.keys():
            data[name] = _without_codes(data[name])
        if "extent" in data and (data.extent > LARGEST_EXTENT).any():
            raise InputError(path, "has too large an extent", "Give it in million km²")
        if "extent" in data and _hemisphere_of(grid.extent, data.time) == cube.hemisphere:  # a cut-out's may mislead
            cube.check(path, _hemisphere_of(data.extent.mean("lead"), data.time))
        if "x" in data.dims:
            data = _on_grid(data, grid, path)
        factor = conversion(data.siconc.attrs.get("units", ""), "%", path)[0] if "siconc" in data else 1
        if "siconc" in data:
            _check_percent(data.siconc, factor, path)
        yield data.transpose(*_MAP_DIMS, missing_dims="ignore").assign_attrs(to_percent=factor, path=str(path))


def _hemisphere_of(extent: xr.DataArray, like: xr.DataArray) -> Hemisphere | None:
    """Tell the hemisphere of an extent over time from its values in the calendar months of the times `like`."""
    by_month = extent.to_series().set_axis(extent.time.dt.month)
    by_month = by_month[by_month.index.isin(like.dt.month.to_numpy())]
    return hemisphere_of_seasons(by_month) or hemisphere_of_extents(by_month)


def _without_codes(extent: xr.DataArray) -> xr.DataArray:
    values = without_codes(pd.Series(extent.to_numpy().ravel(), dtype=float))
    return extent.copy(data=values.to_numpy().reshape(extent.shape))


def _check_percent(siconc: xr.DataArray, factor: float, path: Path) -> None:
    """Refuse a fraction that is labelled as percent. The first map that has ice nearly always settles it."""
    peak = 0.0
    for step in range(siconc.sizes["time"]):
        peak = np.fmax.reduce(siconc.isel(time=step).to_numpy() * factor, None, initial=peak)
        if peak > LARGEST_FRACTION:
            return
    if peak > 0:
        fault = f"has no concentration above {peak:.3g}%, as if it were a fraction"
        raise InputError(path, fault, "Correct its units: '1' for a fraction, '%' for percent")


def _on_grid(data: xr.Dataset, grid: xr.Dataset, path: Path) -> xr.Dataset:
    for axis in "xy":
        if axis in data.coords and (data[axis][0] < data[axis][-1]) != (grid[axis][0] < grid[axis][-1]):
            data = data.isel({axis: slice(None, None, -1)})
        same = data.sizes[axis] == grid.sizes[axis] and axis in data.coords
        if not same or not any(np.allclose(data[axis] * metres, grid[axis], atol=500) for metres in (1, 1000)):
            raise InputError(path, "is not on the cube's grid", "Interpolate it to the cube's x and y")
    return data
