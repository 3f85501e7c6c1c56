"""From stored projections to the tables that users publish."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt import ensemble, sea_level
from ice.melt.archive.baseline import fewest_years, years_of
from ice.melt.archive.inventory import item_names
from ice.melt.emulator.combination import Combination, uncancelled_share
from ice.melt.projections import combined_level, of_target
from ice.melt.quantities import TOTAL, Quantity, Target
from ice.melt.report.selection import Selection
from ice.melt.settings import Report
from ice.melt.uncertainty import TERMS, uncertainty_terms
from ice.melt.warming import change_by_level
from ice.sources.run_table import runs_of

USUAL_END = 2100  # of the scenarios; only a few models go on
_ERRORS = ["persistent_error", "yearly_error"]


@dataclass(frozen=True)
class Results:
    """One target's projections for the chosen runs, and what is needed to judge them.

    `runs` has `combined`, its `level`, `outside` and its two errors over (run, year), `change` by useful predictor,
    and perhaps `global_tas`.
    """

    target: Target
    runs: xr.Dataset
    simulated: xr.DataArray  # the training target
    held_out_errors: pd.Series
    selection: Selection
    baseline: tuple[int, int]
    options: Report

    @classmethod
    def of(
        cls,
        projections: xr.Dataset,
        combination: Combination,
        selection: Selection,
        baseline: tuple[int, int],
        options: Report,
    ) -> Self:
        best = combination.best
        own = of_target(selection.of(projections), best.predicts)
        runs = own[[name for name in ("combined", "global_tas", *_ERRORS) if name in own]].assign(
            change=own.change.where(own.predictor.isin(combination.useful)),
            level=combined_level(own),
            outside=(own.weight * own.outside).sum("predictor").where(own.combined.notnull()),
        )
        return cls(best.predicts, runs, best.target, combination.held_out_errors(), selection, baseline, options)

    @property
    def quantity(self) -> Quantity:
        return Quantity.named(self.target.quantity)

    @property
    def change(self) -> xr.DataArray:
        return self.runs.combined

    @property
    def weights(self) -> ensemble.Weights:
        return self.selection.weights

    @functools.cached_property
    def left_out(self) -> dict[Run, str]:
        """The runs that were projected and do not count in the summary, with the reasons."""
        period = self.options.period
        counts = self.change.sel(year=slice(*period)).count("year").to_numpy()
        reasons = dict(self.selection.left_out)
        for run, count, has_any in zip(runs_of(self.change), counts, self.change.notnull().any("year"), strict=True):
            if not has_any:
                reasons[run] = "its predictors have too little skill on held-out data"
            elif run.experiment != HISTORICAL and count < fewest_years(period):
                reasons[run] = f"it has {count} of the {len(years_of(period))} years {period[0]}-{period[1]}"
        return reasons

    def steady(self, series: xr.DataArray) -> xr.DataArray:
        """Keep the runs that count in the summary, for as long as they last, so that no jump is drawn.

        A scenario with no such run keeps those that it has.
        """
        runs = runs_of(series)
        counted = {run.experiment for run in runs if run not in self.left_out}
        kept = [run not in self.left_out or run.experiment not in counted for run in runs]
        return ensemble.while_ensemble_lasts(series.isel(run=kept), self.options.period)

    def warming(self, baseline: tuple[int, int]) -> xr.DataArray | None:
        if "global_tas" not in self.runs:
            return None
        warming = ensemble.change_from_baseline(self.runs.global_tas, baseline)
        return warming if warming.size else None

    def summary(self, excluded: pd.DataFrame) -> pd.DataFrame:
        """Make Table 1. The `historical` row has the baseline's absolute level, and the others the change.

        `excluded` are the rows of the inventory that could not be projected.
        """
        period = self.options.period
        summary = self._table(self.runs.level + self.change, self.change, self.weights)
        summary.loc[HISTORICAL, "model_sd"] = np.nan  # the method gives every model nearly the same level
        if "global_tas" in self.runs:
            heat = self._table(self.runs.global_tas, self.warming(self.baseline), self.weights)
            summary = summary.assign(global_tas=heat["mean"], global_tas_sd=heat.model_sd)
        outside = ensemble.summarise(ensemble.scenarios(self.runs.outside), period, self.weights)
        missing = pd.concat([excluded, as_inventory_rows(self.left_out)], ignore_index=True)
        missing["name"] = item_names(missing)
        rows = missing.experiment.where(missing.experiment.isin(summary.index), HISTORICAL)
        return (
            summary.join(
                [ensemble.trend_tests(self.change, period, self.weights), self._percentiles(), self._simulated()]
            )
            .reindex(summary.index)
            .fillna({"models": 0, "runs": 0})
            .astype({"models": int, "runs": int})
            .assign(
                outside_share=outside["mean"],
                period=[f"{first}-{last}" for first, last in (self.baseline, *[period] * (len(summary) - 1))],
                left_out=missing.name.groupby(rows).agg("; ".join),
            )
            .rename_axis("experiment")
            .reset_index()
        )

    def _table(self, absolute: xr.DataArray, change: xr.DataArray | None, weights: ensemble.Weights) -> pd.DataFrame:
        experiments = sorted(set(self.runs.experiment.to_numpy().tolist()) - {HISTORICAL})
        rows = [ensemble.summarise(absolute, self.baseline, weights).filter([HISTORICAL], axis=0)]
        if change is not None:
            rows.append(ensemble.summarise(ensemble.scenarios(change), self.options.period, weights))
        return pd.concat(rows).reindex([HISTORICAL, *experiments])

    def _percentiles(self) -> pd.DataFrame:
        """Find the percentiles of a run's mean change over the period, with the emulator's error."""
        period = self.options.period
        within = self.runs[["combined", *_ERRORS]].sel(year=slice(*period))
        within = within.isel(run=(within.experiment != HISTORICAL).to_numpy())
        count = within.combined.count("year")
        count = count.where(count >= fewest_years(period))
        mean = within.combined.sum("year") / count
        error = (within.persistent_error.sum("year") ** 2 + (within.yearly_error**2).sum("year")) ** 0.5 / count
        found = sea_level.percentiles(mean.expand_dims(year=[0]), error.expand_dims(year=[0]), self.weights)
        return found.set_index("experiment").drop(columns="year").astype(float)

    def _simulated(self) -> pd.DataFrame:
        """Give the training target's own change, name its few models, and give our change for those alone."""
        columns = ["simulated", "simulated_sd", "simulated_models", "mean_of_simulated_models"]
        change = ensemble.change_from_baseline(self.simulated, self.baseline)
        if not change.size:
            return pd.DataFrame(columns=columns)
        own = self._table(self.simulated, change, None)
        theirs, ours = (
            ensemble.by_model(ensemble.period_mean(ensemble.scenarios(series), self.options.period)).iloc[:, 0]
            for series in (change, self.change)
        )
        ours = ours.rename(str.casefold, level="model").reindex(theirs.rename(str.casefold, level="model").index)
        names = theirs.reset_index().groupby("experiment").model.agg("; ".join)
        same = ours.groupby("experiment").mean().where(ours.notna().groupby("experiment").all())
        return pd.concat([own["mean"], own.model_sd, names, same], axis=1, keys=columns)

    def uncertainty(self) -> pd.DataFrame:
        """Give the spread by source. `emulator` is the root mean square of the runs' errors."""
        period = self.options.period
        change = ensemble.while_ensemble_lasts(self.change, period)
        if period[1] > USUAL_END:
            change = self.steady(self.change)
        kept = set(runs_of(change))
        runs = self.runs.isel(run=[run in kept for run in runs_of(self.runs)]).sel(year=change.year)
        terms = uncertainty_terms(runs.change.where(change.notnull()), self.weights, change)
        variance = ensemble.scenarios((runs.persistent_error**2 + runs.yearly_error**2).where(change.notnull()))
        terms.insert(len(TERMS), "emulator", np.sqrt(ensemble.by_run(variance).mean()).reindex(terms.index))
        return terms.reset_index()

    def sea_level(self) -> pd.DataFrame | None:
        """Give the percentiles in mm by scenario and year, if the quantity tells sea level."""
        lost = sea_level.mass_lost(self.quantity, self.change, self.runs.level)
        if lost is None:
            return None
        lost, *errors = (ensemble.scenarios(self.steady(one)) for one in (lost, *(self.runs[name] for name in _ERRORS)))
        if not lost.size:
            return sea_level.percentiles(lost, lost)
        found = sea_level.percentiles(
            sea_level.in_millimetres(lost), sea_level.error_in_millimetres(*errors), self.weights
        )
        has_value = ensemble.by_run(lost).notna().groupby("experiment").any()
        return found[found.year <= found.experiment.map(has_value.mul(has_value.columns).max(axis=1))]

    def by_model(self) -> pd.DataFrame:
        """Give each model's change over the period under each scenario, its global warming and any weight."""
        series = {"change": self.change, "warming": self.warming(self.baseline)}
        means = {
            name: ensemble.by_model(ensemble.period_mean(ensemble.scenarios(values), self.options.period)).iloc[:, 0]
            for name, values in series.items()
            if values is not None
        }
        table = pd.DataFrame(means).dropna(subset="change")
        if self.weights:
            table["weight"] = [ensemble.weight_of(self.weights, *names) for names in table.index]
        return table.reset_index()

    def by_warming_level(self) -> pd.DataFrame | None:
        if (warming := self.warming(self.options.warming_baseline)) is None:
            return None
        return change_by_level(self.change, warming, self.options.warming_levels, self.weights)


def as_inventory_rows(reasons: Mapping[Run, str]) -> pd.DataFrame:
    rows = [(*run, "", "excluded", reason) for run, reason in reasons.items()]
    return pd.DataFrame(rows, columns=[*Run._fields, "predictor", "status", "reason"])


def with_totals(results: list[Results]) -> list[Results]:
    """Put first each quantity's whole: its only series, its own row for the ice sheet, or the sum of its regions."""
    ordered = []
    for quantity in dict.fromkeys(one.target.quantity for one in results):
        own = [one for one in results if one.target.quantity == quantity]
        own.sort(key=lambda one: not one.target.is_whole)
        has_whole = len(own) == 1 or own[0].target.is_whole
        ordered += own if has_whole else [_total(own), *own]
    return ordered


def wholes(results: list[Results]) -> list[Results]:
    """Pick each quantity's whole from what `with_totals` returned."""
    first: dict[str, Results] = {}
    for one in results:
        first.setdefault(one.target.quantity, one)
    return list(first.values())


def _total(regions: list[Results]) -> Results:
    """Add up regions. Their errors cancel as far as they did on held-out data."""
    first = regions[0]
    errors = pd.concat([one.held_out_errors for one in regions], axis=1).dropna()
    sums = {
        name: sum(one.runs[name] for one in regions) for name in ("combined", "change", "level", "outside", *_ERRORS)
    }
    runs = first.runs.assign(sums)
    runs = runs.assign(runs[_ERRORS] * uncancelled_share(errors)).assign(outside=runs.outside / len(regions))
    return replace(
        first,
        target=Target(first.target.quantity, TOTAL),
        runs=runs,
        simulated=ensemble.summed([one.simulated for one in regions]),
        held_out_errors=errors.sum(axis=1),
    )
