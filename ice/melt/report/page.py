"""The melt report: how much change under each scenario, and how certain that is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from ice.melt import ensemble
from ice.melt.archive.inventory import item_names
from ice.melt.emulator.combination import Combination
from ice.melt.projections import of_target
from ice.melt.quantities import SURFACE_MASS_BALANCE, Quantity, Target
from ice.melt.report import compare, figures, headline
from ice.melt.report.examples import choose_example
from ice.melt.report.figures import sentence_case
from ice.melt.report.results import Results, wholes
from ice.melt.report.scenarios import AR6_SEA_LEVEL, AR6_YEAR, scenario_name
from ice.melt.sea_level import FIRST_YEAR, PERCENTILES
from ice.report.page import Page

_SCORES_CAPTION = (
    "r is the correlation, and in brackets that without the 20-year running mean. The RMSE, and the bias in the last "
    "20 years, are percentages of the simulated value in those years."
)
_WHY_AR6_DIFFERS = (
    f"AR6 counts from 1995-2014, and these sums from {FIRST_YEAR}, which makes them about 7 mm less. AR6 adds the ice "
    "sheet's response to past change, draws on many ice-sheet models, and uses its own assessed warming, which is "
    "narrower than that of all CMIP6 models. These ranges hold only the climate models' spread and the emulator's "
    "error, and leave out the uncertainty of the regional and ice-sheet models behind the training data."
)


@dataclass(frozen=True)
class Contents:
    """All that the page shows."""

    projections: xr.Dataset  # of the chosen runs
    results: list[Results]
    combinations: list[Combination]
    tables: Mapping[str, pd.DataFrame]  # those that are written as CSV files, by name
    pairs: Mapping[Target, compare.Pairs]
    inventory: pd.DataFrame
    left_out: pd.DataFrame

    def table(self, name: str, target: Target, all_regions: bool = False) -> pd.DataFrame:
        """Return the rows of one target, or of its quantity. There are none if the table was not made."""
        table = self.tables.get(name, pd.DataFrame(columns=["quantity"]))
        table = table[table.quantity == target.quantity].drop(columns=["quantity", "data"], errors="ignore")
        if all_regions or "region" not in table:
            return table
        return table[table.region == target.region].drop(columns="region")

    def file_name(self, name: str, target: Target) -> str:
        """Tell apart the figures and tables of several quantities."""
        quantities = list(dict.fromkeys(one.target.quantity for one in self.results))
        if len(quantities) == 1:
            return name
        return f"{name}_{quantities.index(target.quantity) + 1}_{re.sub(r'[^a-z0-9]+', '_', target.quantity)[:40]}"

    def combinations_of(self, quantity: str) -> list[Combination]:
        return [one for one in self.combinations if one.best.predicts.quantity == quantity]


def report_page(contents: Contents) -> Page:
    shown = wholes(contents.results)
    title = f"Greenland projections of {', '.join(one.quantity.words for one in shown)}"
    page = Page(title, bool(contents.projections.attrs["generated"]))
    for results in shown:
        if len(shown) > 1:
            page.heading(sentence_case(results.quantity.words))
        _answer(page, contents, results)
        _sea_level(page, contents, results)
        _change(page, contents, results)
        _warming(page, contents, results)
        _networks(page, contents, results)
        _comparison(page, contents, results)
    _inputs(page, contents, shown[0])
    return page


def _label(quantity: Quantity) -> str:
    return f"Change in {quantity.words} (Gt/yr)"


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Name scenarios and columns for a reader, and put any region first."""
    table = table[sorted(table.columns, key=lambda name: name != "region")]
    if "experiment" in table:
        table = table.assign(experiment=table.experiment.map(scenario_name))
    return table.rename(columns=lambda name: name.replace("_", " "))


def answer(contents: Contents, results: Results) -> str:
    """Write the headline for one quantity's whole."""
    summary, period, words = contents.table("summary", results.target), results.options.period, results.quantity.words
    percentiles = contents.table("sea_level", results.target)
    combinations = contents.combinations_of(results.target.quantity)
    unskilled = [str(one.best.predicts) for one in combinations if one.best.skill.explained <= 0]
    sentences = [
        headline.sea_level_sentence(percentiles, words, period[1]) if len(percentiles) else "",
        headline.change_sentence(summary, words, period),
        *(results.selection.sentences or ["All models weigh alike."]),
        headline.extrapolation_sentence(summary),
        f"Do not quote this: no predictor has skill on held-out data for {', '.join(unskilled)}." if unskilled else "",
    ]
    return " ".join(filter(None, sentences))


def _answer(page: Page, contents: Contents, results: Results) -> None:
    page.answer(answer(contents, results))
    if description := results.options.description or contents.combinations[0].best.fitted.attrs.get("description"):
        page.text(description)
    if len(contents.left_out):
        page.text(f"Data sets left out: {len(contents.left_out)}. They are listed at the end, with the reasons.")


def _sea_level(page: Page, contents: Contents, results: Results) -> None:
    percentiles = contents.table("sea_level", results.target)
    if percentiles.empty:
        return
    page.heading("Sea level")
    caption = f"The sum since {FIRST_YEAR}: medians, shaded from the 17th to the 83rd percentile."
    ours = percentiles[(percentiles.year == AR6_YEAR) & percentiles.experiment.isin(AR6_SEA_LEVEL.index)]
    if len(ours):
        caption += " The bars show that range, and their lines the 5th to 95th percentile."
    with page.figure(contents.file_name("sea_level", results.target), caption, 3.4) as figure:
        figures.sea_level(figure.subplots(), percentiles)
    if len(ours):
        theirs = (
            AR6_SEA_LEVEL.loc[ours.experiment]
            .rename_axis("experiment")
            .reset_index()
            .astype(dict.fromkeys(PERCENTILES, float))
        )
        both = pd.concat([ours.assign(source="These projections"), theirs.assign(source="IPCC AR6")])
        table = both.sort_values("experiment", kind="stable")[["experiment", "source", *PERCENTILES]]
        caption = (
            f"Percentiles in {AR6_YEAR}, in mm, beside those of IPCC AR6 WGI (Figure 9.17) for the whole ice sheet."
        )
        page.table(contents.file_name("ar6", results.target), _readable(table), caption, decimals=0)
        is_surface = results.quantity.kind == SURFACE_MASS_BALANCE
        page.text(_WHY_AR6_DIFFERS + " They also count the surface alone, and no change in ice flow." * is_surface)


def _change(page: Page, contents: Contents, results: Results) -> None:
    page.heading(f"Change in {results.quantity.words}")
    summary = contents.table("summary", results.target, all_regions=True)
    shown = summary.assign(
        trend_p=summary.trend_p.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}", na_action="ignore"),
        outside_share=100 * summary.outside_share,
    ).rename(columns={"outside_share": "outside (%)"})
    simulated = list(summary.filter(like="simulated"))
    page.table(
        contents.file_name("summary", results.target),
        _readable(
            shown.drop(columns=["period", "left_out", "q17", "q83", *simulated]).dropna(axis="columns", how="all")
        ),
        "Gt/yr, as the mean and standard deviation over models; the historical row is the baseline's own level. The "
        "percentiles include the emulator's error. Global tas is in K. Trend is per year within the period, and its "
        "p-value tests the models' own trends. Outside is the share of years beyond the training data.",
        decimals=1,
    )
    warming = results.warming(results.baseline)
    caption = (
        f"Change from {summary.period.iloc[0]}, as the mean over models shaded by one standard deviation, and the "
        "sources of its uncertainty, where they can be estimated."
    )
    with page.figure(contents.file_name("projections", results.target), caption, 2.9) as figure:
        figures.projections(
            figure,
            results.steady(results.change),
            None if warming is None else results.steady(warming),
            contents.table("uncertainty", results.target),
            results.weights,
            _label(results.quantity),
        )
    own = contents.table("summary", results.target).dropna(subset="simulated_models")
    if len(own):
        caption = "The training target's own change in Gt/yr. It has only these models, so compare it with their mean."
        page.table(
            contents.file_name("simulated", results.target), _readable(own[["experiment", *simulated]]), caption, 1
        )


def _warming(page: Page, contents: Contents, results: Results) -> None:
    if results.warming(results.baseline) is None:
        return
    page.heading("Against global warming")
    if len(models := contents.table("by_model", results.target)):
        caption = "Each model's change over the period, against its global warming from the baseline."
        with page.figure(contents.file_name("warming", results.target), caption) as figure:
            figures.against_warming(figure.subplots(), models, _label(results.quantity))
    first, last = results.options.warming_baseline
    if len(levels := contents.table("warming_levels", results.target)):
        caption = (
            f"Change in Gt/yr from the baseline, in the first 20 years that are this many kelvin above {first}-{last}."
        )
        page.table(contents.file_name("warming_levels", results.target), _readable(levels), caption, decimals=1)
    else:
        page.text(f"No run covers {first}-{last}, so there is no table by warming level; see report.warming_baseline.")


def _networks(page: Page, contents: Contents, results: Results) -> None:
    page.heading("The networks")
    combinations = contents.combinations_of(results.target.quantity)
    combination = max(combinations, key=lambda one: one.best.skill.prediction[1] - one.best.skill.prediction[0])
    best, words = combination.best, results.quantity.words
    kind, name = best.fitted.attrs["held_out"], lambda stem: contents.file_name(stem, results.target)
    how = "by their skill on held-out data" if combination.by_skill else "alike, whatever their skill"
    caption = f"Error in Gt/yr on held-out {kind}. Every choice was made without them. A run's predictors weigh {how}."
    page.table(name("validation"), _readable(contents.table("validation", results.target, all_regions=True)), caption)
    for predictor, emulator in combination.emulators.items():
        learned = set(map(str.casefold, emulator.trained_on))
        if unused := sorted({model for model in emulator.target.model.to_numpy() if model.casefold() not in learned}):
            page.text(
                f"Left out of training for {predictor}, for want of baseline years or fields: {', '.join(unused)}."
            )
    where = f" in region {best.predicts.region}, where it changes most" if len(combinations) > 1 else ""
    if sampled := {predictor: one for predictor, one in combination.emulators.items() if len(one.samples)}:
        with page.figure(name("held_out"), f"Predictions of {words}{where}, for held-out {kind}.", 2.8) as figure:
            figures.held_out(figure, sampled, f"Simulated {words} (Gt/yr)")

    projections, rows = of_target(contents.projections, best.predicts), {}
    for predictor in (name for name in combination.emulators if name in projections.predictor):
        emulator = combination.emulators[predictor]
        features = emulator.feature_maps(on_grid=True)
        own = projections.sel(predictor=predictor, unit=features.unit)
        if example := choose_example(emulator, own, contents.pairs.get(best.predicts, {})):
            rows[predictor] = example, features
    caption = (
        f"The emulator's {words}{where}, the hidden units that add up to it but for a constant, and what each unit "
        f"responds to. For a run that is held out, the units are those of the fit to all runs. {_SCORES_CAPTION}"
    )
    if rows:
        with page.figure(name("hidden_units"), caption, 2.7 * len(rows)) as figure:
            figures.hidden_units(figure, rows, words)


def _comparison(page: Page, contents: Contents, results: Results) -> None:
    table = contents.table("comparison", results.target, all_regions=True)
    if table.empty:
        return
    page.heading("Against a regional model")
    caption = (
        "Errors in Gt/yr, and as a percentage of the reference in its last 20 years. A model that is in the training "
        "data is no independent test."
    )
    page.table(contents.file_name("comparison", results.target), _readable(table), caption)
    if pairs := contents.pairs.get(results.target):
        caption = (
            f"The emulator and the regional model. * marks a climate model in the training data. {_SCORES_CAPTION}"
        )
        has_history = any(series.index[0] <= results.baseline[1] for series in pairs.values())
        label = _label(results.quantity) if has_history else f"{sentence_case(results.quantity.words)} (Gt/yr)"
        height = 0.8 + 1.6 * figures.comparison_rows(pairs)
        with page.figure(contents.file_name("comparison", results.target), caption, height) as figure:
            figures.comparison(figure, pairs, set(table.model[table.in_training]), label)


def _inputs(page: Page, contents: Contents, results: Results) -> None:
    page.heading("Inputs")
    runs = ensemble.by_run(results.change).index.to_frame(index=False)
    counts = pd.crosstab(runs.model, runs.experiment).rename(columns=scenario_name).reset_index()
    if results.weights:
        counts["weight"] = counts.model.map(dict(results.weights).get)
    page.table("runs", counts, "The runs used. datasets.csv lists their versions, for citation.")
    inventory = contents.inventory
    noted = inventory[(inventory.status == "ok") & (inventory.reason != "")]
    lists = {"left_out": (contents.left_out, "Left out, and why."), "caveats": (noted, "Used, with a caveat.")}
    for name, (rows, caption) in lists.items():
        if len(rows):
            page.table(name, pd.DataFrame({"data set": item_names(rows), "reason": rows.reason.to_numpy()}), caption)
