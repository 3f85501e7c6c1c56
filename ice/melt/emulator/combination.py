"""Combine the predictors that a run has, by their skill on held-out data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ice.melt.emulator import Emulator
from ice.melt.emulator.samples import FEWEST_SAMPLES
from ice.melt.emulator.stacking import least_error_weights

# A regression with little skill answers with its training mean, and so shows too little change.
LEAST_SKILL = 0.5  # of the variance that the best predictor explains


@dataclass(frozen=True)
class Combination:
    """The emulators of one target, by predictor. Without `by_skill` they count alike, as in the paper."""

    emulators: Mapping[str, Emulator]
    by_skill: bool = True

    @property
    def best(self) -> Emulator:
        return max(self.emulators.values(), key=lambda emulator: emulator.skill.explained)

    @property
    def useful(self) -> list[str]:
        """The predictors that take part. The best always does."""
        most = self.best.skill.explained
        least = min(most, LEAST_SKILL * most) if self.by_skill else -np.inf
        return [name for name, emulator in self.emulators.items() if emulator.skill.explained >= least]

    def weights(self, present: Iterable[str]) -> dict[str, float]:
        """Find the weights, which add up to one, with the least held-out error. None is negative.

        If no predictor that is `present` is useful, there are no weights.
        """
        names = sorted(set(present).intersection(self.useful))
        if len(names) < 2 or not self.by_skill:
            return {name: 1 / len(names) for name in names}
        errors = self._errors(names)
        if len(errors) < FEWEST_SAMPLES:
            return {max(names, key=lambda name: self.emulators[name].skill.explained): 1.0}
        return dict(zip(names, least_error_weights(errors.to_numpy()).tolist(), strict=True))

    def held_out_errors(self, weights: Mapping[str, float] | None = None) -> pd.Series:
        """Return the combination's error for each held-out run and year; by default, with every predictor."""
        weights = weights or self.weights(self.emulators)
        return self._errors(list(weights)) @ pd.Series(weights)

    def error_share(self, weights: Mapping[str, float]) -> float:
        """Return the share of the predictors' weighted errors that is left when they are combined."""
        return uncancelled_share(self._errors(list(weights)) * pd.Series(weights))

    def _errors(self, names: list[str]) -> pd.DataFrame:
        return pd.concat({name: self.emulators[name].held_out_errors for name in names}, axis=1).dropna()


def uncancelled_share(errors: pd.DataFrame) -> float:
    """Divide the RMS of the columns' sum by the sum of their RMS. It is one if they move together, or if unknown."""
    apart = np.sqrt(np.square(errors).mean()).sum()
    if len(errors) < FEWEST_SAMPLES or not apart:
        return 1.0
    return float(np.sqrt(np.square(errors.sum(axis=1)).mean()) / apart)
