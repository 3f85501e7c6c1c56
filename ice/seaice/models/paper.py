"""The paper's five networks as forecasters."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import torch
import xarray as xr

from ice.seaice.extent import ICE_EDGE
from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.models.learned import ICE, Learned
from ice.seaice.models.scaling import fit_scaling
from ice.seaice.nn.losses import PaperLoss, SoftExtent
from ice.seaice.nn.paper import LAYOUTS, PaperNetwork, Shape, build_network
from ice.seaice.nn.windows import Windows, cached_months
from ice.seaice.record import Record
from ice.seaice.settings import Recipe
from ice.training.group import Group
from ice.training.loop import fit


class PaperForecaster(Learned):
    network: PaperNetwork

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted, device)
        self.channels, self.ocean = [ICE, *self.predictors], fitted.ocean.to_numpy()
        rows, columns = self.ocean.shape
        shape = Shape(recipe.window, rows, columns, len(self.channels), recipe.leads, int(self.ocean.sum()))
        self.network = build_network(recipe.name, shape, recipe.training.seed, recipe.training.peephole).to(device)

    @classmethod
    def fit(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        """Scale by the training years, train on them, and stop by the validation years."""
        scaling = fit_scaling(past, [ICE, "extent", *past.predictors], past.within(recipe.train))
        self = cls(recipe, fit_shared(past, past.predictors).assign(scaling), group.device)
        readers = [
            (functools.partial(self.scaling.inputs, past, self.channels), self.dtype),
            (functools.partial(self._targets, past), torch.float32),
        ]
        inputs, targets = cached_months(readers, max(past.complete), self.device, self.cache_bytes(group))
        training, validation = (
            Windows(
                inputs, targets, cls.starts(recipe, past, years), set(past.within(years)), recipe.window, recipe.leads
            )
            for years in (recipe.train, recipe.validation)
        )
        usual, given = LAYOUTS[recipe.name].pair_gap if past.predictors else 0, recipe.training.pair_gap
        schedule = self.schedule(pair_gap=usual if given is None else given)
        self.keep_history(
            fit(self._loss(), training, validation, schedule, group, checkpoints / "state.pt", recipe.name)
        )
        return self

    def _targets(self, past: Record, month: int) -> np.ndarray:
        cells = self.scaling.scaled(ICE, past.read("siconc", month), month)[self.ocean]
        extent = self.scaling.scaled("extent", past.read("extent", month), month)
        return np.append(cells, [float(extent), month % 12])

    def _loss(self) -> PaperLoss:
        spreads, soft_extent = self.scaling.spreads, None
        if self.recipe.name == "extent_loss_cnn":
            edge = (ICE_EDGE - self.scaling.normals[ICE][:, self.ocean]) / spreads[ICE]
            area = self.fitted.cell_area.to_numpy()[self.ocean]
            soft_extent = SoftExtent(torch.from_numpy(edge).float(), torch.from_numpy(area).float(), spreads[ICE])
        return PaperLoss(self.network, spreads[ICE], spreads["extent"], self.recipe.training.extent_weight, soft_extent)

    def predict(self, past: Record) -> Prediction:
        return next(self.predictions(past, [past.last]))

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        """Open ocean, where the training years had no ice in that calendar month, stays open (section 4.5)."""

        def inputs(month: int) -> torch.Tensor:
            return torch.from_numpy(self.scaling.inputs(record, self.channels, month)).to(self.device, self.dtype)

        for start, (cells, extent) in zip(starts, self.network.forecasts(inputs, starts), strict=True):
            calendar = self.targets(start)
            maps = np.zeros((len(calendar), *self.ocean.shape), np.float32)
            maps[:, self.ocean] = cells
            raw = self.scaling.restored(ICE, maps, calendar)
            stated = None if extent is None else self.scaling.restored("extent", extent, calendar)
            yield Prediction(np.where(self.scaling.normals[ICE][calendar] > 0, raw, 0), stated, siconc_raw=raw)
