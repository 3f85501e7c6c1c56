"""Bilinear interpolation as one sparse matrix."""

import functools
import math

import numpy as np
from scipy import ndimage, sparse

SAME_DEGREES = 1e-3  # coordinates that differ by less are the same
WIDEST_POLAR_MARGIN = 23.0  # degrees between a coarse global grid's last row and the pole


class CoverageError(ValueError):
    """The source grid does not span the target."""


def standard_order(lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices that give ascending latitudes, and ascending longitudes from 0 with no meridian twice."""
    wrapped = wrap(lon)
    columns = np.argsort(wrapped, kind="stable")
    return np.argsort(lat), columns[np.diff(wrapped[columns], prepend=-np.inf) > SAME_DEGREES]


def wrap(lon: np.ndarray) -> np.ndarray:
    """Longitudes from 0 to 360, with a hair below 0 left there."""
    return (np.asarray(lon, float) + SAME_DEGREES) % 360 - SAME_DEGREES


def bilinear(lat: np.ndarray, lon: np.ndarray, to_lat: np.ndarray, to_lon: np.ndarray) -> sparse.csr_array:
    """Weights of shape (point, cell), from a grid in standard order, flattened by rows, to any points.

    A grid that circles the globe has no seam. Between its last row and the pole, that row's values hold.
    """
    return _matrix(
        *_along_latitude(lat, np.ravel(to_lat)), *_along_longitude(lon, np.ravel(to_lon)), lat.size, lon.size
    )


def bilinear_from_pole(
    lat: np.ndarray, lon: np.ndarray, to_lat: np.ndarray, to_lon: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Give `bilinear` weights to points around one pole, and mark those that the grid reaches.

    A point nearer the equator than the grid's edge has the weights of that edge.
    """
    within = to_lat.clip(min=lat[0]) if to_lat.mean() > 0 else to_lat.clip(max=lat[-1])
    return bilinear(lat, lon, within, to_lon), within == to_lat


def bilinear_in_plane(y: np.ndarray, x: np.ndarray, to_y: np.ndarray, to_x: np.ndarray) -> sparse.csr_array:
    """The same on a projected grid, whose axes run either way. A point beyond it has no weights."""

    def along(axis: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sign = np.sign(axis[-1] - axis[0])
        indices, weights = _neighbours(sign * axis, sign * points)
        return indices, weights * ((points >= axis.min()) & (points <= axis.max()))[:, None]

    return _matrix(*along(y, np.ravel(to_y)), *along(x, np.ravel(to_x)), y.size, x.size)


def mean_of_known(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Interpolate from the neighbours that have a value, so that NaN does not spread along a coast."""
    known = ~np.isnan(values)
    if known.all():
        return weights @ values
    with np.errstate(invalid="ignore"):
        return (weights @ np.where(known, values, 0)) / (weights @ known)


def _matrix(
    rows: np.ndarray, up: np.ndarray, columns: np.ndarray, across: np.ndarray, height: int, width: int
) -> sparse.csr_array:
    cells = rows[:, :, None] * width + columns[:, None, :]  # (point, 2, 2)
    weights = up[:, :, None] * across[:, None, :]
    points = np.repeat(np.arange(len(rows), dtype=np.int32), 4)
    matrix = sparse.csr_array((weights.ravel(), (points, cells.ravel().astype(np.int32))), (len(rows), height * width))
    matrix.eliminate_zeros()
    return matrix


def fill_from_nearest(values: np.ndarray) -> np.ndarray:
    """A map with each NaN replaced by the value of the nearest cell that has one."""
    return values.take(_nearest_known(np.packbits(np.isnan(values)).tobytes(), values.shape))


@functools.lru_cache(maxsize=4)  # one map after another has the same gaps
def _nearest_known(gaps: bytes, shape: tuple[int, ...]) -> np.ndarray:
    is_gap = np.unpackbits(np.frombuffer(gaps, np.uint8), count=math.prod(shape)).reshape(shape)
    return np.ravel_multi_index(
        ndimage.distance_transform_edt(is_gap, return_distances=False, return_indices=True), shape
    )


def _along_latitude(lat: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    margin = min(1.5 * np.diff(lat).max(initial=0), WIDEST_POLAR_MARGIN)
    south = -90 if lat[0] - margin <= -90 else lat[0]
    north = 90 if lat[-1] + margin >= 90 else lat[-1]
    if points.min() < south - SAME_DEGREES or points.max() > north + SAME_DEGREES:
        raise CoverageError(
            f"its latitudes run from {lat[0]:g} to {lat[-1]:g}, and {points.min():g} to {points.max():g} are needed"
        )
    return _neighbours(lat, points)


def _along_longitude(lon: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = np.diff(lon, append=lon[0] + 360)
    first = (gaps.argmax() + 1) % lon.size  # a regional grid begins after its one wide gap
    closes = lon.size > 2 and gaps.max() < 1.5 * np.sort(gaps)[-2]
    steps = first + np.arange(lon.size + closes)
    axis = lon[steps % lon.size] + 360 * (steps // lon.size)
    points = axis[0] + wrap(points - axis[0])
    if points.max() > axis[-1] + SAME_DEGREES:
        raise CoverageError(f"its longitudes run only from {axis[0]:g} to {axis[-1] % 360:g} east")
    indices, weights = _neighbours(axis, points)
    return steps[indices] % lon.size, weights


def _neighbours(axis: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the indices of the two values of `axis` around it, and their weights."""
    position = np.interp(points, axis, np.arange(axis.size))
    low = position.astype(int)
    share = position - low
    return np.stack([low, np.minimum(low + 1, axis.size - 1)], 1), np.stack([1 - share, share], 1)
