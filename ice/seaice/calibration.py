"""Calibrate the chance of ice and the interval of extent on errors outside the training years."""

import numpy as np
from scipy import optimize, special

COVERAGE = 0.9
_LOGITS = np.linspace(-15, 15, 601)


class Reliability:
    """Counts how often there was ice at each logit and lead, so that memory does not grow with the cases."""

    def __init__(self, leads: int) -> None:
        self.counts = np.zeros((leads, 2, _LOGITS.size))

    def add(self, lead: int, logits: np.ndarray, ice: np.ndarray) -> None:
        bins = np.rint(np.interp(logits, _LOGITS, np.arange(_LOGITS.size))).astype(int)
        self.counts[lead - 1] += np.bincount(ice * _LOGITS.size + bins, minlength=2 * _LOGITS.size).reshape(2, -1)

    def fit(self) -> np.ndarray:
        """(lead, 2): the slope and intercept that turn a logit into the calibrated one (Platt scaling)."""

        def cost(line: np.ndarray, counts: np.ndarray) -> float:
            logits = line[0] * _LOGITS + line[1]
            surprise = -counts[1] @ special.log_expit(logits) - counts[0] @ special.log_expit(-logits)
            return float(surprise + np.square(line - (1, 0)).sum())  # the prior decides only when counts are few

        return np.array([optimize.minimize(cost, (1.0, 0.0), (counts,), "Nelder-Mead").x for counts in self.counts])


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
