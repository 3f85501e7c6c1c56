"""The melt job's tables and page, made from stored results alone."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core.errors import InputError, reading
from ice.core.runs import HISTORICAL
from ice.core.store import Store, cf_attributes, check_format, fingerprint, signatures
from ice.melt.archive.inventory import left_out
from ice.melt.ensemble import change_from_baseline, summed
from ice.melt.projections import of_target, stacked
from ice.melt.quantities import Quantity, Target
from ice.melt.report import compare
from ice.melt.report.results import Results, as_inventory_rows, wholes, with_totals
from ice.melt.report.selection import Selection
from ice.melt.settings import MeltSettings, Report
from ice.report.tables import labelled
from ice.sources.run_table import read_run_tables, runs_of
from ice.sources.weights import read_assessed_warming, read_model_values, read_weights
from ice.stages.melt.models import Models
from ice.stages.melt.projection import OUTCOME, PROJECTIONS, projection_recipe
from ice.stages.workspace import REPORT
from ice.stages.workspace.results import is_stale, require, write_csv, write_page

HEADLINE = "headline.txt"


def write_report(settings: MeltSettings, store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write what is missing or stale. Returns the summary, and what was left out, as rows of an inventory."""
    projections, models, inventory = _stored(settings, store)
    options, generated = settings.report, projections.attrs["generated"]
    selection = _select(of_target(projections, models.combinations[0].best.predicts), options)
    results = with_totals(
        [Results.of(projections, one, selection, settings.baseline, options) for one in models.combinations]
    )
    excluded = left_out(inventory)
    summary = _joined(results, lambda one: one.summary(excluded))
    assert summary is not None
    uncounted = {run: reason for one in results for run, reason in one.left_out.items()}
    missing = pd.concat([excluded, as_inventory_rows(uncounted)], ignore_index=True)

    compared = signatures([options.compare] if options.compare else [])
    made_from = fingerprint(store.fingerprint_of(PROJECTIONS), options.model_dump(), repr(selection), compared)
    if is_stale(store, REPORT, made_from):
        from ice.melt.report.page import Contents, answer, report_page  # matplotlib takes a second to import

        pairs = _pairs(options.compare, results) if options.compare else {}
        trained_on = {model for one in models.combinations for model in one.best.trained_on}
        tables = {
            "summary": summary,
            "uncertainty": _joined(results, Results.uncertainty),
            "by_model": _joined(results, Results.by_model),
            "warming_levels": _joined(results, Results.by_warming_level),
            "sea_level": _joined(results, Results.sea_level),
            "comparison": _joined(
                results,
                lambda one: compare.comparison_table(pairs[one.target], trained_on) if one.target in pairs else None,
            ),
        }
        present = {name: table for name, table in tables.items() if table is not None}
        contents = Contents(
            selection.of(projections),
            results,
            models.combinations,
            present | {"validation": models.validation()},
            pairs,
            inventory,
            missing,
        )
        page = report_page(contents)
        for name in tables.keys() - present.keys():
            store.discard(f"{name}.csv")
        for name, table in present.items():
            write_csv(store, f"{name}.csv", made_from, labelled(table, generated))
        _write_feature_maps(store, models, made_from, projections)
        with store.writing(HEADLINE, made_from) as draft:
            label = "Generated data. " if generated else ""
            draft.write_text("".join(f"{label}{answer(contents, one)}\n" for one in wholes(results)), encoding="utf-8")
        write_page(store, REPORT, made_from, page)
    return labelled(summary, generated), missing


def stored_headline(settings: MeltSettings) -> str:
    return (settings.output / HEADLINE).read_text(encoding="utf-8").strip()


def _joined(results: list[Results], table_of: Callable[[Results], pd.DataFrame | None]) -> pd.DataFrame | None:
    """Put the targets' tables under one another, or return None if no target has one."""
    tables = [one.target.label(table) for one in results if (table := table_of(one)) is not None]
    return pd.concat(tables, ignore_index=True) if tables else None


def _write_feature_maps(store: Store, models: Models, made_from: str, projections: xr.Dataset) -> None:
    names = {predictor: f"feature_maps/{predictor}.nc" for predictor in models.by_predictor}
    store.keep_only("feature_maps", names.values())
    for predictor, emulators in models.by_predictor.items():
        by_target = {emulator.predicts: emulator.feature_maps().to_dataset() for emulator in emulators}
        if "region" in projections.dims and "region" in emulators[0].fitted.dims:  # the targets' regions take the name
            by_target = {target: own.rename(region="input_region") for target, own in by_target.items()}
        maps = stacked(by_target)
        maps.attrs = cf_attributes(f"Feature maps of {predictor}", projections.attrs["generated"])
        maps.attrs["quantity"] = projections.attrs["quantity"]
        with store.writing(names[predictor], made_from) as draft:
            maps.to_netcdf(draft, encoding={name: {"_FillValue": None} for name in maps.coords})


def _stored(settings: MeltSettings, store: Store) -> tuple[xr.Dataset, Models, pd.DataFrame]:
    path = require(store, PROJECTIONS, store.fingerprint_of(OUTCOME) or "", "melt project")
    with reading(path, "projections", "Delete it and run `ice melt project`"):
        projections = xr.load_dataset(path, engine="netcdf4")
    check_format(projections.attrs, path)
    has_models = all((settings.models / name).exists() for name in settings.predictors)
    models = Models.load(settings) if has_models else None
    if models is None or projections.attrs["recipe"] != projection_recipe(settings, models):
        raise InputError(path, "was made from other networks or settings", "Run `ice melt project` first")
    return projections, models, pd.read_json(store.path(OUTCOME), orient="table")


def _select(projections: xr.Dataset, options: Report) -> Selection:
    """Screen the models first, so that only those that are left are weighted."""
    selection = Selection(runs_of(projections))
    models = sorted(selection.models)
    if options.complete_models:
        selection = selection.complete(projections.combined, options.period)
    if screen := options.screen:
        selection = selection.screened(screen, read_model_values(screen.table, screen.column, models))
    if options.weights is not None:
        source = options.weights.name if isinstance(options.weights, Path) else "report.weights"
        selection = selection.weighted(read_weights(options.weights, models), source)
    if path := options.assessed_warming:
        if "global_tas" not in projections:
            remedy = "Project monthly files with ensemble.warming, or give ensemble.warming_table"
            raise InputError(path, "cannot be followed, as no run's global warming is known", remedy)
        assessed = read_assessed_warming(path, options.period)
        selection = selection.following(assessed, selection.of(projections).global_tas, options)
    return selection


def _pairs(path: Path, results: list[Results]) -> dict[Target, compare.Pairs]:
    """Pair each target with the series of the same quantity and region. A table with no history is taken as it is."""
    tables = read_run_tables(path)
    whole = {one.target for one in wholes(results)}
    pairs, is_comparable = {}, False
    for one in results:
        quantities = {str(table.name): Quantity.named(str(table.name), path) for table in tables}
        names = [name for name, quantity in quantities.items() if quantity.words == one.quantity.words]
        if not names and len(quantities) == len(whole) == 1:
            names = [name for name, quantity in quantities.items() if quantity.could_be(one.quantity)]
        own = {table.attrs.get("region", "").casefold(): table for table in tables if table.name in names[:1]}
        reference = own.get(one.target.region.casefold())
        if reference is None and own and one.target in whole:
            reference = next((own[name] for name in own if Target("", name).is_whole), None)
            reference = summed(list(own.values())) if reference is None else reference
        if reference is None:
            continue
        is_comparable = True
        if (reference.experiment == HISTORICAL).any():
            pairs[one.target] = compare.paired_series(one.change, change_from_baseline(reference, one.baseline))
        else:
            pairs[one.target] = compare.paired_series(one.runs.level + one.change, reference)
    if not is_comparable:
        ours, theirs = sorted({target.quantity for target in whole}), sorted({str(table.name) for table in tables})
        fault = f"holds {', '.join(theirs)}, and the projections are of {', '.join(ours)}"
        raise InputError(path, fault, "Compare with a table of the same quantity")
    if not any(pairs.values()):
        fault = "has no run that was projected and has historical values in the baseline years"
        raise InputError(path, fault, "Name the runs as inventory.csv does")
    return {target: own for target, own in pairs.items() if own}
