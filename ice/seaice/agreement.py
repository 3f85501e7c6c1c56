"""Move a forecast map's ice edge until the map has the extent that the forecast states."""

import numpy as np
from scipy import optimize, special

from ice.seaice.extent import ICE_EDGE

LARGEST_SHIFT = 10.0  # of the log odds


def with_expected_extent(chance: np.ndarray, cell_area: np.ndarray, extent: float) -> np.ndarray:
    """Multiply every cell's odds of ice by one factor, so that the expected extent is `extent` million km².

    A cell that is certain stays so. If no factor is enough, the result comes as near as it can.
    """
    is_open = (chance > 0) & (chance < 1)
    log_odds, area = special.logit(chance[is_open].astype(float)), cell_area[is_open] / 1e6
    wanted = extent - cell_area[chance >= 1].sum() / 1e6

    def excess(shift: float) -> float:
        return float(special.expit(log_odds + shift) @ area - wanted)

    if excess(-LARGEST_SHIFT) >= 0 or excess(LARGEST_SHIFT) <= 0:
        shift = -np.sign(excess(0)) * LARGEST_SHIFT
    else:
        shift = optimize.brentq(excess, -LARGEST_SHIFT, LARGEST_SHIFT, xtol=1e-4)
    shifted = chance.copy()
    shifted[is_open] = special.expit(log_odds + shift)
    return shifted


def with_edge_at(chance: np.ndarray, cell_area: np.ndarray, extent: float) -> np.ndarray:
    """Multiply every cell's odds of ice by one factor, so that those likelier than not cover `extent` million km².

    The cells keep their order, so the edge moves first where the forecast is least sure of it.
    """
    counted = (cell_area > 0) & (chance > 0)
    order = np.argsort(-chance[counted])
    chances, areas = chance[counted][order].astype(float), cell_area[counted][order] / 1e6
    inside = np.searchsorted(np.cumsum(areas) - areas / 2, extent)
    last_in, first_out = np.concatenate([[1], chances, [0]])[inside : inside + 2]
    shift = np.clip(-special.logit((last_in + first_out) / 2), -LARGEST_SHIFT, LARGEST_SHIFT)
    return special.expit(special.logit(chance.clip(0, 1).astype(float)) + shift).astype(chance.dtype)


def with_edge_of(siconc: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Give a map of concentration 15% or more exactly where ice is likelier than not, with the least change."""
    return np.where(chance >= 0.5, siconc.clip(min=ICE_EDGE), siconc.clip(max=ICE_EDGE - 0.1))
