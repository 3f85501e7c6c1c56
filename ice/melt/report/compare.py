"""Compare the projections with a regional model's series (Figure 2 of Sellevold and Vizcaíno 2021)."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt.ensemble import by_run

WINDOW = 20  # years, of the running mean and of the end of the series

Pairs = dict[Run, pd.DataFrame]


def paired_series(change: xr.DataArray, reference: xr.DataArray) -> Pairs:
    """Return the columns `ours` and `reference` by year, for each run that both have.

    A scenario continues the historical member of the same name, which is listed alone only if none does.
    """
    ours, theirs = (
        {Run(*names).key: (Run(*names), row) for names, row in by_run(one).iterrows()} for one in (change, reference)
    )
    pairs = {
        ours[key][0]: pd.DataFrame({"ours": ours[key][1], "reference": values}).dropna()
        for key, (_, values) in theirs.items()
        if key in ours
    }
    joined = dict(pairs)
    for run, own in pairs.items():
        past = run._replace(experiment=HISTORICAL)
        if run != past and past in pairs:
            joined[run] = own.combine_first(pairs[past])
            joined.pop(past, None)
    return {run: series for run, series in joined.items() if len(series) > 2}


def scores(series: pd.DataFrame) -> dict[str, float]:
    """Score `ours` against `reference`. The percentages are of the reference's mean in its last 20 years."""
    series = series[["ours", "reference"]].dropna()
    error = series.ours - series.reference
    wiggles = series - series.rolling(WINDOW, center=True, min_periods=1).mean()
    end = series.index > series.index[-1] - WINDOW
    rmse = np.sqrt(np.square(error).mean())
    bias = error[end].mean()
    size = abs(series.reference[end].mean())
    return {
        "years": len(series),
        "correlation": series.ours.corr(series.reference),
        "detrended_correlation": wiggles.ours.corr(wiggles.reference),
        "rmse": rmse,
        "end_bias": bias,
        "rmse_percent": 100 * rmse / size if size else np.nan,
        "end_bias_percent": 100 * bias / size if size else np.nan,
    }


def was_trained_on(run: Run, models: Collection[str]) -> bool:
    return run.model.casefold() in map(str.casefold, models)


def comparison_table(pairs: Pairs, trained_on: Collection[str]) -> pd.DataFrame:
    """Score each run. `in_training` marks a model that the networks have seen, which flatters them."""
    return pd.DataFrame(
        {**run._asdict(), **scores(series), "in_training": was_trained_on(run, trained_on)}
        for run, series in pairs.items()
    )
