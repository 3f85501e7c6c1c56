"""The U-Net's examples: whole maps for forecasts and validation, and mirrored crops for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ice.seaice.nn.unet import PREDICTOR_MONTHS, WINDOW
from ice.seaice.nn.windows import Cells, Reader, Windows

CROP, CROPS_A_START = 96, 8


@dataclass(frozen=True)
class Sources:
    """Readers of the U-Net's inputs by month. `predictors` gives (y, x, channel), and the others (y, x)."""

    siconc: Reader
    normals: Reader
    frequency: Reader
    predictors: Reader
    ocean: Tensor

    def inputs(self, start: int, leads: int, cells: Cells = ()) -> list[Tensor]:
        """One example's arguments for `UNet`, without the batch axis."""

        def stacked(read: Reader, first: int, last: int) -> Tensor:
            return torch.stack([read(start + lag)[cells] for lag in range(first, last + 1)])

        return [
            stacked(self.siconc, 1 - WINDOW, 0),
            stacked(self.normals, 1 - WINDOW, leads),
            stacked(self.frequency, 1, leads),
            stacked(self.predictors, 1 - PREDICTOR_MONTHS, 0).permute(0, 3, 1, 2).flatten(0, 1),
            self.ocean[cells][None],
            self.ocean.new_full((), start % 12, dtype=torch.long),
        ]


@dataclass(frozen=True)
class Crops:
    """Examples for `UNetLoss`: whole maps or, given `activity`, mirrored squares drawn where the ice varies."""

    windows: Windows
    sources: Sources
    activity: np.ndarray | None = None  # the running sum, over the flattened cells, of their chance to be a centre
    seed: int = 0

    def __len__(self) -> int:
        return len(self.windows) * (1 if self.activity is None else CROPS_A_START)

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Tensor, ...]:
        examples = []
        for index in indices:
            start, (cells, mirrored) = self.windows.starts[index % len(self.windows)], self._draw(index, epoch)
            parts = [*self.sources.inputs(start, self.windows.leads, cells), self.windows.future(start, cells)]
            examples.append([part.flip(mirrored) if part.ndim and mirrored else part for part in parts])
        return tuple(torch.stack(parts) for parts in zip(*examples, strict=True))

    def _draw(self, index: int, epoch: int) -> tuple[Cells, list[int]]:
        """An example's cells, and the axes along which it is mirrored."""
        if self.activity is None:
            return (), []
        random, shape = np.random.default_rng([self.seed, epoch, index]), self.sources.ocean.shape
        centre = np.unravel_index(np.searchsorted(self.activity, random.uniform(0, self.activity[-1])), shape)
        top, left = (max(0, min(int(at) - CROP // 2, side - CROP)) for at, side in zip(centre, shape, strict=True))
        return (slice(top, top + CROP), slice(left, left + CROP)), [axis for axis in (-2, -1) if random.integers(2)]
