"""Calibrate the chance of ice and the interval of extent on errors outside the training years."""

import numpy as np
from scipy import optimize

from ice.seaice.extent import ICE_EDGE

COVERAGE = 0.9
_LOGITS, _FREQUENCIES = np.linspace(-15, 15, 601), np.linspace(0, 1, 11)
_AS_IT_IS = (1.0, 0.0, 1.0)
_MARGIN = 2.0  # percentage points beyond 0 and 100, which keep the logits of open water and of full ice finite


def calibrated(logits: np.ndarray, frequency: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Give the chance of ice: the forecaster's, by Platt scaling, mixed with how often recent years had ice."""
    slope, intercept, share = coefficients
    scaled = (1 + np.tanh((slope * logits + intercept) / 2)) / 2  # the logistic function, in half of expit's time
    return share * scaled + (1 - share) * frequency


def concentration_logits(siconc: np.ndarray) -> np.ndarray:
    """Turn concentration in percent into uncalibrated logits of ice, which are zero at the 15% edge."""
    clipped = siconc.clip(0, 100)
    odds_at_edge = (ICE_EDGE + _MARGIN) / (100 + _MARGIN - ICE_EDGE)
    return np.log((clipped + _MARGIN) / (100 + _MARGIN - clipped) / odds_at_edge)


class Reliability:
    """Counts how often there was ice by lead, logit and frequency, so that memory does not grow with the cases."""

    def __init__(self, leads: int) -> None:
        self.counts = np.zeros((leads, 2, _LOGITS.size, _FREQUENCIES.size))

    def add(self, lead: int, logits: np.ndarray, frequency: np.ndarray, ice: np.ndarray) -> None:
        """Count some cells of one forecast. The three arrays are flat, and `ice` says which cells had it."""
        counts = self.counts[lead - 1]
        bins = (ice * _LOGITS.size + _nearest(logits, _LOGITS)) * _FREQUENCIES.size + _nearest(frequency, _FREQUENCIES)
        counts += np.bincount(bins, minlength=counts.size).reshape(counts.shape)

    def fit(self) -> np.ndarray:
        """Give the coefficients of `calibrated` that have the lowest Brier score, over (lead, 3)."""
        return np.array([_fit_coefficients(*counts) for counts in self.counts])


def _nearest(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Give the place of each value's nearest point on an evenly spaced axis."""
    first, step = float(axis[0]), float(axis[1] - axis[0])
    return np.rint((values - first) / step).clip(0, axis.size - 1).astype(int)


def _fit_coefficients(water: np.ndarray, ice: np.ndarray) -> np.ndarray:
    """Fit one lead from its counts by logit and frequency.

    Up to a constant, the Brier score is the squared distance of each bin's chance from its share of ice, by count.
    """
    used = np.nonzero(water + ice)
    logits, frequency, count = _LOGITS[used[0]], _FREQUENCIES[used[1]], (water + ice)[used]
    observed, weight = ice[used] / count, np.sqrt(count)

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        errors = weight * (calibrated(logits, frequency, coefficients) - observed)
        return np.append(errors, coefficients - _AS_IT_IS)  # the last three decide only if counts are few

    # The search stays inside the bounds. On a share of zero it would be stuck, as the slope has no effect there.
    return np.asarray(optimize.least_squares(residuals, (1, 0, 0.5), bounds=((0, -np.inf, 0), (np.inf, np.inf, 1))).x)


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
