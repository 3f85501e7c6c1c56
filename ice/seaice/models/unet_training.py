"""Give each of the default forecaster's networks its examples, its schedule and its checkpoint."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from ice.seaice.models.learned import Learned
from ice.seaice.nn.cells import Cells, CellSources
from ice.seaice.nn.cellwise import CellWise
from ice.seaice.nn.correction import CorrectionLoss
from ice.seaice.nn.crops import Crops
from ice.seaice.nn.daily import DailyCorrection, DailyLoss
from ice.seaice.nn.unet import UNet
from ice.seaice.record import Record
from ice.training.batches import Examples
from ice.training.group import Group
from ice.training.loop import Schedule, fit

WEIGHT_DECAY = 0.1
LARGEST_GRADIENT = 1.0
CELLWISE_EPOCHS, DAILY_EPOCHS = 6, 4  # for each of the U-Net's
CELLWISE_WEIGHT_DECAY = 0.3
SMALL_BATCH, SMALL_RATE = 16, 1e-2

Years = tuple[int, int]
History = list[tuple[float, float]]


class Trainer:
    """Trains networks with the recipe of `forecaster`, on every rank of `group`."""

    def __init__(
        self, forecaster: Learned, past: Record, sources: CellSources, group: Group, checkpoints: Path
    ) -> None:
        self._forecaster, self._past, self._sources = forecaster, past, sources
        self._group, self._checkpoints = group, checkpoints
        self._schedule = forecaster.schedule(weight_decay=WEIGHT_DECAY, largest_gradient=LARGEST_GRADIENT)

    def monthly(
        self, unet: UNet, cellwise: CellWise, years: Years, stopped_on: Years | None = None, epochs: int | None = None
    ) -> History:
        """Train both monthly networks on `years`, and return the U-Net's losses."""
        name, drawn_from = f"on {years[0]}-{years[1]}", self._drawn_from(years)
        schedule = replace(self._schedule, epochs=epochs, patience=epochs) if epochs else self._schedule
        for_cells = replace(_for_cells(schedule, CELLWISE_EPOCHS), weight_decay=CELLWISE_WEIGHT_DECAY)
        self._fit(f"cell-wise {name}", CorrectionLoss(cellwise), self._sources.examples(*drawn_from), for_cells)
        validation = Crops(self._sources.shared, *self._drawn_from(stopped_on)) if stopped_on else None
        return self._fit(name, CorrectionLoss(unet), Crops(self._sources.shared, *drawn_from), schedule, validation)

    def daily(self, network: DailyCorrection, cells: Cells) -> None:
        self._fit("from days", DailyLoss(network), cells, _for_cells(self._schedule, DAILY_EPOCHS))

    def _drawn_from(self, years: Years) -> tuple[list[int], set[int], np.ndarray, int]:
        """Give the arguments that draw examples whose targets lie in `years`."""
        starts = self._forecaster.starts(self._forecaster.recipe, self._past, years)
        return starts, set(self._past.within(years)), self._sources.shared.activity(starts), self._schedule.seed

    def _fit(
        self, name: str, loss: nn.Module, training: Examples, schedule: Schedule, validation: Examples | None = None
    ) -> History:
        name = f"{self._forecaster.recipe.label} {name}"
        return fit(loss, training, validation, schedule, self._group, self._checkpoints / f"{name}.pt", name)


def _for_cells(unets: Schedule, epochs_for_each: int) -> Schedule:
    """Adapt the U-Net's schedule to a network that is too small to need stopping."""
    epochs = epochs_for_each * unets.epochs
    return replace(unets, epochs=epochs, patience=epochs, batch_size=SMALL_BATCH, learning_rate=SMALL_RATE)
