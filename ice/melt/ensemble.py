"""Statistics over an ensemble of runs. Members are always averaged within a model first.

A series is a DataArray over (run, year) or (run, predictor, year), with `model`, `experiment` and `member`
along `run` and NaN where a run has no value. `weights` maps every model to its weight.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from ice.core.runs import HISTORICAL, Run
from ice.melt.archive.baseline import baseline_mean, fewest_years
from ice.sources.run_table import runs_of

# A key is a model, or an experiment and a model, which comes first.
Weights = Mapping[str, float] | Mapping[str | tuple[str, str], float] | None
MOST_DROPPED = 0.2  # of a scenario's models; when more have ended, so has its series


def change_from_baseline(series: xr.DataArray, baseline: tuple[int, int] = (1979, 1998)) -> xr.DataArray:
    """Subtract from each run of a (run, year) series the baseline of its model and physics variant.

    Runs whose baseline has under 90% of its years are dropped.
    """
    runs = runs_of(series)
    historical: dict[tuple[str, int], list] = defaultdict(list)
    within = series.sel(year=slice(*baseline)).transpose("run", "year")
    for run, values in zip(runs, within.to_numpy(), strict=True):
        if run.experiment == HISTORICAL:
            historical[run.configuration] += zip(within.year.to_numpy().tolist(), values, strict=True)
    levels = {configuration: baseline_mean(pairs, baseline) for configuration, pairs in historical.items()}
    level = xr.DataArray(np.array([levels.get(run.configuration) for run in runs], float), dims="run")
    return (series - level).isel(run=level.notnull()).rename(series.name)


def weight_of(weights: Weights, experiment: str, model: str) -> float:
    known: Mapping = {model: 1.0} if weights is None else weights
    return known.get((experiment, model), known[model])


def by_run(series: xr.DataArray) -> pd.DataFrame:
    """The mean over the predictors that a run has, with a row for each run and a column for each year."""
    values = series.astype(float).mean("predictor") if "predictor" in series.dims else series
    index = pd.MultiIndex.from_tuples(runs_of(series), names=Run._fields)
    return pd.DataFrame(values.transpose("run", "year").to_numpy(), index, series.year.to_numpy())


def summed(series: list[xr.DataArray]) -> xr.DataArray:
    """Add (run, year) series, such as those of regions, over the runs and years that they all have."""
    tables = [by_run(one) for one in series]
    total = functools.reduce(pd.DataFrame.add, tables).reindex_like(tables[0])
    return series[0].copy(data=total.to_numpy())


def by_model(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean over members, with a row for each experiment and model."""
    return runs.groupby(["experiment", "model"]).mean()


def over_models(models: pd.DataFrame, weights: Weights = None) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The mean, standard deviation (divisor n) and number of models, by experiment. One model has no spread."""
    weight = models.notna().mul([weight_of(weights, *names) for names in models.index], axis=0)
    total, count = weight.groupby("experiment").sum(), (weight > 0).groupby("experiment").sum()
    mean = (models * weight).groupby("experiment").sum() / total
    variance = (np.square(models.sub(mean, level="experiment")) * weight).groupby("experiment").sum() / total
    return mean, np.sqrt(variance).where(count > 1), count


def period_mean(series: xr.DataArray, period: tuple[int, int], fewest: int | None = None) -> pd.DataFrame:
    """Each run's mean over the period, as one column. A run needs `fewest` of its years, by default 90%."""
    within = series.sel(year=slice(*period)).astype(float)
    means = (within.sum("year") / within.count("year")).where(within.count("year") >= (fewest or fewest_years(period)))
    return by_run(means.expand_dims(year=[period[1]])).dropna()


def summarise(
    change: xr.DataArray,
    period: tuple[int, int] = (2081, 2100),
    weights: Weights = None,
    fewest: int | None = None,
) -> pd.DataFrame:
    """`mean, model_sd, models, runs` over the period, for each experiment that reaches it (Table 1)."""
    runs = period_mean(change, period, fewest)
    mean, spread, models = (table.iloc[:, 0] for table in over_models(by_model(runs), weights))
    return pd.DataFrame({"mean": mean, "model_sd": spread, "models": models, "runs": runs.groupby("experiment").size()})


def scenarios(series: xr.DataArray) -> xr.DataArray:
    return series.isel(run=(series.experiment != HISTORICAL).to_numpy())


def complete_models(series: xr.DataArray, period: tuple[int, int]) -> set[str]:
    """The models that reach the period under every scenario that any model does."""
    ran = period_mean(scenarios(series), period).index.to_frame(index=False)
    counts = ran.groupby("model").experiment.nunique()
    return set(counts.index[counts == ran.experiment.nunique()])


def while_ensemble_lasts(series: xr.DataArray, period: tuple[int, int]) -> xr.DataArray:
    """End each scenario after `period`, once over a fifth of its models have. The mean of the rest would jump."""
    models = by_model(by_run(series)).notna().groupby("experiment").sum()
    lasting = models.ge((1 - MOST_DROPPED) * models.max(axis=1), axis=0)
    ends = lasting.mul(lasting.columns).max(axis=1).clip(lower=period[1])
    end = xr.DataArray(ends.loc[series.experiment.to_numpy()].to_numpy(), dims="run")
    return series.where(series.year <= end).sel(year=slice(None, int(ends.max())))


def trend_tests(change: xr.DataArray, period: tuple[int, int], weights: Weights = None) -> pd.DataFrame:
    """Return the slope per year of each scenario's mean within the period, and its two-sided p-value.

    The test is whether the models' own slopes differ from zero: their mean is too smooth for its scatter to tell. A
    single model is tested by its scatter. Only runs with every year count, so that none puts a step in the mean.
    """
    runs = by_run(scenarios(change).sel(year=slice(*period))).dropna(axis="columns", how="all").dropna()
    tests = pd.DataFrame(columns=["trend", "trend_p"], dtype=float)
    if not len(runs) or runs.columns.size < 3:
        return tests
    years = runs.columns.to_numpy(float) - np.mean(runs.columns)
    for experiment, models in by_model(runs).groupby("experiment"):
        weight = np.array([weight_of(weights, *names) for names in models.index])
        if not weight.any():
            continue
        values, weight = models.to_numpy()[weight > 0], weight[weight > 0] / weight.sum()
        slopes = values @ years / (years @ years)
        slope = weight @ slopes
        if len(slopes) > 1:
            freedom = 1 / (weight @ weight) - 1
            variance = weight @ np.square(slopes - slope) / freedom
        else:
            freedom = len(years) - 2
            variance = np.square(values - values.mean() - slope * years).sum() / freedom / (years @ years)
        with np.errstate(divide="ignore", invalid="ignore"):
            tests.loc[experiment] = slope, 2 * special.stdtr(freedom, -abs(slope) / np.sqrt(variance))
    return tests
