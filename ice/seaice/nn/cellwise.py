"""A network that corrects damped persistence cell by cell.

It trains in seconds. Five months ahead it is as skilful as the U-Net and errs in other ways, so a blend beats both.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ice.seaice.nn.correction import Correction, blank_head

WIDTH = 32


def shares_by_lead(leads: int) -> np.ndarray:
    """Give its share of the blend with the U-Net, whose view of the surroundings counts for less as the lead grows."""
    return np.minimum(0.1 * np.arange(1, leads + 1), 0.6)


class CellWise(Correction):
    """Corrects each cell from its own history alone, with two hidden layers that the season scales."""

    def __init__(self, damping: Tensor, predictors: int, dtype: torch.dtype) -> None:
        super().__init__(damping, predictors, dtype)
        self.stem = nn.Conv2d(self.channels, WIDTH, 1)
        self.season = nn.Linear(4, WIDTH)
        self.middle = nn.Conv2d(WIDTH, WIDTH, 1)
        self.head = blank_head(WIDTH, 4 * self.leads)

    def layers(self, features: Tensor, season: Tensor) -> Tensor:
        hidden = functional.silu(self.stem(features)) * (1 + self.season(season))[..., None, None]
        return self.head(hidden + functional.silu(self.middle(hidden)))
