"""Score the backtest of September's extent."""

import numpy as np
import pandas as pd

from ice.seaice.verification.detrending import detrended_products, detrended_scores

KEYS = ["forecaster", "region", "start_month"]


def score_backtest(backtest: pd.DataFrame) -> pd.DataFrame:
    """Give `rmse, rmse_detrended, acc_detrended, coverage, years` for each forecaster, region and start month."""
    is_within = backtest.observed.between(backtest.low, backtest.high)
    cases = backtest.assign(
        squared=(backtest.extent - backtest.observed) ** 2,
        covered=is_within.astype(float).where(backtest.low.notna()),
    )
    groups = cases.join(detrended_products(cases, KEYS)).groupby(KEYS, sort=False)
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
