"""From the verifier's sums to scores and skill. Concentration is in percentage points, and areas in million km²."""

import numpy as np
import pandas as pd

from ice.seaice.verification.verifier import ARCTIC

FEWEST_YEARS_TO_DETREND = 4
ROUNDING = 1e-4  # million km²: a smaller departure from a line is the rounding of single precision
HEADLINE_METRICS = [
    "rmse",
    "rmse_all_cells",
    "mae",
    "iiee",
    "brier",
    "extent_rmse",
    "map_extent_rmse",
    "coverage",
    "months",
    "extent_months",
]
_SUMS = ["cells", "all_cells", "observed", "squared", "squared_raw", "absolute", "over", "under", "right", "brier"]


def pooled(errors: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """A column for each metric, pooled over cells and cases, unweighted. It is NaN where it does not apply."""
    cases = errors.reindex(columns=[*_SUMS, "extent", "map_extent", "observed_extent", "covered"]).reset_index()
    cases = cases.assign(
        year=cases.time.dt.year,
        month=cases.time.dt.month,
        extent_squared=(cases.extent - cases.observed_extent) ** 2,
        map_extent_squared=(cases.map_extent - cases.observed_extent) ** 2,
    )
    groups = cases.join(_detrended_products(cases)).groupby(by, sort=False)
    mean = groups.mean(numeric_only=True)
    rmse, extent_rmse = np.sqrt(mean.squared / mean.cells), np.sqrt(mean.extent_squared)
    scores = {
        "rmse": rmse,
        "rmse_all_cells": np.sqrt(mean.squared / mean.all_cells),  # the paper's measure, which counts land
        "rmse_raw": np.sqrt(mean.squared_raw / mean.cells),
        "rmse_all_cells_raw": np.sqrt(mean.squared_raw / mean.all_cells),
        "nrmse": rmse / (mean.observed / mean.cells),
        "mae": mean.absolute / mean.cells,
        "iiee": mean.over + mean.under,
        "iiee_over": mean.over,
        "iiee_under": mean.under,
        "binary_accuracy": mean.right / mean.cells,
        "brier": mean.brier / mean.cells,
        "extent_rmse": extent_rmse,
        "extent_nrmse": extent_rmse / mean.observed_extent,
        "map_extent_rmse": np.sqrt(mean.map_extent_squared),
        "extent_correlation": mean.both / np.sqrt(mean.forecast_alone * mean.observed_alone),
        "coverage": mean.covered,
        "months": groups.size(),
        "extent_months": groups.extent_squared.count(),
    }
    return pd.DataFrame(scores).replace([np.inf, -np.inf], np.nan)


def _detrended_products(cases: pd.DataFrame) -> pd.DataFrame:
    """Products of forecast and observed extent, each less its own line through the years of that calendar month."""
    known = cases.dropna(subset=["extent", "observed_extent"])
    keys = [known[key] for key in ("forecaster", "lead", "region", "month")]
    centred = known[["year", "extent", "observed_extent"]].astype(float)
    centred -= centred.groupby(keys).transform("mean")
    slopes = centred.mul(centred.year, axis=0).groupby(keys).transform("sum")
    left = centred - slopes.div(slopes.year, axis=0).mul(centred.year, axis=0)
    left = left.mask(left.abs() < ROUNDING, 0.0)[known.groupby(keys).year.transform("size") >= FEWEST_YEARS_TO_DETREND]
    return pd.DataFrame(
        {
            "both": left.extent * left.observed_extent,
            "forecast_alone": left.extent**2,
            "observed_alone": left.observed_extent**2,
        }
    )


def arctic(errors: pd.DataFrame) -> pd.DataFrame:
    return errors.xs(ARCTIC, level="region", drop_level=False)


def score_table(errors: pd.DataFrame, *by: str) -> pd.DataFrame:
    """The columns `forecaster, lead`, those of `by`, then `metric, value`."""
    keys = ["forecaster", "lead", *by]
    table = pooled(errors if "region" in by else arctic(errors), keys).sort_index()
    return table.rename_axis(columns="metric").stack().dropna().rename("value").reset_index()


def score_summary(scores: pd.DataFrame) -> pd.DataFrame:
    """The main metrics of `score_table` as columns, best first within each lead."""
    wide = scores.pivot(index=["forecaster", "lead"], columns="metric", values="value").filter(HEADLINE_METRICS)
    return (
        wide.astype({"months": int, "extent_months": int})
        .reset_index()
        .sort_values(["lead", "rmse", "extent_rmse"])
        .rename_axis(columns=None)
    )
