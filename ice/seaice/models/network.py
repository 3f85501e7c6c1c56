"""A forecaster made of any PyTorch module that maps a window of months to the months after it."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import xarray as xr
from torch import nn

from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.models.learned import ICE, Learned
from ice.seaice.models.scaling import fit_scaling
from ice.seaice.nn.kernels import accelerated
from ice.seaice.nn.losses import PaperLoss
from ice.seaice.nn.on_maps import OnMaps
from ice.seaice.nn.windows import Windows, cached_months
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.verification.validation import validate
from ice.training.group import Group
from ice.training.loop import fit
from ice.training.tuning import seeded


class NetworkForecaster(Learned):
    """Scales by the training years, trains on them, and stops by the validation years. A subclass writes `build`."""

    network: Any  # an `OnMaps`, or a network of the paper's, which has the same methods

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted, device)
        self.channels = [ICE, *self.predictors]
        self.ocean = fitted.ocean.to_numpy()
        with seeded(recipe.training.seed):
            self.network = accelerated(self.assemble().to(device))

    def build(self, channels: int, leads: int) -> nn.Module:
        """Make a module from (batch, month, channel, y, x) to (batch, lead, y, x), in scaled anomalies.

        The first channel is concentration, as is the output, and the others are the predictors.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method `build`, as in docs/extending.md")

    def assemble(self) -> nn.Module:
        """Make the network that is trained and saved."""
        module = self.build(len(self.channels), self.recipe.leads)
        return OnMaps(module, torch.tensor(self.ocean), self.window, self.recipe.leads)

    def loss(self) -> nn.Module:
        """Make the module that gives each example's loss: the RMSE of its maps over observed water."""
        loss = PaperLoss(self.network, self.scaling.spreads[ICE], self.scaling.spreads["extent"])
        loss.capturable = False  # a CUDA graph would freeze any branch that a user's module takes
        return loss

    def usual_pair_gap(self) -> int:
        return 0

    @classmethod
    def train(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        scaling = fit_scaling(past, [ICE, "extent", *past.predictors], past.within(recipe.train))
        self = cls(recipe, fit_shared(past, past.predictors).assign(scaling), group.device)
        readers = [
            (functools.partial(self.scaling.inputs, past, self.channels), self.dtype),
            (functools.partial(self._targets, past), torch.float32),
        ]
        inputs, targets = cached_months(readers, max(past.complete), self.device, self.cache_bytes(group))

        def examples(years: tuple[int, int]) -> Windows:
            starts, allowed = cls.starts(recipe, past, years), set(past.within(years))
            return Windows(inputs, targets, starts, allowed, self.window, recipe.leads)

        given = recipe.training.pair_gap
        schedule = self.schedule(pair_gap=self.usual_pair_gap() if given is None else given)
        training, validation = examples(recipe.train), examples(recipe.validation)
        with seeded(recipe.training.seed):  # for dropout
            history = fit(self.loss(), training, validation, schedule, group, checkpoints / "state.pt", recipe.label)
        self.keep_history(history)
        self.fitted = self.fitted.assign(validate(self, past))
        return self

    def _targets(self, past: Record, month: int) -> np.ndarray:
        """Lay out a month as `Windows.read` takes it: scaled ocean cells, scaled extent, calendar month."""
        cells = self.scaling.scaled(ICE, past.read("siconc", month), month)[self.ocean]
        extent = self.scaling.scaled("extent", past.read("extent", month), month)
        return np.append(cells, [float(extent), month % 12])

    def predict(self, past: Record) -> Prediction:
        return next(self.predictions(past, [past.last]))

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        """Predict from each start. Open ocean, where the training years had no ice in that month, stays open."""

        def inputs(month: int) -> torch.Tensor:
            return torch.from_numpy(self.scaling.inputs(record, self.channels, month)).to(self.device, self.dtype)

        for start, (cells, extent) in zip(starts, self.network.forecasts(inputs, starts), strict=True):
            calendar = self.targets(start)
            maps = np.zeros((len(calendar), *self.ocean.shape), np.float32)
            maps[:, self.ocean] = cells
            raw = self.scaling.restored(ICE, maps, calendar)
            stated = None if extent is None else self.scaling.restored("extent", extent, calendar)
            yield Prediction(np.where(self.scaling.normals[ICE][calendar] > 0, raw, 0), stated, siconc_raw=raw)
