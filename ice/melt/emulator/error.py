"""The size of an emulator's error, from its errors on held-out data.

A run's error has two parts. One persists, as when a model's summers melt more ice than their temperature suggests, and
so it adds up over the years. The other is new each year. Both grow with the signal, which is the predicted change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize

# The error for each Gt/yr that a prediction lies beyond the training data. Held-out data cannot give it, for they lie
# within. docs/melt-skill.md has the trials, with targets that were cut short, from which it comes.
EXTRAPOLATION_ERROR = 1.4
_LEAST_YEARLY = 1e-3  # of the RMSE; it keeps the likelihood finite


@dataclass(frozen=True)
class ErrorModel:
    """Standard deviations in Gt/yr at no signal, and their growth for each Gt/yr of signal."""

    persistent: float
    persistent_growth: float
    yearly: float
    yearly_growth: float

    @classmethod
    def fit(cls, errors: np.ndarray, signal: np.ndarray, runs: np.ndarray) -> Self:
        """Find the most likely values, given held-out `errors` and the number of each one's run."""
        rmse = np.sqrt(np.square(errors).mean())
        if not rmse:
            return cls(0.0, 0.0, 0.0, 0.0)
        typical = np.abs(signal).mean() or 1.0
        scaled, size = errors / rmse, np.abs(signal) / typical

        def deviance(values: np.ndarray) -> float:
            """A run's covariance is a diagonal plus one outer product, so its inverse has a closed form."""
            persistent, yearly = values[0] + values[1] * size, values[2] + values[3] * size
            ratio, residual = persistent / yearly, scaled / yearly
            stretch = 1 + np.bincount(runs, ratio**2)
            shared = np.bincount(runs, ratio * residual) ** 2 / stretch
            return residual @ residual + 2 * np.log(yearly).sum() + (np.log(stretch) - shared).sum()

        bounds = [(0, None), (0, None), (_LEAST_YEARLY, None), (0, None)]
        best = optimize.minimize(deviance, [0.2, 0.2, 0.5, 0.2], method="L-BFGS-B", bounds=bounds).x
        return cls(*(best * rmse / [1, typical, 1, typical]).tolist())

    def persistent_part(self, signal: np.ndarray, distance: np.ndarray | float = 0.0) -> np.ndarray:
        """`distance` is how far beyond the training data each prediction lies, in Gt/yr."""
        return np.hypot(self.persistent + self.persistent_growth * np.abs(signal), EXTRAPOLATION_ERROR * distance)

    def yearly_part(self, signal: np.ndarray) -> np.ndarray:
        return self.yearly + self.yearly_growth * np.abs(signal)
