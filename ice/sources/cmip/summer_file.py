"""Summer files: June-August means over (run, year, lat, lon) or (run, year, region)."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from ice.core.errors import InputError
from ice.core.grids.space import Regions, Space
from ice.core.runs import Run
from ice.core.store import signatures
from ice.core.units import conversion
from ice.sources.io.netcdf import Axes, floats, opened, texts

BLOCK_BYTES = 2**26  # of a variable that is read whole
YEARS_BYTES = 2**24  # of a larger one are read at once; the allocator would map more afresh each time


def is_summer_file(file: netCDF4.Dataset) -> bool:
    return {"run", "year"} <= set(file.dimensions)


def runs_in(file: netCDF4.Dataset, path: Path) -> list[Run]:
    if lacking := [name for name in (*Run._fields, "year") if name not in file.variables]:
        raise InputError(path, f"has no '{lacking[0]}'", "Give it year, and model, experiment and member along run")
    return list(map(Run.named, *(texts(file[name]) for name in Run._fields)))


class SummerRun:
    """One run of one variable, in `units`."""

    def __init__(self, path: Path, variable: str, row: int, units: str) -> None:
        self.path, self.variable, self.row = path, variable, row
        with opened(path) as file:
            values = file[variable]
            self.axes = None if "region" in values.dimensions else Axes(file, values, path)
            self.grid: Space = self.axes.grid if self.axes else Regions(tuple(texts(file["region"])))
            if values.ndim != 2 + len(self.grid.shape):
                raise InputError(
                    path,
                    f"has {variable}{values.dimensions}",
                    "Use (run, year, lat, lon) or (run, year, region)",
                )
            years = floats(file["year"][:])
            if np.unique(years).size < years.size or not np.all((years >= 0) & (years <= 9999) & (years % 1 == 0)):
                raise InputError(path, "has a year twice, or one that is no year", "Give each year once, as a number")
            self.positions = {int(year): position for position, year in enumerate(years)}
            self.factor, self.offset = conversion(getattr(values, "units", units), units, path)
            self.credit = " ".join(str(getattr(file, name, "")) for name in ("references", "license")).strip()
            self.generated = bool(getattr(file, "generated", False))
            # A small variable is often one compressed chunk, so it is inflated once for all its runs.
            self.runs_a_block = values.shape[values.dimensions.index("run")] if values.size * 4 <= BLOCK_BYTES else 1
            self.years_a_block = max(
                1, (BLOCK_BYTES if self.runs_a_block > 1 else YEARS_BYTES) // (4 * int(np.prod(self.grid.shape)))
            )
        self.signature = signatures([path])[0]

    def years(self) -> list[int]:
        """The years in which this run has any value."""
        return [year for year in sorted(self.positions) if not np.isnan(self._raw(year)).all()]

    def means(self, years: Sequence[int]) -> Iterator[np.ndarray]:
        for year in years:
            values = self._raw(year).astype(float) * self.factor + self.offset
            yield self.axes.ordered(values) if self.axes else values

    def _raw(self, year: int) -> np.ndarray:
        runs, row = divmod(self.row, self.runs_a_block)
        years, column = divmod(self.positions[year], self.years_a_block)
        return _block(self.signature, self.variable, (runs, self.runs_a_block), (years, self.years_a_block))[
            row, column
        ]


@functools.lru_cache(maxsize=2)  # radiation is the sum of two variables
def _block(signature: tuple[str, int, int], variable: str, runs: tuple[int, int], years: tuple[int, int]) -> np.ndarray:
    """Part of a variable, as (run, year, ...). `runs` and `years` are a block's number and its length."""
    parts = {
        name: slice(number * length, (number + 1) * length)
        for name, (number, length) in (("run", runs), ("year", years))
    }
    with opened(Path(signature[0])) as file:
        dimensions = file[variable].dimensions
        values = floats(file[variable][tuple(parts.get(name, slice(None)) for name in dimensions)])
    return np.moveaxis(values, [dimensions.index("run"), dimensions.index("year")], [0, 1])
