"""Find what the files of one `fields` setting hold, and survey them for each predictor."""

import functools
from dataclasses import dataclass
from pathlib import Path

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.space import Space
from ice.core.runs import Run
from ice.core.runtime.fanout import FanOut, in_process
from ice.core.store import Store, fingerprint, signatures
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset, survey
from ice.melt.settings import Ensemble
from ice.sources.cmip import archive, catalogue
from ice.sources.cmip.archive import Entry
from ice.stages.workspace.parts import Parts, Task

FEW_FILES = 8  # are opened sooner than Ray starts


@dataclass(frozen=True)
class Fields:
    """The files of one `fields` setting, and what each holds."""

    entries: list[Entry]
    unknown: list[Dataset]  # the files that could not be identified
    store: Store
    fan_out: FanOut

    @classmethod
    def listed(cls, locations: list[Path], store: Store, fan_out: FanOut) -> "Fields":
        """Only a file whose name does not identify it is opened."""
        found: list[Entry | Path] = []
        for path in find_files(locations, archive.SUFFIXES):
            found += catalogue.read_catalogue(path) if path.suffix.lower() in catalogue.SUFFIXES else [path]
        named = [(archive.entry_from_name(item) or item) if isinstance(item, Path) else item for item in found]
        entries = [item for item in named if isinstance(item, Entry)]

        paths = {f"{path.name[:100]} {fingerprint(path)}": path for path in named if isinstance(path, Path)}
        tasks = {
            label: Task(fingerprint(signatures([path])), functools.partial(archive.entries_from_header, path))
            for label, path in paths.items()
        }
        headers = Parts(store, "headers", list[Entry])
        failures = headers.complete(tasks, fan_out if len(paths) > FEW_FILES else in_process)
        entries += [entry for label in paths if label not in failures for entry in headers.load(label)]
        if failures and not entries:
            where, _, fault = next(iter(failures.values())).partition(": ")
            raise InputError(where, fault, "Name whole summer files or monthly CMIP files")
        unknown = [Dataset(Run(paths[label].name, "", ""), "", reason=reason) for label, reason in failures.items()]
        return cls(list(dict.fromkeys(entries)), unknown, store, fan_out)

    def datasets(
        self,
        kind: str,
        predictor: str,
        target: Space | None,
        baseline: tuple[int, int],
        ensemble: Ensemble | None = None,
    ) -> list[Dataset]:
        """One data set for each run that has the predictor, usable or excluded."""
        groups, excluded = inventory.candidates(self.entries, predictor, ensemble)
        labelled = {f"{group[0].run} {group[0].grid_label}".strip(): group for group in groups}
        grid = fingerprint(target and target.coords)
        tasks = {
            label: Task(
                fingerprint(group, signatures(entry.path for entry in group), grid),
                functools.partial(survey, group, predictor, target),
            )
            for label, group in labelled.items()
        }
        surveys = Parts(self.store, f"{kind}/{predictor}", Dataset)
        many = len({entry.path for group in groups for entry in group}) > FEW_FILES
        failures = surveys.complete(tasks, self.fan_out if many else in_process)
        found = [
            Dataset(group[0].run, predictor, reason=failures[label]) if label in failures else surveys.load(label)
            for label, group in labelled.items()
        ]
        return inventory.settle([*found, *excluded], baseline)
