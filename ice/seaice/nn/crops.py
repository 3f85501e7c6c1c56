"""The monthly networks' maps: whole ones for forecasts, and mirrored crops for the U-Net's training."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ice.seaice.nn.cache import MapCache, MapReader, Plane
from ice.seaice.nn.correction import PREDICTOR_MONTHS, WINDOW

CROP = 64  # cells along a side
CROPS_A_START = 8  # in each epoch


@dataclass(frozen=True)
class Sources:
    """The readers of the maps that the networks see and are scored on, and the cache that keeps those maps."""

    siconc: MapReader
    normals: MapReader
    frequency: MapReader
    ocean: MapReader
    predictors: Sequence[MapReader]
    targets: MapReader
    leads: int
    cache: MapCache

    def planes(self, start: int) -> list[Plane]:
        """List the input maps of a forecast, in the order in which `Correction` takes them."""
        return [
            *((self.siconc, start + lag) for lag in range(1 - WINDOW, 1)),
            *((self.normals, start + lag) for lag in range(1 - WINDOW, self.leads + 1)),
            *((self.frequency, start + lead) for lead in range(1, self.leads + 1)),
            (self.ocean, 0),
            *((read, start + lag) for lag in range(1 - PREDICTOR_MONTHS, 1) for read in self.predictors),
        ]

    def targets_of(self, start: int, allowed: Collection[int]) -> list[Plane]:
        """List the target maps of a forecast. A month that is not `allowed` is never read."""
        months = range(start + 1, start + self.leads + 1)
        return [(self.targets, month) if month in allowed else (_unknown, 0) for month in months]

    def activity(self, starts: Sequence[int]) -> np.ndarray:
        """Share out 1 among the cells by how much their ice varies: the root of its squared anomalies at `starts`."""
        pairs = (self.cache.whole([[(self.siconc, start), (self.normals, start)]])[0].float() for start in starts)
        squares = functools.reduce(torch.add, ((siconc - normal).square() for siconc, normal in pairs))
        weights = squares.sqrt().cpu().numpy().astype(float) + 1e-9  # a record may have no anomaly at all
        return weights / weights.sum()

    def inputs(self, starts: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Read the arguments of `Correction` on the whole grid."""
        maps = self.cache.whole([self.planes(start) for start in starts])
        return maps, _calendar(starts, maps.device)


class Crops:
    """Examples for `CorrectionLoss`: squares, mirrored at random, whose centres are drawn by `activity(y, x)`."""

    def __init__(
        self, sources: Sources, starts: Sequence[int], allowed: Collection[int], activity: np.ndarray, seed: int
    ) -> None:
        self._cache, self._starts, self._seed = sources.cache, np.array(starts), seed
        self._chances = activity / activity.sum()
        self._draws = functools.lru_cache(maxsize=1)(self._draw)
        self._planes = {start: sources.planes(start) + sources.targets_of(start, allowed) for start in starts}

    def __len__(self) -> int:
        return len(self._starts) * CROPS_A_START

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Tensor, Tensor]:
        """Cut the input maps followed by the targets, and give each start's calendar month."""
        starts = self._starts.take(indices, mode="wrap").tolist()
        rows, columns = (runs.take(indices, axis=0) for runs in self._draws(epoch))
        maps = self._cache.cut([self._planes[start] for start in starts], rows, columns)
        return maps, _calendar(starts, maps.device)

    def _draw(self, epoch: int) -> list[np.ndarray]:
        """Draw the rows and the columns of all the crops of an epoch, each as (example, cell)."""
        random, shape = np.random.default_rng([self._seed, epoch]), self._chances.shape
        centres = np.unravel_index(random.choice(self._chances.size, len(self), p=self._chances.ravel()), shape)
        runs = []
        for centre, side in zip(centres, shape, strict=True):
            size = min(CROP, side)
            run = (centre - size // 2).clip(0, side - size)[:, None] + np.arange(size)
            is_mirrored = random.integers(2, size=(len(self), 1))
            runs.append(np.where(is_mirrored, run[:, ::-1], run))
        return runs


def _unknown(month: int) -> float:
    return np.nan


def _calendar(starts: Sequence[int], device: torch.device) -> Tensor:
    return torch.tensor([start % 12 for start in starts]).to(device, non_blocking=True)
