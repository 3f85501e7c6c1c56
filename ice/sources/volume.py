"""Read PIOMAS's monthly Arctic ice volume: a year and its twelve months on each line, in 1,000 km³."""

import re
from pathlib import Path

import pandas as pd

from ice.core import months
from ice.core.errors import InputError, reading

MOST_BYTES = 1_000_000  # a century takes 10,000
LARGEST_VOLUME = 60.0  # 1,000 km³; the record is 33
_REMEDY = "Use PIOMAS's monthly file, PIOMAS.2sst.monthly.Current.v2.1.txt"
_STARTS_WITH_YEAR = re.compile(r"(?:18|19|20|21)\d\d(?:[.,]0+)?(?:\s*[;|\t]|\s*,|\s+[-\d.]|$)")
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-")


def read_volume(path: Path) -> pd.Series:
    """Read volume by month number, leaving out the months that are blank or, like those to come, negative."""
    with reading(path, "a table of ice volume", _REMEDY):
        if path.stat().st_size > MOST_BYTES:
            raise InputError(path, "is too large for a table of monthly volume", _REMEDY)
        lines = path.read_text(encoding="utf-8-sig").splitlines()

    years: dict[int, list[float]] = {}
    for number, line in enumerate(lines, 1):
        text = line.replace('"', "").replace("\u2212", "-").strip(" \xa0").lstrip(",;|\t ")
        if not _STARTS_WITH_YEAR.match(text):
            if years and re.match(r"\W*\d", text) and not text.startswith("#"):
                raise InputError(path, f"line {number} does not start with a year", "Mend or delete the line")
            continue  # a title, a header or a note
        year, values = _year_and_values(text, number, path)
        if years.setdefault(year, values) != values:
            raise InputError(path, f"gives {year} twice, with different values", f"Keep one line. {_REMEDY}")

    short = [year for year, values in years.items() if len(values) < 12 and year != max(years)]
    if short:
        raise InputError(path, f"has fewer than twelve values for {short[0]}", f"Mark a gap with -1. {_REMEDY}")
    volume = {
        months.number(year, month): value
        for year, values in sorted(years.items())
        for month, value in enumerate(values, 1)
        if value > 0
    }
    if not volume:
        raise InputError(path, "has no line of a year and twelve volumes", _REMEDY)
    return pd.Series(volume, dtype=float)


def _year_and_values(text: str, number: int, path: Path) -> tuple[int, list[float]]:
    """Split one line. A blank cell becomes -1, which is the file's own mark for a month without a value."""
    separator = next((mark for mark in ";|\t" if mark in text), "," if re.match(r"[\d.]+\s*,(?!0+\s)", text) else None)
    cells = [cell.strip().replace(",", ".") for cell in text.split(separator)]
    try:
        year, *values = [-1.0 if cell.lower() in _BLANKS else float(cell) for cell in cells]
    except ValueError:
        raise InputError(path, f"line {number} has a value that is not a plain number", "Mend the line") from None
    if any(cells[13:]):
        raise InputError(path, f"line {number} has more than a year and twelve values", _REMEDY)
    if max(values, default=0) > LARGEST_VOLUME:
        raise InputError(path, f"line {number} has {max(values):g}, which is no volume in 1,000 km³", _REMEDY)
    return int(year), values[:12]
