"""A data set is one predictor of one run. This module chooses its files and reads its maps."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ice.core.errors import InputError, UnreadableError
from ice.core.grids.regrid import CoverageError, fill_from_nearest
from ice.core.grids.space import GREENLAND_LAT, GREENLAND_LON, Grid, Space
from ice.core.runs import Run
from ice.core.variables import PREDICTORS
from ice.sources.cmip.archive import Entry
from ice.sources.cmip.monthly import SUMMER, MonthlyFiles
from ice.sources.cmip.summer_file import SummerRun

MOST_MASKED = 0.02  # of a map's cells, such as those under high terrain; with more, the year has no value
LAST_COMPARED_YEAR = 2100  # a version is not more complete for running on to 2300
_GREENLAND = Grid(np.array(GREENLAND_LAT), np.array(GREENLAND_LON))

Reader = MonthlyFiles | SummerRun


@dataclass(frozen=True)
class Part:
    """One version of one of the variables whose sum is the predictor."""

    variable: str
    version: str
    files: list[Path]
    row: int | None  # along `run`, in a summer file

    def open(self, predictor: str) -> Reader:
        wanted = PREDICTORS[predictor]
        if self.row is None:
            return MonthlyFiles(self.files, self.variable, wanted.units, wanted.level)
        return SummerRun(self.files[0], self.variable, self.row, wanted.units)

    @property
    def age(self) -> int:
        """Larger is newer."""
        return int(re.sub(r"\D", "", self.version) or 0)


@dataclass(frozen=True)
class Dataset:
    run: Run
    predictor: str
    grid_label: str = ""
    parts: list[Part] = field(default_factory=list)
    years: list[int] = field(default_factory=list)  # of complete summers
    shape: tuple[int, ...] = ()
    credit: str = ""
    reason: str = ""  # why it is excluded, if it is
    notes: tuple[str, ...] = ()
    generated: bool = False

    @property
    def files(self) -> list[Path]:
        return [path for part in self.parts for path in part.files]

    def excluded(self, reason: str) -> "Dataset":
        """The first reason stands."""
        return self if self.reason else replace(self, reason=reason)

    def noted(self, *notes: str) -> "Dataset":
        return replace(self, notes=tuple(dict.fromkeys(filter(None, (*self.notes, *notes)))))


class Maps:
    """The seasonal means of a data set, checked, with no NaN, flattened."""

    def __init__(self, dataset: Dataset, readers: Sequence[Reader] = ()) -> None:
        self.dataset, self.where = dataset, dataset.files[0]
        self.readers = list(readers) or [part.open(dataset.predictor) for part in dataset.parts]
        self.space: Space = self.readers[0].grid
        self.filled_cells = 0
        grids = [reader.grid for reader in self.readers if isinstance(reader.grid, Grid)]
        if not all(grid.matches(grids[0]) for grid in grids):
            raise InputError(self.where, f"is on another grid than {dataset.files[-1]}", "Use files of one grid")

    def summers(self, years: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        parts = zip(*(reader.means(years) for reader in self.readers), strict=True)
        return self.checked(years, (sum(maps[1:], maps[0]) for maps in parts))

    def checked(self, years: Sequence[int], maps: Iterator[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        for year, values in zip(years, maps, strict=True):
            if masked := int(np.count_nonzero(np.isnan(values))):
                if masked > MOST_MASKED * values.size or not isinstance(self.space, Grid):
                    continue
                values, self.filled_cells = fill_from_nearest(values), max(self.filled_cells, masked)
            PREDICTORS[self.dataset.predictor].check(values, self._file_of(year))
            yield year, values.ravel()

    def _file_of(self, year: int) -> Path:
        reader = self.readers[0]
        return reader.holders[year, SUMMER[0]].path if isinstance(reader, MonthlyFiles) else self.where


def survey(entries: list[Entry], predictor: str, target: Space | None) -> Dataset:
    """Choose the newest complete version among one run's files on one grid, and try a summer of it.

    The grid must span `target`, or Greenland if that is None. Only an unreadable file raises an error.
    """
    dataset = Dataset(entries[0].run, predictor, entries[0].grid_label)
    try:
        choices = [_best_version(entries, variable, predictor) for variable in _recipe(entries, predictor)]
        parts, readers, years, notes = zip(*choices, strict=True)
        common = sorted(set.intersection(*map(set, years)))
        dataset = replace(dataset, parts=list(parts), years=common, credit=readers[0].credit)
        maps = Maps(dataset, readers)
        _try_out(maps, target)
    except UnreadableError:
        raise
    except InputError as error:
        return dataset.excluded(error.reason)
    filled = f"{maps.filled_cells} masked cells are filled from their neighbours" if maps.filled_cells else ""
    return replace(dataset, shape=maps.space.shape, generated=readers[0].generated).noted(*notes, filled)


def _recipe(entries: list[Entry], predictor: str) -> tuple[str, ...]:
    present = {entry.variable for entry in entries}
    recipes = [recipe for recipe in PREDICTORS[predictor].recipes if present.intersection(recipe)]
    recipe = next((recipe for recipe in recipes if present.issuperset(recipe)), recipes[0])
    if lacking := set(recipe) - present:
        raise InputError(entries[0].path, f"has no {min(lacking)} beside it to make {predictor}", "Add those files")
    return recipe


def _best_version(entries: list[Entry], variable: str, predictor: str) -> tuple[Part, Reader, list[int], str]:
    own = sorted(
        (entry for entry in entries if entry.variable == variable),
        key=lambda entry: (entry.version, entry.path),
    )
    if len(own) > 1 and any(entry.row is not None for entry in own):
        raise InputError(own[0].path, f"holds {own[0].run}, and {own[1].path} holds it again", "Keep one")
    versions = itertools.groupby(own, key=lambda entry: entry.version)
    parts = [Part(variable, version, [entry.path for entry in files], own[0].row) for version, files in versions]
    usable, faults = [], []
    for part in sorted(parts, key=lambda part: -part.age):
        try:
            reader = part.open(predictor)
            usable.append((part, reader, reader.years()))
        except InputError as error:
            faults.append(error)
    if not usable:
        raise faults[0]
    best = max(usable, key=lambda choice: sum(year <= LAST_COMPARED_YEAR for year in choice[2]))
    newest = max(parts, key=lambda part: part.age)
    why = faults[0].reason if faults else f"{newest.version} is incomplete"
    return *best, f"{variable} {best[0].version} is used, as {why}" if best[0].age < newest.age else ""


def _try_out(maps: Maps, target: Space | None) -> None:
    if not maps.dataset.years:
        raise InputError(maps.where, "has no complete summer, June to August", "Add the missing months")
    try:
        if target is not None or isinstance(maps.space, Grid):
            maps.space.onto(target.outline if isinstance(target, Grid) else target or _GREENLAND)
    except CoverageError as error:
        fault = f"does not span {'Greenland' if target is None else 'the training grid'}: {error}"
        raise InputError(maps.where, fault, "Use fields that cover it") from None
    if next(maps.summers(maps.dataset.years), None) is None:
        raise InputError(maps.where, "has masked or missing cells in every summer", "Use a complete field")
