"""Lay maps out in rows, with a colour bar under each group of them and one legend below.

The maps' shape is known beforehand, so they are placed by arithmetic, more quickly than by a layout engine.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ice.report.figures import COLOUR_BAR, WIDTH
from ice.seaice.report.maps import Basemap, Edges, Scale, edge_key

# All in inches.
_TOP, _SIDE, _GAP, _TITLE, _BAR, _LEGEND_LINE = 0.18, 0.1, 0.07, 0.2, 0.45, 0.17
_TALLEST_MAP, _LONGEST_BAR = 3.6, 3.0
_LEGEND_COLUMNS = 3


@dataclass(frozen=True)
class Panel:
    """One map of the whole grid, over (y, x)."""

    title: str
    values: np.ndarray
    edges: Edges = field(default_factory=dict)
    ice: np.ndarray | None = None  # any that the crop must hold, besides that inside the edges


@dataclass(frozen=True)
class Group:
    """Maps that share a colour bar."""

    scale: Scale
    panels: Sequence[Panel]
    room_after: int = 0  # columns for a next group that belongs beside it


class MapSheet:
    """Groups of maps, `columns` to a row. All are cropped alike, to the ice of any of them."""

    def __init__(self, ocean: xr.DataArray, groups: Sequence[Group], columns: int, keys: Sequence[Artist] = ()) -> None:
        panels = [panel for group in groups for panel in group.panels]
        edges = [edge for panel in panels for edge in panel.edges.items()]
        ice = [*(margin >= 0 for _, margin in edges), *(panel.ice for panel in panels if panel.ice is not None)]
        self.basemap = Basemap(ocean, np.any(ice, axis=0))
        self.keys = [*map(edge_key, dict(edges)), *keys]
        self.columns, self.rows = columns, _in_rows(groups, columns)
        self.slot = (WIDTH - 2 * _SIDE + _GAP) / columns
        self.map_height = min(_TALLEST_MAP, (self.slot - _GAP) * self.basemap.aspect)
        legend = _LEGEND_LINE * math.ceil(len(self.keys) / _LEGEND_COLUMNS) + _GAP
        self.height = _TOP + sum(map(self._row_height, self.rows)) + legend

    def draw(self, figure: Figure) -> None:
        """Fill the top `height` inches of a figure."""
        figure.set_layout_engine("none")
        top = _TOP
        for row in self.rows:
            first = (self.columns - sum(min(len(group.panels), self.columns) for group in row)) / 2
            for group in row:
                self._draw_group(figure, group, _SIDE + first * self.slot, top, labelled=group is row[0])
                first += len(group.panels)
            top += self._row_height(row)
        anchor = 0.5, 1 - top / figure.get_figheight()
        figure.legend(handles=self.keys, loc="upper center", bbox_to_anchor=anchor, ncols=_LEGEND_COLUMNS, borderpad=0)

    def _row_height(self, row: Sequence[Group]) -> float:
        return math.ceil(len(row[0].panels) / self.columns) * (_TITLE + self.map_height) + _BAR

    def _draw_group(self, figure: Figure, group: Group, left: float, top: float, labelled: bool) -> None:
        for place, panel in enumerate(group.panels):
            line, column = divmod(place, self.columns)
            bottom = top + (line + 1) * (_TITLE + self.map_height)
            axes = axes_at(figure, left + column * self.slot, bottom, self.slot - _GAP, self.map_height)
            image = self.basemap.draw(axes, panel.values, group.scale, panel.edges, labelled and column == 0)
            axes.set_title(panel.title)
        width = min(len(group.panels), self.columns) * self.slot - _GAP
        length = min(_LONGEST_BAR, 0.88 * width)
        bar = axes_at(figure, left + (width - length) / 2, bottom + 0.12, length, 0.06)
        figure.colorbar(image, bar, orientation="horizontal", **group.scale.bar).outline.set_linewidth(0.4)
        bar.set_label(COLOUR_BAR)
        bar.set_xlabel(group.scale.label, fontsize=7, labelpad=1)
        bar.tick_params(labelsize=7, length=2, pad=1)


def axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add axes by inches, with `bottom` measured down from the figure's top."""
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - bottom / down, width / across, height / down))


def _in_rows(groups: Sequence[Group], columns: int) -> list[list[Group]]:
    """Put groups side by side while they fit. One that is wider than a row wraps, and has its lines to itself."""
    rows: list[list[Group]] = []
    for group in groups:
        if rows and sum(len(one.panels) for one in (*rows[-1], group)) + group.room_after <= columns:
            rows[-1].append(group)
        else:
            rows.append([group])
    return rows
