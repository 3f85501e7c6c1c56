"""Read NSIDC's workbook of daily extent and area in fourteen Arctic or five Antarctic seas (the Sea Ice Index, G02135).

It has a sheet for each sea and quantity, with a row for each day of the year and a column for each year.
Each value is the mean of that day and the four before it.
"""

import calendar
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import python_calamine

from ice.core.errors import InputError, reading
from ice.core.grids.polar import NORTH, SOUTH, Hemisphere

ARCTIC_SEAS = (
    "Baffin",
    "Barents",
    "Beaufort",
    "Bering",
    "Canadian Archipelago",
    "Central Arctic",
    "Chukchi",
    "East Siberian",
    "Greenland",
    "Hudson",
    "Kara",
    "Laptev",
    "Okhotsk",
    "St Lawrence",
)
SEAS = {NORTH: ARCTIC_SEAS, SOUTH: ("Bell-Amundsen", "Indian", "Pacific", "Ross", "Weddell")}
DAYS_IN_MEAN = 5
MOST_BYTES = 200_000_000  # unpacked; 1978-2020 takes 17 million
LARGEST_EXTENT = 10.0  # million km²; the Weddell Sea reaches about 7
# The part of the Central Arctic that no satellite saw, in million km², from each sensor's first day in the Index.
POLE_HOLES = {"1978-01-01": 1.19, "1987-08-21": 0.31, "2008-01-01": 0.029, "2025-01-01": 0.064}

_REMEDY = "Use N_ or S_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx as NSIDC issues it"
_MONTHS = {calendar.month_abbr[month].lower(): month for month in range(1, 13)}


class RegionalIndex(NamedTuple):
    """Million km² by date, with a column for each sea. Days that any sea lacks are left out."""

    extent: pd.DataFrame
    area: pd.DataFrame
    hemisphere: Hemisphere


def read_regional_index(path: Path) -> RegionalIndex:
    """Read the workbook. The Central Arctic's area gains the ice in the pole hole, which its extent has already."""
    with reading(path, "a workbook", _REMEDY, also=(python_calamine.CalamineError, zipfile.BadZipFile)):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(path, f"unpacks to more than {MOST_BYTES:,} bytes", _REMEDY)
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = [_letters(name) for name in book.sheet_names]
            hemisphere = max(SEAS, key=lambda one: sum(name.startswith(_stems(one)) for name in sheets))
            tables = {
                quantity: _read_quantity(book, SEAS[hemisphere], quantity, path) for quantity in ("Extent", "Area")
            }
    both = pd.concat(tables, axis=1, sort=True).dropna()
    if both.empty:
        raise InputError(path, "has no day with a value for every sea", _REMEDY)
    if not 1 < both["Extent"].max(axis=None) < LARGEST_EXTENT:
        raise InputError(path, "does not have its extents in km²", _REMEDY)
    area = _with_pole_hole(both["Area"], both["Extent"]) if hemisphere == NORTH else both["Area"]
    return RegionalIndex(both["Extent"], area, hemisphere)


def _stems(hemisphere: Hemisphere) -> tuple[str, ...]:
    """How the names of a hemisphere's sheets begin."""
    return tuple(map(_letters, SEAS[hemisphere]))


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _read_quantity(book: pd.ExcelFile, seas: tuple[str, ...], quantity: str, path: Path) -> pd.DataFrame:
    columns = {}
    for sea in seas:
        sheet = next((name for name in book.sheet_names if _letters(name).startswith(_letters(sea + quantity))), None)
        if sheet is None:
            raise InputError(path, f"has no sheet '{sea}-{quantity}-km^2'", _REMEDY)
        columns[sea] = _read_sheet(pd.read_excel(book, sheet, header=None), f"{path}, sheet '{sheet}'")
    return pd.concat(columns, axis=1, sort=True)


def _read_sheet(cells: pd.DataFrame, where: str) -> pd.Series:
    """Turn one sheet into million km² by date."""
    cells = cells.dropna(how="all").dropna(how="all", axis=1)
    is_header = cells.iloc[:, :2].astype(str).map(str).map(_letters).sum(axis=1) == "monthday"
    if not is_header.any():
        raise InputError(where, "has no header of month, day and the years", _REMEDY)
    header, rows = cells.loc[is_header.idxmax()], cells.loc[is_header.idxmax() + 1 :]
    years = pd.to_numeric(header.iloc[2:], errors="coerce").dropna()  # a user's own columns are passed over
    days = pd.to_numeric(rows.iloc[:, 1], errors="coerce").dropna()
    names = rows.iloc[:, 0].ffill()[days.index]  # a month is named on its first day only
    month = names.astype(str).str.strip().str[:3].str.lower().map(_MONTHS)
    if month.isna().any():
        raise InputError(where, f"row {month.isna().idxmax() + 1} has no month's name", _REMEDY)

    values = rows.loc[days.index, years.index].to_numpy(float).ravel() / 1e6
    parts = {"year": np.tile(years, len(days)), "month": month.repeat(len(years)), "day": days.repeat(len(years))}
    dates = pd.to_datetime(pd.DataFrame({name: np.asarray(part) for name, part in parts.items()}), errors="coerce")
    series = pd.Series(values, dates)[dates.notna().to_numpy() & (values >= 0)]
    if series.index.has_duplicates:
        raise InputError(where, f"has {series.index[series.index.duplicated()][0]:%Y-%m-%d} twice", _REMEDY)
    return series.sort_index()


def _with_pole_hole(area: pd.DataFrame, extent: pd.DataFrame) -> pd.DataFrame:
    """Give the pole hole the mean concentration of the other ice in the Central Arctic.

    Without it, that sea's area leaps by 0.9 million km² in 1987 and by 0.3 in 2008.
    """
    sizes = pd.Series(POLE_HOLES.values(), pd.to_datetime(list(POLE_HOLES)))
    hole = sizes.reindex(area.index, method="ffill").rolling(f"{DAYS_IN_MEAN}D").mean()
    whole = extent["Central Arctic"]
    concentration = area["Central Arctic"] / (whole - hole)
    return area.assign(**{"Central Arctic": whole * concentration.clip(0, 1)})
