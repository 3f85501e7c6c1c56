"""One HTML page with its figures inside it. All text is escaped."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.rcsetup
import pandas as pd
from matplotlib.figure import Figure

from ice import __version__

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#999999", "#F0E442"]
_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a model's name may hold a dollar sign
}


@contextmanager
def styled_figure(destination: Path | io.BytesIO, height: float, generated: bool) -> Iterator[Figure]:
    """Yield a figure to draw on, `height` inches high, and then save it as a PNG."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((9, height), layout="constrained")
        yield figure
        if generated:
            figure.suptitle("Generated data", color="#D55E00", x=0.01, ha="left")
        figure.savefig(destination, format="png", dpi=130)


class Page:
    def __init__(self, title: str, generated: bool) -> None:
        self.title, self.generated = title, generated
        self.blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def table(self, table: pd.DataFrame, caption: str, decimals: int = 2) -> None:
        def shown(cell: object) -> str:
            return "" if pd.isna(cell) else f"{cell:z.{decimals}f}" if isinstance(cell, float) else str(cell)

        rows = [list(map(shown, row)) for row in table.itertuples(index=False)]
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
        self.blocks.append({"kind": "table", "text": caption, "columns": list(table), "rows": rows, "numeric": numeric})

    @contextmanager
    def figure(self, caption: str, height: float = 3.6) -> Iterator[Figure]:
        """Yield a figure to draw on, and add it to the page."""
        image = io.BytesIO()
        with styled_figure(image, height, self.generated) as figure:
            yield figure
        self.blocks.append({"kind": "figure", "text": caption, "png": base64.b64encode(image.getvalue()).decode()})

    def write(self, path: Path) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("ice.report", "."), autoescape=True, trim_blocks=True
        )
        path.write_text(templates.get_template("page.html").render(vars(self), version=__version__), encoding="utf-8")
