"""A data set is one predictor of one run. This module chooses its files and reads its maps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ice.core.errors import InputError, UnreadableError
from ice.core.grids.regrid import CoverageError, fill_from_nearest
from ice.core.grids.space import GREENLAND_LAT, GREENLAND_LON, Grid, Space
from ice.core.runs import Run
from ice.core.variables import PREDICTORS
from ice.sources.cmip.archive import Entry
from ice.sources.cmip.identity import check_identity
from ice.sources.cmip.monthly import MonthlyFiles
from ice.sources.cmip.summer_file import SummerRun
from ice.sources.io import overlap

MOST_MASKED = 0.02  # of a map's cells, such as those under high terrain; with more, the year has no value
LOWEST_FLUX = -10.0  # W m-2 in one step, as rounding leaves some models' sunshine below zero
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
    member: str | None = None  # to pick from files that have several

    def open(self, predictor: str) -> Reader:
        wanted = PREDICTORS[predictor]
        if self.row is None:
            lowest = wanted.lowest or LOWEST_FLUX
            return MonthlyFiles(self.files, self.variable, wanted.units, wanted.level, self.member, lowest)
        return SummerRun(self.files[0], self.variable, self.row, wanted.units)

    @property
    def age(self) -> int:
        """Larger is newer."""
        return _age(self.version)


@dataclass(frozen=True)
class Dataset:
    """One predictor of one run: the files that give it, or the reason why it is excluded."""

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
    members: tuple[tuple[Path, str], ...] = ()  # all that its files hold, where they hold several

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
        self._area_weights = self.space.area_weights()
        grids = [reader.grid for reader in self.readers if isinstance(reader.grid, Grid)]
        if not all(grid.matches(grids[0]) for grid in grids):
            raise InputError(self.where, f"is on another grid than {dataset.files[-1]}", "Use files of one grid")

    def summers(self, years: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Each year with its June-August mean, unless that is masked."""
        parts = zip(*(reader.means(years) for reader in self.readers), strict=True)
        return self.checked(years, (sum(maps[1:], maps[0]) for maps in parts))

    def checked(self, years: Sequence[int], maps: Iterator[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Fill small gaps, skip a map with large ones, and refuse one of implausible magnitude."""
        predictor = PREDICTORS[self.dataset.predictor]
        for year, values in zip(years, maps, strict=True):
            if np.isnan(mean := values.ravel() @ self._area_weights):
                masked = int(np.count_nonzero(np.isnan(values)))
                if masked > MOST_MASKED * values.size or not isinstance(self.space, Grid):
                    continue
                values, self.filled_cells = fill_from_nearest(values), max(self.filled_cells, masked)
                mean = values.ravel() @ self._area_weights
            try:
                predictor.check(values, self.where)
                predictor.check_mean(mean, self.where)
            except InputError as error:
                raise InputError(self._file_of(year), f"{error.fault} (in {year})", error.remedy) from None
            yield year, values.ravel()

    def _file_of(self, year: int) -> Path:
        reader = self.readers[0]
        return reader.steps([year])[0][0][0].path if isinstance(reader, MonthlyFiles) else self.where


class _Choice(NamedTuple):
    """One version of a variable, opened."""

    part: Part
    reader: Reader
    years: list[int]
    note: str = ""


def survey(entries: list[Entry], predictor: str, target: Space | None, last_year: int = 9999) -> Dataset:
    """Choose a version among one run's files on one grid, compare what overlaps, and try a summer.

    The grid must span `target`, or Greenland if that is None. Summers after
    `last_year` are left out. Only an unreadable file raises an error.
    """
    dataset = Dataset(entries[0].run, predictor, entries[0].grid_label)
    try:
        by_variable = ([one for one in entries if one.variable == name] for name in _recipe(entries, predictor))
        choices = [_best_version(own, predictor, last_year) for own in by_variable]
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
    dataset = replace(dataset, shape=maps.space.shape, generated=readers[0].generated, members=_members(readers))
    return dataset.noted(*notes, *_unread(readers), _gaps(choices), filled)


def _recipe(entries: list[Entry], predictor: str) -> tuple[str, ...]:
    present = {entry.variable for entry in entries}
    recipes = [recipe for recipe in PREDICTORS[predictor].recipes if present.intersection(recipe)]
    recipe = next((recipe for recipe in recipes if present.issuperset(recipe)), recipes[0])
    if lacking := set(recipe) - present:
        raise InputError(entries[0].path, f"has no {min(lacking)} beside it to make {predictor}", "Add those files")
    return recipe


def _age(version: str) -> int:
    return int(re.sub(r"\D", "", version) or 0)


def _best_version(entries: list[Entry], predictor: str, last_year: int) -> _Choice:
    """The version that the archive marks as the latest, or else the newest of those with the most summers."""
    if any(entry.row is not None for entry in entries):
        return _one_summer_file(entries, predictor)
    versions = _versions(entries)
    usable, faults = [], []
    for version, own in versions.items():
        part = Part(own[0].variable, version, sorted({entry.path for entry in own}), None, own[0].run.member)
        try:
            usable.append(_opened(part, own, predictor, last_year))
        except InputError as error:
            faults.append(error)
    if not usable:
        raise faults[0]
    best = max(usable, key=lambda choice: sum(year <= LAST_COMPARED_YEAR for year in choice.years))
    assert isinstance(best.reader, MonthlyFiles)
    best.reader.steps(best.years)  # sources that disagree are refused, and are no reason to take an older version
    newest = next(iter(versions))
    why = faults[0].reason if faults else f"{newest} is incomplete"
    is_older = best.part.version != newest
    return best._replace(note=f"{best.part.variable} {best.part.version} is used, as {why}" if is_older else "")


def _versions(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The entries of each version, newest first. A file outside the version folders is held against every version."""
    loose = [entry for entry in entries if not entry.version]
    labelled = [entry for entry in entries if entry.is_latest] or [entry for entry in entries if entry.version]
    labels = {_age(version): version for version in sorted(entry.version for entry in labelled)}  # d1 and v1 are one
    by_age = {labels[age]: [one for one in labelled if _age(one.version) == age] for age in sorted(labels)[::-1]}
    return {version: own + loose for version, own in by_age.items()} or {"": loose}


def _opened(part: Part, entries: list[Entry], predictor: str, last_year: int) -> _Choice:
    reader = part.open(predictor)
    assert isinstance(reader, MonthlyFiles)
    runs = {entry.path: entry.run for entry in entries}
    for file in reader.files:
        check_identity(runs[file.path], file.stated, file.years, file.path)
    years = [year for year in reader.years() if year <= last_year]
    return _Choice(part, reader, years)


def _one_summer_file(entries: list[Entry], predictor: str) -> _Choice:
    """A run may be in several summer files, if they agree on every year."""
    entries = sorted(entries, key=lambda entry: entry.path)
    if monthly := [entry for entry in entries if entry.row is None]:
        summer = next(entry for entry in entries if entry.row is not None)
        raise InputError(summer.path, f"holds {summer.run}, and {monthly[0].path} holds it again", "Keep one")
    parts = [Part(entry.variable, entry.version, [entry.path], entry.row) for entry in entries]
    readers = [part.open(predictor) for part in parts]
    choices = [_Choice(part, reader, reader.years()) for part, reader in zip(parts, readers, strict=True)]
    longest = max(choices, key=lambda choice: len(choice.years))
    for other in choices:
        if other is not longest:
            _check_is_copy(other, longest, entries[0].run)
    return longest


def _check_is_copy(copy: _Choice, whole: _Choice, run: Run) -> None:
    pairs = zip(copy.reader.means(copy.years), whole.reader.means(copy.years), strict=True)
    if not (set(copy.years) <= set(whole.years) and all(overlap.same_values(*pair) for pair in pairs)):
        fault = f"holds {run}, and {copy.part.files[0]} holds it again with other years or values"
        raise InputError(whole.part.files[0], fault, "Keep the run in one file")


def _members(readers: Sequence[Reader]) -> tuple[tuple[Path, str], ...]:
    files = [file for reader in readers if isinstance(reader, MonthlyFiles) for file in reader.files]
    return tuple((file.path, member) for file in files if len(file.members) > 1 for member in file.members)


def _unread(readers: Sequence[Reader]) -> Iterator[str]:
    """Notes on the files that give no summer."""
    for reader in readers:
        if isinstance(reader, MonthlyFiles):
            yield from (f"{error.reason}, and is not used" for error in reader.unused)


def _gaps(choices: list[_Choice]) -> str:
    """A note on the years, between the first and the last, whose summer is not whole."""
    found = [set(choice.years) for choice in choices]
    common, some = set.intersection(*found), set.union(*found)
    gaps = [year for year in range(min(some), max(some) + 1) if year not in common]
    if not gaps or choices[0].part.row is not None:
        return ""
    more = f" and {len(gaps) - 5} more years" if len(gaps) > 5 else ""
    return f"part or all of the summer is missing in {', '.join(map(str, gaps[:5]))}{more}"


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
