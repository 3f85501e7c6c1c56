"""Compare the projections with a regional model's series (Figure 2 of Sellevold and Vizcaíno 2021)."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt.ensemble import by_run

WINDOW = 20  # years, of the running mean and of the end of the series


def paired_series(change: xr.DataArray, reference: xr.DataArray) -> dict[Run, pd.DataFrame]:
    """The columns `ours` and `reference` by year, for each run that both have. Both are changes.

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


def comparison_table(pairs: dict[Run, pd.DataFrame], trained_on: Collection[str]) -> pd.DataFrame:
    """Skill for each run. `in_training` marks a model that the networks have seen, which flatters them."""
    rows = []
    for run, series in pairs.items():
        error = series.ours - series.reference
        wiggles = series - series.rolling(WINDOW, center=True, min_periods=1).mean()
        end = series.index > series.index[-1] - WINDOW
        rmse, bias, size = (
            np.sqrt(np.square(error).mean()),
            error[end].mean(),
            abs(series.reference[end].mean()),
        )
        skill = {
            "years": len(series),
            "correlation": series.ours.corr(series.reference),
            "detrended_correlation": wiggles.ours.corr(wiggles.reference),
            "rmse": rmse,
            "end_bias": bias,
            "rmse_percent": 100 * rmse / size if size else np.nan,
            "end_bias_percent": 100 * bias / size if size else np.nan,
        }
        rows.append({**run._asdict(), **skill, "in_training": run.model in trained_on})
    return pd.DataFrame(rows)
