"""Score extent with and without its long-term decline, as in Bushuk et al. (2024, doi:10.1175/BAMS-D-23-0163.1)."""

import numpy as np
import pandas as pd

FEWEST_YEARS = 4
ROUNDING = 1e-4  # million km²: a smaller departure from a line is the rounding of single precision


def extent_scores(cases: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Give `rmse, rmse_detrended, acc_detrended, coverage, years` for each group of `keys`.

    `cases` has one row for each `year` of a group, with `extent`, `observed`, and 1, 0 or NaN for `covered`.
    """
    cases = cases.dropna(subset=["extent", "observed"])
    terms = detrended_products(cases, keys).assign(squared=(cases.extent - cases.observed) ** 2, covered=cases.covered)
    groups = terms.groupby([cases[key] for key in keys], sort=False)
    means = groups.mean()
    rmse_detrended, acc_detrended = detrended_scores(means)
    scores = {
        "rmse": np.sqrt(means.squared),
        "rmse_detrended": rmse_detrended,
        "acc_detrended": acc_detrended,
        "coverage": means.covered,
        "years": groups.size(),
    }
    return pd.DataFrame(scores).reset_index()


def detrended_products(cases: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Take from `extent` and from `observed` each its own line through `year`, and multiply what is left.

    The lines are fitted within each group of `keys`. Means of the products over any cases give `detrended_scores`.
    They are NaN in a group with fewer than four years.
    """
    known = cases.dropna(subset=["extent", "observed"])
    groups = [known[key] for key in keys]
    centred = known[["year", "extent", "observed"]].astype(float)
    centred -= centred.groupby(groups).transform("mean")
    sums = centred.mul(centred.year, axis=0).groupby(groups).transform("sum")
    left = centred - sums.div(sums.year, axis=0).mul(centred.year, axis=0)
    left = left.mask(left.abs() < ROUNDING, 0.0)[known.groupby(groups).year.transform("size") >= FEWEST_YEARS]
    products = {
        "detrended_both": left.extent * left.observed,
        "detrended_forecast": left.extent**2,
        "detrended_observed": left.observed**2,
        "detrended_error": (left.extent - left.observed) ** 2,
    }
    return pd.DataFrame(products).reindex(cases.index)


def detrended_scores(means: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The detrended RMSE and the detrended anomaly correlation, from means of `detrended_products`."""
    spreads = np.sqrt(means.detrended_forecast * means.detrended_observed)
    return np.sqrt(means.detrended_error), means.detrended_both / spreads.where(spreads > 0)
