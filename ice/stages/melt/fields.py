"""Find what the files of one `fields` setting hold, and survey them for each predictor."""

import functools
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.space import Space
from ice.core.runs import Run
from ice.core.runtime.fanout import FanOut, in_process
from ice.core.store import Store, fingerprint, signatures
from ice.core.variables import VARIABLES
from ice.melt.archive import inventory, joined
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
    ignored: Counter[str] = field(default_factory=Counter)  # the number of files of each variable that is not wanted

    @classmethod
    def listed(
        cls,
        locations: list[Path],
        store: Store,
        fan_out: FanOut,
        variables: Collection[str] | None = None,
        ensemble: Ensemble | None = None,
    ) -> "Fields":
        """List the files. Only one whose name does not identify it is opened.

        A catalogue is cut down to `variables` and to the runs that `ensemble` selects.
        """
        variables = variables or VARIABLES

        def is_selected(run: Run) -> bool:
            return not (ensemble and inventory.why_not_selected(Entry(Path(), run, ""), ensemble))

        entries: list[Entry] = []
        unidentified: list[Path] = []
        ignored: Counter[str] = Counter()
        for path in find_files(locations, archive.SUFFIXES):
            if path.suffix.lower() in catalogue.SUFFIXES:
                listing = catalogue.Catalogue(path, variables, is_selected)
                entries += listing.take_entries()
                unidentified += listing.unidentified
                ignored += listing.ignored
            elif entry := archive.entry_from_name(path):
                entries.append(entry)
            else:
                unidentified.append(path)

        from_headers, unknown = _read_headers(unidentified, store, fan_out)
        entries = list(dict.fromkeys(entries + from_headers))
        if unknown and not entries:
            where, _, fault = unknown[0].reason.partition(": ")
            raise InputError(where, fault, "Name whole summer files or monthly CMIP files")
        others = {(entry.variable, entry.path) for entry in entries if entry.variable not in variables}
        return cls(entries, unknown, store, fan_out, ignored + Counter(variable for variable, _ in others))

    def datasets(
        self,
        kind: str,
        predictor: str,
        target: Space | None,
        baseline: tuple[int, int],
        ensemble: Ensemble | None = None,
    ) -> list[Dataset]:
        """One data set for each run that has the predictor, usable or excluded.

        A scenario that has the historical years joined on gives a historical run too. In an `ensemble` it then gives
        up those years. Otherwise it keeps them, as a training target may list them under either run.
        """
        groups, excluded = inventory.candidates(self.entries, predictor, ensemble)
        found = self._surveyed(groups, f"{kind}/{predictor}", predictor, target)
        if others := joined.other_members(groups, found):
            groups, excluded = inventory.candidates(dict.fromkeys(self.entries + others), predictor, ensemble)
            found = self._surveyed(groups, f"{kind}/{predictor}", predictor, target)
        if histories := joined.historical_groups(groups, found):
            own = self._surveyed(histories, f"{kind}/{predictor}/joined", predictor, target, are_joined=True)
            found = list({(one.run, one.grid_label): one for one in (*found, *own)}.values())
        dated = [part for one in found for part in joined.within_experiment(one, splits=ensemble is not None)]
        return inventory.settle([*dated, *excluded], baseline)

    def _surveyed(
        self, groups: list[list[Entry]], kind: str, predictor: str, target: Space | None, are_joined: bool = False
    ) -> list[Dataset]:
        labelled = {f"{group[0].run} {group[0].grid_label}".strip(): group for group in groups}
        grid = fingerprint(target and target.coords)
        tasks = {
            label: Task(
                fingerprint(group, signatures(entry.path for entry in group), grid),
                functools.partial(joined.survey_history if are_joined else survey, group, predictor, target),
            )
            for label, group in labelled.items()
        }
        surveys = Parts(self.store, kind, Dataset)
        many = len({entry.path for group in groups for entry in group}) > FEW_FILES
        failures = surveys.complete(tasks, self.fan_out if many else in_process)
        return [
            Dataset(group[0].run, predictor, group[0].grid_label, reason=failures[label])
            if label in failures
            else surveys.load(label)
            for label, group in labelled.items()
        ]


def _read_headers(files: list[Path], store: Store, fan_out: FanOut) -> tuple[list[Entry], list[Dataset]]:
    """What these files hold, and an excluded data set for each that cannot be identified."""
    paths = {f"{path.name[:100]} {fingerprint(path)}": path for path in files}
    tasks = {
        label: Task(fingerprint(signatures([path])), functools.partial(archive.entries_from_header, path))
        for label, path in paths.items()
    }
    headers = Parts(store, "headers", list[Entry])
    failures = headers.complete(tasks, fan_out if len(paths) > FEW_FILES else in_process)
    entries = [entry for label in paths if label not in failures for entry in headers.load(label)]
    return entries, [Dataset(Run(paths[label].name, "", ""), "", reason=reason) for label, reason in failures.items()]
