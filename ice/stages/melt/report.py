"""The melt job's tables and page, made from stored results alone."""

from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core.errors import InputError, reading
from ice.core.runs import Run
from ice.core.store import Store, cf_attributes, check_format, fingerprint, signatures
from ice.melt.archive.inventory import left_out
from ice.melt.emulator import Emulator
from ice.melt.ensemble import change_from_baseline
from ice.melt.report import compare
from ice.melt.report.results import Results, choose_models
from ice.melt.settings import MeltSettings
from ice.report.tables import labelled
from ice.sources.run_table import read_run_table
from ice.sources.weights import read_weights
from ice.stages.workspace import REPORT
from ice.stages.workspace.results import page_is_stale, require, write_csv, write_page

PROJECTIONS = "projections.nc"
OUTCOME = "parts/inventory.json"  # as it stood when the projections were made
_OPTIONAL_TABLES = ("warming_levels", "comparison")


def projection_recipe(settings: MeltSettings, emulators: dict[str, Emulator]) -> str:
    """A fingerprint of the settings and networks behind the projections, which needs no input file."""
    networks = {name: emulator.fingerprint for name, emulator in emulators.items()}
    return fingerprint(settings.model_dump(include={"training", "ensemble", "baseline"}), networks)


def write_report(settings: MeltSettings, store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the summary, and the rows of the inventory that were left out."""
    results, inventory = _stored_results(settings, store)
    options, generated = settings.report, results.projections.attrs["generated"]
    compared = signatures([options.compare] if options.compare else [])
    made_from = fingerprint(store.fingerprint_of(PROJECTIONS), options.model_dump(), results.weights, compared)
    summary = results.summary()
    if page_is_stale(store, REPORT, made_from, "summary.csv", "uncertainty.csv", "by_model.csv"):
        from ice.melt.report.page import report_page  # matplotlib takes a second to import

        tables = {"summary": summary, "uncertainty": results.uncertainty(), "by_model": results.by_model()}
        if (levels := results.by_warming_level()) is not None:
            tables["warming_levels"] = levels
        if pairs := _pairs(settings, results):
            trained_on = {model for one in results.emulators.values() for model in one.samples.model}
            tables["comparison"] = compare.comparison_table(pairs, trained_on).assign(quantity=results.quantity)
        page = report_page(results, tables, pairs, inventory)
        for name, table in tables.items():
            write_csv(store, f"{name}.csv", made_from, labelled(table, generated))
        for name in set(_OPTIONAL_TABLES) - set(tables):
            store.discard(f"{name}.csv")
        for predictor, emulator in results.emulators.items():
            about = cf_attributes(f"Feature maps of {predictor}", generated) | {"quantity": results.quantity}
            with store.writing(f"feature_maps/{predictor}.nc", made_from) as draft:
                maps = emulator.feature_maps().to_dataset().assign_attrs(about)
                maps.to_netcdf(draft, encoding={name: {"_FillValue": None} for name in maps.coords})
        write_page(store, REPORT, made_from, page)
    return labelled(summary, generated), results.left_out


def _stored_results(settings: MeltSettings, store: Store) -> tuple[Results, pd.DataFrame]:
    path = store.path(PROJECTIONS)
    require(store, PROJECTIONS, store.fingerprint_of(OUTCOME) or "", "melt project")
    with reading(path, "projections", "Delete it and run `ice melt project`"):
        projections = xr.load_dataset(path, engine="netcdf4")
    check_format(projections.attrs, path)
    folders: dict[str, Path] = {name: store.path(f"models/{name}") for name in settings.predictors}
    emulators = {name: Emulator.load(folder) for name, folder in folders.items() if folder.exists()}
    if len(emulators) < len(folders) or projections.attrs["recipe"] != projection_recipe(settings, emulators):
        raise InputError(path, "was made from other networks or settings", "Run `ice melt project` first")

    given = settings.report.weights
    weights = None if given is None else read_weights(given, set(projections.model.to_numpy().tolist()))
    inventory = pd.read_json(store.path(OUTCOME), orient="table")
    chosen = choose_models(projections, settings.report, weights)
    return Results(chosen, emulators, left_out(inventory), settings.baseline, settings.report, weights), inventory


def _pairs(settings: MeltSettings, results: Results) -> dict[Run, pd.DataFrame]:
    if (path := settings.report.compare) is None:
        return {}
    pairs = compare.paired_series(results.change, change_from_baseline(read_run_table(path), settings.baseline))
    if not pairs:
        fault = "has no run that was projected and has historical values in the baseline years"
        raise InputError(path, fault, "Name the runs as inventory.csv does")
    return pairs
