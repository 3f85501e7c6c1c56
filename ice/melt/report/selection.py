"""Which runs the report counts, and with what weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run
from ice.melt import ensemble
from ice.melt.ensemble import Weights
from ice.melt.settings import Report, Screen
from ice.melt.weighting import weights_for_range
from ice.sources.run_table import runs_of


@dataclass(frozen=True)
class Selection:
    """Each method narrows or weights the runs, and adds a sentence that says how."""

    runs: list[Run]
    weights: Weights = None
    sentences: tuple[str, ...] = ()
    left_out: Mapping[Run, str] = field(default_factory=dict)  # for want of a value, with the reason

    @property
    def models(self) -> set[str]:
        return {run.model for run in self.runs}

    def of(self, projections: xr.Dataset) -> xr.Dataset:
        kept = set(self.runs)
        return projections.isel(run=[run in kept for run in runs_of(projections)])

    def complete(self, change: xr.DataArray, period: tuple[int, int]) -> Self:
        kept = ensemble.complete_models(change, period)
        return self._keeping(kept, "Only the models that ran every scenario count.")

    def screened(self, screen: Screen, values: Mapping[str, float]) -> Self:
        low, high = sorted(screen.range)
        kept = {model for model in self.models if model in values and low <= values[model] <= high}
        reason = f"{screen.table.name} has no {screen.column} for its model"
        unrated = {run: reason for run in self.runs if run.model not in values}
        sentence = (
            f"Models are screened to {screen.column} from {low:g} to {high:g} in {screen.table.name}, "
            f"which keeps {len(kept)} of {len(self.models)}."
        )
        return replace(self._keeping(kept, sentence), left_out={**self.left_out, **unrated})

    def weighted(self, weights: Mapping[str, float], source: str) -> Self:
        kept = {model for model in self.models if weights[model] > 0}
        return replace(self._keeping(kept, f"Models are weighted as in {source}."), weights=weights)

    def following(self, assessed: pd.DataFrame, global_tas: xr.DataArray, options: Report) -> Self:
        """Weight each scenario's models so that their warming over the period has its `low, best, high`."""
        assert options.assessed_warming
        first, last = options.warming_baseline
        warming = ensemble.scenarios(ensemble.change_from_baseline(global_tas, options.warming_baseline))
        models = ensemble.by_model(ensemble.period_mean(warming, options.period)).iloc[:, 0] if warming.size else None
        followed = [] if models is None else sorted(set(assessed.index) & set(models.index.unique("experiment")))
        if models is None or not followed:
            fault = f"has no scenario for which a run's warming from {first}-{last} to the period is known"
            raise InputError(options.assessed_warming, fault, "Check report.period and report.warming_baseline")
        shares = pd.concat({name: weights_for_range(models[name], *assessed.loc[name]) for name in followed})
        others = sorted({run.experiment for run in self.runs} - {HISTORICAL, *followed})
        weights: dict = dict.fromkeys(self.models, 0.0) | shares.groupby("model").mean().to_dict() | shares.to_dict()
        weights |= {(run.experiment, run.model): 1.0 for run in self.runs if run.experiment in others}
        reason = f"its model's warming from {first}-{last} to the period is not known, so it cannot be weighted"
        unrated = {run: reason for run in self.runs if run.experiment in followed and run[1::-1] not in weights}
        sentence = f"Models are weighted so that their warming follows {options.assessed_warming.name}"
        sentence += f", except under {', '.join(others)}, which it lacks." if others else "."
        runs = [run for run in self.runs if run not in unrated]
        return type(self)(runs, weights, (*self.sentences, sentence), {**self.left_out, **unrated})

    def _keeping(self, models: Collection[str], sentence: str) -> Self:
        runs = [run for run in self.runs if run.model in models]
        if not runs:
            raise InputError("report", "its weights, screen and complete_models leave no model", "Change them")
        return replace(self, runs=runs, sentences=(*self.sentences, sentence))
