"""Read monthly series from a CSV table, with a row for each month or a row for each year."""

import calendar
import logging
from pathlib import Path

import pandas as pd

from ice.core import months
from ice.core.errors import InputError, UnreadableError
from ice.sources.io.tables import Table, without_codes

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv")
_SHORT = [name.lower() for name in calendar.month_abbr[1:]]
_LONG = [name.lower() for name in calendar.month_name[1:]]
# The columns that may date the rows. The first set that the header has applies.
_HEADERS = (["year", "month"], ["year", "mo"], ["year", *_SHORT], ["year", *_LONG], ["date"], ["time"], ["month"])
_OF_DATES = {"year", "month", "mo", "day", "date", "time"}


def read_series(path: Path) -> dict[str, pd.Series]:
    """Read each column besides the dates as a series by month number, without its missing values.

    A table with a row for each year and a column for each month holds one series, which takes the file's name.
    """
    table, dating = _open(path)
    if len(dating) > 12:
        columns = {path.stem: _by_year(table, dating[1:])}
    else:
        index = _row_months(table, dating)
        columns = {name: table.numbers(name).set_axis(index) for name in _columns_of_numbers(table)}
    if not columns:
        raise InputError(path, "has no column of numbers besides its dates", "Add a column for each predictor")
    found = {name: without_codes(values).dropna() for name, values in columns.items()}
    for name, values in found.items():
        if values.empty:
            raise InputError(path, f"has no value of {name}", "Fill that column, or delete it")
    return found


def _open(path: Path) -> tuple[Table, list[str]]:
    for header in _HEADERS:
        try:
            return Table(path, header), header
        except InputError as error:
            if isinstance(error, UnreadableError) or not error.fault.startswith("has no header"):
                raise
    raise InputError(path, "has no header with a column of dates", "Name it 'date', or give 'year' and 'month'")


def _columns_of_numbers(table: Table) -> list[str]:
    """List the columns besides the dates that have any number. The others are named in the log."""
    others = table.cells.drop(columns=list(_OF_DATES), errors="ignore")
    numeric = [name for name in others if others[name].str.match(r"\W*\d").any()]
    if unused := [name for name in others if name not in numeric]:
        log.warning("%s: not used, as they hold no numbers: %s", table.path, ", ".join(unused))
    return numeric


def _row_months(table: Table, dating: list[str]) -> list[int]:
    if len(dating) == 1:
        return table.months(dating[0])
    column = dating[1]
    named = table.cells[column].str.lower().map({name: str(i % 12 + 1) for i, name in enumerate(_SHORT + _LONG)})
    table.cells[column] = named.fillna(table.cells[column])
    found: pd.Series = months.number(table.whole_numbers("year", 1, 9999), table.whole_numbers(column, 1, 12))
    table.refuse(column, found.duplicated(), "repeats a month", "Give one row for each month")
    return found.tolist()


def _by_year(table: Table, month_columns: list[str]) -> pd.Series:
    if others := [name for name in table.cells if name not in ("year", *month_columns)]:
        raise InputError(table.path, f"has the column '{others[0]}' beside its twelve months", "Delete that column")
    years = table.whole_numbers("year", 1, 9999)
    table.refuse("year", years.duplicated(), "repeats a year", "Give one row for each year")
    columns = (table.numbers(name).set_axis(months.number(years, i + 1)) for i, name in enumerate(month_columns))
    return pd.concat(columns).sort_index()
