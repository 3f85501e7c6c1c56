"""The stages of the sea-ice job. Each skips what is up to date, and `run` does them all in order."""

import functools
import logging
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.store import Store, fingerprint, signatures
from ice.hpc.launcher import cluster
from ice.seaice.baselines import Baseline
from ice.seaice.cube import build_cube, open_cube
from ice.seaice.hindcast import hindcast, outlook
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import Recipe, SeaIceSettings
from ice.seaice.verify import score_table, shared_errors
from ice.sources import concentration, extent_index
from ice.stages.workspace import REPORT, is_stale, labelled, require, workspace, write_csv

if TYPE_CHECKING:
    from ice.training.group import Group

log = logging.getLogger(__name__)

CUBE, SCORES = "cube.zarr", "scores.csv"


def prepare(settings: SeaIceSettings) -> Path:
    """Build `cube.zarr` from the input files, and return its path."""
    maps, index, made_from = _inputs(settings)
    with workspace(settings) as store:
        if is_stale(store, CUBE, made_from):
            observations = concentration.scan_concentration(maps)
            extents = extent_index.read_extent_index(index) if index else None
            log.info("Building the cube from %d months", len(observations))
            with store.writing(CUBE, made_from) as draft:
                build_cube(observations, extents, draft)
        return store.path(CUBE)


def train(settings: SeaIceSettings) -> list[Path]:
    """Fit the forecasters and the baselines, and return their folders under `models/`."""
    with workspace(settings) as store:
        record = _record(settings, store)
        _check_split(settings, record)
        recipes = [settings.recipe(name) for name in settings.scored]
        stale = [recipe for recipe in recipes if is_stale(store, *_model(recipe, record))]
        for recipe in (recipe for recipe in stale if not recipe.is_network):
            log.info("Fitting %s", recipe.name)
            baseline = Baseline.fit(recipe, _before_test(recipe, record))
            with store.writing(*_model(recipe, record)) as draft:
                baseline.save(draft)
        if networks := [recipe for recipe in stale if recipe.is_network]:
            _train_networks(networks, record, store, settings.workers)
        return [store.path(_model(recipe, record)[0]) for recipe in recipes]


def evaluate(settings: SeaIceSettings) -> pd.DataFrame:
    """Write `hindcasts/`, `scores.csv` and `report.html` for the test years, and return the scores."""
    with workspace(settings) as store, ExitStack() as stack:
        record = _record(settings, store)
        _check_split(settings, record)
        targets = record.within(settings.periods.test)
        hindcasts = {name: _write_hindcast(settings.recipe(name), record, targets, store) for name in settings.scored}
        made_from = fingerprint([store.fingerprint_of(name) for name in hindcasts.values()], settings.periods)
        if is_stale(store, SCORES, made_from) or not store.has(REPORT, made_from):
            from ice.seaice.page import write_page  # matplotlib takes a second to import

            opened: dict[str, xr.Dataset] = {
                name: stack.enter_context(xr.open_dataset(store.path(path))) for name, path in hindcasts.items()
            }
            errors = shared_errors(opened, record)
            write_csv(store, SCORES, made_from, labelled(score_table(errors), record.cube.attrs["generated"]))
            with store.writing(REPORT, made_from) as draft:
                write_page(draft, errors, opened, record, settings.periods)
        return pd.read_csv(store.path(SCORES))


def forecast(settings: SeaIceSettings) -> list[Path]:
    """Forecast the months after the record ends, and return the files under `forecasts/`."""
    with workspace(settings) as store:
        record, paths = _record(settings, store), []
        for recipe in map(settings.recipe, settings.forecasters):
            model, fitted_from = _model(recipe, record)
            folder = require(store, model, fitted_from, "seaice train")
            name = f"forecasts/{recipe.name}-{months.label(record.last + 1)}.nc"
            made_from = fingerprint(fitted_from, record.fingerprint())
            if is_stale(store, name, made_from):
                with store.writing(name, made_from) as draft:
                    outlook(load_forecaster(folder), record).to_netcdf(draft)
            paths.append(store.path(name))
        return paths


def run(settings: SeaIceSettings) -> tuple[pd.DataFrame, list[Path]]:
    """Every stage in order. Returns the scores and the forecast files."""
    _ = settings.periods  # a missing split should not wait for the cube
    prepare(settings)
    train(settings)
    return evaluate(settings), forecast(settings)


def _inputs(settings: SeaIceSettings) -> tuple[list[Path], list[Path], str]:
    maps = find_files(settings.data.concentration, concentration.SUFFIXES)
    index = find_files(settings.data.extent_index or [], extent_index.SUFFIXES)
    return maps, index, fingerprint(signatures(maps), signatures(index))


def _record(settings: SeaIceSettings, store: Store) -> Record:
    return Record(open_cube(require(store, CUBE, _inputs(settings)[2], "seaice prepare")))


def _check_split(settings: SeaIceSettings, record: Record) -> None:
    covered = f"The record covers {months.label(min(record.observed))} to {months.label(record.last)}"
    for period, years in settings.periods:
        calendar = {months.calendar(month) for month in record.within(years)}
        if len(calendar) < (12 if period == "train" else 1):
            fault = f"split.{period} {list(years)} has {'not every calendar' if calendar else 'no observed'} month"
            raise InputError(settings.source, fault, f"{covered}: choose years within it")


def _before_test(recipe: Recipe, record: Record) -> Record:
    return record.until(months.number(recipe.test_from, 1) - 1)


def _model(recipe: Recipe, record: Record) -> tuple[str, str]:
    """A model's name in the store and its fingerprint."""
    return f"models/{recipe.name}", fingerprint(recipe.identity, _before_test(recipe, record).fingerprint())


def _train_networks(recipes: list[Recipe], record: Record, store: Store, asked: int | None) -> None:
    from ice.hpc.training import count_workers, run_in_group  # PyTorch takes seconds to import
    from ice.seaice.learned import example_starts

    workers = count_workers(asked)
    for recipe in recipes:  # refuse a split with no examples before any worker starts
        for years in (recipe.train, recipe.validation):
            example_starts(recipe, record, years)
    with ExitStack() as stack:
        if workers > 1:
            stack.enter_context(cluster(workers, store.path("ray-logs")))
        for recipe in recipes:
            log.info("Training %s", recipe.name)
            checkpoints = store.private / "checkpoints" / recipe.name
            work = functools.partial(_train_network, recipe, store, checkpoints)
            run_in_group(work, workers, recipe.name, store.private / "drafts")
            shutil.rmtree(checkpoints, ignore_errors=True)


def _train_network(recipe: Recipe, store: Store, checkpoints: Path, group: "Group") -> None:
    """What each worker does."""
    from ice.seaice.learned import Learned

    record = Record(open_cube(store.path(CUBE)))
    name, made_from = _model(recipe, record)
    network = Learned.fit(recipe, _before_test(recipe, record), group, checkpoints / f"{made_from}.pt")
    if group.rank == 0:
        with store.writing(name, made_from) as draft:
            network.save(draft)


def _write_hindcast(recipe: Recipe, record: Record, targets: list[int], store: Store) -> str:
    model, fitted_from = _model(recipe, record)
    folder = require(store, model, fitted_from, "seaice train")
    name = f"hindcasts/{recipe.name}.nc"
    made_from = fingerprint(fitted_from, targets, record.until(targets[-1]).fingerprint())
    if is_stale(store, name, made_from):
        log.info("Hindcasting %d months with %s", len(targets), recipe.name)
        with store.writing(name, made_from) as draft:
            hindcast(load_forecaster(folder), record, targets).to_netcdf(draft)
    return name
