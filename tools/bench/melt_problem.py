"""The training set of the melt case, at the paper's size."""

import numpy as np

from ice.core.grids.space import Grid
from ice.synthetic.cmip import melt_of
from tools.bench.measure import weather

SAMPLES = 3284
GRID = Grid(np.linspace(-90, 90, 192), np.arange(288) * 1.25)


def generated() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Anomalies over (sample, cell), melt in Gt/yr, and which samples are for training, with a tenth left to watch."""
    random = np.random.default_rng(0)
    maps = weather(random, (SAMPLES, *GRID.shape))
    pattern = (0.7 + 0.3 * np.sin(np.deg2rad(GRID.lat))).astype(np.float32)
    maps += 7 * random.random((SAMPLES, 1, 1), np.float32) ** 3 * pattern[:, None]
    maps = maps.reshape(SAMPLES, -1)
    melt = melt_of(maps @ GRID.greenland_weights().astype(np.float32)) + random.normal(0, 20, SAMPLES)
    return maps, melt, np.arange(SAMPLES) % 10 > 0
