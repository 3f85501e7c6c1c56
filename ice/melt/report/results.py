"""From stored projections to the tables that users publish."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import HISTORICAL
from ice.melt import ensemble
from ice.melt.archive.inventory import item_names
from ice.melt.emulator import Emulator
from ice.melt.ensemble import Weights
from ice.melt.settings import Report
from ice.melt.uncertainty import TERMS, uncertainty_terms
from ice.melt.warming import change_by_level


@dataclass(frozen=True)
class Results:
    """The projections of the chosen models, and what is needed to judge them."""

    projections: xr.Dataset
    emulators: dict[str, Emulator]
    left_out: pd.DataFrame  # rows of the inventory
    baseline: tuple[int, int]
    options: Report
    weights: Weights

    @property
    def change(self) -> xr.DataArray:
        return self.projections.change

    @property
    def quantity(self) -> str:
        return self.projections.attrs["quantity"]

    def warming(self, baseline: tuple[int, int]) -> xr.DataArray | None:
        if "global_tas" not in self.projections:
            return None
        warming = ensemble.change_from_baseline(self.projections.global_tas, baseline)
        return warming if warming.size else None

    def summary(self) -> pd.DataFrame:
        """Table 1. The `historical` row has the baseline's absolute level, and the others the change."""
        period = self.options.period
        experiments = [
            HISTORICAL,
            *sorted(set(self.projections.experiment.to_numpy().tolist()) - {HISTORICAL}),
        ]
        level = (self.change + self.projections.level).isel(run=(self.change.experiment == HISTORICAL).to_numpy())

        def table(absolute: xr.DataArray, change: xr.DataArray | None, weights: Weights) -> pd.DataFrame:
            past = ensemble.summarise(absolute, self.baseline, weights, fewest=1).filter([HISTORICAL], axis=0)
            rows = [past] if change is None else [past, ensemble.summarise(ensemble.scenarios(change), period, weights)]
            return pd.concat(rows).reindex(experiments)

        summary = (
            table(level, self.change, self.weights)
            .fillna({"models": 0, "runs": 0})
            .astype({"models": int, "runs": int})
        )
        if "global_tas" in self.projections:
            heat = table(self.projections.global_tas, self.warming(self.baseline), self.weights)
            summary = summary.assign(global_tas=heat["mean"], global_tas_sd=heat.model_sd)
        target = next(iter(self.emulators.values())).target
        own = table(target, ensemble.change_from_baseline(target, self.baseline), None)
        outside = ensemble.summarise(
            ensemble.scenarios(self.projections.outside.where(self.change.notnull())), period, self.weights
        )
        missing = self.left_out.assign(name=item_names(self.left_out))
        missing = missing.groupby(missing.experiment.where(missing.experiment.isin(experiments), HISTORICAL)).name
        return (
            summary.join(ensemble.trend_tests(self.change, period, self.weights))
            .assign(
                simulated=own["mean"],
                simulated_sd=own.model_sd,
                outside_share=outside["mean"],
                period=[f"{first}-{last}" for first, last in (self.baseline, *[period] * (len(experiments) - 1))],
                quantity=self.quantity,
                left_out=missing.agg("; ".join),
            )
            .rename_axis("experiment")
            .reset_index()
        )

    def emulator_error(self) -> float:
        """The held-out RMSE of the mean over predictors, which is what the projections report."""
        samples = pd.concat(emulator.samples for emulator in self.emulators.values())
        errors = (samples.network - samples.target).groupby(
            [samples[key] for key in ("model", "experiment", "member", "year")]
        )
        return float(np.sqrt(np.square(errors.mean()).mean()))

    def uncertainty(self) -> pd.DataFrame:
        terms = uncertainty_terms(self.change, self.weights)
        terms.insert(len(TERMS), "emulator", self.emulator_error())
        return terms.assign(quantity=self.quantity).reset_index()

    def by_model(self) -> pd.DataFrame:
        """Each model's change over the period under each scenario, and its global warming."""
        series = {"change": self.change, "warming": self.warming(self.baseline)}
        means = {
            name: ensemble.by_model(ensemble.period_mean(ensemble.scenarios(values), self.options.period)).iloc[:, 0]
            for name, values in series.items()
            if values is not None
        }
        return pd.DataFrame(means).dropna(subset="change").assign(quantity=self.quantity).reset_index()

    def by_warming_level(self) -> pd.DataFrame | None:
        if (warming := self.warming(self.options.warming_baseline)) is None:
            return None
        return change_by_level(self.change, warming, self.options.warming_levels, self.weights).assign(
            quantity=self.quantity
        )


def choose_models(projections: xr.Dataset, options: Report, weights: Weights) -> xr.Dataset:
    """Drop the models that weigh nothing and, if asked, those that lack a scenario."""
    models = {name for name in projections.model.to_numpy().tolist() if weights is None or weights[name] > 0}
    if options.complete_models:
        models &= ensemble.complete_models(projections.change, options.period)
    if not models:
        raise InputError("report", "its weights and complete_models leave no model", "Change them")
    return projections.isel(run=projections.model.isin(list(models)).to_numpy())
