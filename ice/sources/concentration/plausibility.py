"""Tell from a map's values that it was lost, is in other units than its file says, or shows the wrong hemisphere."""

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH
from ice.sources.concentration.maps import IceMap, Observation
from ice.sources.hemispheres import hemisphere_of_seasons

_PACK_ICE = 15.0  # percent; each hemisphere has always had more somewhere
LARGEST_FRACTION = 1.2  # with room for a retrieval's overshoot
_FEWEST_CELLS_OF_PACK = 20
_AROUND_ANTARCTICA = 2_000_000  # metres from the pole, on every side; they take in the Weddell Sea's perennial ice
_MAPS_OF_A_SEASON = 3


def checked(observation: Observation) -> IceMap:
    """Read an observation's map, and refuse it if it cannot be its hemisphere's concentration in percent."""
    ice = observation.read()
    if observation.hemisphere == NORTH and _surrounds_a_continent(ice, observation):
        raise _unnamed_antarctic(observation, "land at the pole with ice all round it")
    peak = np.fmax.reduce(ice.siconc, None)
    if 0 < peak < _PACK_ICE:
        has_pack = peak <= LARGEST_FRACTION and (ice.siconc > 0.5).sum() >= _FEWEST_CELLS_OF_PACK
        if has_pack or always_has_ice(observation):
            fault = f"has no concentration above {peak:.3g}% in {observation.date}, as if it were a fraction"
            raise InputError(observation.path, fault, "Correct its units: '1' for a fraction, '%' for percent")
    return ice


def has_no_ice(ice: IceMap) -> bool:
    return bool(np.fmax.reduce(ice.siconc, None) == 0)


def always_has_ice(observation: Observation) -> bool:
    """Whether the grid takes in the central Arctic or the Antarctic's coast, so that a map without ice is false."""
    if observation.hemisphere == SOUTH:
        return all(min(-axis.min(), axis.max()) > _AROUND_ANTARCTICA for axis in (observation.x, observation.y))
    return bool(observation.placement.near_pole.any())


def check_seasons(observations: list[Observation]) -> None:
    """Refuse maps that were taken for the Arctic's, as they name no projection, but have the Antarctic's seasons."""
    assumed = [one for one in observations if one.placement.is_assumed]
    chosen = []
    for month in (NORTH.minimum_month, SOUTH.minimum_month):
        chosen += [one for one in assumed if months.calendar(one.month) == month][:_MAPS_OF_A_SEASON]
    ice = pd.Series([np.nansum(one.read().siconc) for one in chosen], [months.calendar(one.month) for one in chosen])
    if hemisphere_of_seasons(ice.groupby(level=0).max()) == SOUTH:  # the most, as a map may have been lost
        raise _unnamed_antarctic(assumed[0], "far less ice in February than in September")


def _unnamed_antarctic(observation: Observation, sign: str) -> InputError:
    fault = f"has {sign}, as the Antarctic has, but does not name the southern projection"
    return InputError(observation.path, fault, f"Give it a CF grid mapping, or the attribute crs = '{SOUTH.crs}'")


def _surrounds_a_continent(ice: IceMap, observation: Observation) -> bool:
    """Whether there is land at the pole and ice on every side of it. The two grids' axes look alike."""
    x, y = observation.x, observation.y
    if not ice.land[abs(y).argmin(), abs(x).argmin()] or not ice.land[observation.placement.near_pole].all():
        return False
    quarters = (ice.siconc[np.ix_(rows, columns)] for rows in (y < 0, y > 0) for columns in (x < 0, x > 0))
    return all((quarter > 0).any() for quarter in quarters)
