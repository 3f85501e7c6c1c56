"""The Outlook's page: this year's figure on the observed Septembers, and then the backtest."""

import calendar
import datetime

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ice.core import months
from ice.core.grids.polar import Hemisphere
from ice.report.figures import COLOURS
from ice.report.page import Page
from ice.seaice.outlook.backtest import ERROR_YEARS, EXTENT, METHODS, SEPTEMBER, Results, coming_september
from ice.seaice.record import Record
from ice.seaice.report.forecast import chance_sheet, date_sheet
from ice.seaice.series import ALASKAN

UNITS = "million km²"
REFERENCE_NAMES = {
    "damped_anomaly_daily": "the trend with the last day's damped anomaly",
    "damped_anomaly": "the trend with the last month's damped anomaly",
    "trend": "the straight line alone",
}


def outlook_page(results: Results, record: Record, fields: xr.Dataset | None) -> Page:
    """Lay out the page. `fields` is there if there were maps."""
    year, hemisphere = coming_september(results.start), results.hemisphere
    page = Page(f"Sea Ice Outlook for September {year}", bool(record.cube.attrs["generated"]))
    now = results.outlook.set_index("region")
    shown = [region for region in (hemisphere.whole, ALASKAN) if region in now.index]
    page.answer(_headline(now, results.septembers[hemisphere.whole].dropna(), results.start, hemisphere))
    with page.figure("september", "The forecast and its 90% interval, after the observed Septembers.") as figure:
        _septembers(figure, results.septembers, now.loc[shown], year)
    caption = f"September's mean extent in {UNITS}, with its 90% interval. The anomaly is from the linear trend."
    page.table("outlook", results.outlook, caption)
    if fields is not None:
        caption = f"The chance of 15% ice or more, from maps to {fields.last_map}. Its expected extent is the forecast."
        sheet = chance_sheet(fields, record.until_day(results.start), months.number(year, SEPTEMBER))
        with page.figure("probability", caption, sheet.height) as figure:
            sheet.draw(figure)
        if dates := date_sheet(fields):
            caption = "The first day below 15% and below 80%, and the first above 15% after the minimum."
            with page.figure("dates", caption, dates.height) as figure:
                dates.draw(figure)
    if len(results.backtest):
        _backtest(page, results.backtest, results.scores, hemisphere)

    page.heading("Inputs")
    inputs = pd.DataFrame({"input": list(results.inputs), "last day": map(str, results.inputs.values())})
    source = record.extent_source
    page.table("inputs", inputs, f"What the {hemisphere.whole} forecast rests on. Its extent is that of {source}.")
    return page


def _headline(now: pd.DataFrame, observed: pd.Series, start: datetime.date, hemisphere: Hemisphere) -> str:
    def stated(region: str) -> str:
        row = now.loc[region]
        interval = "" if np.isnan(row.low) else f" (90% interval {row.low:.2f} to {row.high:.2f})"
        return f"{row.extent:.2f} {UNITS}{interval}"

    overall = now.loc[hemisphere.whole]
    lower = int((observed < overall.extent).sum())
    text = (
        f"From data to {start.day} {start:%B %Y}, September's mean {hemisphere.region} extent is forecast at "
        f"{stated(hemisphere.whole)}. "
        f"That is {abs(overall.anomaly):.2f} {'below' if overall.anomaly < 0 else 'above'} the trend, and "
        f"{lower or 'none'} of the {len(observed)} observed Septembers had less ice."
    )
    return text + (f" The Alaskan seas are forecast at {stated(ALASKAN)}." if ALASKAN in now.index else "")


def _backtest(page: Page, backtest: pd.DataFrame, scores: pd.DataFrame, hemisphere: Hemisphere) -> None:
    cases = backtest[backtest.region == hemisphere.whole]
    own = cases[cases.forecaster == EXTENT]
    with_interval = own.dropna(subset="low")
    covered = with_interval.observed.between(with_interval.low, with_interval.high).sum()
    page.heading(f"Backtest, {own.year.min()}-{own.year.max()}")
    page.text(
        "Each September is forecast on the first of June, July, August and September, from what had been published "
        f"by then. An interval rests on the method's own errors in the {ERROR_YEARS} years before. The "
        f"{hemisphere.whole} 90% intervals held {covered} of {len(with_interval)} observations."
    )
    with page.figure(
        "backtest", f"Pan-{hemisphere.region} forecasts with their 90% intervals, and what was observed.", 4.4
    ) as figure:
        _hindcasts(figure, own)

    dated = scores.assign(start=[_first_of(month) for month in scores.start_month])
    overall = dated[dated.region == hemisphere.whole]
    described = "; ".join(
        f"{name} is {text}" for name, text in REFERENCE_NAMES.items() if name in set(overall.forecaster)
    )
    rmse = overall.pivot_table("rmse", "forecaster", "start", sort=False).reset_index()
    page.table("rmse", rmse, f"Pan-{hemisphere.region} RMSE in {UNITS}. Of the references, {described}.", 3)
    columns = ["start", "rmse", "rmse_detrended", "acc_detrended", "coverage", "years"]
    caption = f"The {hemisphere.whole} scores. Detrending takes from forecast and observation each its own line."
    page.table("scores", overall.loc[overall.forecaster == EXTENT, columns], caption)

    if scores.region.nunique() > 1:
        page.heading("By region")
        caption = f"RMSE in {UNITS} of the forecast and, in brackets, of the region's own best reference."
        page.table("regions", _beside_references(dated), caption)


def _beside_references(scores: pd.DataFrame) -> pd.DataFrame:
    rmse = scores.pivot_table("rmse", ["region", "start"], "forecaster", sort=False)
    best = rmse.filter(set(METHODS) - {EXTENT}).min(axis=1)
    pairs = rmse[EXTENT].map("{:.3f}".format) + best.map(" ({:.3f})".format)
    return pairs.unstack(sort=False).reset_index()


def _first_of(month: int) -> str:
    return f"1 {calendar.month_abbr[month]}"


def _septembers(figure: Figure, observed: pd.DataFrame, forecasts: pd.DataFrame, year: int) -> None:
    panels = figure.subplots(1, len(forecasts), squeeze=False, width_ratios=[3, 2][: len(forecasts)])[0]
    for axes, (region, row) in zip(panels, forecasts.iterrows(), strict=True):
        own = observed[region].dropna()
        axes.plot(observed[region], "k.-", linewidth=0.8, label="Observed")
        ends = [own.index[0], year]
        line = np.polyval(np.polyfit(own.index, own, 1), ends)
        axes.plot(ends, line, "--", color="0.55", linewidth=0.8, label="Linear trend")
        _with_intervals(axes, [year], row.to_frame().T, f"Forecast for {year}", color=COLOURS[3])
        axes.annotate(
            f"{row.extent:.2f}", (year, row.extent), (5, 0), textcoords="offset points", va="center", color=COLOURS[3]
        )
        axes.set(title=region, ylabel=f"September extent ({UNITS})")
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
    panels[0].legend(loc="lower left")


def _hindcasts(figure: Figure, cases: pd.DataFrame) -> None:
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (month, own) in zip(panels.flat, cases.groupby("start_month"), strict=False):
        _with_intervals(axes, own.year, own, "Forecast", color=COLOURS[0])
        axes.plot(own.year, own.observed, "k.-", linewidth=0.6, label="Observed", zorder=3)
        axes.set_title(f"From {_first_of(month)}")
    figure.supylabel(f"September extent ({UNITS})")
    panels[0, 0].legend(loc="lower left")


def _with_intervals(axes: Axes, years: list[int] | pd.Series, rows: pd.DataFrame, label: str, color: str) -> None:
    margins = [rows.extent - rows.low, rows.high - rows.extent]
    axes.errorbar(years, rows.extent, margins, fmt="o", markersize=3, linewidth=1, color=color, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
