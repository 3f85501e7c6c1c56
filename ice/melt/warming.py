"""Global warming in each run, and change by warming level."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.regrid import CoverageError
from ice.core.grids.space import Grid
from ice.core.runs import HISTORICAL
from ice.melt.archive.baseline import fewest_years
from ice.melt.archive.datasets import Dataset, Maps
from ice.melt.ensemble import Weights, by_model, by_run, over_models
from ice.sources.cmip.monthly import SUMMER, WHOLE_YEAR, MonthlyFiles

WINDOW = 20  # years
_AROUND_SUMMER = WHOLE_YEAR[: SUMMER[0] - 1], WHOLE_YEAR[SUMMER[-1] :]
_GLOBE = Grid(np.array([-90.0, 90.0]), np.arange(360.0))


def global_means(dataset: Dataset, with_summer: bool = True) -> np.ndarray:
    """Return rows of year, global mean temperature and unread share of the year, from monthly `tas`.

    Without the summer, the mean is only the other months' part of it. Add the summer's mean times its share.
    """
    maps = Maps(dataset)
    (reader,) = maps.readers
    assert isinstance(reader, MonthlyFiles)
    try:
        maps.space.onto(_GLOBE)
    except CoverageError as error:
        raise InputError(maps.where, f"is not global: {error}", "Set ensemble.warming to false") from None
    years = sorted(set(reader.years(WHOLE_YEAR)).intersection(dataset.years))
    weights, total = maps.space.area_weights(), pd.Series(0.0, years)

    @functools.cache
    def days(season: Sequence[int]) -> np.ndarray:
        return np.array([sum(file.days[position] for file, position in steps) for steps in reader.steps(years, season)])

    for season in [WHOLE_YEAR] if with_summer else _AROUND_SUMMER:
        means = {year: values @ weights for year, values in maps.checked(years, reader.means(years, season))}
        total += pd.Series(means, dtype=float).reindex(years) * days(season) / days(WHOLE_YEAR)
    unread = np.zeros(len(years)) if with_summer else days(SUMMER) / days(WHOLE_YEAR)
    return np.column_stack([years, total, unread])[total.notna()]


def change_by_level(
    change: xr.DataArray, warming: xr.DataArray, levels: list[float], weights: Weights = None
) -> pd.DataFrame:
    """`level, mean, model_sd, models`: the change in the first 20 years whose mean warming reaches each level.

    Each model's scenarios continue its historical mean. Those that reach a level are averaged within the model.
    """
    melt, heat = (_running_means(series) for series in (change, warming))
    melt, heat = melt.align(heat, join="inner")
    rows = {}
    for level in levels:
        reached = heat >= level
        first = reached & (reached.cumsum(axis=1) == 1)
        rows[level] = melt.where(first).mean(axis=1).groupby("model").mean()
    models = pd.concat({"all": pd.DataFrame(rows, columns=levels)}, names=["experiment", "model"])
    if models.empty:
        return pd.DataFrame(columns=["level", "mean", "model_sd", "models"])
    mean, spread, count = (table.iloc[0] for table in over_models(models, weights))
    return pd.DataFrame({"mean": mean, "model_sd": spread, "models": count}).rename_axis("level").reset_index()


def _running_means(series: xr.DataArray) -> pd.DataFrame:
    models = by_model(by_run(series))
    models = models.reindex(columns=range(models.columns.min(), models.columns.max() + 1))
    past = models.reindex([(HISTORICAL, model) for _, model in models.index]).set_axis(models.index)
    joined = models.fillna(past).drop(index=HISTORICAL, level="experiment", errors="ignore")
    return joined.T.rolling(WINDOW, min_periods=fewest_years((1, WINDOW))).mean().T.where(joined.notna())
