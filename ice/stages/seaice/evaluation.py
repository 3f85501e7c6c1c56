"""Hindcast the test years, score them and write the report."""

import logging
from contextlib import ExitStack

import xarray as xr

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.store import Store, fingerprint, signatures
from ice.report.tables import labelled
from ice.seaice.extent import fit_offset
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import REFERENCE, Recipe, SeaIceSettings
from ice.seaice.verification.hindcast import write_hindcast
from ice.seaice.verification.scores import score_table, skill_table
from ice.seaice.verification.verifier import Verifier, on_shared_cases
from ice.sources.forecast_file import open_forecasts
from ice.sources.regions import read_regions
from ice.stages.seaice.training import before_test, stored_as
from ice.stages.workspace import REPORT
from ice.stages.workspace.results import is_stale, page_is_stale, require, write_csv, write_page

log = logging.getLogger(__name__)

SCORES = "scores.csv"


def write_evaluation(settings: SeaIceSettings, record: Record, store: Store) -> None:
    targets, grid = record.within(settings.periods.test), record.cube
    other_files, mask = find_files(settings.evaluate.others or [], (".nc",)), settings.data.regions
    regions = read_regions(mask, grid.x.to_numpy(), grid.y.to_numpy()) if mask else {}
    with ExitStack() as stack:
        others: dict[str, xr.Dataset] = {}
        for path in other_files:
            if path.stem in (*settings.scored, *others):
                raise InputError(path, "has the name of another forecaster", "Rename it: its name labels its scores")
            others[path.stem] = stack.enter_context(open_forecasts(path, grid))
        names = {name: _hindcast(settings.recipe(name), record, targets, store) for name in settings.scored}
        inputs = signatures([*other_files, *filter(None, [mask])])
        made_from = fingerprint(
            list(map(store.fingerprint_of, names.values())), settings.periods, inputs, record.fingerprint()
        )
        if not page_is_stale(store, REPORT, made_from, SCORES, "scores_by_month.csv", "skill.csv"):
            return

        from ice.seaice.report.page import report_page  # matplotlib takes a second to import

        ours: dict[str, xr.Dataset] = {
            name: stack.enter_context(xr.open_dataset(store.path(path))) for name, path in names.items()
        }
        verifier = Verifier(record, fit_offset(before_test(settings.recipe(REFERENCE), record).cube), regions)
        errors = on_shared_cases(verifier.errors(ours | others, targets), list(ours))
        for name in others.keys() - set(errors.index.unique("forecaster")):
            raise InputError(
                others[name].attrs["path"],
                "has no forecast for the test months and leads",
                "Check its time, which is the target month",
            )
        tables = {
            "scores": score_table(errors),
            "scores_by_month": score_table(errors, "month"),
            "skill": skill_table(errors),
        }
        if regions:
            tables["scores_by_region"] = score_table(errors, "region")
        page = report_page(errors, tables, ours, record, settings.periods)
        store.discard("scores_by_region.csv")
        for name, table in tables.items():
            write_csv(store, f"{name}.csv", made_from, labelled(table, page.generated))
        write_page(store, REPORT, made_from, page)


def _hindcast(recipe: Recipe, record: Record, targets: list[int], store: Store) -> str:
    model, fitted_from = stored_as(recipe, record)
    folder = require(store, model, fitted_from, "seaice train")
    name = f"hindcasts/{recipe.name}.nc"
    made_from = fingerprint(fitted_from, targets, record.until(targets[-1]).fingerprint())
    if is_stale(store, name, made_from):
        log.info("Hindcasting %d months with %s", len(targets), recipe.name)
        with store.writing(name, made_from) as draft:
            write_hindcast(load_forecaster(folder), record, targets, draft)
    return name
