"""Read a table of monthly area means, in place of gridded ERA5."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere
from ice.core.units import conversion, converts
from ice.core.variables import ICE_PREDICTORS
from ice.sources.era5.plausibility import over
from ice.sources.hemispheres import Located
from ice.sources.io.tables import Table

log = logging.getLogger(__name__)

# The columns of the paper's own table, with the predictor and the units of each.
_PAPER_COLUMNS = {
    "surface_pressure": ("ps", "hPa"),
    "wind_10m": ("sfcWind", "m s-1"),
    "specific_humidity": ("huss", "g kg-1"),
    "t2m": ("tas", "K"),
    "sw_down": ("rsds", "W m-2"),
    "lw_down": ("rlds", "W m-2"),
    "rainfall": ("prra", "mm day-1"),
    "snowfall": ("prsn", "mm day-1"),
    "sst": ("tos", "K"),
}
_COLUMNS = {
    **_PAPER_COLUMNS,
    **{name.lower(): (name, variable.units) for name, variable in ICE_PREDICTORS.items()},
    "sp": ("ps", "Pa"),
    "si10": ("sfcWind", "m s-1"),
}
# Units that a column may have without saying so, as no value is plausible in two of them.
_EVIDENT_UNITS = {"ps": ("Pa", "hPa"), "huss": ("1", "g kg-1"), "tas": ("K", "degC"), "tos": ("K", "degC")}
_DATE_COLUMNS = ("date", "time", "valid_time")
_HIGH_IN_SUMMER = ("rsds", "tas", "rlds", "huss", "tos")
_MIDSUMMER = 7  # the calendar month: sunshine peaks a month before it, and the sea's warmth a month after
_CLEAR_CORRELATION = 0.75
_ARCTIC_ICE = Located("the ice", NORTH)


def read_area_means(path: Path, maps: Located = _ARCTIC_ICE) -> pd.DataFrame:
    """Read a column for each predictor that the table has, in our units, by month number. Missing values are NaN.

    Units may stand after a column's name, as in `t2m (°C)`, or in a row under the header. A table whose seasons
    are not those of the `maps` is refused.
    """
    table = Table(path, ["|".join(_DATE_COLUMNS)])
    date_column = next(name for name in _DATE_COLUMNS if name in table.cells)
    row_of_units = _take_row_of_units(table, date_column)
    dates = pd.Series(table.months(date_column), table.cells.index)
    if len(dates) > 2 and np.diff(sorted(dates)).min() >= 3:
        raise InputError(path, "has rows that are seasons or years apart", "Give one row for each month")
    maps.check(path, _hemisphere(table, dates))
    means: dict[str, pd.Series] = {}
    unused = []
    for column in table.cells.columns.drop(date_column):
        known, stated = _name_and_units(table.headers[column])
        if known is None or table.measurements(column).isna().all():
            unused.append(table.headers[column])
            continue
        name, usual = _COLUMNS[known]
        stated = stated or row_of_units.get(column, "")
        units = [stated] if stated else [usual, *_EVIDENT_UNITS.get(name, ())]
        values = _in_our_units(table, column, name, units, dates, maps.hemisphere)
        if not np.allclose(means.setdefault(name, values), values, rtol=1e-4, atol=0, equal_nan=True):
            raise InputError(path, f"gives {ICE_PREDICTORS[name].long_name} in two columns that differ", "Keep one")
    if not means:
        raise InputError(path, "has no predictor column with values", f"Name them {', '.join(_PAPER_COLUMNS)}")
    if unused:
        remedy = "name series of your own under data.predictors"
        log.warning(
            "%s: columns that are empty or no ERA5 predictor are not used: %s; %s", path, ", ".join(unused), remedy
        )
    in_order = {name: means[name] for name in ICE_PREDICTORS if name in means}
    return pd.DataFrame(in_order).set_axis(dates.tolist()).sort_index()


def _hemisphere(table: Table, dates: pd.Series) -> Hemisphere | None:
    """Tell a table's hemisphere from a year or more of a column that clearly follows one's seasons, in any units."""
    northern_summer = np.cos(2 * np.pi * (dates.map(months.calendar) - _MIDSUMMER) / 12)
    for column, header in table.headers.items():
        known, _ = _name_and_units(header)
        if known and _COLUMNS[known][0] in _HIGH_IN_SUMMER:
            values = table.measurements(column).dropna()
            is_a_cycle = dates[values.index].map(months.calendar).nunique() == 12 and values.nunique() > 1
            if is_a_cycle and abs(correlation := values.corr(northern_summer)) > _CLEAR_CORRELATION:
                return NORTH if correlation > 0 else SOUTH
    return None


def _take_row_of_units(table: Table, date_column: str) -> dict[str, str]:
    """Remove the first row and return its cells, if it has no date."""
    first = table.cells.iloc[0]
    if re.search(r"\d", first[date_column]) or first.str.fullmatch(r"-?\d+[.,]\d+").any() or len(table.cells) == 1:
        return {}
    table.cells = table.cells.iloc[1:]
    return first.str.strip("()[] ").replace("-", "").to_dict()


def _name_and_units(header: str) -> tuple[str | None, str]:
    """Split a header such as `SW down (W/m2)` or `t2m_degC` into a known column's name and the units."""
    for name, (predictor, _) in _COLUMNS.items():
        spelling = name.replace("_", r"[\s_-]+")
        if found := re.fullmatch(rf"{spelling}(?:\s*[(\[](.*)[)\]]|[\s_,]+(.*))?", header, re.IGNORECASE):
            suffix = (found[2] or "").replace("_per_", "/").replace("_", " ")
            if not suffix or converts(suffix, ICE_PREDICTORS[predictor].units):  # `t2m_anomaly` is another column
                return name, found[1] or suffix
    return None, ""


def _in_our_units(
    table: Table, column: str, name: str, units: list[str], dates: pd.Series, hemisphere: Hemisphere
) -> pd.Series:
    """Convert a column from whichever of `units` makes it plausible, and refuse the first value that is not."""
    variable, given = over(ICE_PREDICTORS[name], hemisphere), table.measurements(column)
    low, high = np.transpose([variable.mean_range(month) for month in dates])
    lengths = [months.last_day(month).day for month in dates]
    readings = {}
    for one in units:
        where = f"{table.path}: {table.headers[column]}"
        factor, offset = np.transpose([conversion(one, variable.units, where, days) for days in lengths])
        readings[one] = given * factor + offset
    best = max(readings, key=lambda one: readings[one].between(low, high).sum())
    fault = f"has an implausible magnitude for the {hemisphere.region} mean of {variable.long_name} in {best}"
    remedy = f"Correct the value, or give the units in the header, as in '{column} ({best})'"
    table.refuse(column, given.notna() & ~readings[best].between(low, high), fault, remedy)
    if best != units[0]:
        log.info("%s: %s is in %s, by its magnitude", table.path, column, best)
    return readings[best]
