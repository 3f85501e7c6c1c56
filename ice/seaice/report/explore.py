"""A first look at the record (section 3.1): its climatology, one year's anomalies, and its predictors."""

import calendar
import math

import numpy as np
import pandas as pd

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import hemisphere_of
from ice.report.page import Page
from ice.seaice.cube import mean_of, predictor_names
from ice.seaice.record import Record
from ice.seaice.report import figures, maps
from ice.seaice.report.sheet import Group, MapSheet, Panel

LAGS = (0, 1, 2, 3)


def correlations(record: Record) -> pd.DataFrame:
    """Correlate extent with each predictor's polar mean `lag` months before it.

    `anomaly` is after a line through the years is taken from each calendar month. Without that, `raw` shows
    little but the seasons.
    """
    names = {mean_of(name): name for name in predictor_names(record.cube)}
    table = record.cube[["extent", *names]].reset_coords(drop=True).to_dataframe()

    def less_its_line(series: pd.Series) -> pd.Series:
        known = series.dropna()
        if len(known) < 3:
            return series * np.nan
        return (series - np.polynomial.Polynomial.fit(known.index.year, known, 1)(series.index.year.to_numpy())).round(
            15
        )

    anomalies = pd.DataFrame({name: table[name].groupby(table.index.month).transform(less_its_line) for name in table})
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
        rows = [
            (name, lag, *(values.extent.corr(values[column].shift(lag)) for values in (table, anomalies)))
            for column, name in names.items()
            for lag in LAGS
        ]
    return pd.DataFrame(rows, columns=["predictor", "lag", "raw", "anomaly"])


def exploration_page(record: Record, year: int | None, related: pd.DataFrame) -> Page:
    """Lay out the page. `related` is the table of `correlations`."""
    extent = record.cube.extent.to_series()
    by_year = extent.groupby([extent.index.year, extent.index.month]).first().unstack()
    anomalies = (by_year - by_year.mean()).dropna(how="all")
    if year is None:
        year = int(anomalies.sum(axis=1).idxmin())
    elif year not in anomalies.index:
        fault = f"the record has no extent for {year}"
        raise InputError("explore.year", fault, f"Choose from {anomalies.index[0]} to {anomalies.index[-1]}")

    span = f"{months.label(record.first)} to {months.label(record.last)}"
    page = Page(f"The {hemisphere_of(record.cube).region} ice record, {span}", bool(record.cube.attrs["generated"]))
    with page.figure(
        "extent", f"Extent from {record.cube.extent.source}: its climatology, and the anomalies of {year}."
    ) as figure:
        left, right = figure.subplots(1, 2)
        left.fill_between(by_year.columns, by_year.min(), by_year.max(), color="0.88", label="all years")
        left.plot(by_year.mean(), color="black", label="mean")
        left.plot(by_year.loc[year], label=str(year))
        left.set(ylabel=figures.EXTENT_LABEL, xlabel="Month", **figures.MONTH_TICKS)
        left.legend()
        right.bar(anomalies.columns, anomalies.loc[year])
        right.set(ylabel=f"Anomaly in {year} (million km²)", xlabel="Month", **figures.MONTH_TICKS)
    _maps(page, record, year)
    if len(related):
        _predictors(page, record, year, related)
    return page


def _maps(page: Page, record: Record, year: int) -> None:
    own = record.within((year, year))
    least = hemisphere_of(record.cube).minimum_month
    shown = [month for month in own if (months.calendar(month) - least) % 3 == 0] or own[:4]
    means, anomalies = [], []
    for month in shown:
        normal = record.mean("siconc", (other for other in record.observed if other % 12 == month % 12))
        name, recent = calendar.month_name[months.calendar(month)], maps.ten_year_edge(record, month)
        edges = {**maps.observed_edge(record, month), **recent}
        means.append(Panel(f"{name} mean", normal, recent))
        anomalies.append(Panel(f"{name} {year}", record.read("siconc", month) - normal, edges))
    groups = [Group(maps.CONCENTRATION, means), Group(maps.difference("Anomaly"), anomalies)]
    sheet = MapSheet(record.cube.ocean, groups, 4)
    caption = f"Mean concentration over the record, and the anomalies of {year}. The ten years are those before it."
    with page.figure("maps", caption, sheet.height) as figure:
        sheet.draw(figure)


def _predictors(page: Page, record: Record, year: int, related: pd.DataFrame) -> None:
    page.heading("Predictors")
    table = related.pivot(index="predictor", columns="lag", values="anomaly").add_prefix("lag ")
    mean = f"each predictor's {hemisphere_of(record.cube).region} mean"
    caption = f"Correlation of extent with {mean} some months earlier, without seasons and trend."
    with page.figure("correlations", f"{caption} Test years are left out.") as figure:
        axes = figure.subplots()
        table.plot.bar(ax=axes, rot=0, xlabel="", ylabel="Correlation")
        axes.axhline(0, color="black", linewidth=0.5)
        axes.legend(title=None)
    names = predictor_names(record.cube)
    rows = math.ceil(len(names) / 3)
    with page.figure("predictors", f"The predictors' anomalies in {year}.", 0.4 + 1.4 * rows) as figure:
        for place, name in enumerate(names, 1):
            values = record.cube[mean_of(name)]
            series = values.to_series()
            anomaly = (series - series.groupby(series.index.month).transform("mean")).loc[str(year)]
            axes = figure.add_subplot(rows, 3, place)
            axes.bar(anomaly.index.month, anomaly)
            axes.set(title=name, ylabel=values.attrs.get("units", ""), **figures.MONTH_TICKS)
