"""The Sea Ice Index (NSIDC G02135): monthly extent, in one CSV file for each calendar month."""

from pathlib import Path

import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.sources.io.tables import Table

SUFFIXES = (".csv",)
LARGEST_EXTENT = 30.0  # million km²; the record is 16.3


def read_extent_index(files: list[Path]) -> pd.Series:
    """Extent in million km² by month number. Months that the Index marks as missing are left out."""
    extents: dict[int, tuple[float, Path]] = {}
    for path in files:
        table = Table(path, ("year", "mo", "extent"))
        if "region" in table.cells:
            southern = table.cells["region"].str.upper() == "S"
            table.refuse("region", southern, "is the Antarctic", "Use the northern files, named N_*")
        extent = table.numbers("extent")
        table.refuse("extent", extent > LARGEST_EXTENT, "is too large", "Give it in million km²")
        month: pd.Series = months.number(table.whole_numbers("year", 1800, 2200), table.whole_numbers("mo", 1, 12))
        for number, value in zip(month[extent >= 0], extent[extent >= 0], strict=True):
            earlier, source = extents.setdefault(number, (value, path))
            if earlier != value:
                fault = f"gives {value} for {months.label(number)}, but {source} gives {earlier}"
                raise InputError(path, fault, "Keep one version of the Index")
    return pd.Series({month: value for month, (value, _) in extents.items()}, dtype=float).sort_index()
