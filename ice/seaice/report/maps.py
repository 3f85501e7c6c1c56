"""Draw maps of the ice in the grid's own x and y: cropped to the ice, with coasts, a graticule and ice edges."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import contourpy
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox
from scipy import ndimage

from ice.core.grids.polar import hemisphere_of
from ice.seaice.extent import ICE_EDGE
from ice.seaice.record import Record
from ice.seaice.report.graticule import graticule

LAND = "#D8D0C2"
MARGIN = 0.05  # around the ice, as a share of its longer side
SPECK_METRES = 100_000  # narrower ice does not widen the crop, as most of it is false ice along coasts
FORECAST_EDGE, OBSERVED_EDGE, TEN_YEAR_EDGE = "Forecast ice edge", "Observed ice edge", "Ten-year median ice edge"
_EDGE_STYLES: dict[str, dict[str, Any]] = {
    TEN_YEAR_EDGE: {"color": "#E0369A", "linewidth": 0.7, "linestyle": (0, (2.5, 1))},
    OBSERVED_EDGE: {"color": "black", "linewidth": 0.5, "path_effects": [withStroke(linewidth=1, foreground="white")]},
    FORECAST_EDGE: {"color": "#F0A500", "linewidth": 0.7},
}
_BEHIND_LABELS = {"boxstyle": "square,pad=0.08", "facecolor": "white", "alpha": 0.75, "linewidth": 0}

Edges = Mapping[str, np.ndarray]  # for each kind of edge, a map that is zero along it and positive on the ice


@dataclass(frozen=True)
class Scale:
    """How values are coloured, and what the colour bar says. `bar` has further arguments for that."""

    label: str
    cmap: Any
    low: float
    high: float
    bar: Mapping[str, Any] = field(default_factory=dict)


CONCENTRATION = Scale("Concentration (%)", "Blues_r", 0, 100)
PROBABILITY = Scale("Chance of 15% ice or more", "bone", 0, 1)


def difference(label: str) -> Scale:
    """Give the scale for a difference of concentrations."""
    return Scale(f"{label} (percentage points)", "RdBu", -50, 50, {"extend": "both"})


def forecast_edge(forecast: xr.Dataset) -> Edges:
    """Give one forecast map's edge, as it is scored."""
    margin = forecast.probability - 0.5 if "probability" in forecast else forecast.siconc - ICE_EDGE
    return {FORECAST_EDGE: margin.to_numpy()}


def observed_edge(record: Record, month: int) -> Edges:
    """Give the 15% contour of an observed month."""
    return {OBSERVED_EDGE: record.read("siconc_filled", month) - ICE_EDGE}


def ten_year_edge(record: Record, month: int) -> Edges:
    """Give the edge of the cells that had ice in at least half of the ten years before, if the record has any."""
    return {TEN_YEAR_EDGE: record.recent_frequency(month) - 0.499} if record.has_recent_mean(month) else {}


class Basemap:
    """The part of a grid that holds `ice(y, x)`. Its coasts and graticule are found once, for any number of maps."""

    def __init__(self, ocean: xr.DataArray, ice: np.ndarray) -> None:
        self._steps = np.array([float(ocean[axis][1] - ocean[axis][0]) for axis in "xy"])
        self._crop = _around(ice & ocean.to_numpy(), abs(self._steps[::-1]))
        self._ocean = ocean.to_numpy()[self._crop]
        self._x, self._y = ocean.x.to_numpy()[self._crop[1]], ocean.y.to_numpy()[self._crop[0]]
        first, last = np.array([self._x[[0, -1]], self._y[[0, -1]]]).T
        self._corners = np.array([first - self._steps / 2, last + self._steps / 2])
        self.frame = np.sort(self._corners, axis=0)
        self._coasts = self._contours(self._ocean - 0.5)
        self._graticule, self._labels = graticule(hemisphere_of(ocean), self.frame)

    @property
    def aspect(self) -> float:
        """Its height over its width."""
        width, height = self.frame[1] - self.frame[0]
        return float(height / width)

    def draw(self, axes: Axes, values: np.ndarray, scale: Scale, edges: Edges, labelled: bool = True) -> AxesImage:
        """Draw a map of the whole grid. What is NaN takes the colour of land."""
        shown = np.where(self._ocean, values[self._crop], np.nan)
        extent = self._corners.T.ravel().tolist()
        image = axes.imshow(
            shown, scale.cmap, vmin=scale.low, vmax=scale.high, origin="lower", extent=extent, interpolation="none"
        )
        axes.set(xlim=self.frame[:, 0], ylim=self.frame[:, 1], facecolor=LAND)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_visible(False)
        axes.spines[:].set(visible=True, linewidth=0.4)
        axes.add_collection(LineCollection(self._graticule, color="0.55", linewidth=0.3), autolim=False)
        axes.add_line(_joined(self._coasts, color="0.3", linewidth=0.25))
        for name in (name for name in _EDGE_STYLES if name in edges):
            lines = self._contours(np.where(self._ocean, edges[name][self._crop], np.nan))
            axes.add_line(_joined(lines, **_EDGE_STYLES[name]))
        if labelled:
            self._write_labels(axes)
        return image

    def _contours(self, values: np.ndarray) -> list[np.ndarray]:
        generator = contourpy.contour_generator(self._x, self._y, values, line_type="Separate")
        return cast("list[np.ndarray]", generator.lines(0))

    def _write_labels(self, axes: Axes) -> None:
        """Label the graticule, but for a label that would touch an earlier one."""
        axes.apply_aspect()
        taken: list[Bbox] = []
        for label in self._labels:
            placing: dict[str, Any] = {"ha": label.ha, "va": label.va, "transform": axes.transAxes, "in_layout": False}
            text = axes.text(label.x, label.y, label.text, fontsize=6, bbox=_BEHIND_LABELS, **placing)
            if (box := text.get_window_extent()).count_overlaps(taken):
                text.remove()
            else:
                taken.append(box)


def _around(ice: np.ndarray, steps: np.ndarray) -> tuple[slice, slice]:
    """Give the rows and columns around the ice, which are all if there is none. `steps` are their sizes in metres."""
    solid = ndimage.minimum_filter(ice, np.maximum(1, SPECK_METRES // steps).astype(int))
    cells = np.argwhere(solid if solid.any() else ice)
    if not len(cells):
        return slice(None), slice(None)
    first, last = cells.min(axis=0), cells.max(axis=0)
    margin = np.ceil((SPECK_METRES + MARGIN * ((last - first) * steps).max()) / steps).astype(int)
    rows, columns = map(slice, np.maximum(first - margin, 0), last + margin + 1)
    return rows, columns


def _joined(lines: Sequence[np.ndarray], **style: Any) -> Line2D:
    """Make one artist of many lines, which is much quicker to draw than a collection."""
    gap = np.full((1, 2), np.nan)
    return Line2D(*np.concatenate([gap, *itertools.chain(*((line, gap) for line in lines))]).T, **style)


def edge_key(name: str) -> Artist:
    """Give an edge's entry in a legend."""
    return Line2D([], [], label=name, **{**_EDGE_STYLES[name], "linewidth": 1})
