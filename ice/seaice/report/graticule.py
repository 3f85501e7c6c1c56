"""Place parallels, meridians and their labels on any rectangle of a polar stereographic grid."""

import functools
from dataclasses import dataclass

import numpy as np
import pyproj

from ice.core.grids.polar import Hemisphere

MOST_PARALLELS, MOST_MERIDIANS = 4, 6
_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60)  # degrees
_POINTS = 721  # along each line


@dataclass(frozen=True)
class Label:
    """A label at `x` and `y`, which are shares of the frame. `ha` and `va` keep it inside."""

    x: float
    y: float
    text: str
    ha: str
    va: str


def graticule(hemisphere: Hemisphere, frame: np.ndarray) -> tuple[list[np.ndarray], list[Label]]:
    """Give lines over (point, xy) in metres, and their labels. `frame` is [[left, bottom], [right, top]].

    A meridian is labelled where it leaves the frame, and a parallel on the way from the pole to a corner.
    """
    projection, sign = pyproj.Proj(hemisphere.crs), hemisphere.sign
    unproject = functools.partial(projection, inverse=True)
    corners = np.array([(x, y) for x in frame[:, 0] for y in frame[:, 1]])
    nearest, farthest = np.clip(0, *frame), corners[np.hypot(*corners.T).argmax()]
    highest, lowest = (abs(unproject(*point)[1]) for point in (nearest, farthest))
    middle = unproject(*frame.mean(axis=0))[0]
    turns = (unproject(*corners.T)[0] - middle + 180) % 360 - 180
    west, east = (middle + turns.min(), middle + turns.max()) if nearest.any() else (-180, 180)  # the pole is inside

    def line(lon: np.ndarray | float, lat: np.ndarray | float) -> np.ndarray:
        lon, lat = np.broadcast_arrays(lon, lat)
        return np.column_stack(projection(lon, sign * lat))

    lines, labels = [], []
    parallels = _round_values(lowest, min(highest, 89.9), MOST_PARALLELS)
    diagonal = np.linspace(nearest, farthest if nearest.any() else frame[1], _POINTS)  # in the north, over Siberia
    distances = np.hypot(*diagonal.T)
    for lat in parallels:
        lines.append(line(np.linspace(west, east, _POINTS), lat))
        if (radius := np.hypot(*lines[-1][0])) < distances[-1]:
            labels.append(_label(diagonal[abs(distances - radius).argmin()], frame, f"{lat:g}°{hemisphere.letter}"))
    innermost = highest if nearest.any() else max(parallels, default=highest)
    for lon in _round_values(west, east, MOST_MERIDIANS):
        lines.append(line(lon, np.linspace(innermost, lowest, _POINTS)))
        inside = lines[-1][((lines[-1] >= frame[0]) & (lines[-1] <= frame[1])).all(axis=1)]
        if len(inside):
            labels.insert(0, _label(inside[-1], frame, _longitude(lon)))
    return lines, labels


def _round_values(low: float, high: float, most: int) -> np.ndarray:
    """List the multiples of the finest round step that has at most `most` of them above `low` and up to `high`."""
    choices = (step * np.arange(low // step + 1, high // step + 1) for step in _STEPS)
    return next(values for values in choices if len(values) <= most)


def _longitude(degrees: float) -> str:
    east = round((degrees + 180) % 360 - 180, 6)
    return f"{abs(east):g}°" + ("" if east % 180 == 0 else "E" if east > 0 else "W")


def _label(point: np.ndarray, frame: np.ndarray, text: str) -> Label:
    x, y = ((point - frame[0]) / (frame[1] - frame[0])).clip(0.012, 0.988).tolist()
    ha = "left" if x < 0.12 else "right" if x > 0.88 else "center"
    va = "bottom" if y < 0.05 else "top" if y > 0.95 else "center"
    return Label(x, y, text, ha, va)
