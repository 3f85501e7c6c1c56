"""From the verifier's sums to scores and skill. Concentration is in percentage points, and areas in million km²."""

import numpy as np
import pandas as pd
from scipy import special

from ice.seaice.settings import REFERENCE
from ice.seaice.verification.verifier import ARCTIC

FEWEST_YEARS_TO_DETREND = 4
SKILL_METRICS = ("rmse", "iiee", "extent_rmse")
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
    left = left.mask(left.abs() < 1e-9, 0.0)[known.groupby(keys).year.transform("size") >= FEWEST_YEARS_TO_DETREND]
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
        wide.astype({"months": int})
        .reset_index()
        .sort_values(["lead", "rmse", "extent_rmse"])
        .rename_axis(columns=None)
    )


def skill_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Each forecaster against damped persistence, on the cases that both have.

    `skill` is one less the ratio of their scores. `difference` is the mean over years of the difference in
    score, and `low` and `high` its 95% t-interval. Years are used because months are not independent.
    """
    whole, tables = arctic(errors), []
    reference = whole.xs(REFERENCE, level="forecaster", drop_level=False)
    for name, own in whole.drop(REFERENCE, level="forecaster").groupby("forecaster"):
        paired = reference[reference.index.droplevel("forecaster").isin(own.index.droplevel("forecaster"))]
        ours, theirs = (pooled(one, ["lead"])[list(SKILL_METRICS)] for one in (own, paired))
        yearly = pooled(own, ["lead", "year"]) - pooled(paired, ["lead", "year"])
        groups = yearly[list(SKILL_METRICS)].groupby("lead")
        mean, years = groups.mean(), groups.count()
        margin = special.stdtrit(years - 1, 0.975) * groups.sem()
        columns = {
            "skill": 1 - ours / theirs,
            "difference": mean,
            "low": mean - margin,
            "high": mean + margin,
            "years": years,
        }
        table = pd.DataFrame({key: values.rename_axis(columns="metric").stack() for key, values in columns.items()})
        tables.append(pd.concat({name: table[table.years > 0]}, names=["forecaster"]))
    return pd.concat(tables).reset_index()
