"""The five networks of Kim et al. (2021), sections 4.2 to 4.4, built from one set of parts."""

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ice.seaice.convlstm import ConvLSTM
from ice.training.tuning import autocast, seeded

KERNEL = 5
TUNED_FEATURES = 10_304  # the multi-task root's, for which the default learning rate suits the first dense layer


@dataclass(frozen=True)
class Shape:
    """The sizes that fix a network's weights."""

    window: int
    rows: int
    columns: int
    channels: int
    leads: int
    cells: int  # of ocean: outputs for land would never get a gradient, so there are none


@dataclass(frozen=True)
class Layout:
    recurrent: bool
    filters: tuple[int, int, int]
    padded: tuple[bool, bool, bool]
    pool: int
    dense: tuple[int, ...]
    extent_branch: bool = False


_CNN = Layout(False, (128, 32, 8), (False, False, False), 2, (256,))
LAYOUTS = {
    "cnn": _CNN,
    "extent_loss_cnn": _CNN,
    "convlstm": Layout(True, (16, 128, 32), (True, True, True), 2, (256, 512)),
    "multitask_cnn": Layout(False, (8, 128, 32), (True, False, False), 4, (256,), extent_branch=True),
    "multitask_convlstm": Layout(True, (8, 128, 32), (True, False, False), 4, (256,), extent_branch=True),
}


class MonthsAsChannels(nn.Conv2d):
    """A convolution from (batch, time, y, x, channel) to (batch, filter, y, x)."""

    def forward(self, windows: Tensor) -> Tensor:
        return super().forward(windows.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2))


class PaperNetwork(nn.Module):
    """One root, a branch for the map and, if multi-task, one for the extent. All values in and out are scaled."""

    def __init__(self, layout: Layout, shape: Shape, peephole: bool = False) -> None:
        super().__init__()
        self.leads = shape.leads
        self.convolutions, features = _convolutions(layout, shape, peephole)
        self.dense = _dense(features, *layout.dense)
        self.map = _starting_at_zero(nn.Linear(layout.dense[-1], shape.leads * shape.cells))
        self.extent = None
        if layout.extent_branch:
            self.extent = _dense(layout.dense[-1], 128, 32, 8).append(_starting_at_zero(nn.Linear(8, shape.leads)))

        # Adam moves every weight alike, so a sum over more features moves further in a step, until its ReLU dies.
        self.damping = min(1.0, TUNED_FEATURES / features)
        self.dense[0].get_parameter("weight").data /= self.damping

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor | None]:
        """From (batch, time, y, x, channel) to (batch, lead, cell) and (batch, lead).

        The convolutions run in the precision of `windows`. The dense layers stay in float32: at these
        batch sizes, converting their weights would cost more than multiplying by them.
        """
        with autocast(windows):
            features = self.convolutions(windows).permute(0, 2, 3, 1).flatten(1)  # as they lie in memory
        root = self.dense(features.float() * self.damping)
        return self.map(root).unflatten(1, (self.leads, -1)), self.extent(root) if self.extent else None


def _convolutions(layout: Layout, shape: Shape, peephole: bool) -> tuple[nn.Sequential, int]:
    """Three layers with ReLU and pooling between them, and the number of features that they give."""
    layers, size, before = nn.Sequential(), [shape.rows, shape.columns], shape.window * shape.channels
    for depth, (filters, padded) in enumerate(zip(layout.filters, layout.padded, strict=True)):
        if depth:  # pooling before ReLU gives the same values for a fraction of the work
            layers.extend([nn.MaxPool2d(layout.pool), nn.ReLU()])
            size = [side // layout.pool for side in size]
        padding = KERNEL // 2 if padded or min(size) < 4 * KERNEL - 2 else 0  # a small test grid would vanish
        if depth == 0 and layout.recurrent:
            layers.append(ConvLSTM(shape.channels, filters, KERNEL, peephole))
        else:
            layers.append((nn.Conv2d if depth else MonthsAsChannels)(before, filters, KERNEL, padding=padding))
        size, before = [side + 2 * padding - KERNEL + 1 for side in size], filters
    layers.append(nn.ReLU()).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return layers, before * math.prod(size)


def _dense(*widths: int) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(layer for before, after in pairs for layer in (nn.Linear(before, after), nn.ReLU())))


def _starting_at_zero(layer: nn.Linear) -> nn.Linear:
    """An untrained network then forecasts the training mean, as does a cell that was never observed."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def build_network(name: str, shape: Shape, seed: int, peephole: bool = False) -> PaperNetwork:
    with seeded(seed):
        return PaperNetwork(LAYOUTS[name], shape, peephole)
