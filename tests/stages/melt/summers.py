"""Small generated summer files and targets, whose right answers are known."""

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt.settings import MeltSettings
from ice.sources.run_table import run_coords

YEARS = np.arange(1960, 2101)
RATES = {"A": 0.04, "B": 0.05, "C": 0.06, "D": 0.055}  # kelvin a year from 2015, under ssp585


def warming(rates=RATES, years=YEARS):
    """Kelvin over (run, year). Each model has a historical run, ssp126 and ssp585."""
    random, rows = np.random.default_rng(0), {}
    for model, rate in rates.items():
        for experiment, share in ((HISTORICAL, 0), ("ssp126", 0.3), ("ssp585", 1)):
            values = share * rate * (years - 2014) + random.normal(0, 0.3, len(years))
            has_year = (years < 2015) == (experiment == HISTORICAL)
            rows[Run(model, experiment, "r1i1p1f1")] = np.where(has_year, values, np.nan)
    return xr.DataArray(list(rows.values()), {**run_coords(list(rows)), "year": years}, ("run", "year"))


def melt_of(kelvin):
    return 300 + 40 * kelvin + 25 * kelvin.clip(0) ** 2


def write_fields(path, kelvin, variable="tas", snowfall=None):
    """`prsn` is noise, unless `snowfall` gives it in the manner of `kelvin`."""
    values = kelvin * xr.DataArray([1, 0.5], {"region": ["GIC", "ARO"]})
    if variable == "tas":
        values = (values + 272).assign_attrs(units="K")
    else:
        noise = 0 * values + np.random.default_rng(1).normal(size=values.shape)
        values = (1e-5 - 5e-7 * (noise if snowfall is None else snowfall + 0 * noise)).assign_attrs(units="kg m-2 s-1")
    path.parent.mkdir(exist_ok=True)
    values.to_dataset(name=variable).assign_attrs(generated=1).to_netcdf(path)


def table(**columns):
    return xr.Dataset(columns).to_dataframe().reset_index().drop(columns="run").dropna()


def job(folder, target, **changes):
    """Settings that train on `fields/` and project it."""
    pd.DataFrame(target).to_csv(folder / "target.csv", index=False)
    training = {"fields": folder / "fields", "target": folder / "target.csv", "networks": 1, "penalties": 1e-3}
    settings = {"output": folder / "out", "workers": 1, "ensemble": {"fields": folder / "fields"}, "predictors": "tas"}
    return MeltSettings(**settings | {"training": training | changes.pop("training", {})} | changes)


def true_change(series, experiment, period=(2081, 2100)):
    """Each model's change from 1979-1998."""
    past, future = (
        series[(series.experiment == name).values].swap_dims(run="model") for name in (HISTORICAL, experiment)
    )
    change = future.sel(year=slice(*period)).mean("year") - past.sel(year=slice(1979, 1998)).mean("year")
    return change.to_series()
