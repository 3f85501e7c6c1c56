"""A small U-Net that corrects damped persistence.

It has no weight tied to a place, so it trains on mirrored crops and cannot memorise the few hundred maps.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.seaice.nn.correction import Correction, blank_head

WIDTHS = (16, 32, 32, 48)  # channels at each level, from the finest


def _convolution(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, kernel, stride, kernel // 2)


class UNet(Correction):
    """Corrects each cell from the ice for some hundreds of kilometres around it."""

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(damping, predictors, dtype)
        self.widths = tuple(widths)
        pairs = list(itertools.pairwise(widths))
        self.stem = _convolution(self.channels, widths[0], 1)
        self.season = nn.Linear(4, sum(widths))
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, stride=2), nn.SiLU(), _convolution(b, b), nn.SiLU()) for a, b in pairs
        )
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairs)
        self.up = nn.ModuleList(_convolution(a, a) for a, _ in pairs)
        self.head = blank_head(widths[0], 4 * self.leads)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def layers(self, features: Tensor, season: Tensor) -> Tensor:
        """Take the features down the levels and up again. The season scales each level's channels."""
        rows, columns = features.shape[2:]
        stride = 2 ** len(self.down)
        if rows % stride or columns % stride:
            features = functional.pad(features, (0, -columns % stride, 0, -rows % stride))
        gains = (1 + self.season(season))[..., None, None].split(self.widths, 1)
        hidden = functional.silu(self.stem(features)) * gains[0]
        skips = []
        for down, gain in zip(self.down, gains[1:], strict=True):
            skips.append(hidden)
            hidden = down(hidden) * gain
        for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=True))):
            hidden = skip + functional.interpolate(narrow(hidden), scale_factor=2.0).to(skip.dtype)
            hidden = hidden + functional.silu(up(hidden))
        return self.head(hidden)[..., :rows, :columns]
