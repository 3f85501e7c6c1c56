"""A network that corrects damped persistence cell by cell, from the cell's history and a summary of its surroundings.

It trains in seconds and is nearly as skilful as the U-Net. It errs in other ways, so their mean beats both.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.seaice.nn.correction import ANOMALY_LAGS, WINDOW, Correction, blank_head

WIDTH = 64
NEAR, FAR = 50_000, 150_000  # metres, as the standard deviations of the smoothing
SURROUNDINGS = 10  # the maps that `surroundings` gives
OTHER_LAGS = [lag for lag in range(WINDOW) if lag not in ANOMALY_LAGS]


class CellWise(Correction):
    """Has two hidden layers, which the season scales.

    After the U-Net's maps it takes the ten-year spread of the start and of each target, latitude, and `surroundings`.
    """

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype) -> None:
        super().__init__(damping, predictors, dtype)
        own_maps = self.leads + 2 + SURROUNDINGS
        self.planes = (*self.planes[:3], self.planes[3] + own_maps)
        self.stem = nn.Conv2d(self.channels + own_maps + len(OTHER_LAGS), WIDTH, 1)
        self.season = nn.Linear(4, WIDTH)
        self.middle = nn.Conv2d(WIDTH, WIDTH, 1)
        self.head = blank_head(WIDTH, 4 * self.leads)

    def features(self, maps: Tensor, calendar: Tensor) -> Tensor:
        """Add the anomalies of the window's other months."""
        months = [WINDOW - 1 - lag for lag in OTHER_LAGS]
        anomalies = [5 * (maps[:, month, None].float() - maps[:, WINDOW + month, None]) for month in months]
        return torch.cat([super().features(maps, calendar), *anomalies], 1)

    def layers(self, features: Tensor, season: Tensor) -> Tensor:
        hidden = functional.silu(self.stem(features)) * (1 + self.season(season))[..., None, None]
        return self.head(hidden + functional.silu(self.middle(hidden)))


def surroundings(siconc: Tensor, normals: Tensor, ocean: Tensor, spacing: float) -> Tensor:
    """Sum up the water around each cell in maps of about unit size, from the window's maps over (month, y, x).

    They are the mean anomalies of the latest months and of the year, the mean ice less the cell's own, and the share
    of water. Cells are `spacing` metres apart.
    """
    anomalies, latest = siconc - normals, siconc[-1:]

    def around(maps: list[Tensor], metres: float) -> tuple[Tensor, Tensor, Tensor]:
        sums = _blurred(torch.cat([*maps, latest, ocean]) * ocean, metres / spacing)
        means = sums[:-1] / sums[-1].clamp(min=1e-6)
        return means[:-1], means[-1:] - latest, 2 * sums[-1:] - 1

    near, near_contrast, near_water = around([anomalies[-2:]], NEAR)
    far, far_contrast, far_water = around([anomalies[-3:], anomalies.mean(0, keepdim=True)], FAR)
    return torch.cat(
        [8 * near, 12 * far[:-1], 20 * far[-1:], 5 * near_contrast, 3 * far_contrast, near_water, far_water]
    )


def _blurred(maps: Tensor, cells: float) -> Tensor:
    """Smooth maps over (map, y, x) with a Gaussian of this standard deviation, along one axis and then the other."""
    reach = math.ceil(2.5 * cells)
    weights = (-0.5 * (torch.arange(-reach, reach + 1, device=maps.device) / cells) ** 2).softmax(0)
    across = weights.expand(len(maps), 1, 1, -1)
    padded = functional.pad(maps[None], (reach,) * 4, "replicate").contiguous(memory_format=torch.channels_last)
    return functional.conv2d(functional.conv2d(padded, across, groups=len(maps)), across.mT, groups=len(maps))[0]
