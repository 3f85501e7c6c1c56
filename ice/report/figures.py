"""The look of every figure, and its files."""

import importlib.resources
import io
import itertools
import json
import string
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.rcsetup
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#999999", "#F0E442"]
WIDTH = 7.2  # inches: two columns of a journal
COLOUR_BAR = "<colorbar>"  # the label of axes that hold one, which get no letter
_DOTS_PER_INCH = {"png": 200, "pdf": 300}
_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a model's name may hold a dollar sign
}


@contextmanager
def styled_figure(height: float, generated: bool) -> Iterator[tuple[Figure, dict[str, bytes]]]:
    """Yield a figure to draw on, `height` inches high, and a mapping that afterwards holds its PNG and PDF."""
    files: dict[str, bytes] = {}
    with matplotlib.rc_context(_STYLE):
        figure = Figure((WIDTH, height), layout="constrained")
        FigureCanvasAgg(figure)  # without one, each measuring of a text sets up a new renderer
        yield figure, files
        _letter_panels(figure)
        if generated:
            top = None if figure.get_constrained_layout() else 1 - 0.03 / height  # a layout places it by itself
            figure.suptitle("Generated data", color=COLOURS[3], x=0.01, y=top, ha="left")
        for kind, dpi in _DOTS_PER_INCH.items():
            figure.savefig(image := io.BytesIO(), format=kind, dpi=dpi)
            figure.set_layout_engine("none")  # once is enough, and it is half of the work
            files[kind] = image.getvalue()


def _letter_panels(figure: Figure) -> None:
    panels = [axes for axes in figure.axes if axes.get_label() != COLOUR_BAR]
    letters = (letter * times for times in itertools.count(1) for letter in string.ascii_lowercase)
    for axes, letter in zip(panels if len(panels) > 1 else [], letters, strict=False):
        title, colour = axes.get_title(), axes.title.get_color()
        axes.set_title("")
        axes.set_title(f"({letter}) {title}", loc="left", color=colour, pad=3)


def draw_coasts(axes: Axes) -> None:
    """Draw the world's coasts on axes in degrees east from -180, and degrees north."""
    coasts = json.loads(importlib.resources.files("ice.report").joinpath("coasts.json").read_bytes())
    axes.add_collection(LineCollection(coasts["lines"], colors="0.2", linewidths=0.3), autolim=False)
