"""Choose among the versions and copies of one variable of one run."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.core.variables import PREDICTORS
from ice.sources.cmip.archive import Entry
from ice.sources.cmip.identity import check_identity
from ice.sources.cmip.monthly import MonthlyFiles
from ice.sources.cmip.summer_file import SummerRun
from ice.sources.io import overlap

LOWEST_FLUX = -10.0  # W m-2 in one step, as rounding leaves some models' sunshine below zero
LAST_COMPARED_YEAR = 2100  # a version is not more complete for running on to 2300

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


class Choice(NamedTuple):
    """One version of a variable, opened."""

    part: Part
    reader: Reader
    years: list[int]
    note: str = ""


def best_version(entries: list[Entry], predictor: str, last_year: int) -> Choice:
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


def _age(version: str) -> int:
    return int(re.sub(r"\D", "", version) or 0)


def _versions(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The entries of each version, newest first. A file outside the version folders is held against every version."""
    loose = [entry for entry in entries if not entry.version]
    labelled = [entry for entry in entries if entry.is_latest] or [entry for entry in entries if entry.version]
    labels = {_age(version): version for version in sorted(entry.version for entry in labelled)}  # d1 and v1 are one
    by_age = {labels[age]: [one for one in labelled if _age(one.version) == age] for age in sorted(labels)[::-1]}
    return {version: own + loose for version, own in by_age.items()} or {"": loose}


def _opened(part: Part, entries: list[Entry], predictor: str, last_year: int) -> Choice:
    reader = part.open(predictor)
    assert isinstance(reader, MonthlyFiles)
    runs = {entry.path: entry.run for entry in entries}
    for file in reader.files:
        check_identity(runs[file.path], file.stated, file.years, file.path)
    years = [year for year in reader.years() if year <= last_year]
    return Choice(part, reader, years)


def _one_summer_file(entries: list[Entry], predictor: str) -> Choice:
    """A run may be in several summer files, if they agree on every year."""
    entries = sorted(entries, key=lambda entry: entry.path)
    if monthly := [entry for entry in entries if entry.row is None]:
        summer = next(entry for entry in entries if entry.row is not None)
        raise InputError(summer.path, f"holds {summer.run}, and {monthly[0].path} holds it again", "Keep one")
    parts = [Part(entry.variable, entry.version, [entry.path], entry.row) for entry in entries]
    readers = [part.open(predictor) for part in parts]
    choices = [Choice(part, reader, reader.years()) for part, reader in zip(parts, readers, strict=True)]
    longest = max(choices, key=lambda choice: len(choice.years))
    for other in choices:
        if other is not longest:
            _check_is_copy(other, longest, entries[0].run)
    return longest


def _check_is_copy(copy: Choice, whole: Choice, run: Run) -> None:
    pairs = zip(copy.reader.means(copy.years), whole.reader.means(copy.years), strict=True)
    if not (set(copy.years) <= set(whole.years) and all(overlap.same_values(*pair) for pair in pairs)):
        fault = f"holds {run}, and {copy.part.files[0]} holds it again with other years or values"
        raise InputError(whole.part.files[0], fault, "Keep the run in one file")
