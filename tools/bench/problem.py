"""The inputs and first weights of the network cases, which are the same for ice and its peers."""

from dataclasses import dataclass

import numpy as np

from tools.bench.measure import Setup

GRID, CELLS, CHANNELS = (448, 304), 67_928, 10
MONTHS, FORECASTS = 60, 48
RATE, CHECKED_STEPS, LEAK = 1e-5, 3, 0.01


def window_of(name: str) -> int:
    return 12 if name.endswith("lstm") else 1


def steps_of(name: str, batch: int, setup: Setup) -> int:
    """Some seconds' worth."""
    return (8 if name.endswith("lstm") else 24 if batch > 8 else 60) * (1 if setup.device == "cpu" else 10)


@dataclass(frozen=True)
class Problem:
    months: np.ndarray  # (month, y, x, channel)
    maps: np.ndarray  # (month, ocean cell)
    extents: np.ndarray  # (month,)
    ocean: np.ndarray  # the places of those cells in the flattened grid

    @classmethod
    def generated(cls) -> "Problem":
        random = np.random.default_rng(0)
        months = random.standard_normal((MONTHS, *GRID, CHANNELS), np.float32)
        maps, extents = (0.1 * random.standard_normal(shape, np.float32) for shape in ((MONTHS, CELLS), MONTHS))
        return cls(months, maps, extents, np.sort(random.permutation(np.prod(GRID))[:CELLS]))

    def batch(self, name: str, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first `count` windows, each with the next month's map on the whole grid, and its extent."""
        window = window_of(name)
        windows = np.stack([self.months[first : first + window] for first in range(count)])
        maps = np.full((count, np.prod(GRID)), np.nan, np.float32)
        maps[:, self.ocean] = self.maps[window : window + count]
        return windows, maps, self.extents[window : window + count, None]


def first_weights(setup: Setup, name: str) -> list[np.ndarray]:
    """As ice's side has saved them: each layer's weights and bias, in PyTorch's layout."""
    with np.load(setup.folder / f"{name}.npz") as saved:
        return list(saved.values())


def on_whole_grid(values: np.ndarray, ocean: np.ndarray) -> np.ndarray:
    """The paper's last layer has a row for every cell, land included."""
    whole = np.zeros((np.prod(GRID), *values.shape[1:]), np.float32)
    whole[ocean] = values
    return whole
