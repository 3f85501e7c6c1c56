"""A data set is one predictor of one run. This module chooses its files and reads its maps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ice.core.errors import InputError, UnreadableError
from ice.core.grids.regrid import CoverageError, fill_from_nearest
from ice.core.grids.space import GREENLAND_LAT, GREENLAND_LON, Grid, Space
from ice.core.runs import Run
from ice.core.variables import PREDICTORS
from ice.melt.archive.versions import Choice, Part, Reader, best_version
from ice.sources.cmip.archive import Entry
from ice.sources.cmip.monthly import MonthlyFiles

MOST_MASKED = 0.02  # of a map's cells, such as those under high terrain; with more, the year has no value
_GREENLAND = Grid(np.array(GREENLAND_LAT), np.array(GREENLAND_LON))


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


def survey(entries: list[Entry], predictor: str, target: Space | None, last_year: int = 9999) -> Dataset:
    """Choose a version among one run's files on one grid, compare what overlaps, and try a summer.

    The grid must span `target`, or Greenland if that is None. Summers after
    `last_year` are left out. Only an unreadable file raises an error.
    """
    dataset = Dataset(entries[0].run, predictor, entries[0].grid_label)
    try:
        by_variable = ([one for one in entries if one.variable == name] for name in _recipe(entries, predictor))
        choices = [best_version(own, predictor, last_year) for own in by_variable]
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


def _members(readers: Sequence[Reader]) -> tuple[tuple[Path, str], ...]:
    files = [file for reader in readers if isinstance(reader, MonthlyFiles) for file in reader.files]
    return tuple((file.path, member) for file in files if len(file.members) > 1 for member in file.members)


def _unread(readers: Sequence[Reader]) -> Iterator[str]:
    """Notes on the files that give no summer."""
    for reader in readers:
        if isinstance(reader, MonthlyFiles):
            yield from (f"{error.reason}, and is not used" for error in reader.unused)


def _gaps(choices: list[Choice]) -> str:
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
