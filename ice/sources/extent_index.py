"""Read the Sea Ice Index (NSIDC G02135): twelve CSV files of monthly extent, or one of daily extent."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import BY_LETTER, Hemisphere
from ice.sources.hemispheres import hemisphere_of_extents, hemisphere_of_seasons, one_hemisphere
from ice.sources.io.tables import Table
from ice.sources.whole_months import is_whole

SUFFIXES = (".csv",)
LARGEST_EXTENT = 30.0  # million km²; the record is 20.2


class Index(NamedTuple):
    """Extent in million km², without the months and days that are missing."""

    monthly: pd.Series  # by month number
    daily: pd.Series  # by date
    hemispheres: dict[Path, Hemisphere | None]  # of each file, where it can be told


def read_index(files: list[Path], daily_files: list[Path] | None = None) -> Index:
    """Read files of one hemisphere. `daily_files` are further ones that must have days, and give `daily`.

    A month that no monthly file has is the mean of its days, if any file has it whole.
    """
    daily_files = daily_files or []
    tables = {path: _table(path) for path in [*files, *daily_files]}
    with_days = [path for path, table in tables.items() if "day" in table.cells]
    for path in daily_files:
        if path not in with_days:
            raise InputError(path, "has months, not days", "Use the Index's file *_seaice_extent_daily_v4.0.csv")
    rows = {path: _rows(table) for path, table in tables.items()}
    hemispheres = {path: _hemisphere(tables[path], own) for path, own in rows.items()}
    one_hemisphere(hemispheres.items())
    monthly = _joined([own for path, own in rows.items() if path not in with_days], "%Y-%m")
    monthly.index = months.from_times(monthly.index)
    of_days = monthly_means(_joined([rows[path] for path in with_days], "%Y-%m-%d"))
    daily = _joined([rows[path] for path in daily_files], "%Y-%m-%d")
    return Index(monthly.combine_first(of_days), daily, hemispheres)


def read_extent_index(files: list[Path]) -> pd.Series:
    """Read monthly extent in million km², by month number."""
    return read_index(files).monthly


def read_daily_extent(files: list[Path]) -> pd.Series:
    """Read daily extent in million km², by date."""
    return read_index([], files).daily


def monthly_means(daily: pd.Series) -> pd.Series:
    """Average a series by date over each month that it has whole, by month number."""
    means = {}
    for month, own in daily.groupby(months.from_times(daily.index)):
        ends_record = own.index[-1] == daily.index[-1]
        if is_whole(month, own.index.day, ends_record) and month not in months.SATELLITE_GAP:
            means[month] = own.mean()
    return pd.Series(means, pd.Index(means, dtype=int), dtype=float)


def _table(path: Path) -> Table:
    table = Table(path, ("year", "mo|month", "extent"))
    table.cells = table.cells[table.cells["year"].str.upper() != "YYYY"]  # the daily file's row of units
    return table


def _hemisphere(table: Table, rows: pd.DataFrame) -> Hemisphere | None:
    """Tell a file's hemisphere from its seasons, or else its column `region`, its name or the size of its extents."""
    letters = table.cells.get("region", pd.Series([""])).str[:1].str.upper()
    letters = letters[letters.isin(BY_LETTER)]
    letter = letters.iloc[0] if len(letters) else table.path.name.upper().partition("_")[0]
    table.refuse("region", letters != letter, "is the other hemisphere than the rows above", "Keep one to a file")
    extent = rows.extent.set_axis(rows.date.dt.month)
    return hemisphere_of_seasons(extent) or BY_LETTER.get(letter) or hemisphere_of_extents(extent)


def _joined(tables: list[pd.DataFrame], date_format: str) -> pd.Series:
    """Join the tables' extents by date. Equal values count once, and unequal ones are refused."""
    if not tables:
        return pd.Series([], pd.DatetimeIndex([], name="date"), float, "extent")
    rows = pd.concat(tables).drop_duplicates(["date", "extent"]).sort_values("date", kind="stable")
    if not (twice := rows[rows.duplicated("date", keep=False)]).empty:
        first, second = twice.head(2).itertuples()
        fault = f"gives {second.extent} for {second.date:{date_format}}, but {first.path} gives {first.extent}"
        raise InputError(second.path, fault, "Keep one version of the Index, with one row for each date")
    return rows.set_index("date").extent


def _rows(table: Table) -> pd.DataFrame:
    """The `date`, `extent` and `path` of each row that has a value. An extent of 0 is a day that was lost."""
    extent = table.measurements("extent")
    table.refuse("extent", extent > LARGEST_EXTENT, "is too large", "Give it in million km²")
    rows = pd.DataFrame({"date": _dates(table), "extent": extent, "path": table.path})[extent > 0]
    if rows.empty:
        raise InputError(table.path, "has no extent above zero", "Download it again, or leave it out")
    return rows


def _dates(table: Table) -> pd.Series:
    parts = {
        "year": table.whole_numbers("year", 1800, 2200),
        "month": table.whole_numbers("mo" if "mo" in table.cells else "month", 1, 12),
        "day": table.whole_numbers("day", 1, 31) if "day" in table.cells else 1,
    }
    dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
    table.refuse("day", dates.isna(), "is not a day of its month")
    return dates
