"""A forecaster of concentration alone, given a chance of ice by the calibration that the U-Net gets."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ice.core import months
from ice.seaice.models.forecaster import Forecaster, Prediction
from ice.seaice.record import Record, recent_years
from ice.seaice.verification.calibration import calibrated, concentration_logits

log = logging.getLogger(__name__)


class CalibratedForecaster(Forecaster):
    """Adds a calibrated `probability` to the `siconc` that `predict` gives, and leaves that map as it is.

    The coefficients are `fitted.calibration`, which comes from the trial fit's maps of the validation years.
    A fit without them, such as the trial itself, gives no probability.
    """

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        plain = super().predictions(record, starts)
        if "calibration" not in self.fitted or not self._has_frequencies(record, starts):
            return plain
        return (self._with_chance(said, record.at_start(start)) for start, said in zip(starts, plain, strict=True))

    def _with_chance(self, said: Prediction, past: Record) -> Prediction:
        siconc, water = np.asarray(said.siconc), np.flatnonzero(self.fitted.ocean)
        chance = np.zeros(siconc.shape, np.float32)
        for index, coefficients in enumerate(self.fitted.calibration.to_numpy().astype(np.float32)):
            logits = concentration_logits(siconc[index].take(water))
            frequency = past.recent_frequency(past.last + index + 1).take(water)
            chance[index].reshape(-1)[water] = calibrated(logits, frequency, coefficients)
        return replace(said, probability=chance)

    def _has_frequencies(self, record: Record, starts: list[int]) -> bool:
        """Say whether the record reaches back as far as the calibration's did. A map alone may need just one month."""
        if self.uses_recent_mean:  # then the forecast has been checked for those years
            return True
        first_fitted = int(months.from_times(self.fitted.observed_time)[0])
        needed_from = max(first_fitted, recent_years(starts[0] + 1).start)
        targets = range(starts[0] + 1, starts[-1] + self.recipe.leads + 1)
        if record.first <= needed_from and all(map(record.has_recent_mean, targets)):
            return True
        log.warning(
            "%s gives no chance of ice, which needs the maps from %s", self.recipe.name, months.label(needed_from)
        )
        return False
