"""The melt report: how much change under each scenario, and how certain that is."""

import math
import re
from collections.abc import Mapping

import pandas as pd

from ice.core.runs import HISTORICAL, Run
from ice.melt import ensemble
from ice.melt.archive.inventory import item_names
from ice.melt.emulator.validation import validation_table
from ice.melt.report import figures
from ice.melt.report.results import Results
from ice.report.page import Page

MOST_PANELS = 12


def report_page(
    results: Results,
    tables: Mapping[str, pd.DataFrame],
    pairs: dict[Run, pd.DataFrame],
    inventory: pd.DataFrame,
) -> Page:
    """`tables` are those that are written as CSV files, by name."""
    page = Page(f"Greenland projections of {results.quantity}", bool(results.projections.attrs["generated"]))
    label = f"Change in {_in_words(results)} (Gt/yr)"
    _answer(page, results, tables, label)
    _warming(page, results, tables, label)
    _networks(page, results, label)
    if pairs:
        page.heading("Against a regional model")
        caption = "Errors in Gt/yr, and as a percentage of the reference's change in its last 20 years. "
        table = tables["comparison"].drop(columns="quantity").rename(columns=lambda name: name.replace("_", " "))
        page.table("comparison", table, caption + "A model that is in the training data is no independent test.")
        shown = dict(list(pairs.items())[:MOST_PANELS])
        with page.figure(
            "comparison", "The networks and the reference, for the same runs.", 0.8 + 1.5 * math.ceil(len(shown) / 3)
        ) as figure:
            figures.comparison(figure, shown, label)
    _inputs(page, results, inventory)
    return page


def _in_words(results: Results) -> str:
    """The target's column, such as `runoff_gt`, without its unit."""
    return re.sub(r"_\(?gt.*", "", results.quantity).replace("_", " ")


def _answer(page: Page, results: Results, tables: Mapping[str, pd.DataFrame], label: str) -> None:
    summary, (first, last) = tables["summary"], results.options.period
    reached = summary[(summary.experiment != HISTORICAL) & (summary.models > 0)]
    changes = ", ".join(
        f"{row.mean:+.0f}{f' ± {row.model_sd:.0f}' if row.models > 1 else ''} under {row.experiment}"
        for row in reached.itertuples()
    )
    spread = " Each spread is the standard deviation over models." * int((reached.models > 1).any())
    page.answer(
        f"From {summary.period[0]} to {first}-{last}, {_in_words(results)} changes by {changes}, in Gt/yr.{spread}"
        if changes
        else f"No scenario run covers {first}-{last}; report.period chooses other years."
    )
    if len(results.left_out):
        page.text(f"Data sets left out: {len(results.left_out)}. They are listed at the end, with the reasons.")
    shown = summary.assign(
        trend_p=summary.trend_p.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}", na_action="ignore"),
        outside_share=100 * summary.outside_share,
    )
    shown = shown.drop(columns=["period", "quantity", "left_out"]).dropna(axis="columns", how="all")
    page.table(
        "summary",
        shown.rename(columns={"outside_share": "outside (%)"}).rename(columns=lambda name: name.replace("_", " ")),
        "Gt/yr, as the mean and standard deviation over models; the historical row is the baseline's own level. "
        "Global tas is in K. Trend is per year within the period, with its p-value. Simulated is the training "
        "target's own change. Outside is the share of years beyond what the networks were trained on.",
        decimals=1,
    )
    with page.figure("scenarios", "The mean over models, shaded by one standard deviation.") as figure:
        figures.scenario_series(figure.subplots(), results.change, results.weights, label)
    if len(tables["uncertainty"]):
        caption = "Sources of uncertainty, where they can be estimated. Emulator is the held-out error."
        with page.figure("uncertainty", caption) as figure:
            figures.uncertainty(figure.subplots(), tables["uncertainty"], f"Spread of {_in_words(results)} (Gt/yr)")


def _warming(page: Page, results: Results, tables: Mapping[str, pd.DataFrame], label: str) -> None:
    if (warming := results.warming(results.baseline)) is None:
        return
    page.heading("Against global warming")
    with page.figure(
        "warming", "Global warming from the baseline, and each model's change over the period against it."
    ) as figure:
        left, *right = figure.subplots(1, 1 + bool(len(tables["by_model"])), squeeze=False)[0]
        figures.scenario_series(left, warming, results.weights, "Global warming (K)")
        for axes in right:
            figures.against_warming(axes, tables["by_model"], figures.experiment_colours(warming.experiment), label)
    first, last = results.options.warming_baseline
    if "warming_levels" in tables:
        caption = (
            f"Change in Gt/yr from the baseline, in the first 20 years that are this many kelvin above {first}-{last}."
        )
        page.table(
            "warming_levels",
            tables["warming_levels"].drop(columns="quantity").rename(columns={"model_sd": "model sd"}),
            caption,
            decimals=1,
        )
    else:
        page.text(f"No run covers {first}-{last}, so there is no table by warming level; see report.warming_baseline.")


def _networks(page: Page, results: Results, label: str) -> None:
    page.heading("The networks")
    kind = next(iter(results.emulators.values())).fitted.attrs["held_out"]
    scores = validation_table({name: emulator.samples for name, emulator in results.emulators.items()})
    page.table("validation", scores, f"Error in Gt/yr on held-out {kind}. Every choice was made without them.")
    with page.figure("held_out", f"Predictions of {_in_words(results)} for held-out {kind}.", 2.8) as figure:
        figures.held_out(figure, results.emulators, "Target (Gt/yr)")
    for predictor in results.projections.predictor.to_numpy():
        own = results.projections.sel(predictor=predictor)
        peaks = ensemble.by_run(own.change).max(axis=1).reset_index(drop=True).dropna()
        if peaks.empty:
            continue
        shown = own.isel(run=peaks.idxmax())
        run = Run(*(shown[field].item() for field in Run._fields))
        caption = f"{predictor}: each hidden unit's part of the largest change ({run}), and its feature map."
        with page.figure(f"units_{predictor}", caption, 5.4) as figure:
            parts = shown.contribution.to_pandas().dropna()
            figures.hidden_units(figure, results.emulators[predictor].feature_maps(), parts, label)


def _inputs(page: Page, results: Results, inventory: pd.DataFrame) -> None:
    page.heading("Inputs")
    runs = ensemble.by_run(results.change).index.to_frame(index=False)
    counts = pd.crosstab(runs.model, runs.experiment).reset_index()
    if results.weights:
        counts["weight"] = counts.model.map(results.weights)
    page.table("runs", counts, "The runs used. datasets.csv lists their versions, for citation.")
    noted = inventory[(inventory.status == "ok") & (inventory.reason != "")]
    lists = {"left_out": (results.left_out, "Left out, and why."), "caveats": (noted, "Used, with a caveat.")}
    for name, (rows, caption) in lists.items():
        if len(rows):
            page.table(name, pd.DataFrame({"data set": item_names(rows), "reason": rows.reason.to_numpy()}), caption)
