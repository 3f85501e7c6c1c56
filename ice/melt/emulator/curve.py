"""Polynomials in one mean temperature, which are blended with the networks.

Melt rises faster the warmer it is, so one kelvin adds more of it in a model with a warm baseline. Networks that see
only anomalies cannot know that. With F a polynomial, x a summer's anomaly and b a model's baseline, a curve is

    offset + F(b + x) - F(b)

The baseline is Greenland's mean, measured from the training climatology. A form that does not use it has b = 0.
A baseline warmer than all in the training data counts as the warmest of them, since F has no upper bound.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial


class Form(NamedTuple):
    degree: int
    on_whole_mean: bool = False  # x is the mean of the whole field, and not Greenland's
    baseline: Literal["unused", "held", "open"] = "unused"  # held to the trained range, or open to colder values


# A line is the same with and without the baseline.
FORMS = (
    *(Form(degree) for degree in (1, 2, 3)),
    *(Form(degree, on_whole_mean=True) for degree in (1, 2, 3)),
    *(Form(degree, baseline="held") for degree in (2, 3)),
    *(Form(degree, baseline="open") for degree in (2, 3)),
)


@dataclass(frozen=True)
class Curve:
    """One fitted form. It takes `means`, whose first column is Greenland's anomaly and whose last is the field's."""

    on_whole_mean: bool
    coldest: float  # the baseline is held between these two
    warmest: float
    centre: float  # the training data's median of b + x
    offset: float
    slope: float
    quadratic: float = 0.0
    cubic: float = 0.0
    share: float = 1.0  # of the emulator's prediction; the networks have what the curves leave

    @classmethod
    def fit(cls, form: Form, means: np.ndarray, baseline: np.ndarray, target: np.ndarray) -> Self:
        limits = {"unused": (0.0, 0.0), "held": (baseline.min(), baseline.max()), "open": (-np.inf, baseline.max())}
        coldest, warmest = map(float, limits[form.baseline])
        start = baseline.clip(coldest, warmest)
        value = start + means[:, -1 if form.on_whole_mean else 0]
        powers = [value**power - start**power for power in range(1, form.degree + 1)]
        coefficients = np.linalg.lstsq(np.column_stack([np.ones(len(target)), *powers]), target)[0]
        return cls(form.on_whole_mean, coldest, warmest, float(np.median(value)), *coefficients.tolist())

    def anomaly(self, means: np.ndarray) -> np.ndarray:
        return means[:, -1 if self.on_whole_mean else 0]

    def change(self, means: np.ndarray, baseline: np.ndarray | float) -> np.ndarray:
        start = np.clip(baseline, self.coldest, self.warmest)
        return self._polynomial(start + self.anomaly(means)) - self._polynomial(start)

    def predict(self, means: np.ndarray, baseline: np.ndarray | float) -> np.ndarray:
        return self.offset + self.change(means, baseline)

    def unheld(self) -> Self:
        """Return a copy that follows the baseline to any value, if it uses the baseline at all."""
        return replace(self, coldest=-np.inf, warmest=np.inf) if self.coldest < self.warmest else self

    def _polynomial(self, value: np.ndarray | float) -> np.ndarray:
        """Evaluate F, which stays level beyond its turning points: cooling further must not bring melt back."""
        polynomial = Polynomial([0, self.slope, self.quadratic, self.cubic])
        roots = polynomial.deriv().roots()
        turns = roots[np.isreal(roots)].real
        lowest, highest = (
            turns[turns < self.centre].max(initial=-np.inf),
            turns[turns >= self.centre].min(initial=np.inf),
        )
        return np.asarray(polynomial(np.clip(value, lowest, highest)))
