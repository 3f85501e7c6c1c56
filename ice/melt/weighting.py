"""Weight models so that an ensemble's warming follows an assessed range."""

import numpy as np
import pandas as pd
from scipy import special

_Z95 = special.ndtri(0.95)


def weights_for_range(warming: pd.Series, low: float, best: float, high: float) -> pd.Series:
    """Give each model the assessed probability of the warmings that lie nearer to its own than to any other's.

    `low`, `best` and `high` are the 5th, 50th and 95th percentiles, and each half of the distribution is normal. The
    weights have a mean of one.
    """
    values, place, alike = np.unique(warming.to_numpy(), return_inverse=True, return_counts=True)
    borders = (values[1:] + values[:-1]) / 2
    deviation = np.where(borders < best, best - low, high - best) / _Z95
    shares = np.diff(special.ndtr((borders - best) / deviation), prepend=0, append=1)
    return pd.Series((shares / alike)[place] * len(warming), warming.index)
