"""The Outlook's monthly maps from the start to the coming winter, from which its dates are read."""

import numpy as np
from scipy import ndimage

from ice.seaice.agreement import with_edge_of
from ice.seaice.dates.forecast import recent_departures
from ice.seaice.record import Record

SMOOTHING_METRES = 150_000
CARRIED = 0.5  # the share of a correction to one month that holds in the next, and in the one before


def smoothed(anomaly: np.ndarray, past: Record) -> np.ndarray:
    """Average maps of an anomaly over each cell's surroundings."""
    spacing = abs(float(past.cube.x[1] - past.cube.x[0]))
    return ndimage.gaussian_filter(anomaly, SMOOTHING_METRES / spacing, axes=(-2, -1))


def monthly_path(past: Record, leads: int, target: int, chance: np.ndarray) -> np.ndarray:
    """Forecast concentration over (lead, y, x), with ice in the month `target` where its `chance` is at least half.

    Each month is the ten-year mean, plus shares of the start's anomaly in the cell and around it. The shares are those
    that best gave the last ten years' departures at that lead.
    """
    start, ahead = past.last, np.arange(past.last + 1, past.last + leads + 1)
    anomaly = past.read("siconc_filled", start) - past.recent_mean("siconc_filled", start)
    departures = recent_departures(past, leads, np.arange(anomaly.size))
    at_start = departures[0].reshape(-1, *anomaly.shape)
    inputs = np.stack([at_start.ravel(), smoothed(at_start, past).ravel()])
    shares, *_ = np.linalg.lstsq(inputs @ inputs.T, inputs @ departures[1:].reshape(leads, inputs.shape[1]).T)

    normals = np.stack([past.recent_mean("siconc_filled", month) for month in ahead.tolist()])
    path = (normals + np.tensordot(shares.T, [anomaly, smoothed(anomaly, past)], axes=1)).clip(0, 100)
    own = path[target - start - 1]
    correction = with_edge_of(own, chance) - own
    return (path + np.multiply.outer(CARRIED ** abs(ahead - target), correction)).clip(0, 100).astype(np.float32)
