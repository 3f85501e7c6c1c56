"""Lay forecasts out as CF data sets that say what they were made from."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.grids.regrid import fill_from_nearest
from ice.core.store import cf_attributes
from ice.seaice import days
from ice.seaice.dates.fields import date_fields
from ice.seaice.dates.forecast import last_day_seen
from ice.seaice.extent import map_extent
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.provenance import product_of
from ice.seaice.record import Record
from ice.seaice.valid_ice import ValidIce

PACKED = {"zlib": True, "complevel": 1}
_TIME_ENCODING = {"units": "days since 1970-01-01", "calendar": "standard", "dtype": "int32"}


def issued_forecast(forecaster: Forecaster, record: Record, start: int) -> xr.Dataset:
    """Forecast the months after `start` over (time, ...), with `lead` along `time`.

    Unlike a hindcast's, its maps have no lakes, no false coastal ice and no pole hole, and dates come with them.
    """
    forecast, past = forecaster.forecast(record, start), record.at_start(start)
    if "siconc" in forecast:
        forecast = _fit_to_issue(forecast, past)
    targets = start + forecast.lead.to_numpy()
    forecast = with_times(forecast.assign_coords(time=("lead", targets)).swap_dims(lead="time"), targets.tolist())
    for name in forecast.data_vars.keys() - {"time_bounds"}:
        values = forecast.variables[name]
        values.encoding |= PACKED if values.ndim > 1 else {}
    day = days.day_used(forecaster.fitted, past)
    about = {"standard_name": "forecast_reference_time", "long_name": "the end of the last day of maps"}
    reference_time = xr.Variable((), np.datetime64(day, "ns") + np.timedelta64(1, "D"), about, _TIME_ENCODING)
    forecast = forecast.assign_coords(forecast_reference_time=reference_time)
    title = f"forecast from data to {months.label(start) if day == months.last_day(start) else day}"
    forecast = described(forecast, forecaster, record, [start], title, "siconc" in forecast)

    inputs = forecaster.inputs(past)
    last_map = last_day_seen(past) if "siconc" in forecast else day  # the dates use daily maps for any forecaster
    last_day = max([np.datetime64(last_map), *inputs.values()])
    forecast.attrs |= {"start": months.label(start), "last_day_of_maps": str(day), "last_day_of_data": str(last_day)}
    if inputs:
        forecast.attrs["extent_inputs"] = ", ".join(f"{name} to {last}" for name, last in inputs.items())
    if days.FITTED_DAYS in forecaster.fitted.attrs:
        forecast.attrs["last_daily_map"] = str(days.latest_day(past) or "none")
    return forecast


def _fit_to_issue(forecast: xr.Dataset, past: Record) -> xr.Dataset:
    """Fill the pole hole of the maps over (lead, y, x), clear them of all that is not sea ice, and add dates.

    The extents stay as they are, since the offset in them has already allowed for the ice that is cleared.
    """
    valid, pole_hole = ValidIce(past), past.read("pole_hole", past.last)
    months_ahead = enumerate(forecast.siconc.to_numpy(), past.last + 1)
    false_coast = np.stack([valid.false_coast(month, siconc) for month, siconc in months_ahead])
    issued = forecast.copy()
    for name, maps in forecast.items():
        if maps.ndim == 3:
            # Nothing was ever observed in the hole, so what a network says there is untrained.
            filled = np.stack([fill_from_nearest(one) for one in np.where(pole_hole, np.nan, maps)])
            issued[name] = maps.copy(data=valid.cleaned(filled, false_coast))
    issued["surface_type"] = valid.surface_type(("lead", "y", "x"), false_coast)

    covered = map_extent(issued.siconc.to_numpy(), np.zeros_like(pole_hole), past.cube.cell_area.to_numpy())
    about = {"long_name": "map_extent less the area of this file's cells with 15% ice or more", "units": "1e6 km2"}
    issued["extent_offset"] = "lead", forecast.map_extent.to_numpy() - covered, about
    return issued.assign(date_fields(past, valid, forecast.siconc.to_numpy()))


def without_hole(values: np.ndarray, record: Record, month: int) -> np.ndarray:
    """Blank maps in that month's pole hole. Extents stay as they are."""
    return np.where(record.read("pole_hole", month), np.nan, values) if values.ndim > 1 else values


def with_times(forecasts: xr.Dataset, targets: list[int]) -> xr.Dataset:
    """Label the target months, with their bounds."""
    about = {"standard_name": "time", "long_name": "first day of the target month", "bounds": "time_bounds"}
    time = xr.Variable("time", months.to_times(targets), about, dict(_TIME_ENCODING))
    edges = months.to_times(np.add.outer(targets, [0, 1]))
    bounds = xr.Variable(("time", "bound"), edges, encoding={**_TIME_ENCODING, "coordinates": None})
    return forecasts.assign_coords(time=time).assign(time_bounds=bounds)


def described(
    forecasts: xr.Dataset, forecaster: Forecaster, record: Record, starts: Sequence[int], title: str, maps: bool
) -> xr.Dataset:
    """Add the grid with its cell areas, and attributes that say what the forecasts from `starts` have seen."""
    if maps:
        forecasts = forecasts.assign_coords(record.cube.ocean.coords).reset_coords("crs")
        area = record.cube.cell_area
        forecasts["cell_area"] = xr.Variable(area.dims, area.to_numpy(), area.attrs, dict(PACKED))
        for name in ("x", "y", "lat", "lon"):
            forecasts[name].encoding = {"_FillValue": None}
    fitted, recipe = forecaster.fitted, forecaster.recipe
    generated = record.cube.attrs["generated"] or fitted.attrs["generated"]
    return forecasts.assign_attrs(
        cf_attributes(f"{recipe.name} {title}", generated),
        product=product_of(record, starts),
        last_day_of_data=str(months.last_day(starts[-1])),
        fitted_years=f"{int(fitted.observed_time.dt.year[0])}-{recipe.last // 12}",
        fit_cutoff=recipe.cutoff,
        seed=" ".join(map(str, forecaster.seeds)) or "none",
        cell_areas="the true area of each cell of the polar stereographic grid, on its ellipsoid",
        extent_source=fitted.attrs["extent_source"],
    )
