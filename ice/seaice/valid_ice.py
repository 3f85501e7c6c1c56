"""Tell sea ice from lake ice and from the false ice that land spills into a radiometer's view of the coast.

The rule needs only the land mask and the maps up to the start, so it holds on any grid and in both hemispheres.
"""

import numpy as np
import xarray as xr
from scipy import ndimage

from ice.seaice.extent import ICE_EDGE
from ice.seaice.record import Record, recent_years

FOOTPRINT_METRES = 25_000  # the standard deviation of a Gaussian about as wide as a radiometer's 19 GHz footprint
COASTAL_SHARE = 0.02  # of land in the footprint; with less, a cell is offshore
REACH_METRES = 75_000  # ice on the coast is believed this far from ice that land cannot explain
INLAND_METRES, INLAND_CELLS = 75_000, 3  # water that is nearer to the sea is a fjord or strait that the grid has closed
LARGEST_LAKE_KM2 = 200_000


class ValidIce:
    """Where a map may show sea ice, judged from `past`."""

    def __init__(self, past: Record) -> None:
        cube = past.cube
        water = cube.ocean.to_numpy()
        self._past = past
        self._spacing = abs(float(cube.y[1] - cube.y[0])), abs(float(cube.x[1] - cube.x[0]))
        self.lakes = self._find_lakes(water, cube.cell_area.to_numpy())
        self.sea = water & ~self.lakes

        footprint = FOOTPRINT_METRES / np.array(self._spacing)
        land_share = ndimage.gaussian_filter((~water).astype(np.float32), footprint, mode="nearest")
        self.coast = self.sea & (land_share > COASTAL_SHARE)
        # What a cell would read if its water were at the ice edge, and all the land in view passed for solid ice.
        self._beyond_doubt = ICE_EDGE + (100 - ICE_EDGE) * land_share

    def false_coast(self, month: int, siconc: np.ndarray) -> np.ndarray:
        """Find the coastal cells whose ice cannot be believed in `siconc`, which is a map or forecast of `month`.

        They have no ice beyond doubt within reach, neither in that map nor in the same month of ten years before.
        """
        most = siconc
        for earlier in self._past.observed.intersection(recent_years(month)):
            most = np.fmax(most, self._past.read("siconc_filled", earlier))
        return self.coast & (self._distance_to(self.sea & (most >= self._beyond_doubt)) > REACH_METRES)

    def cleaned(self, values: np.ndarray, false_coast: np.ndarray) -> np.ndarray:
        """Give maps of concentration or of the chance of ice that are NaN on land and lakes, and 0 on `false_coast`."""
        return np.where(self.sea, np.where(false_coast, 0, values), np.nan).astype(np.float32)

    def surface_type(self, dims: tuple[str, ...], false_coast: np.ndarray) -> xr.Variable:
        """Describe, as CF flags, what was done to each cell of the cleaned maps."""
        pole_hole = self._past.read("pole_hole", self._past.last)
        cells = {
            "land": ~(self.sea | self.lakes),
            "lake": self.lakes,
            "coast_cleared_of_false_ice": false_coast,
            "filled_pole_hole": pole_hole,
        }
        codes = np.arange(len(cells) + 1, dtype=np.int8)
        about = {"long_name": "surface type", "flag_values": codes, "flag_meanings": " ".join(["sea", *cells])}
        flags = np.select(list(cells.values()), list(codes[1:])).astype(np.int8)
        return xr.Variable(dims, flags, {**about, "grid_mapping": "crs"}, {"zlib": True})

    def _find_lakes(self, water: np.ndarray, cell_area: np.ndarray) -> np.ndarray:
        """Find the bodies of water that lie inland. One that the grid's border cuts may go on, so it counts as sea."""
        bodies, _ = ndimage.label(water, np.ones((3, 3)))
        areas = np.bincount(bodies[water], cell_area[water])
        on_border = np.concatenate([bodies[0], bodies[-1], bodies[:, 0], bodies[:, -1]])
        seas = [areas.argmax(), *np.flatnonzero(areas > LARGEST_LAKE_KM2), *on_border]
        inland = max(INLAND_METRES, INLAND_CELLS * min(self._spacing))
        near_sea = self._distance_to(water & np.isin(bodies, seas)) < inland
        return water & ~np.isin(bodies, bodies[near_sea])

    def _distance_to(self, cells: np.ndarray) -> np.ndarray:
        """Give each cell's distance in metres to the nearest of `cells`."""
        return ndimage.distance_transform_edt(~cells, self._spacing) if cells.any() else np.full(cells.shape, np.inf)
