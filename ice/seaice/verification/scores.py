"""Turn the verifier's sums into scores. Concentration is in percentage points, and areas in million km²."""

import numpy as np
import pandas as pd

from ice.seaice.verification.extent_scores import detrended_products, detrended_scores, extent_scores
from ice.seaice.verification.verifier import WHOLE_GRID

HEADLINE_METRICS = [
    "rmse",
    "rmse_all_cells",
    "mae",
    "iiee",
    "iiee_contour",
    "brier",
    "extent_rmse",
    "map_extent_rmse",
    "coverage",
    "months",
    "extent_months",
]
_SUMS = ["cells", "all_cells", "observed", "squared", "squared_raw", "absolute", "brier"]
_EDGE_SUMS = ["over", "under", "right", "wrong_contour", "right_contour"]


def pooled(errors: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Give a column for each metric, pooled over cells and cases, unweighted. It is NaN where it does not apply."""
    cases = errors.reindex(
        columns=[*_SUMS, *_EDGE_SUMS, "extent", "map_extent", "observed_extent", "covered"]
    ).reset_index()
    cases = cases.assign(
        year=cases.time.dt.year,
        month=cases.time.dt.month,
        extent_squared=(cases.extent - cases.observed_extent) ** 2,
        map_extent_squared=(cases.map_extent - cases.observed_extent) ** 2,
    )
    lines = ["forecaster", "lead", "region", "month"]  # each has its own trend through the years
    detrended = detrended_products(cases.assign(observed=cases.observed_extent), lines)
    groups = cases.join(detrended).groupby(by, sort=False)
    mean = groups.mean(numeric_only=True)
    extent_rmse_detrended, extent_correlation = detrended_scores(mean)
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
        "iiee_contour": mean.wrong_contour,
        "binary_accuracy_contour": mean.right_contour / mean.cells,
        "brier": mean.brier / mean.cells,
        "extent_rmse": extent_rmse,
        "extent_nrmse": extent_rmse / mean.observed_extent,
        "map_extent_rmse": np.sqrt(mean.map_extent_squared),
        "extent_rmse_detrended": extent_rmse_detrended,
        "extent_correlation": extent_correlation,
        "coverage": mean.covered,
        "months": groups.size(),
        "extent_months": groups.extent_squared.count(),
    }
    return pd.DataFrame(scores).replace([np.inf, -np.inf], np.nan)


def extent_score_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Score extent over the years by `forecaster, region, start_month, target_month, lead`.

    A forecast is issued on the first day of its start month, so lead 1 has the same start and target.
    """
    cases = errors.reindex(columns=["extent", "observed_extent", "covered"]).reset_index()
    cases = cases.assign(
        observed=cases.observed_extent,
        year=cases.time.dt.year,
        target_month=cases.time.dt.month,
        start_month=(cases.time.dt.month - cases.lead) % 12 + 1,
    )
    keys = ["forecaster", "region", "start_month", "target_month", "lead"]
    return extent_scores(cases, keys).sort_values([*keys[:3], "lead"], ignore_index=True)


def whole_grid(errors: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of the whole grid."""
    return errors.xs(WHOLE_GRID, level="region", drop_level=False)


def score_table(errors: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Give the columns `forecaster, lead`, those of `by`, then `metric, value`."""
    keys = ["forecaster", "lead", *by]
    table = pooled(errors if "region" in by else whole_grid(errors), keys).sort_index()
    return table.rename_axis(columns="metric").stack().dropna().rename("value").reset_index()


def score_summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Give the main metrics of `score_table` as columns, best first within each lead."""
    wide = scores.pivot(index=["forecaster", "lead"], columns="metric", values="value").filter(HEADLINE_METRICS)
    return (
        wide.astype({"months": int, "extent_months": int})
        .reset_index()
        .sort_values(["lead", *wide.filter(["rmse", "extent_rmse"])])
        .rename_axis(columns=None)
    )
