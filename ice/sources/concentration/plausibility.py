"""Tell from a map's values that it was lost, is in other units than its file says, or shows the Antarctic."""

import numpy as np

from ice.core.errors import InputError
from ice.sources.concentration import maps
from ice.sources.concentration.maps import IceMap, Observation

_PACK_ICE = 15.0  # percent; the central Arctic has always had more somewhere
LARGEST_FRACTION = 1.2  # with room for a retrieval's overshoot
_FEWEST_CELLS_OF_PACK = 20


def checked(observation: Observation) -> IceMap:
    """Read an observation's map, and refuse it if it cannot be Arctic concentration in percent."""
    ice = observation.read()
    if _surrounds_a_continent(ice, observation):
        raise maps.antarctic(observation.path)
    peak = np.fmax.reduce(ice.siconc, None)
    if 0 < peak < _PACK_ICE:
        has_pack = peak <= LARGEST_FRACTION and (ice.siconc > 0.5).sum() >= _FEWEST_CELLS_OF_PACK
        if has_pack or reaches_the_pole(observation):
            fault = f"has no concentration above {peak:.3g}% in {observation.date}, as if it were a fraction"
            raise InputError(observation.path, fault, "Correct its units: '1' for a fraction, '%' for percent")
    return ice


def has_no_ice(ice: IceMap) -> bool:
    return bool(np.fmax.reduce(ice.siconc, None) == 0)


def reaches_the_pole(observation: Observation) -> bool:
    """Whether the grid takes in the central Arctic, so that a map without ice cannot be true."""
    return bool(np.hypot(abs(observation.x).min(), abs(observation.y).min()) < maps.WIDEST_POLE_HOLE)


def _surrounds_a_continent(ice: IceMap, observation: Observation) -> bool:
    """Whether there is land at the pole and ice on every side of it. The southern grid's axes look like ours."""
    x, y = observation.x, observation.y
    if not ice.land[abs(y).argmin(), abs(x).argmin()] or not ice.land[maps.near_pole(x, y)].all():
        return False
    quarters = (ice.siconc[np.ix_(rows, columns)] for rows in (y < 0, y > 0) for columns in (x < 0, x > 0))
    return all((quarter > 0).any() for quarter in quarters)
