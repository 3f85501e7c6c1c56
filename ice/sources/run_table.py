"""Yearly values of model runs: `model, experiment, member, year` and one value column."""

from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.io.tables import Table

KEYS = [*Run._fields, "year"]
_MISSING_CODES = (-999.0, -999.9, -9999.0, -9999.9, -99999.0)


def read_run_table(path: str | Path) -> xr.DataArray:
    """The values over (run, year), named as their column is. Empty cells and codes such as -9999 are NaN.

    Columns of remarks are ignored.
    """
    table = Table(Path(path), KEYS)
    others = [column for column in table.cells if column not in KEYS]
    others = [column for column in others if table.cells[column].str.match(r"[-+\u2212]?\.?\d").any()] or others
    if len(others) != 1:
        fault = f"has {len(others)} value columns" + (f" ({', '.join(others)})" if others else "")
        raise InputError(path, fault, f"Keep {', '.join(KEYS)} and one more")
    values = table.numbers(others[0])
    values = values.mask(values.isin(_MISSING_CODES) | (values.abs() >= 1e20))

    first_spelling: dict[str, str] = {}
    models = table.names("model").map(lambda name: first_spelling.setdefault(name.casefold(), name))
    runs = map(Run.named, models, table.names("experiment"), table.names("member"))
    rows = pd.DataFrame(runs, table.cells.index).assign(year=table.whole_numbers("year", 0, 9999), value=values)
    rows = rows.dropna().drop_duplicates()
    table.refuse("year", rows.duplicated(KEYS), "is there twice for one run, with different values")
    if rows.empty:
        raise InputError(path, f"has no values under {others[0]}", "Check that the file is complete")

    wide = rows.pivot(index=list(Run._fields), columns="year", values="value")
    return xr.DataArray(
        wide.to_numpy(),
        {**run_coords(list(wide.index)), "year": wide.columns.to_numpy()},
        ("run", "year"),
        others[0],
    )


def run_coords(runs: list[Run]) -> dict[str, tuple]:
    """`model`, `experiment` and `member` along `run`."""
    return {
        field: ("run", [run[place] for run in runs], {"long_name": field}) for place, field in enumerate(Run._fields)
    }


def runs_of(data: xr.DataArray | xr.Dataset) -> list[Run]:
    return [Run(*names) for names in zip(*(data[field].to_numpy().tolist() for field in Run._fields), strict=True)]
