"""The five networks of Kim et al. (2021) as forecasters, with the paper's windows and batch sizes."""

from typing import ClassVar

import torch
from torch import nn

from ice.seaice.extent import ICE_EDGE
from ice.seaice.models.learned import ICE
from ice.seaice.models.network import NetworkForecaster
from ice.seaice.nn.losses import PaperLoss, SoftExtent
from ice.seaice.nn.paper import LAYOUTS, Shape, build_network


class PaperForecaster(NetworkForecaster):
    layout: ClassVar[str]  # its key in LAYOUTS

    def assemble(self) -> nn.Module:
        rows, columns = self.ocean.shape
        shape = Shape(self.window, rows, columns, len(self.channels), self.recipe.leads, int(self.ocean.sum()))
        return build_network(self.layout, shape, self.recipe.training.seed, self.recipe.training.peephole)

    def loss(self) -> nn.Module:
        spreads, weight = self.scaling.spreads, self.recipe.training.extent_weight
        return PaperLoss(self.network, spreads[ICE], spreads["extent"], weight, self.soft_extent())

    def soft_extent(self) -> SoftExtent | None:
        """Make the measure of the map's extent, if the loss has that term."""
        return None

    def usual_pair_gap(self) -> int:
        return LAYOUTS[self.layout].pair_gap if self.predictors else 0


class Cnn(PaperForecaster):
    layout = "cnn"


class ExtentLossCnn(PaperForecaster):
    layout = "extent_loss_cnn"

    def soft_extent(self) -> SoftExtent:
        spread = self.scaling.spreads[ICE]
        edge = (ICE_EDGE - self.scaling.normals[ICE][:, self.ocean]) / spread
        area = self.fitted.cell_area.to_numpy()[self.ocean]
        return SoftExtent(torch.from_numpy(edge).float(), torch.from_numpy(area).float(), spread)


class ConvLstm(PaperForecaster):
    layout, window = "convlstm", 12
    is_small = False  # its dense layer has 140 million weights


class MultitaskCnn(PaperForecaster):
    layout, batch_size = "multitask_cnn", 32


class MultitaskConvLstm(PaperForecaster):
    layout, window = "multitask_convlstm", 12
