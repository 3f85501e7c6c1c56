"""Forecast September's extent, with its interval, in this year and in each earlier one from its own past alone."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ice.core import months
from ice.core.grids.polar import Hemisphere
from ice.seaice.outlook import references
from ice.seaice.outlook.cases import Cases, in_earlier_years
from ice.seaice.outlook.regression import Method, estimate_extent
from ice.seaice.series import Series, month_ends
from ice.seaice.verification.extent_scores import extent_scores

SEPTEMBER = 9
START_MONTHS = (6, 7, 8, 9)  # each is forecast on its first day, from data to the day before
BACKTEST_YEARS = 20
COVERAGE = 0.9
ERROR_YEARS, FEWEST_ERRORS = 15, 3  # behind an interval

EXTENT = "extent"
METHODS: dict[str, Method] = {
    EXTENT: estimate_extent,
    "damped_anomaly_daily": references.damped_anomaly_daily,
    "damped_anomaly": references.damped_anomaly,
    "trend": references.trend,
}


@dataclass(frozen=True)
class Results:
    """An Outlook and the evidence for it."""

    hemisphere: Hemisphere
    start: datetime.date
    outlook: pd.DataFrame
    backtest: pd.DataFrame
    scores: pd.DataFrame
    septembers: pd.DataFrame  # the extents observed before the start, by year and region
    inputs: dict[str, np.datetime64]  # of the whole hemisphere's forecast, with the last day of each


def make_outlook(series: Series, start: datetime.date, years: tuple[int, int] | None) -> Results | None:
    """Forecast from `start`, and backtest on `years` or the twenty before. None if there can be no forecast."""
    year, known = coming_september(start), series.until(start)
    estimate = estimate_extent(Cases(known, known, series.whole, start, months.number(year, SEPTEMBER)))
    if not estimate:
        return None
    tested = backtest(series, years or (year - BACKTEST_YEARS, year - 1))
    septembers = known.extent[known.extent.index.month == SEPTEMBER].rename(lambda day: day.year)
    scores = score_backtest(tested)
    return Results(series.hemisphere, start, outlook(series, start), tested, scores, septembers, estimate.inputs)


def coming_september(start: datetime.date) -> int:
    """The year of the first September that is not over by the end of `start`."""
    return start.year + (start >= datetime.date(start.year, SEPTEMBER, 30))


def outlook(series: Series, start: datetime.date) -> pd.DataFrame:
    """Forecast the coming September: `region, extent, low, high, anomaly`. The anomaly is from the linear trend."""
    year = coming_september(start)
    back = np.arange(ERROR_YEARS, -1, -1)
    starts = dict(zip((year - back).tolist(), in_earlier_years(np.datetime64(start), back).tolist(), strict=True))
    table = hindcasts(series.until(start), starts, {name: METHODS[name] for name in (EXTENT, "trend")})
    now = table[table.year == year].set_index("region")
    own = now[now.forecaster == EXTENT]
    anomaly = own.extent - now.extent[now.forecaster == "trend"]
    return own[["extent", "low", "high"]].assign(anomaly=anomaly).reset_index()


def backtest(series: Series, years: tuple[int, int]) -> pd.DataFrame:
    """Forecast each September of `years` from the four start months, by every method that the series allow.

    The columns are `forecaster, region, start_month, year, extent, low, high, observed`. A case is kept if it was
    observed and every one of those methods forecast it, so that their scores can be compared.
    """
    first, last = series.extent.index.year[[0, -1]]
    wanted = range(max(years[0] - ERROR_YEARS, first), min(years[1], last) + 1)
    tables = {}
    for month in START_MONTHS:
        starts = {year: datetime.date(year, month, 1) - datetime.timedelta(days=1) for year in wanted}
        tables[month] = hindcasts(series, starts, METHODS)
    table = pd.concat(tables, names=["start_month", None]).reset_index("start_month")
    table = table[(table.year >= years[0]) & table.observed.notna()]
    shared = _on_shared_years(table)
    order = {name: place for names in (METHODS, series.regions) for place, name in enumerate(names)}
    keys = ["forecaster", "region", "start_month", "year"]
    ordered = shared.sort_values(keys, key=lambda column: column.map(lambda value: order.get(value, value)))
    return ordered[[*keys, "extent", "low", "high", "observed"]].reset_index(drop=True)


def score_backtest(cases: pd.DataFrame) -> pd.DataFrame:
    """Score each forecaster, region and start month."""
    is_within = cases.observed.between(cases.low, cases.high)
    covered = is_within.astype(float).where(cases.low.notna())
    return extent_scores(cases.assign(covered=covered), ["forecaster", "region", "start_month"])


def _on_shared_years(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a reference that lacks most of the years, and then the years that any method lacks."""
    group = ["region", "start_month"]
    years = table.groupby([*group, "forecaster"]).year.transform("size")
    table = table[2 * years > table.groupby(group).year.transform("nunique")]
    methods = table.groupby(group).forecaster.transform("nunique")
    return table[table.groupby([*group, "year"]).forecaster.transform("size") == methods]


def hindcasts(series: Series, starts: Mapping[int, datetime.date], methods: Mapping[str, Method]) -> pd.DataFrame:
    """Forecast each year's September from its start. The years ascend, and each interval rests on earlier errors."""
    rows = []
    errors: dict[tuple[str, str], list[float]] = {}
    for year, start in starts.items():
        target, known = months.number(year, SEPTEMBER), series.until(start)
        truths = series.extent.reindex(month_ends([target])).iloc[0]
        for region in series.regions:
            cases = Cases(known, known, region, start, target)
            for name, method in methods.items():
                if not (estimate := method(cases)):
                    continue
                extent, earlier = max(estimate.extent, 0), errors.setdefault((name, region), [])
                margin = half_width(earlier)
                low, high = np.maximum(extent - margin, 0), extent + margin
                rows.append((name, region, year, extent, low, high, truths[region]))
                earlier.append(extent - truths[region])
    return pd.DataFrame(rows, columns=["forecaster", "region", "year", "extent", "low", "high", "observed"])


def half_width(errors: Sequence[float]) -> float:
    """Half of the 90% interval: Student's t times the root mean square of the latest fifteen errors.

    Older errors are left out because they have grown as the ice has thinned. It is NaN if there are too few.
    """
    latest = [error for error in errors[-ERROR_YEARS:] if not np.isnan(error)]
    if len(latest) < FEWEST_ERRORS:
        return np.nan
    return float(special.stdtrit(len(latest), (1 + COVERAGE) / 2) * np.sqrt(np.mean(np.square(latest))))
