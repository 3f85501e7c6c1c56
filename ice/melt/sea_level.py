"""From yearly changes of mass to sea level, and percentiles over an ensemble and the emulator's error."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from ice.melt.ensemble import Weights, weight_of
from ice.melt.quantities import MASS_BALANCE, MASS_LOSS, SURFACE_MASS_BALANCE, Quantity
from ice.sources.run_table import runs_of

GT_PER_MM = 362.5
FIRST_YEAR = 2015
LONGEST_GAP = 2  # years in a row that a sum may bridge
PERCENTILES = {"q05": 0.05, "q17": 0.17, "q50": 0.5, "q83": 0.83, "q95": 0.95}
_HALVINGS = 30
_TAILS = 6  # standard deviations


def mass_lost(quantity: Quantity, change: xr.DataArray, level: xr.DataArray) -> xr.DataArray | None:
    """Return what goes to the sea in Gt/yr, or None for a quantity such as runoff, which alone does not tell.

    Ice flow takes up the surface mass balance of the baseline, so only its change counts.
    """
    if quantity.kind == SURFACE_MASS_BALANCE:
        return -change
    sign = {MASS_LOSS: 1, MASS_BALANCE: -1}.get(quantity.kind or "")
    return None if sign is None else sign * (level + change)


def in_millimetres(rate: xr.DataArray) -> xr.DataArray:
    """Sum Gt/yr over (run, year) from the start of 2015 to the end of each year, as mm of sea level."""
    return _running_sum(rate) / GT_PER_MM


def error_in_millimetres(persistent: xr.DataArray, yearly: xr.DataArray) -> xr.DataArray:
    """Return the standard deviation of that sum. A persistent error adds up in full."""
    return (_running_sum(persistent) ** 2 + _running_sum(yearly**2)) ** 0.5 / GT_PER_MM


def _running_sum(rate: xr.DataArray) -> xr.DataArray:
    """A year or two that a run lacks take their neighbours' values. After a longer gap there is no sum."""
    years = np.arange(FIRST_YEAR, int(rate.year.max()) + 1)
    values = pd.DataFrame(rate.astype(float).reindex(year=years).transpose("year", "run").to_numpy())
    in_long_gap = values.ffill(limit=LONGEST_GAP).isna() & values.notna().cummax()
    late = values.head(LONGEST_GAP + 1).isna().all()
    bridged = values.interpolate(limit_direction="both").mask(in_long_gap | late) if len(years) else values
    sums = xr.DataArray(bridged.cumsum(skipna=False).to_numpy().T, {"year": years}, ("run", "year"))
    return rate.transpose("run", "year").copy(data=sums.reindex(year=rate.year).to_numpy())


def percentiles(values: xr.DataArray, errors: xr.DataArray, weights: Weights = None) -> pd.DataFrame:
    """Return `experiment, year, q05 ... q95` of (run, year) values, each with a normal error of that deviation.

    A model's weight is shared among its members.
    """
    runs = pd.DataFrame(runs_of(values), columns=["model", "experiment", "member"])
    means, deviations = (one.transpose("run", "year").to_numpy().astype(float) for one in (values, errors))
    tables = []
    for experiment, own in runs.groupby("experiment"):
        present = pd.DataFrame(np.isfinite(means[own.index]), own.index)
        members = present.groupby(own.model).transform("sum").clip(lower=1)
        models = np.array([weight_of(weights, str(experiment), model) for model in own.model])
        shares = (present / members).to_numpy() * models[:, None]
        years = shares.any(axis=0)
        found = _mixture_quantiles(*(one[:, years] for one in (means[own.index], deviations[own.index], shares)))
        table = pd.DataFrame(found.T, columns=list(PERCENTILES))
        tables.append(table.assign(experiment=experiment, year=values.year.to_numpy()[years]))
    columns = ["experiment", "year", *PERCENTILES]
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def _mixture_quantiles(means: np.ndarray, deviations: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Solve by bisection, from (run, year) to (percentile, year). No sampling is needed, so no seed matters."""
    levels = np.array(list(PERCENTILES.values()))[:, None]
    means, deviations = np.nan_to_num(means), np.nan_to_num(deviations).clip(1e-9)
    shares = shares / shares.sum(axis=0)
    low, high = (means - _TAILS * deviations).min(axis=0), (means + _TAILS * deviations).max(axis=0)
    for _ in range(_HALVINGS):
        middle = np.broadcast_to((low + high) / 2, (len(levels), means.shape[1]))
        is_below = (special.ndtr((middle[:, None] - means) / deviations) * shares).sum(axis=1) < levels
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return (low + high) / 2
