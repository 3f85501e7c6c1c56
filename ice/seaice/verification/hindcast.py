"""Forecasts as data sets: of the test years, and of the months after a start."""

import itertools
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.runtime.progress import tracked
from ice.core.store import cf_attributes
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.record import Record

_TIME_ENCODING = {"units": "days since 1970-01-01", "calendar": "standard", "dtype": "int32"}
_PACKED = {"zlib": True, "complevel": 1}


def write_hindcast(forecaster: Forecaster, record: Record, targets: list[int], path: Path) -> None:
    """Write forecasts over (time, lead, ...), one start at a time. `time` is the target month.

    Maps are NaN in the target month's pole hole, and everything is NaN where an input month is missing.
    """
    leads = range(1, forecaster.recipe.leads + 1)
    starts = sorted({target - lead for target in targets for lead in leads})
    usable = [start for start in starts if not forecaster.lacks(record, start)]
    if not usable:
        lacking = months.listing(forecaster.lacks(record, starts[-1]))
        fault = f"{forecaster.recipe.name} can forecast no test month, as the inputs lack {lacking}"
        raise InputError("split", fault, "Add those months, or choose other test years")

    forecasts = forecaster.forecasts(record, usable)
    first = next(forecasts)
    frame = first.drop_vars(list(first)).assign_coords(time=months.to_times(targets))
    _described(frame, forecaster, record, "hindcasts", "siconc" in first).to_netcdf(path)
    with netCDF4.Dataset(path, "a") as file:
        if "coordinates" in file.ncattrs():
            file.delncattr("coordinates")  # each map names its own below
        for name, values in first.items():
            layout: dict[str, Any] = {**_PACKED, "chunksizes": (1, 1, *values.shape[1:])} if values.ndim > 1 else {}
            dims = ("time", *map(str, values.dims))
            variable = file.createVariable(str(name), values.dtype, dims, fill_value=np.nan, **layout)
            variable.setncatts(values.attrs | ({"coordinates": "lat lon"} if layout else {}))
        tracked_starts = tracked(usable, f"{forecaster.recipe.name} hindcasts", len(usable))
        for start, forecast in zip(tracked_starts, itertools.chain([first], forecasts), strict=True):
            for lead in (lead for lead in leads if start + lead in targets):
                place = targets.index(start + lead), lead - 1
                for name in forecast:
                    values = forecast.variables[name].to_numpy()[lead - 1]
                    file[str(name)][place] = _without_hole(values, record, start + lead)


def outlook(forecaster: Forecaster, record: Record, start: int) -> xr.Dataset:
    """The months after `start` over (time, ...), with `lead` along `time`. Maps are NaN in the pole hole."""
    forecast = forecaster.forecast(record, start)
    targets = start + forecast.lead.to_numpy()
    forecast = forecast.assign_coords(time=("lead", months.to_times(targets))).swap_dims(lead="time")
    for values in forecast.values():
        values.data = _without_hole(values.to_numpy(), record, start)
        values.encoding = _PACKED if values.ndim > 1 else {}
    about = {"standard_name": "forecast_reference_time", "long_name": "the end of the last month of data"}
    forecast = forecast.assign_coords(
        forecast_reference_time=xr.Variable((), months.to_times(start + 1), about, _TIME_ENCODING)
    )
    return _described(
        forecast, forecaster, record, f"forecast from data to {months.label(start)}", "siconc" in forecast
    ).assign_attrs(start=months.label(start))


def _without_hole(values: np.ndarray, record: Record, month: int) -> np.ndarray:
    """Maps become NaN in that month's pole hole. Extents stay as they are."""
    return np.where(record.read("pole_hole", month), np.nan, values) if values.ndim > 1 else values


def _described(forecasts: xr.Dataset, forecaster: Forecaster, record: Record, what: str, maps: bool) -> xr.Dataset:
    """Add the grid, the time bounds and the attributes that CF asks for."""
    generated = int(record.cube.attrs["generated"] or forecaster.fitted.attrs["generated"])
    if maps:
        forecasts = forecasts.assign_coords(record.cube.ocean.coords).reset_coords("crs")
        for name in ("x", "y", "lat", "lon"):
            forecasts[name].encoding = {"_FillValue": None}
    targets = months.from_times(forecasts.time)
    forecasts["time_bounds"] = xr.Variable(
        ("time", "bound"), months.to_times(targets[:, None] + [0, 1]), encoding={**_TIME_ENCODING, "coordinates": None}
    )
    forecasts.time.attrs = {
        "standard_name": "time",
        "long_name": "first day of the target month",
        "bounds": "time_bounds",
    }
    forecasts.time.encoding = dict(_TIME_ENCODING)
    about = cf_attributes(f"{forecaster.recipe.name} {what}", generated)
    return forecasts.assign_attrs(about, extent_source=forecaster.fitted.attrs["extent_source"])
