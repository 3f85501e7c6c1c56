"""A parabola in Greenland's own temperature, which knows how warm a model is to begin with.

Melt rises faster the warmer it is, so one kelvin adds more of it in a model with a warm baseline. Networks that see
only anomalies cannot know that. With F a parabola, b a model's baseline and g a summer's anomaly from it, the curve is

    offset + F(b + g) - F(b)
"""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Curve:
    """Both b and g are Greenland means. The baseline b is measured from the training climatology."""

    offset: float
    slope: float
    curvature: float
    centre: float  # the training data's median of b + g
    share: float = 1.0  # of the emulator's prediction; the networks have the rest

    @classmethod
    def fit(cls, anomaly: np.ndarray, baseline: np.ndarray, target: np.ndarray) -> Self:
        terms = np.column_stack([np.ones(len(target)), anomaly, anomaly * (anomaly + 2 * baseline)])
        offset, slope, curvature = np.linalg.lstsq(terms, target)[0].tolist()
        return cls(offset, slope, curvature, float(np.median(baseline + anomaly)))

    def change(self, anomaly: np.ndarray, baseline: np.ndarray | float) -> np.ndarray:
        return self._parabola(baseline + anomaly) - self._parabola(baseline)

    def predict(self, anomaly: np.ndarray, baseline: np.ndarray | float) -> np.ndarray:
        return self.offset + self.change(anomaly, baseline)

    def _parabola(self, value: np.ndarray | float) -> np.ndarray:
        """Evaluate F, which stays level beyond its vertex: cooling further must not bring melt back."""
        if self.curvature:
            vertex = -self.slope / (2 * self.curvature)
            value = np.maximum(value, vertex) if vertex < self.centre else np.minimum(value, vertex)
        return np.asarray(self.slope * value + self.curvature * np.square(value))
