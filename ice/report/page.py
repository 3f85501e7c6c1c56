"""One HTML page with its figures inside it, and a file for each figure and table. All text is escaped."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ice import __version__
from ice.report.figures import styled_figure
from ice.report.tables import csv_bytes, labelled


class Page:
    def __init__(self, title: str, generated: bool) -> None:
        self.title, self.generated = title, generated
        self.blocks: list[dict[str, Any]] = []
        self.files: dict[str, bytes] = {}

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": text})

    def answer(self, text: str) -> None:
        self.blocks.append({"kind": "answer", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def table(self, name: str, table: pd.DataFrame, caption: str, decimals: int = 2) -> None:
        def shown(cell: object) -> str:
            return "" if pd.isna(cell) else f"{cell:z.{decimals}f}" if isinstance(cell, float) else str(cell)

        self.files[f"{name}.csv"] = csv_bytes(labelled(table, self.generated))
        rows = [list(map(shown, row)) for row in table.itertuples(index=False)]
        columns = [(column, pd.api.types.is_numeric_dtype(kind)) for column, kind in table.dtypes.items()]
        self.blocks.append({"kind": "table", "text": caption, "file": f"{name}.csv", "columns": columns, "rows": rows})

    @contextmanager
    def figure(self, name: str, caption: str, height: float = 3.0) -> Iterator[Figure]:
        """Yield a figure to draw on, and add it to the page."""
        with styled_figure(height, self.generated) as (figure, files):
            yield figure
        self.files |= {f"{name}.{kind}": content for kind, content in files.items()}
        png = base64.b64encode(files["png"]).decode()
        self.blocks.append({"kind": "figure", "text": caption, "file": f"{name}.pdf", "png": png})

    def html(self, folder: str) -> str:
        """`folder` is where the files will be."""
        loader = jinja2.PackageLoader("ice.report", ".")
        template = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("page.html")
        return template.render(vars(self), folder=folder, version=__version__)
