"""Forecasts as data sets: of the test years, and of the months to come."""

import numpy as np
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import STAMP
from ice.seaice.forecaster import Forecaster
from ice.seaice.record import Record


def hindcast(forecaster: Forecaster, record: Record, targets: list[int]) -> xr.Dataset:
    """Forecasts over (time, lead, ...), where `time` is the target month.

    They are NaN in the target month's pole hole, and wholly NaN where an input month is missing.
    """
    leads = range(1, forecaster.recipe.leads + 1)
    starts = sorted({target - lead for target in targets for lead in leads})
    result = None
    for start in (start for start in starts if not forecaster.lacks(record, start)):
        forecast = forecaster.forecast(record, start)
        if result is None:
            result = xr.full_like(forecast.expand_dims(time=months.to_times(targets)), np.nan)
        for lead in (lead for lead in leads if start + lead in targets):
            where = targets.index(start + lead), lead - 1
            for name in forecast:
                result[name].data[where] = forecast[name].data[lead - 1]
            result.siconc.data[where][record.read("pole_hole", start + lead)] = np.nan
    if result is None:
        lacking = months.listing(forecaster.lacks(record, starts[-1]))
        fault = f"{forecaster.recipe.name} can forecast no test month, as the record lacks {lacking}"
        raise InputError("split", fault, "Add those months, or choose other test years")
    return _described(result, forecaster, record, "hindcasts")


def outlook(forecaster: Forecaster, record: Record) -> xr.Dataset:
    """The months after the record, over (time, ...), with `lead` along `time` and NaN in the pole hole."""
    start = record.last
    forecast = forecaster.forecast(record, start)
    forecast.siconc.data[:, record.read("pole_hole", start)] = np.nan
    forecast = forecast.assign_coords(time=("lead", months.to_times(start + forecast.lead)))
    return _described(forecast.swap_dims(lead="time"), forecaster, record, f"forecast from {months.label(start)}")


def _described(forecasts: xr.Dataset, forecaster: Forecaster, record: Record, what: str) -> xr.Dataset:
    generated = int(record.cube.attrs["generated"] or forecaster.fitted.attrs["generated"])
    title = f"{forecaster.recipe.name} {what}" + (" (generated data)" if generated else "")
    forecasts = forecasts.assign_coords(record.cube.ocean.coords)
    forecasts.time.attrs = {"standard_name": "time", "long_name": "first day of the target month"}
    forecasts.siconc.encoding = {"zlib": True, "complevel": 1}
    return forecasts.assign_attrs(STAMP, Conventions="CF-1.11", title=title, generated=generated)
