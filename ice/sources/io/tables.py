"""Read CSV tables as people save them: any common separator and letter case, a title, empty rows."""

import csv
import datetime
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError, reading

MAX_CHARACTERS = 200_000_000
HEADER_WITHIN = 100  # lines
_SEPARATORS = ",;\t|"
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "null"]
_DATE_FORMATS = ["%Y %m", "%Y %m %d", "%Y%m", "%Y%m%d", "%m %Y", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"]
_DATE_FORMATS += ["%b %Y", "%b %y", "%Y %b", "%d %b %Y", "%d %b %y", "%b %d %Y"]
_NINES = [10**digits - last for digits in range(2, 9) for last in (1, 0.1, 0.01, 0.001)]  # 99, 99.9, ... 9999.99, ...
_INTEGER_LIMITS = [-32_768, -32_767, 32_767, 65_535, -(2**31), 2**31]
_CODES = [*(-code for code in _NINES if code >= 999), 9999, 9999.9, 9999.99, *_INTEGER_LIMITS]
_LEAST_FILL_VALUE = 1e20  # CMIP's; NetCDF's is 9.97e36
_DOUBTFUL_CODES = [*_NINES, -9.99, -99, -99.9, -99.99]  # 999 Gt and 99,999 Pa can also be measured


def _column_names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


class Header(NamedTuple):
    lines_read: int
    separator: str
    names: list[str]  # in lower case, with underscores for spaces and hyphens
    written: list[str]


def find_header(lines: Iterable[str], required: Sequence[str], path: Path) -> Header:
    """Read up to the line that names the `required` columns. A column with several names is given as `date|time`."""
    for count, line in zip(range(1, HEADER_WITHIN + 1), lines, strict=False):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = _column_names(cells)
            if all(set(column.split("|")) & set(names) for column in required):
                return Header(count, separator, names, [cell.strip() for cell in cells])
    wanted = ", ".join(column.partition("|")[0] for column in required)
    raise InputError(path, f"has no header with the columns {wanted}", "Add or rename the columns")


def without_codes(values: pd.Series) -> pd.Series:
    """Replace codes for a missing value, such as -9999.99, 9999, -32768 and 1e20, with NaN.

    A number that could be either, such as 999, is a code if it lies far from all other values.
    """

    def among(codes: list[float]) -> np.ndarray:
        return np.isin(values.to_numpy(np.float32), np.array(codes, np.float32))  # many files held single precision

    values = values.mask(values.abs() >= _LEAST_FILL_VALUE)
    values = values.mask(among(_CODES))
    doubtful = among(_DOUBTFUL_CODES)
    low, high = values[~doubtful].min(), values[~doubtful].max()
    margin = (high - low) / 2
    return values.mask(doubtful & ((values < low - margin) | (values > high + margin)))


def _dates(words: pd.Series, form: str) -> pd.Series:
    """The month number of each date that is written in this form. A two-digit year is never in the future."""
    dates = pd.to_datetime(words, format=form, errors="coerce")
    years = dates.dt.year
    if "%y" in form:
        years = years.mask(years > datetime.date.today().year, years - 100)
    return months.number(years, dates.dt.month)


class Table:
    """The cells of a CSV file as text, indexed by line number, with column names such as `melt_gt`.

    If `plain`, look-alike characters such as full-width digits become the usual ones, which would spoil a path.
    """

    def __init__(self, path: Path, required: Sequence[str], plain: bool = True) -> None:
        self.path = path
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with reading(path, "a CSV table", "Save it as CSV in UTF-8", also=(csv.Error, zlib.error)):
            with opener(path, "rt", encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
            if len(text) > MAX_CHARACTERS:
                raise InputError(path, f"is longer than {MAX_CHARACTERS:,} characters", "Check the path")
            lines = io.StringIO(unicodedata.normalize("NFKC", text) if plain else text)
            skipped, self.separator, names, written = find_header(lines, required, path)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            rows = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
        self.cells = self._frame(rows, names)
        self.headers = dict(zip(names, written, strict=False))  # each column's name as the file has it

    def _frame(self, rows: list[tuple[int, list[str]]], names: list[str]) -> pd.DataFrame:
        named = [name for name in names if name]
        if repeated := {name for name in named if named.count(name) > 1}:
            raise InputError(self.path, f"has the column '{min(repeated)}' twice", "Keep one")
        kept = {}
        for line, row in rows:
            if not any(row) or row[0].startswith("#") or (row[0].lower() == names[0] and _column_names(row) == names):
                continue
            if any(row[len(names) :]) or len(row) < len(named):
                fault = f"line {line} has {len(row)} values for {len(named)} columns"
                raise InputError(self.path, fault, "Mend or delete the line; quote a value that holds a comma")
            kept[line] = (row + [""] * len(names))[: len(names)]
        if not kept:
            raise InputError(self.path, "has no rows under its header", "Check that the file is complete")
        return pd.DataFrame(kept.values(), list(kept), names, dtype=str)[named]

    def refuse(self, column: str, wrong: pd.Series, fault: str, remedy: str = "Correct that line") -> None:
        """Stop at the first line where `wrong` is true, if there is one."""
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(self.path, f"line {line}: {column} '{self.cells[column][line]}' {fault}", remedy)

    def names(self, column: str) -> pd.Series:
        self.refuse(column, self.cells[column] == "", "is empty")
        return self.cells[column]

    def numbers(self, column: str) -> pd.Series:
        """Floats, with a decimal point or a decimal comma. An empty cell is NaN."""
        text = self.cells[column].str.replace("\u2212", "-")
        self._refuse_thousands(column, text)
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse(column, ~np.isfinite(values) & ~text.str.lower().isin(_BLANKS), "is not a plain number")
        return values

    def measurements(self, column: str) -> pd.Series:
        """Read a column as `numbers` does, with NaN also for the codes that stand for a missing value."""
        return without_codes(self.numbers(column))

    def whole_numbers(self, column: str, low: int, high: int) -> pd.Series:
        values = self.numbers(column)
        self.refuse(column, ~values.between(low, high) | (values % 1 != 0), f"is not from {low} to {high}")
        return values.astype(int)

    def months(self, column: str) -> list[int]:
        """Read dates in any common spelling as month numbers, where each row is a month.

        Of two readings of 01/02/1979, the right one is that which gives no month twice.
        """
        words = self.names(column).str.replace(r"[T ]\d\d?:\d\d.*$", "", regex=True)
        words = words.str.replace(r"[-/., ]+", " ", regex=True)
        words = words.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
        parsed = [_dates(words, form) for form in _DATE_FORMATS]
        closest = max(parsed, key=lambda dates: (dates.count(), dates.nunique()))
        self.refuse(column, closest.isna(), "is not a date like the others", "Write it as 1979-01")
        self.refuse(column, closest.duplicated(), "repeats a month", "Give one row for each month")
        readings = {tuple(dates.astype(int)) for dates in parsed if dates.notna().all() and dates.is_unique}
        if len(readings) > 1:
            fault = "its dates can be read with the day or the month first"
            raise InputError(self.path, fault, "Write them as 1979-01")
        return list(readings.pop())

    def _refuse_thousands(self, column: str, text: pd.Series) -> None:
        """`1,234` is a decimal only if some other value in the column shows that a comma is the decimal mark."""
        for mark in "," if self.separator == "," else ",.":
            marked = text.str.contains(mark, regex=False)
            grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}")
            if marked.equals(grouped) and (~marked & (text != "")).any():
                self.refuse(column, grouped, "may have a thousands separator", "Save numbers without one")
