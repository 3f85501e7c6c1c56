"""Interpolate a user's field onto the cube's grid, from wherever its cells lie."""

import functools
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyproj
import xxhash
from scipy import sparse, spatial

from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.core.grids.regrid import CoverageError, bilinear_from_pole, standard_order, wrap

LONGEST_EDGE = 1.5  # cell diagonals. A triangle with a longer edge bridges a hole in the grid, or a bay in its outline


@dataclass(frozen=True)
class SourceGrid:
    """The centres of a field's cells, in degrees: two axes, or two arrays over its rows and columns."""

    digest: str
    lat: np.ndarray = field(compare=False)
    lon: np.ndarray = field(compare=False)

    @staticmethod
    def at(lat: np.ndarray, lon: np.ndarray) -> "SourceGrid":
        """Return the grid with these centres. Many files on one grid share one copy of it, and of its weights."""
        return _first_copy(
            SourceGrid(f"{lat.shape} {xxhash.xxh3_64_hexdigest(lat.tobytes() + lon.tobytes())}", lat, lon)
        )

    @property
    def hemisphere(self) -> Hemisphere | None:
        """The hemisphere that holds all the cells, if one does."""
        return NORTH if np.nanmin(self.lat) >= 0 else SOUTH if np.nanmax(self.lat) <= 0 else None

    def weights(self, hemisphere: Hemisphere, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        """Return weights of shape (cube's cell, field's cell). A cell that the field does not reach has none."""
        return _weights(self, hemisphere, tuple(x), tuple(y))


@functools.lru_cache(maxsize=8)
def _first_copy(grid: SourceGrid) -> SourceGrid:
    return grid


@functools.lru_cache(maxsize=8)
def _weights(grid: SourceGrid, hemisphere: Hemisphere, x: tuple[float, ...], y: tuple[float, ...]) -> sparse.csr_array:
    lat, lon = grid.lat, grid.lon
    if lat.ndim == 1:
        target = hemisphere.grid(np.array(x), np.array(y))
        with suppress(CoverageError):
            return _from_axes(lat, lon, target.lat.to_numpy().ravel(), target.lon.to_numpy().ravel())
        lon, lat = np.meshgrid(lon, lat)
    return _from_triangles(lat, lon, hemisphere, np.array(x), np.array(y))


def _from_axes(lat: np.ndarray, lon: np.ndarray, to_lat: np.ndarray, to_lon: np.ndarray) -> sparse.csr_array:
    """Interpolate bilinearly from a latitude-longitude grid that circles the pole."""
    rows, columns = standard_order(lat, lon)
    weights, is_reached = bilinear_from_pole(lat[rows], wrap(lon)[columns], to_lat, to_lon)
    ordered = weights.tocoo()
    cells = (rows[:, None] * lon.size + columns).ravel()  # where each cell in standard order lies in the file
    values = ordered.data * is_reached[ordered.row]
    return _matrix(values, ordered.row, cells[ordered.col], (to_lat.size, lat.size * lon.size))


def _from_triangles(
    lat: np.ndarray, lon: np.ndarray, hemisphere: Hemisphere, x: np.ndarray, y: np.ndarray
) -> sparse.csr_array:
    """Interpolate linearly within the Delaunay triangles of the cells' centres, in the plane of the cube's grid."""
    centres = np.stack(pyproj.Proj(hemisphere.crs)(lon, lat), axis=-1)  # (row, column, 2)
    centres[~np.isfinite(centres)] = np.nan
    diagonals = _diagonals(centres).ravel()
    centres = centres.reshape(-1, 2)
    targets = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    shape = len(targets), len(centres)

    margin = np.minimum(2 * diagonals, np.ptp(x))[:, None]
    near = np.flatnonzero(((centres > targets.min(0) - margin) & (centres < targets.max(0) + margin)).all(axis=1))
    if len(near) < 4:
        return sparse.csr_array(shape, dtype=np.float32)
    mesh = spatial.Delaunay(centres[near])
    triangles = mesh.find_simplex(targets)
    corners = near[mesh.simplices[triangles]]  # (target, 3)
    edges = np.linalg.norm(centres[corners] - centres[np.roll(corners, 1, axis=1)], axis=-1)
    is_inside = (triangles >= 0) & (edges.max(axis=1) <= LONGEST_EDGE * diagonals[corners].max(axis=1))

    inside = np.flatnonzero(is_inside)
    transform = mesh.transform[triangles[inside]]
    first_two = np.einsum("tij,tj->ti", transform[:, :2], targets[inside] - transform[:, 2])
    shares = np.column_stack([first_two, 1 - first_two.sum(axis=1)]).clip(min=0)
    return _matrix(shares.ravel(), inside.repeat(3), corners[inside].ravel(), shape)


def _diagonals(centres: np.ndarray) -> np.ndarray:
    """Measure each cell's diagonal, from the distance to its nearer neighbour along the rows and along the columns."""
    sides = []
    for axis in (0, 1):
        before = np.linalg.norm(np.diff(centres, axis=axis, prepend=np.nan), axis=-1)
        after = np.linalg.norm(np.diff(centres, axis=axis, append=np.nan), axis=-1)
        sides.append(np.fmin(before, after))
    return np.hypot(*sides)


def _matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape)
    matrix.eliminate_zeros()
    return matrix
