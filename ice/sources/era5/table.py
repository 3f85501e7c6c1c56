"""A table of monthly area means, in place of gridded ERA5."""

import datetime
from pathlib import Path

import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.variables import DAY, ICE_PREDICTORS
from ice.sources.io.tables import Table

# The columns of the paper's own table, and the factor from their units to ours.
_COLUMNS = {
    "surface_pressure": ("ps", 100.0),
    "wind_10m": ("sfcWind", 1.0),
    "specific_humidity": ("huss", 1e-3),
    "t2m": ("tas", 1.0),
    "sw_down": ("rsds", 1.0),
    "lw_down": ("rlds", 1.0),
    "rainfall": ("prra", 1 / DAY),
    "snowfall": ("prsn", 1 / DAY),
    "sst": ("tos", 1.0),
} | {name.lower(): (name, 1.0) for name in ICE_PREDICTORS}
_FORMATS = ("%Y %m", "%Y %m %d", "%Y%m", "%Y%m%d", "%m %Y", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_NAMED_FORMATS = ("%b %Y", "%b %y", "%Y %b", "%d %b %Y", "%d %b %y", "%b %d %Y")


def read_area_means(path: Path) -> pd.DataFrame:
    """A column for each predictor that the table has, in our units, by month number. Other columns are ignored."""
    table = Table(path, ["date"])
    means = {
        name: table.numbers(column) * factor for column, (name, factor) in _COLUMNS.items() if column in table.cells
    }
    if not means:
        raise InputError(path, "has no predictor column", f"Name them {', '.join(list(_COLUMNS)[:9])}")
    found = pd.DataFrame(means).mask(lambda values: values < 0).dropna(axis="columns", how="all")  # negative: missing
    return found.set_axis(_months(table)).sort_index()


def _months(table: Table) -> list[int]:
    """Rows are months, so of two readings of 01/02/1979 the right one gives no month twice."""
    words = (
        table.names("date").str.replace(r"[T ]\d\d?:\d\d.*$", "", regex=True).str.replace(r"[-/., ]+", " ", regex=True)
    )
    words = words.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    this_year = datetime.date.today().year
    parsed = [pd.to_datetime(words, format=form, errors="coerce") for form in (*_FORMATS, *_NAMED_FORMATS)]
    closest = max(parsed, key=lambda dates: (dates.count(), dates.dt.to_period("M").nunique()))
    table.refuse("date", closest.isna(), "is not a date like the others", "Write it as 1979-01")
    table.refuse("date", closest.dt.to_period("M").duplicated(), "repeats a month", "Give one row for each month")
    readings = {
        tuple(months.number(date.year - 100 * (date.year > this_year), date.month) for date in dates)
        for dates in parsed
        if dates.notna().all() and dates.dt.to_period("M").is_unique
    }
    if len(readings) > 1:
        raise InputError(table.path, "its dates can be read with the day or the month first", "Write them as 1979-01")
    return list(readings.pop())
