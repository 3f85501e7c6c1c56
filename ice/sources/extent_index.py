"""Read the Sea Ice Index (NSIDC G02135): twelve CSV files of monthly extent, or one of daily extent."""

from pathlib import Path

import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.tables import Table
from ice.sources.whole_months import is_whole

SUFFIXES = (".csv",)
LARGEST_EXTENT = 30.0  # million km²; the record is 16.3
_USE_THE_NORTH = "Use the northern files, named N_*"


def read_extent_index(files: list[Path]) -> pd.Series:
    """Read monthly extent in million km², by month number, leaving out the months that are missing.

    A month that no monthly file has is the mean of its days, if a daily file has it whole.
    """
    tables = [_table(path) for path in files]
    monthly = _joined([table for table in tables if "day" not in table.cells], "%Y-%m")
    daily = _joined([table for table in tables if "day" in table.cells], "%Y-%m-%d")
    monthly.index = months.from_times(monthly.index)
    return monthly.combine_first(monthly_means(daily))


def read_daily_extent(files: list[Path]) -> pd.Series:
    """Read daily extent in million km², by date, leaving out the days that are missing."""
    tables = [_table(path) for path in files]
    for table in tables:
        if "day" not in table.cells:
            raise InputError(table.path, "has months, not days", "Use N_seaice_extent_daily_v4.0.csv")
    return _joined(tables, "%Y-%m-%d")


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
    if "region" in table.cells:
        table.refuse("region", table.cells["region"].str.upper() == "S", "is the Antarctic", _USE_THE_NORTH)
    return table


def _joined(tables: list[Table], date_format: str) -> pd.Series:
    """Join the tables' extents by date. Equal values count once, and unequal ones are refused."""
    if not tables:
        return pd.Series([], pd.DatetimeIndex([], name="date"), float, "extent")
    rows = pd.concat(map(_rows, tables)).drop_duplicates(["date", "extent"]).sort_values("date", kind="stable")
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
    by_month = rows.extent.groupby(rows.date.dt.month).mean().reindex(range(1, 13))
    if table.path.name.startswith("S_") or by_month[2] < by_month[9] / 2:
        raise InputError(table.path, "is the Antarctic's extent", _USE_THE_NORTH)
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
