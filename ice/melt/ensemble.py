"""Statistics over an ensemble of runs. Members are always averaged within a model first.

A series is a DataArray over (run, year) or (run, predictor, year), with `model`, `experiment` and `member`
along `run` and NaN where a run has no value. `weights` maps every model to its weight.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt.archive.baseline import baseline_mean, fewest_years
from ice.sources.run_table import runs_of

Weights = Mapping[str, float] | None


def change_from_baseline(series: xr.DataArray, baseline: tuple[int, int] = (1979, 1998)) -> xr.DataArray:
    """A (run, year) series less its model's baseline. Models that have none are dropped."""
    table = by_run(series)
    historical = table[table.index.get_level_values("experiment") == HISTORICAL]
    levels = {
        model: baseline_mean(own.stack().droplevel(list(Run._fields)).items(), baseline)
        for model, own in historical.loc[:, baseline[0] : baseline[1]].groupby("model")
    }
    level = xr.DataArray(np.array([levels.get(model) for model in series.model.to_numpy()], float), dims="run")
    return (series - level).isel(run=level.notnull()).rename(series.name)


def by_run(series: xr.DataArray) -> pd.DataFrame:
    """The mean over the predictors that a run has, with a row for each run and a column for each year."""
    values = series.astype(float).mean("predictor") if "predictor" in series.dims else series
    index = pd.MultiIndex.from_tuples(runs_of(series), names=Run._fields)
    return pd.DataFrame(values.transpose("run", "year").to_numpy(), index, series.year.to_numpy())


def by_model(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean over members, with a row for each experiment and model."""
    return runs.groupby(["experiment", "model"]).mean()


def over_models(models: pd.DataFrame, weights: Weights = None) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The mean, standard deviation (divisor n) and number of models, by experiment. One model has no spread."""
    names = models.index.get_level_values("model")
    weight = models.notna().mul([1.0 if weights is None else weights[name] for name in names], axis=0)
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


def trend_tests(change: xr.DataArray, period: tuple[int, int], weights: Weights = None) -> pd.DataFrame:
    """The slope per year of each scenario's mean within the period, and its two-sided p-value.

    Only runs with every year count, so that a run that ends early does not put a step in the mean.
    """
    from scipy.stats import linregress  # it takes half a second to import

    runs = by_run(scenarios(change).sel(year=slice(*period))).dropna(axis="columns", how="all").dropna()
    tests = pd.DataFrame(columns=["trend", "trend_p"], dtype=float)
    if len(runs) and runs.columns.size > 2:
        for experiment, mean in over_models(by_model(runs), weights)[0].iterrows():
            line = linregress(mean.index.to_numpy(float), mean.to_numpy())
            tests.loc[experiment] = line.slope, line.pvalue
    return tests
