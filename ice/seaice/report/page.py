"""The sea-ice report: how good each forecaster is on the test years, beside the baselines."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.grids.polar import hemisphere_of
from ice.report.page import Page
from ice.seaice.record import Record
from ice.seaice.report import figures, maps
from ice.seaice.report.sheet import Group, MapSheet, Panel
from ice.seaice.settings import ALWAYS_SCORED, REFERENCE
from ice.seaice.split import Split
from ice.seaice.verification.scores import pooled, score_summary, whole_grid
from ice.seaice.verification.verifier import WHOLE_GRID

SIMPLE_BASELINES = (*ALWAYS_SCORED, "recent_mean", "trend")


def report_page(
    errors: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    hindcasts: Mapping[str, xr.Dataset],
    record: Record,
    split: Split,
) -> Page:
    """Lay out the report. `tables` are those that are written as CSV files, by name, and `hindcasts` are ice's own."""
    title = f"{hemisphere_of(record.cube).region} sea-ice forecasts for {split.test[0]}-{split.test[1]}"
    page = Page(title, bool(record.cube.attrs["generated"]))
    scores = score_summary(tables["scores"])
    lead = int(scores.lead.min())
    first = scores[scores.lead == lead].set_index("forecaster")
    metric = "rmse" if record.has_maps else "extent_rmse"
    best = first[metric][first.index.isin(hindcasts)].idxmin()
    _answer(page, first, metric, best, list(hindcasts), tables["skill"], record)

    whole = _on_every_case(page, whole_grid(errors))
    at_lead = whole.xs(lead, level="lead", drop_level=False)
    _skill(page, _on_the_leads_of(whole, tables["skill"]))
    left_out = "Persistence is left out, as it lies far above the rest."
    if scores.lead.nunique() > 1:
        with page.figure("error_by_lead", f"Error by lead. {left_out}") as figure:
            figures.scores_along(figure, whole, "lead")
    with page.figure("error_by_month", f"Error at lead {lead}, by the target's calendar month. {left_out}") as figure:
        figures.scores_along(figure, at_lead, "month")
    if record.has_maps:
        page.heading("The ice edge and the chance of ice")
        _edges(page, first)
        _least_ice(page, hindcasts[best].sel(time=at_lead.index.unique("time"), lead=lead), best, record)
        _reliability(page, _on_the_leads_of(whole, tables["reliability"]), best)

    page.heading("Extent")
    _extent_figures(page, at_lead, hindcasts, record)
    _extent_tables(page, whole)
    if "scores_by_region" in tables:
        _regions(page, errors.xs(lead, level="lead", drop_level=False), lead, list(first.index))
    if "scores_by_start_day" in tables:
        _start_days(page, tables["scores_by_start_day"])
    if "date_scores" in tables:
        _dates(page, tables["date_scores"])
    _inputs(page, record, split)
    return page


def _on_the_leads_of(errors: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a table whose `forecaster` and `lead` are among `errors`."""
    return table.merge(errors.index.droplevel(["time", "region"]).unique().to_frame(index=False))


def _skill(page: Page, skill: pd.DataFrame) -> None:
    """Draw the skill of every forecaster but the simple baselines, and of the best of those at each score."""
    skill = skill[skill.metric.isin(figures.SKILL_TITLES)].dropna(subset="skill")
    is_simple = skill.forecaster.isin(SIMPLE_BASELINES)
    means = skill[is_simple].groupby(["metric", "forecaster"], as_index=False).skill.mean()
    rivals = means.sort_values("skill").drop_duplicates("metric", keep="last")[["metric", "forecaster"]]
    shown = pd.concat([skill[~is_simple], skill.merge(rivals)])
    if len(shown):
        caption = (
            f"Skill against {REFERENCE}, with 95% intervals from the spread among the test years. "
            "Of the other simple baselines, each panel has the one that does best in it."
        )
        with page.figure("skill_by_lead", caption, 2.7) as figure:
            figures.skill_by_lead(figure, shown, REFERENCE)


def _edges(page: Page, scores: pd.DataFrame) -> None:
    """Say which edges were scored, and whose is best. `scores` are those of the first lead."""
    with_maps = scores.dropna(subset="iiee")
    plain = ", ".join(with_maps.index[with_maps.reindex(columns=["brier"]).brier.isna()])
    baselines = with_maps.iiee[with_maps.index.isin(SIMPLE_BASELINES)]
    page.text(
        "The ice edge is where the chance of ice is one half. The baselines' chances are calibrated on the validation "
        f"years as the U-Net's are. At the first lead the best of their edges is that of {baselines.idxmin()}, with an "
        f"error of {baselines.min():.3f} million km²."
        + (
            f" There is no chance of ice from {plain}, so the 15% contour of the map stands in. "
            "Compare that with the baselines' own contours, by iiee_contour."
            if plain
            else ""
        )
    )


def _least_ice(page: Page, forecasts: xr.Dataset, name: str, record: Record) -> None:
    """Draw the forecast for the month with the least ice. `forecasts` are those of one lead."""
    time = record.cube.map_extent.sel(time=forecasts.time).idxmin().to_numpy()
    month, forecast = int(months.from_times(time)), forecasts.sel(time=time)
    said, observed = forecast.siconc.to_numpy(), record.read("siconc", month)
    ours, true = maps.forecast_edge(forecast), maps.observed_edge(record, month)
    recent = maps.ten_year_edge(record, month)
    sides = [
        Panel(f"Observed, {months.last_day(month):%B %Y}", observed, {**true, **recent}),
        Panel(f"{name}, lead {int(forecast.lead)}", said, {**ours, **recent}),
    ]
    error = Panel("Forecast less observed", said - observed, {**ours, **true})
    sheet = MapSheet(record.cube.ocean, [Group(maps.CONCENTRATION, sides), Group(maps.difference("Error"), [error])], 3)
    caption = f"{months.label(month)}, the test month with the least ice. Land and unobserved cells are beige."
    with page.figure("least_ice", caption, sheet.height) as figure:
        sheet.draw(figure)


def _reliability(page: Page, table: pd.DataFrame, best: str) -> None:
    """Draw the first and the last lead, for the reference and every forecaster but the other simple baselines."""
    shown = table[~table.forecaster.isin(set(SIMPLE_BASELINES) - {REFERENCE, best})]
    if len(shown):
        caption = (
            "How often there was ice, against the chance that was forecast, and the number of cells behind each point. "
            "reliability.csv has every forecaster and lead."
        )
        with page.figure("reliability", caption, 4.3) as figure:
            figures.reliability(figure, shown, sorted({shown.lead.min(), shown.lead.max()}))


def _extent_figures(page: Page, errors: pd.DataFrame, hindcasts: Mapping[str, xr.Dataset], record: Record) -> None:
    """Draw the best of our forecasters of extent, with its interval. `errors` are those of one lead."""
    ranked = pooled(errors, ["forecaster"]).extent_rmse.filter(list(hindcasts)).dropna().sort_values()
    if ranked.empty:
        return
    best, lead = ranked.index[0], errors.index.unique("lead")[0]
    names = dict.fromkeys([best, *(name for name in ranked.index if name not in SIMPLE_BASELINES), REFERENCE])
    stated = {name: hindcasts[name].filter_by_attrs(standard_name="sea_ice_extent") for name in names}
    observed = errors.observed_extent.groupby("time").first()
    caption = f"Forecast and observed extent at lead {lead}. The band is the 90% interval of {best}."
    with page.figure("extent", caption, 4.0) as figure:
        figures.extents(figure, observed, {name: one.sel(lead=lead) for name, one in stated.items()})

    lowest = observed[observed.index.month == hemisphere_of(record.cube).minimum_month]
    if len(lowest):
        caption = f"The yearly minimum as {best} forecast it, with its 90% interval."
        with page.figure("minimum_extent", caption, 2.6) as figure:
            figures.extent_by_year(figure, lowest, stated[best].reindex(time=lowest.index), best)


def _extent_tables(page: Page, errors: pd.DataFrame) -> None:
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


def _start_days(page: Page, scores: pd.DataFrame) -> None:
    page.heading("From a day within the month")
    rmse = scores[scores.metric == "rmse"].astype({"start_day": str})
    table = rmse.pivot(index=["target", "forecaster"], columns="start_day", values="value")
    days = sorted(table.columns, key=lambda day: (len(day), day))  # as numbers, with "last" at the end
    caption = "RMSE in percentage points, by the last day of data. scores_by_start_day.csv has every score."
    page.table("start_days", table[days].add_prefix("day: ").reset_index(), caption)


def _dates(page: Page, scores: pd.DataFrame) -> None:
    page.heading("Ice-free and advance dates")
    pooled_starts = scores[(scores.start_month == "all") & (scores.region == "all")].sort_values(["event", "mae"])
    caption = (
        "Errors in days against the daily maps, with the coverage of the 90% interval and its width in days. "
        "date_scores.csv has them by start month, and away from the coast."
    )
    page.table("dates", pooled_starts[["event", "forecaster", "mae", "bias", "coverage", "width", "starts"]], caption)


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
        "IIEE is the area on the wrong side of the forecast's ice edge, and IIEE contour that on the wrong side of "
        "its map's 15% contour. They and the errors of extent against "
        f"{record.cube.extent.source} are in million km². Coverage is that of the 90% interval of extent. "
        "The last two columns count the months behind the scores of maps and of extent.",
        decimals=3,
    )
    page.table(
        "skill",
        shown.drop(columns=["metric", "skill_low", "skill_high"]),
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
