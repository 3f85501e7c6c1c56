"""From the files that the melt settings name to checked data sets."""

import functools
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.space import Space
from ice.core.runs import Run
from ice.core.runtime.fanout import FanOut, in_process
from ice.core.store import Store, fingerprint, signatures
from ice.core.variables import PREDICTORS
from ice.melt.archive import inventory
from ice.melt.archive.datasets import Dataset, survey
from ice.melt.emulator.samples import training_datasets
from ice.melt.settings import Ensemble, MeltSettings
from ice.sources.cmip import archive, catalogue
from ice.sources.cmip.archive import Entry
from ice.sources.run_table import read_run_table, runs_of
from ice.stages.workspace.parts import Parts, Task

log = logging.getLogger(__name__)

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


@dataclass
class Inputs:
    """What the stages of one job read. A replica is slow to walk, so each part is found once, when first needed."""

    settings: MeltSettings
    fan_out: FanOut

    @functools.cached_property
    def ensemble(self) -> Fields:
        return _ensemble(self.settings, Store(self.settings.output), self.fan_out)

    @functools.cached_property
    def training(self) -> tuple[xr.DataArray, dict[str, list[Dataset]]]:
        """The target, and each predictor's data sets for it."""
        return _training(self.settings, Store(self.settings.output), self.fan_out)


def _ensemble(settings: MeltSettings, store: Store, fan_out: FanOut) -> Fields:
    fields = Fields.listed(settings.ensemble.fields, store, fan_out)
    inventory.check_selection(fields.entries, settings.ensemble)
    wanted = set().union(*(PREDICTORS[name].variables for name in settings.predictors))
    ignored = Counter(
        variable for _, variable in {(entry.run, entry.variable) for entry in fields.entries} if variable not in wanted
    )
    if ignored:
        counts = ", ".join(f"{variable} ({count})" for variable, count in ignored.most_common(12))
        log.info(
            "Data sets ignored, as they are not among the predictors: %s",
            counts + (", ..." if len(ignored) > 12 else ""),
        )
    return fields


def _training(settings: MeltSettings, store: Store, fan_out: FanOut) -> tuple[xr.DataArray, dict[str, list[Dataset]]]:
    training = settings.given_training
    target = read_run_table(training.target)
    fields = Fields.listed(training.fields, store, fan_out)
    present = set()
    for predictor in settings.predictors:
        variables = PREDICTORS[predictor].variables
        having = {entry.run.key for entry in fields.entries if entry.variable in variables}
        if not having:
            raise InputError(training.fields[0], f"has no {predictor}", "Add it, or remove it from predictors")
        present |= having
    if lacking := [run for run in runs_of(target) if run.key not in present]:
        unread = f" ({fields.unknown[0].reason})" if fields.unknown else ""
        runs = sorted({entry.run for entry in fields.entries}, key=lambda run: (run.key[0] != lacking[0].key[0], run))
        remedy = f"Add its fields, or correct or delete its rows; the fields have {', '.join(map(str, runs[:4]))}"
        raise InputError(training.target, f"the run {lacking[0]} has no fields in training.fields{unread}", remedy)

    models = {run.key[0] for run in runs_of(target)}
    own = Fields([entry for entry in fields.entries if entry.run.key[0] in models], [], store, fan_out)
    found = {name: own.datasets("training", name, None, settings.baseline) for name in settings.predictors}
    return target, {
        name: training_datasets(target, datasets, name, training.target) for name, datasets in found.items()
    }
