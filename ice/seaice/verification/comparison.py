"""Compare every two forecasters on the cases that both have, with an interval for the difference."""

import numpy as np
import pandas as pd
from scipy import special

from ice.seaice.settings import REFERENCE
from ice.seaice.verification.scores import whole_grid

_PAIR = ["forecaster", "reference", "lead"]
_COLUMNS = [*_PAIR, "metric", "skill", "difference", "low", "high", "years", "skill_low", "skill_high"]


def comparison_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each `forecaster` against each `reference`, by `lead` and `metric`.

    `skill` is one less the ratio of their scores. `difference` is the mean over years of the difference in score, and
    `low` and `high` its 95% t-interval. Years are used because months are not independent. `skill_low` and
    `skill_high` are the skill less and plus that margin, as a share of the reference's score.
    """
    cases = whole_grid(errors).droplevel("region")
    cases = cases.reindex(
        columns=["squared", "cells", "over", "under", "wrong_contour", "brier", "extent", "observed_extent"]
    )
    tables = [
        _compared(cases.squared, cases.cells, 0.5).assign(metric="rmse"),
        _compared(cases.over + cases.under, 1, 1).assign(metric="iiee"),
        _compared(cases.wrong_contour, 1, 1).assign(metric="iiee_contour"),
        _compared(cases.brier, cases.cells, 1).assign(metric="brier"),
        _compared((cases.extent - cases.observed_extent) ** 2, 1, 0.5).assign(metric="extent_rmse"),
    ]
    return pd.concat(tables).reset_index().sort_values(_PAIR, kind="stable", ignore_index=True)[_COLUMNS]


def skill_table(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Pick the comparisons with damped persistence, whose edge and chance of ice are calibrated."""
    return comparisons[comparisons.reference == REFERENCE].drop(columns="reference").reset_index(drop=True)


def _compared(total: pd.Series, count: pd.Series | int, power: float) -> pd.DataFrame:
    """Compare by a score that is (the sum of `total` / the sum of `count`) ** `power` over cases."""
    cases = pd.DataFrame({"total": total, "count": count}).dropna().reset_index()
    others = cases.rename(columns={"forecaster": "reference"})
    pairs = cases.merge(others, on=["time", "lead"], suffixes=("", "_reference")).query("forecaster != reference")
    sums = ["total", "count", "total_reference", "count_reference"]
    yearly = pairs.groupby([*_PAIR, pairs.time.dt.year])[sums].sum()

    def scores(summed: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        return (summed.total / summed["count"]) ** power, (summed.total_reference / summed.count_reference) ** power

    own, reference = scores(yearly.groupby(_PAIR).sum())
    differences = pd.Series.sub(*scores(yearly)).groupby(_PAIR)
    mean, years = differences.mean(), differences.count()
    margin = special.stdtrit(years - 1, 0.975) * differences.sem()
    skill = (1 - own / reference).replace(-np.inf, np.nan)
    table = pd.DataFrame({"skill": skill, "difference": mean, "low": mean - margin, "high": mean + margin})
    return table.assign(years=years, skill_low=skill - margin / reference, skill_high=skill + margin / reference)
