"""Split the spread of the projections by its source (Figure 3c of Sellevold and Vizcaíno 2021)."""

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import Run
from ice.melt.ensemble import Weights, by_model, by_run, over_models, scenarios

TERMS = ("model", "scenario", "internal", "variable")


def uncertainty_terms(
    change: xr.DataArray, weights: Weights = None, combined: xr.DataArray | None = None
) -> pd.DataFrame:
    """The four terms as standard deviations for each `year`, over the scenario runs, and the count behind each.

    One value has no spread, so it is left out; a term with nothing behind it is NaN. `internal` pools the
    members' variances with divisor n - 1, because most models have few members. The rest use divisor n.
    A run's value is `combined`, or else the plain mean over its predictors.
    """
    change = scenarios(change).dropna("year", how="all")
    if not change.size:
        return pd.DataFrame(columns=[*TERMS, "runs", *(f"{term}_count" for term in TERMS)]).rename_axis("year")
    runs = by_run(change if combined is None else scenarios(combined).sel(year=change.year))
    means, spreads, models = over_models(by_model(runs), weights)
    models = models.where(spreads.notna(), 0)

    # Physics variants differ by more than their weather.
    pairs = runs.groupby(["experiment", "model", np.array([Run(*names).physics for names in runs.index])])
    freedom = (pairs.count() - 1).clip(lower=0)

    by_predictor = change.astype(float) if "predictor" in change.dims else change.expand_dims("predictor")
    count = by_predictor.count("predictor")
    squares = ((by_predictor - by_predictor.mean("predictor")) ** 2).sum("predictor")
    variable = by_run((squares / count.where(count > 1)) ** 0.5)

    terms = {
        "model": (spreads * models).sum() / models.sum(),
        "scenario": means.std(ddof=0).where(means.count() > 1),
        "internal": np.sqrt((pairs.var() * freedom).sum() / freedom.sum()),
        "variable": variable.mean(),
        "runs": runs.count(),
        "model_count": models.sum(),  # model and scenario pairs
        "scenario_count": means.count(),
        "internal_count": (freedom > 0).sum(),  # model and scenario pairs with several members
        "variable_count": variable.count(),  # runs with several predictors
    }
    return pd.DataFrame(terms).rename_axis("year")
