"""Write hindcasts: one fit's forecasts of the test years, and those of several refits as one file."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.runtime.progress import tracked
from ice.seaice.forecast_files import described, with_times, without_hole
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.record import Record
from ice.seaice.verification.hindcast_maps import map_layout, map_writer

_FITTED_TO = {"long_name": "the last year that this case's fit has seen", "units": "1"}


def check_any_start(forecaster: Forecaster, record: Record, starts: list[int]) -> None:
    if all(forecaster.lacks(record, start) for start in starts):
        lacking = months.listing(forecaster.lacks(record, starts[-1]))
        fault = f"{forecaster.recipe.name} can forecast no test month, as the inputs lack {lacking}"
        raise InputError("split", fault, "Add those months, or choose other test years")


def write_hindcast(forecaster: Forecaster, record: Record, starts: list[int], targets: list[int], path: Path) -> None:
    """Write the forecasts from `starts` over (time, lead, ...), one start at a time. `time` is the target month.

    Maps are NaN in the target month's pole hole, and a case with no start, or that lacks an input month, is all NaN.
    """
    recipe, usable = forecaster.recipe, [start for start in starts if not forecaster.lacks(record, start)]
    if not usable:
        xr.Dataset().to_netcdf(path)
        return
    year = "lead", np.full(recipe.leads, float(recipe.last // 12)), _FITTED_TO
    forecasts = (forecast.assign(fitted_to=year) for forecast in forecaster.forecasts(record, usable))
    first = next(forecasts)
    frame = with_times(first.drop_vars(list(first)), targets)
    _create(path, described(frame, forecaster, record, usable, "hindcasts", "siconc" in first), first)
    series = {name: np.full((len(targets), recipe.leads), np.nan) for name in first if first[name].ndim == 1}
    with h5py.File(path, "r+") as file, map_writer() as write_map:
        maps = {name: file[name] for name in first if name not in series}
        tracked_starts = tracked(usable, f"{recipe.name} hindcasts", len(usable))
        for start, forecast in zip(tracked_starts, itertools.chain([first], forecasts), strict=True):
            arrays = {name: forecast.variables[name].to_numpy() for name in forecast}
            for lead in (lead for lead in range(1, recipe.leads + 1) if start + lead in targets):
                case = targets.index(start + lead), lead - 1
                for name, values in arrays.items():
                    if name in maps:
                        write_map(maps[name], case, without_hole(values[lead - 1], record, start + lead))
                    else:
                        series[name][case] = values[lead - 1]
        for name, values in series.items():
            file[name][:] = values


def merge_hindcasts(paths: Sequence[Path], targets: list[int], merged: Path) -> None:
    """Join the hindcasts of successive fits. Their maps are copied as they are stored, without being unpacked."""
    with ExitStack() as stack:
        opened = {path: stack.enter_context(xr.open_dataset(path, engine="netcdf4")) for path in paths}
        pieces = {path: piece for path, piece in opened.items() if "extent" in piece}
        if not pieces:
            raise InputError("split", "no test month has the inputs for a forecast", "Choose other test years")
        *_, last = pieces.values()
        frame = with_times(last.drop_dims("time"), targets).load()
        frame.attrs["fitted_years"] = ", ".join(piece.fitted_years for piece in pieces.values())
        variables = {
            name: values[0] for piece in pieces.values() for name, values in piece.items() if "lead" in values.dims
        }
        _create(merged, frame, variables)
        cases = {path: _cases(piece) for path, piece in pieces.items()}
    with h5py.File(merged, "r+") as whole:
        for path, own in cases.items():
            with h5py.File(path) as piece:
                for name, (step, index, month) in itertools.product(variables.keys() & piece.keys(), own):
                    _copy(piece[name], (step, index), whole[name], (targets.index(month), index))


def _cases(hindcast: xr.Dataset) -> list[tuple[int, int, int]]:
    """List the place along `time` and `lead`, and the target month, of each case that was forecast."""
    targets = months.from_times(hindcast.time).tolist()
    return [
        (step, index, targets[step]) for step, index in np.argwhere(hindcast.fitted_to.notnull().to_numpy()).tolist()
    ]


def _copy(source: h5py.Dataset, at: tuple[int, int], target: h5py.Dataset, to: tuple[int, int]) -> None:
    if source.ndim == 2:
        target[to] = source[at]
    else:
        filters, stored = source.id.read_direct_chunk((*at, 0, 0))
        target.id.write_direct_chunk((*to, 0, 0), stored, filters)


def _create(path: Path, frame: xr.Dataset, one_start: Mapping[Any, xr.DataArray]) -> None:
    """Write `frame`, and a blank variable over `time` for each of `one_start`, with a chunk for each map."""
    frame.to_netcdf(path, engine="netcdf4")
    with netCDF4.Dataset(path, "a") as file:
        if "coordinates" in file.ncattrs():
            file.delncattr("coordinates")  # each map names its own below
        for name, values in one_start.items():
            layout = map_layout(values.shape[1:]) if values.ndim > 1 else {}
            dims = ("time", *map(str, values.dims))
            variable = file.createVariable(str(name), values.dtype, dims, fill_value=np.nan, **layout)
            variable.setncatts(values.attrs | ({"coordinates": "lat lon"} if layout else {}))
