"""The five networks of Kim et al. (2021), sections 4.2 to 4.4, built from one set of parts.

These are the plain forms. `kernels.accelerated` gives a network faster ones.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.seaice.nn.convlstm import ConvLSTM
from ice.seaice.nn.windows import Months, Reader, as_batch, windows_ending
from ice.training.factors import WideLinear
from ice.training.tuning import autocast, seeded

KERNEL = 5
LEAK = 0.01  # of the dense layers' ReLUs, so that one whose units have all switched off can come back
FORECASTS_AT_ONCE = 12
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
    """The layers of one network: three convolutions, of which the first may be a ConvLSTM, then dense ones."""

    recurrent: bool
    filters: tuple[int, int, int]
    padded: tuple[bool, bool, bool]
    pool: int
    dense: tuple[int, ...]
    extent_branch: bool = False

    @property
    def pair_gap(self) -> int:
        """The usual months between paired windows. Nearer ones share more work, but are too alike to learn from."""
        return 4 if self.recurrent else 0


_CNN = Layout(False, (128, 32, 8), (False, False, False), 2, (256,))
LAYOUTS = {
    "cnn": _CNN,
    "extent_loss_cnn": _CNN,
    "convlstm": Layout(True, (16, 128, 32), (True, True, True), 2, (256, 512)),
    "multitask_cnn": Layout(False, (8, 128, 32), (True, False, False), 4, (256,), extent_branch=True),
    "multitask_convlstm": Layout(True, (8, 128, 32), (True, False, False), 4, (256,), extent_branch=True),
}


class PooledConv2d(nn.Conv2d):
    """A convolution and max pooling. `padding` is none or keeps the grid's size, and a `pool` of 1 does nothing."""

    def __init__(self, channels: int, filters: int, kernel: int, padding: int, pool: int) -> None:
        super().__init__(channels, filters, kernel, padding=padding)
        self.pool, self.margin = pool, padding

    def forward(self, maps: Tensor) -> Tensor:
        return functional.max_pool2d(super().forward(maps), self.pool)


class MonthsAsChannels(PooledConv2d):
    """A pooled convolution from windows of months to (window, filter, y, x)."""

    def forward(self, windows: Months) -> Tensor:
        if isinstance(windows, Tensor):
            maps = windows.movedim(1, -2).flatten(-2)
        else:
            maps = as_batch([torch.cat(list(window), -1) if len(window) > 1 else window[0] for window in windows])
        return super().forward(maps.permute(0, 3, 1, 2))


class PaperNetwork(nn.Module):
    """One root, a branch for the map and, if multi-task, one for the extent. All values in and out are scaled."""

    def __init__(self, layout: Layout, shape: Shape, peephole: bool = False) -> None:
        super().__init__()
        self.window, self.leads = shape.window, shape.leads
        self.convolutions, features = _convolutions(layout, shape, peephole)
        self.dense = nn.Sequential(WideLinear(features, layout.dense[0]), nn.LeakyReLU(LEAK), *_dense(*layout.dense))
        self.map = WideLinear(layout.dense[-1], shape.leads * shape.cells)
        self.extent = None
        if layout.extent_branch:
            self.extent = _dense(layout.dense[-1], 128, 32, 8).append(nn.Linear(8, shape.leads))
        self._initialise()

        # Adam moves every weight alike, so a sum over more features moves further in a step, until its ReLU dies.
        self.damping = min(1.0, TUNED_FEATURES / features)
        self.dense[0].get_parameter("weight").data /= self.damping

    def _initialise(self) -> None:
        """Draw He's weights, which keep the input's size. With PyTorch's it fades, and a whole layer may die.

        The last layers start at zero, so an untrained network forecasts the training mean, as does a cell that was
        never observed.
        """
        last = [self.map, self.extent[-1]] if self.extent else [self.map]
        for layer in self.modules():
            if isinstance(layer, PooledConv2d | nn.Linear):
                nn.init.zeros_(layer.get_parameter("bias"))
                (nn.init.zeros_ if layer in last else nn.init.kaiming_uniform_)(layer.weight)

    def forward(self, windows: Months) -> tuple[Tensor, Tensor | None]:
        """Forecast the maps as (window, lead, cell), and the extent as (window, lead).

        The convolutions run in the precision of the months, and in training so do the two wide dense layers.
        """
        like = windows[0][0]
        with autocast(like):
            features = self.features(windows)
        wide = like.dtype if self.training else torch.float32
        root = self.dense(features.to(wide) * self.damping)
        maps = self.map(root.to(wide)).unflatten(1, (self.leads, -1))
        return maps, self.extent(root) if self.extent else None

    def features(self, windows: Months) -> Tensor:
        """Take the windows through the convolutions, to (window, feature)."""
        return self.convolutions(windows).permute(0, 2, 3, 1).flatten(1)  # as they lie in memory

    def forecasts(self, inputs: Reader, starts: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Forecast (lead, cell) and (lead,) from the window that ends with each of `starts`, which ascend."""
        inputs = functools.lru_cache(self.window)(inputs)
        for first in range(0, len(starts), FORECASTS_AT_ONCE):
            windows = windows_ending(inputs, starts[first : first + FORECASTS_AT_ONCE], self.window)
            with torch.no_grad():
                maps, extents = self.eval()(windows)
            stated = [None] * len(maps) if extents is None else extents.cpu().numpy()
            yield from zip(maps.cpu().numpy(), stated, strict=True)


def _convolutions(layout: Layout, shape: Shape, peephole: bool) -> tuple[nn.Sequential, int]:
    """Build three layers with ReLU and pooling between them, and count the features that they give."""
    layers = nn.Sequential()
    size = [shape.rows, shape.columns]
    before = shape.window * shape.channels
    for depth, (filters, padded) in enumerate(zip(layout.filters, layout.padded, strict=True)):
        padding = KERNEL // 2 if padded or min(size) < 4 * KERNEL - 2 else 0  # a small test grid would vanish
        pool = layout.pool if depth < 2 else 1
        if depth == 0 and layout.recurrent:
            layers.extend([ConvLSTM(shape.channels, filters, KERNEL, peephole), nn.MaxPool2d(pool)])
        else:
            layers.append((PooledConv2d if depth else MonthsAsChannels)(before, filters, KERNEL, padding, pool))
        layers.append(nn.ReLU())  # after pooling, it gives the same values for a fraction of the work
        size = [(side + 2 * padding - KERNEL + 1) // pool for side in size]
        before = filters
    layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return layers, before * math.prod(size)


def _dense(*widths: int) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(
        *(layer for before, after in pairs for layer in (nn.Linear(before, after), nn.LeakyReLU(LEAK)))
    )


def build_network(name: str, shape: Shape, seed: int, peephole: bool = False) -> PaperNetwork:
    """Build one of `LAYOUTS` with the first weights of `seed`."""
    with seeded(seed):
        return PaperNetwork(LAYOUTS[name], shape, peephole)
