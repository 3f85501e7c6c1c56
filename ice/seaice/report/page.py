"""The sea-ice report: how good each forecaster is on the test years, beside the baselines."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from ice.core import months
from ice.report.page import Page
from ice.seaice.record import Record
from ice.seaice.report import figures
from ice.seaice.settings import REFERENCE
from ice.seaice.split import Split
from ice.seaice.verification.scores import pooled, score_summary, whole_grid
from ice.seaice.verification.verifier import WHOLE_GRID


def report_page(
    errors: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    hindcasts: Mapping[str, xr.Dataset],
    record: Record,
    split: Split,
) -> Page:
    """Lay out the report. `tables` are those that are written as CSV files, by name, and `hindcasts` are ice's own."""
    page = Page(f"Sea-ice forecasts for {split.test[0]}-{split.test[1]}", bool(record.cube.attrs["generated"]))
    scores = score_summary(tables["scores"])
    lead = int(scores.lead.min())
    first = scores[scores.lead == lead].set_index("forecaster")
    metric = "rmse" if record.has_maps else "extent_rmse"
    best = first[metric][first.index.isin(hindcasts)].idxmin()
    _answer(page, first, metric, best, list(hindcasts), tables["skill"], record)

    whole, styles = _on_every_case(page, whole_grid(errors)), figures.line_styles(list(scores.forecaster.unique()))
    at_lead = whole.xs(lead, level="lead", drop_level=False)
    if scores.lead.nunique() > 1:
        with page.figure(
            "error_by_lead", "Error by lead. Here and below, persistence is left out, as it lies far above the rest."
        ) as figure:
            figures.scores_along(figure, whole, "lead", styles)
    with page.figure("error_by_month", f"Error at lead {lead}, by the calendar month of the target.") as figure:
        figures.scores_along(figure, at_lead, "month", styles)
    with page.figure("extent", f"Predicted and observed extent at lead {lead}.", 4.2) as figure:
        figures.extents(figure, at_lead, styles)
    if record.has_maps:
        _least_ice(page, hindcasts[best].siconc.sel(time=at_lead.index.unique("time"), lead=lead), best, record)

    _extent(page, whole)
    if "scores_by_region" in tables:
        _regions(page, errors.xs(lead, level="lead", drop_level=False), lead, list(first.index))
    _inputs(page, record, split)
    return page


def _least_ice(page: Page, forecasts: xr.DataArray, name: str, record: Record) -> None:
    """Draw the forecast for the month with the least ice. `forecasts` are maps at one lead."""
    time = record.cube.map_extent.sel(time=forecasts.time).idxmin().to_numpy()
    month, lead = int(months.from_times(time)), int(forecasts.lead)
    caption = f"{months.label(month)}, the test month with the least ice, at lead {lead}, with the observed edge."
    with page.figure("least_ice", caption, 3.3) as figure:
        forecast = forecasts.sel(time=time).to_numpy()
        figures.forecast_and_observed(figure, record.cube.ocean, forecast, record.read("siconc", month), name)


def _extent(page: Page, errors: pd.DataFrame) -> None:
    page.heading("Extent")
    scores = pooled(errors, ["forecaster", "lead"])
    captions = {
        "extent_rmse": "RMSE in million km². extent_scores.csv has it by start month, target month and region.",
        "extent_rmse_detrended": "The same, with each calendar month's own line taken from forecast and observation.",
        "extent_correlation": "The correlation of those detrended extents.",
    }
    order = scores.extent_rmse.groupby("forecaster").mean().sort_values().index
    for metric, caption in captions.items():
        if scores[metric].notna().any():
            page.table(metric, scores[metric].unstack().add_prefix("lead ").loc[order].reset_index(), caption, 3)


def _regions(page: Page, errors: pd.DataFrame, lead: int, order: list[str]) -> None:
    """Tabulate the six best forecasters of concentration, and of extent, in each region. `errors` are of one lead."""
    page.heading("By region")
    scores = pooled(errors, ["region", "forecaster"])
    if (of_maps := scores.rmse.dropna().unstack()).index.size > 1:
        caption = f"RMSE in percentage points at lead {lead}. scores_by_region.csv has every score and lead."
        page.table("regions", of_maps.filter(order).iloc[:, :6].reset_index(), caption)
    of_extent = scores.extent_rmse.dropna().unstack()
    with_regions = of_extent.loc[:, of_extent.drop(WHOLE_GRID, errors="ignore").notna().any()]
    best = with_regions.reindex([WHOLE_GRID]).iloc[0].sort_values().index[:6]
    page.table("regional_extent", with_regions[best].reset_index(), f"RMSE of extent in million km² at lead {lead}.", 3)


def _on_every_case(page: Page, errors: pd.DataFrame) -> pd.DataFrame:
    """Keep a forecaster's lead only if it has all of its cases, since curves over different months mislead."""
    cases = errors.groupby(["forecaster", "lead"]).extent.transform("size")
    has_all = cases == cases.groupby("lead").transform("max")
    if partial := list(errors[~has_all].index.unique("forecaster")):
        page.text(
            f"The figures leave out {', '.join(partial)} at the leads where some months are missing. "
            "comparisons.csv compares every two forecasters on the months that both have."
        )
    return errors[has_all]


def _answer(
    page: Page, scores: pd.DataFrame, metric: str, best: str, ours: list[str], skill: pd.DataFrame, record: Record
) -> None:
    """Lead with the best of our forecasters, and give the tables of scores. `scores` are those of the first lead."""
    quantity, units = ("concentration", "percentage points") if metric == "rmse" else ("extent", "million km²")
    rmse = scores[metric]
    rival = rmse[ours].drop(best).idxmin() if best == REFERENCE else REFERENCE
    challenger, lead = rival if best == REFERENCE else best, scores.lead[best]
    shown = skill[(skill.forecaster == challenger) & (skill.metric == metric)]
    certain = ", ".join(map(str, shown.lead[shown.high < 0]))
    page.answer(
        f"{'One month' if lead == 1 else f'{lead} months'} ahead, the best forecaster of {quantity} is {best}, with "
        f"an RMSE of {rmse[best]:.2f} {units} against {rmse[rival]:.2f} for {rival}. "
        f"The gain of {challenger} over {REFERENCE} is significant at the 5% level "
        + (f"at lead{'s' * (',' in certain)} {certain}." if certain else "at no lead.")
    )
    page.table(
        "scores",
        scores.reset_index().drop(columns="lead").rename(columns=lambda name: name.replace("_", " ")),
        "RMSE and MAE are in percentage points over observed water cells; the RMSE of all cells counts land too. "
        "IIEE is the area on the wrong side of the 15% edge. It and the errors of extent against "
        f"{record.cube.extent.source} are in million km². Coverage is that of the 90% interval of extent. "
        "The last two columns count the months behind the scores of maps and of extent.",
        decimals=3,
    )
    page.table(
        "skill",
        shown.drop(columns="metric"),
        f"RMSE against {REFERENCE}. Skill is the share of its error that is removed. The difference is a mean over "
        "years, with its 95% interval from low to high; one that spans zero shows no gain for certain.",
        decimals=3,
    )


def _inputs(page: Page, record: Record, split: Split) -> None:
    page.heading("Inputs")
    every = "year" if split.refit == 1 else f"{split.refit} years"
    gaps = [month for month in range(record.first, record.last) if month not in record.observed]
    page.text(
        f"Networks are trained on {split.train[0]}-{split.train[1]} and validated on "
        f"{split.validation[0]}-{split.validation[1]}. The others are fitted on all years before {split.test[0]}, "
        f"and so is the U-Net in the end. The predictors besides ice are: {', '.join(record.predictors) or 'none'}."
        + (f" The split slides forward, and all are fitted again, every {every}." if split.refit else "")
        + " A forecast that would start within the years of its own fit is left out."
        + (f" There is no usable observation for {months.listing(gaps, 24)}." if gaps else "")
    )
    if not record.has_maps:
        return
    sources = record.cube.source[record.cube.observed].to_series().str.partition(",")[0]
    dates = sources.index.strftime("%Y-%m").to_series().groupby(sources.to_numpy())
    page.table(
        "record", dates.agg(first="min", last="max", months="size").rename_axis("product").reset_index(), "The record."
    )
