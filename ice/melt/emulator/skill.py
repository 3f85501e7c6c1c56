"""How well an emulator did on held-out data, and the range over which that is known."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ice.core.runs import Run
from ice.melt.emulator.error import ErrorModel
from ice.melt.emulator.validation import BLEND, METHODS, split_folds

Range = tuple[float, float]


def held_out_predictions(samples: pd.DataFrame) -> pd.Series:
    """Pick the column of the method that the emulator projects with."""
    return samples[BLEND if BLEND in samples else "network"]


@dataclass(frozen=True)
class Skill:
    """A summary of an emulator's validation. It holds no training data, so it can be shipped without them."""

    scores: dict[str, tuple[float, float | None]]  # each method's RMSE and correlation
    rmse: float  # of the method in use
    explained: float  # the share of the target's variance; below zero, its mean would do better
    error: ErrorModel
    prediction: Range
    greenland: Range  # of the predictor's anomaly
    baseline: Range  # of the models' Greenland means, from the training climatology
    sensitivity: float  # Gt/yr for each unit of Greenland's anomaly

    @classmethod
    def of(cls, samples: pd.DataFrame, neutral: float) -> Self:
        """Summarise the samples of `Emulator`. `neutral` is the prediction for a summer with no anomaly."""
        predicted = held_out_predictions(samples)
        errors = (predicted - samples.target).to_numpy()
        # The blocks of a single run were predicted by different fits, so each has its own persistent error.
        runs = samples.groupby([*Run._fields, split_folds(samples)[0]]).ngroup().to_numpy()
        return cls(
            scores={method: _scores(samples[method], samples.target) for method in METHODS if method in samples},
            rmse=_scores(predicted, samples.target)[0],
            explained=float(1 - np.square(errors).mean() / samples.target.var(ddof=0)),
            error=ErrorModel.fit(errors, predicted.to_numpy() - neutral, runs),
            prediction=_range(samples.prediction),
            greenland=_range(samples.greenland),
            baseline=_range(samples.greenland_baseline) if "greenland_baseline" in samples else (0.0, 0.0),
            sensitivity=abs(float(samples.greenland.cov(samples.target) / (samples.greenland.var() or 1.0))),
        )

    def distance(self, prediction: np.ndarray, greenland: np.ndarray) -> np.ndarray:
        """Measure how far each year lies beyond the training data, in Gt/yr, by its prediction or by its climate."""
        return np.maximum(_beyond(prediction, self.prediction), self.sensitivity * _beyond(greenland, self.greenland))


def _scores(predicted: pd.Series, target: pd.Series) -> tuple[float, float | None]:
    rmse = float(np.sqrt(np.square(predicted - target).mean()))
    return rmse, float(predicted.corr(target)) if predicted.nunique() > 1 else None


def _range(values: pd.Series) -> Range:
    return float(values.min()), float(values.max())


def _beyond(values: np.ndarray, seen: Range) -> np.ndarray:
    rounding = 1e-4 * (seen[1] - seen[0])
    return np.abs(values - values.clip(seen[0] - rounding, seen[1] + rounding))
