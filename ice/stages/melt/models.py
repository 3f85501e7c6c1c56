"""Train the emulators, and find and check the stored ones.

A predictor's folder holds one emulator or, with several quantities or regions, a numbered folder for each.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL
from ice.core.store import Store, fingerprint, signatures
from ice.melt.archive.datasets import Dataset
from ice.melt.archive.projection import FirstLayers
from ice.melt.emulator import FITTED_FILE, Emulator
from ice.melt.emulator.combination import Combination
from ice.melt.emulator.samples import collect, with_target
from ice.melt.quantities import Quantity, Target
from ice.melt.settings import MeltSettings
from ice.report.tables import labelled
from ice.stages.melt.inputs import Inputs
from ice.stages.workspace.results import is_stale, require, write_csv


@dataclass(frozen=True)
class Models:
    """The emulators of a job. Every predictor has one for each target, in the same order."""

    by_predictor: dict[str, list[Emulator]]
    folder: Path
    by_skill: bool

    @classmethod
    def load(cls, settings: MeltSettings) -> Self:
        """Read the predictors' folders, and check from their contents that they belong together."""
        by_predictor = {str(name): emulators_of(settings, name) for name in settings.predictors}
        first, *others = by_predictor
        expected = [emulator.predicts for emulator in by_predictor[first]]
        for name in others:
            found = [emulator.predicts for emulator in by_predictor[name]]
            if [_meaning(target) for target in found] != [_meaning(target) for target in expected]:
                fault = f"predicts {', '.join(map(str, found))}, and {first} predicts {', '.join(map(str, expected))}"
                raise InputError(settings.models / name, fault, "Use networks that were trained on one target")
        return cls(by_predictor, settings.models, settings.combine == "skill")

    @property
    def combinations(self) -> list[Combination]:
        """One for each target."""
        by_target = zip(*self.by_predictor.values(), strict=True)
        return [Combination(dict(zip(self.by_predictor, own, strict=True)), self.by_skill) for own in by_target]

    @property
    def generated(self) -> bool:
        return any(own[0].fitted.attrs["generated"] for own in self.by_predictor.values())

    @property
    def fingerprint(self) -> str:
        about = [[(one.fingerprint, one.predicts, one.skill) for one in own] for own in self.by_predictor.values()]
        return fingerprint(list(self.by_predictor), about)

    def first_layers(self, predictor: str) -> FirstLayers:
        digests = [emulator.fingerprint for emulator in self.by_predictor[predictor]]
        return FirstLayers(tuple(_folders(self.folder / predictor)), fingerprint(digests))

    def validation(self) -> pd.DataFrame:
        """Return `predictor, method, rmse, correlation` on held-out data, and each `weight` in a run with all."""
        tables = []
        for combination in self.combinations:
            weights = combination.weights(combination.emulators)
            rows = [
                (predictor, method, *scores, weights.get(predictor, 0.0))
                for predictor, emulator in combination.emulators.items()
                for method, scores in emulator.skill.scores.items()
            ]
            table = pd.DataFrame(rows, columns=["predictor", "method", "rmse", "correlation", "weight"])
            tables.append(combination.best.predicts.label(table.astype({"correlation": float})))
        return labelled(pd.concat(tables, ignore_index=True), self.generated)


def _meaning(target: Target) -> tuple[str, str]:
    return Quantity.named(target.quantity).words, target.region.casefold()


def _folders(folder: Path) -> list[Path]:
    numbered = sorted(path.parent for path in folder.glob(f"[0-9][0-9][0-9]/{FITTED_FILE}"))
    return [folder] if (folder / FITTED_FILE).exists() or not numbered else numbered


def emulators_of(settings: MeltSettings, predictor: str) -> list[Emulator]:
    """Load one predictor's emulators, and check that they are what the folder's name says."""
    folder = settings.models / predictor
    if not folder.exists():
        if not settings.models.exists() and settings.emulator:
            raise InputError(settings.emulator, "is no folder", "Name a folder of models, or write 'greenland'")
        if settings.emulator:
            raise InputError(settings.emulator, f"has no networks for {predictor}", "Check 'emulator' and 'predictors'")
        remedy = "Add 'emulator: greenland' or 'training' to the settings, or copy a trained model there"
        raise InputError(folder, "does not exist", remedy)
    emulators = [Emulator.load(path) for path in _folders(folder)]
    for emulator in emulators:
        if (own := emulator.fitted.attrs["predictor"]) != predictor:
            raise InputError(folder, f"holds networks that take {own}", f"Rename it to {own}, or train again")
        Quantity.named(emulator.predicts.quantity, folder)
    expected = emulators[0].fitted.attrs.get("targets", 1)
    alike = all(one.space == emulators[0].space and one.baseline == emulators[0].baseline for one in emulators)
    if _folders(folder) != [folder] and not (alike and len({one.predicts for one in emulators}) == expected):
        raise InputError(folder, f"does not hold the {expected} emulators that were trained together", "Copy it again")
    return emulators


def _made_from(settings: MeltSettings, targets: list[xr.DataArray], datasets: list[Dataset]) -> str:
    training = settings.given_training
    inputs = [(dataset.parts, dataset.years, signatures(dataset.files)) for dataset in datasets]
    tables = [target.to_dict() for target in targets]
    return fingerprint(training.fitting.model_dump(), training.anomalies, settings.baseline, tables, inputs)


def train(settings: MeltSettings, store: Store, inputs: Inputs) -> pd.DataFrame:
    """Train the predictors whose models are missing or stale, and write `validation.csv`."""
    for predictor, datasets in inputs.training.items():
        made_from = _made_from(settings, inputs.targets, datasets)
        if is_stale(store, f"models/{predictor}", made_from):
            emulators = _trained(settings, inputs.targets, datasets)
            with store.writing(f"models/{predictor}", made_from) as draft:
                for number, emulator in enumerate(emulators, 1):
                    emulator.save(draft / f"{number:03}" if len(emulators) > 1 else draft)
    store.keep_only("models", [f"models/{predictor}" for predictor in settings.predictors])
    return write_validation(store, Models.load(settings))


def _trained(settings: MeltSettings, targets: list[xr.DataArray], datasets: list[Dataset]) -> list[Emulator]:
    training, predictor = settings.given_training, datasets[0].predictor
    fitting = training.fitting.model_copy(update={"curve": training.curve and predictor == "tas"})
    maps = collect(targets, datasets, settings.baseline)
    emulators = []
    for target in targets:
        has_history = bool((target.experiment == HISTORICAL).any())
        anomalies = has_history if training.anomalies is None else training.anomalies
        samples = with_target(maps, target, settings.baseline if anomalies else None, training.source)
        emulators.append(Emulator.train(predictor, samples, target, fitting, settings.baseline))
        emulators[-1].fitted.attrs["targets"] = len(targets)
    return emulators


def write_validation(store: Store, models: Models) -> pd.DataFrame:
    table = models.validation()
    write_csv(store, "validation.csv", fingerprint(table.to_csv()), table)
    return table


def current_models(settings: MeltSettings, store: Store, inputs: Inputs) -> Models:
    """Load the networks, which must be up to date if the settings say how to train them."""
    if settings.training:
        if any(store.is_outdated(f"models/{predictor}") for predictor in settings.predictors):
            train(settings, store, inputs)
        for predictor, datasets in inputs.training.items():
            require(store, f"models/{predictor}", _made_from(settings, inputs.targets, datasets), "melt train")
    return Models.load(settings)
