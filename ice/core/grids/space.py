"""Where a predictor's values lie: on a latitude-longitude grid, or in named regions."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ice.core.grids.regrid import SAME_DEGREES, CoverageError, bilinear

GREENLAND_REGION = "GIC"  # of the IPCC AR6 reference regions
GREENLAND_LAT, GREENLAND_LON = (60, 85), (300, 340)


@dataclass(frozen=True, eq=False)
class Grid:
    """Ascending latitudes and longitudes from 0. Values are flattened by rows."""

    lat: np.ndarray
    lon: np.ndarray

    @property
    def coords(self) -> dict[str, list]:
        return {"lat": self.lat.tolist(), "lon": self.lon.tolist()}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lat.size, self.lon.size

    @property
    def outline(self) -> "Grid":
        """Its first and last rows. A grid that spans them spans this one."""
        return Grid(self.lat[[0, -1]], self.lon)

    def __hash__(self) -> int:
        return hash((self.lat.tobytes(), self.lon.tobytes()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and np.array_equal(self.lat, other.lat) and np.array_equal(self.lon, other.lon)

    def matches(self, other: "Grid") -> bool:
        pairs = (self.lat, other.lat), (self.lon, other.lon)
        return self.shape == other.shape and all(np.allclose(*pair, rtol=0, atol=SAME_DEGREES) for pair in pairs)

    def onto(self, target: "Space") -> sparse.csr_array:
        """The matrix that takes values from here to `target`."""
        if isinstance(target, RegionsOrGrid):
            target = target.grid
        if not isinstance(target, Grid):
            raise CoverageError("it is on a grid, and the network takes regions")
        return bilinear(self.lat, self.lon, *np.meshgrid(target.lat, target.lon, indexing="ij"))

    def area_weights(self) -> np.ndarray:
        """Each cell's share of the area."""
        steps = np.diff(self.lat) if self.lat.size > 1 else np.ones(1)
        edges = np.concatenate([self.lat[:1] - steps[0] / 2, self.lat[:-1] + steps / 2, self.lat[-1:] + steps[-1] / 2])
        bands = np.diff(np.sin(np.deg2rad(edges.clip(-90, 90))))
        return np.repeat(bands / bands.sum(), self.lon.size) / self.lon.size

    def greenland_weights(self) -> np.ndarray:
        """The weights of the area mean over 60-85°N, 60-20°W, or of the nearest cell if none lies there."""
        lat, lon = np.meshgrid(self.lat, self.lon, indexing="ij")
        off_lon = (lon - np.mean(GREENLAND_LON) + 180) % 360 - 180
        distance = np.hypot(lat - lat.clip(*GREENLAND_LAT), (abs(off_lon) - np.ptp(GREENLAND_LON) / 2).clip(0)).ravel()
        weights = self.area_weights() * (distance <= distance.min() + SAME_DEGREES)
        return weights / weights.sum()


@dataclass(frozen=True)
class Regions:
    names: tuple[str, ...]

    @property
    def coords(self) -> dict[str, list]:
        return {"region": list(self.names)}

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names),)

    def onto(self, target: "Space") -> sparse.csr_array:
        """The matrix that picks the regions of `target`, by name."""
        if not isinstance(target, Regions):
            raise CoverageError("it has regions, and a grid is needed")
        if lacking := [name for name in target.names if name not in self.names]:
            raise CoverageError(f"it lacks the regions {', '.join(lacking[:5])}")
        return sparse.csr_array(np.equal.outer(target.names, self.names).astype(float))

    def area_weights(self) -> np.ndarray:
        """Regions count alike."""
        return np.full(len(self.names), 1 / len(self.names))

    def greenland_weights(self) -> np.ndarray:
        """Region GIC, or the mean of all regions if they are another set, such as Greenland's basins."""
        is_greenland = np.equal(self.names, GREENLAND_REGION)
        return is_greenland.astype(float) if is_greenland.any() else self.area_weights()


@dataclass(frozen=True)
class RegionsOrGrid(Regions):
    """What a network takes whose first layer is given twice: on regions, and spread over the cells of a grid."""

    grid: Grid

    @property
    def coords(self) -> dict[str, list]:
        return super().coords | self.grid.coords


Space = Grid | Regions
