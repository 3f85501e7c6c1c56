"""Yearly values of model runs: `model, experiment, member, year`, perhaps `region`, and the value columns."""

import logging
from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.io.tables import Table, without_codes

log = logging.getLogger(__name__)

KEYS = [*Run._fields, "year"]
REGION = "region"
MOST_SERIES = 200  # quantities times regions
_FAR = 5  # a value this many times as far from the median as the next nearer one is no measurement


def read_run_table(path: str | Path) -> xr.DataArray:
    """Read a table of one series: its values over (run, year), named as their column is."""
    series = read_run_tables(path)
    if len(quantities := list(dict.fromkeys(str(one.name) for one in series))) > 1:
        fault = f"has {len(quantities)} value columns ({', '.join(quantities)})"
        raise InputError(path, fault, f"Keep {', '.join(KEYS)} and one more")
    if len(series) > 1:
        raise InputError(path, f"has {len(series)} regions", "Keep one")
    return series[0]


def read_run_tables(path: str | Path) -> list[xr.DataArray]:
    """Read a series over (run, year) for each value column and region. Any region is in the attribute `region`.

    Empty cells and codes such as -9999 are NaN. Columns of remarks are ignored.
    """
    table = Table(Path(path), KEYS)
    others = [column for column in table.cells if column not in (*KEYS, REGION)]
    quantities = [column for column in others if table.cells[column].str.match(r"[-+\u2212]?\.?\d").any()] or others
    if not quantities:
        raise InputError(path, "has 0 value columns", f"Keep {', '.join(KEYS)} and one more")
    runs = map(Run.named, _one_spelling(table.names("model")), table.names("experiment"), table.names("member"))
    keys = pd.DataFrame(runs, table.cells.index).assign(year=table.whole_numbers("year", 0, 9999))
    regions = _one_spelling(table.names(REGION)) if REGION in table.cells else pd.Series("", keys.index)
    if (count := len(quantities) * regions.nunique()) > MOST_SERIES:
        raise InputError(path, f"has {count} series, counting quantities and regions", f"Keep at most {MOST_SERIES}")

    series = []
    for quantity in quantities:
        for region, values in table.numbers(quantity).groupby(regions):
            rows = _checked(table, quantity, keys.loc[values.index].assign(value=without_codes(values)))
            if rows.empty:
                fault = f"has no values under {quantity}" + (f" for {region}" if region else "")
                raise InputError(path, fault, "Check that the file is complete")
            series.append(over_runs_and_years(rows, quantity, str(region) if regions.nunique() > 1 else ""))
    return series


def over_runs_and_years(rows: pd.DataFrame, quantity: str, region: str = "") -> xr.DataArray:
    """Lay out rows of `model, experiment, member, year, value`."""
    wide = rows.pivot(index=list(Run._fields), columns="year", values="value")
    coords = {**run_coords(list(wide.index)), "year": wide.columns.to_numpy()}
    return xr.DataArray(wide.to_numpy(), coords, ("run", "year"), quantity, {REGION: region} if region else {})


def _one_spelling(names: pd.Series) -> pd.Series:
    """Spell each name as it is first spelt, whatever its letter case after that."""
    return names.groupby(names.str.casefold()).transform("first")


def _checked(table: Table, quantity: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a value, each once."""
    for run, count in rows.groupby(list(Run._fields)).value.count().items():
        if not count:
            log.warning("%s: %s has no value under %s", table.path, " ".join(run), quantity)
    rows = rows.dropna().drop_duplicates()
    table.refuse("year", rows.duplicated(KEYS), "is there twice for one run, with different values")
    # A very warm run may end far above the rest, but it gets there in steps.
    low, middle, high = rows.value.quantile([0.05, 0.5, 0.95])
    distances = (rows.value - middle).abs().sort_values()
    is_far = (distances > _FAR * distances.shift().clip(lower=high - low)).cummax()
    if low < high:
        remedy = "Correct it, or empty the cell if it stands for a missing value"
        table.refuse(quantity, is_far, "is far from all other values", remedy)
    return rows


def run_coords(runs: list[Run]) -> dict[str, tuple]:
    """`model`, `experiment` and `member` along `run`."""
    return {
        field: ("run", [run[place] for run in runs], {"long_name": field}) for place, field in enumerate(Run._fields)
    }


def runs_of(data: xr.DataArray | xr.Dataset) -> list[Run]:
    return [Run(*names) for names in zip(*(data[field].to_numpy().tolist() for field in Run._fields), strict=True)]
