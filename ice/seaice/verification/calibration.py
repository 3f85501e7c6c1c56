"""Calibrate the chance of ice and the interval of extent on errors outside the training years."""

import numpy as np
from scipy import optimize, special

COVERAGE = 0.9
_LOGITS, _FREQUENCIES = np.linspace(-15, 15, 601), np.linspace(0, 1, 11)
_AS_IT_IS = (1.0, 0.0, 1.0)


def calibrated(logits: np.ndarray, frequency: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The chance of ice: the network's, by Platt scaling, mixed with how often recent years had ice."""
    slope, intercept, share = coefficients
    return share * special.expit(slope * logits + intercept) + (1 - share) * frequency


class Reliability:
    """Counts how often there was ice by lead, logit and frequency, so that memory does not grow with the cases."""

    def __init__(self, leads: int) -> None:
        self.counts = np.zeros((leads, 2, _LOGITS.size, _FREQUENCIES.size))

    def add(self, lead: int, logits: np.ndarray, frequency: np.ndarray, ice: np.ndarray) -> None:
        pairs = (logits, _LOGITS), (frequency, _FREQUENCIES)
        bins = (np.rint(np.interp(values, axis, np.arange(axis.size))).astype(int) for values, axis in pairs)
        np.add.at(self.counts[lead - 1], (ice.astype(int), *bins), 1)

    def fit(self) -> np.ndarray:
        """(lead, 3): the coefficients of `calibrated` that give the lowest Brier score."""

        def cost(coefficients: np.ndarray, counts: np.ndarray) -> float:
            chance = calibrated(_LOGITS[:, None], _FREQUENCIES, coefficients)
            squares = (counts[1] * (1 - chance) ** 2 + counts[0] * chance**2).sum()
            return float(squares + np.square(coefficients - _AS_IT_IS).sum())  # this decides only if counts are few

        bounds = [(0, None), (None, None), (0, 1)]
        return np.array([optimize.minimize(cost, _AS_IT_IS, (counts,), bounds=bounds).x for counts in self.counts])


def interval_half_widths(errors: np.ndarray, calendar: np.ndarray, lead: np.ndarray, leads: int) -> np.ndarray:
    """(month, lead): how far from the forecast the extent lay in 90% of the cases. `calendar` is 0 to 11.

    A few years give too few errors for each month and lead. So their size is modelled as a power of the lead
    times one annual wave, and the quantile is taken over all errors divided by that.
    """

    def terms(month: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        return np.stack([np.ones_like(month), np.log(ahead), np.cos(month * np.pi / 6), np.sin(month * np.pi / 6)], -1)

    sizes, design = np.abs(errors) + 1e-6, terms(calendar, lead)

    def cost(weights: np.ndarray) -> float:  # of Laplace errors, with the slopes held back when cases are few
        return float((design @ weights + sizes * np.exp(-design @ weights)).sum() + np.square(weights[1:]).sum())

    weights = optimize.minimize(cost, (np.log(sizes.mean()), 0, 0, 0)).x
    level = min(1.0, COVERAGE * (1 + 1 / len(sizes)))
    factor = np.quantile(sizes / np.exp(design @ weights), level, method="higher")
    return factor * np.exp(terms(*np.meshgrid(np.arange(12), np.arange(1, leads + 1), indexing="ij")) @ weights)
