"""Fit forecasters into the store, and find them there again."""

import functools
import logging
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.hpc.launcher import cluster
from ice.seaice.cube import open_cube
from ice.seaice.models import network_class, statistical_class
from ice.seaice.record import Record
from ice.seaice.settings import Recipe, SeaIceSettings
from ice.stages.seaice_inputs import CUBE
from ice.stages.workspace import is_stale

if TYPE_CHECKING:
    from ice.training.group import Group

log = logging.getLogger(__name__)


def check_split(settings: SeaIceSettings, record: Record) -> None:
    covered = f"The record covers {months.label(min(record.observed))} to {months.label(record.last)}"
    for period, years in settings.periods:
        calendar = {months.calendar(month) for month in record.within(years)}
        if len(calendar) < (12 if period == "train" else 1):
            fault = f"split.{period} {list(years)} has {'not every calendar' if calendar else 'no observed'} month"
            raise InputError(settings.source, fault, f"{covered}: choose years within it")


def before_test(recipe: Recipe, record: Record) -> Record:
    return record.until(months.number(recipe.test_from, 1) - 1)


def stored_as(recipe: Recipe, record: Record) -> tuple[str, str]:
    """A model's name in the store, and its fingerprint."""
    return f"models/{recipe.name}", fingerprint(recipe.identity, before_test(recipe, record).fingerprint())


def fit_stale(recipes: list[Recipe], record: Record, store: Store, workers: int | None) -> None:
    stale = [recipe for recipe in recipes if is_stale(store, *stored_as(recipe, record))]
    networks = [recipe for recipe in stale if recipe.is_network]
    for recipe in networks:  # refuse a split with no examples before any work is done
        for years in (recipe.train, recipe.validation):
            network_class(recipe.name).starts(recipe, record, years)
    for recipe in (recipe for recipe in stale if not recipe.is_network):
        log.info("Fitting %s", recipe.name)
        forecaster = statistical_class(recipe.name).fit(recipe, before_test(recipe, record))
        with store.writing(*stored_as(recipe, record)) as draft:
            forecaster.save(draft)
    if networks:
        _train_networks(networks, store, workers)


def _train_networks(recipes: list[Recipe], store: Store, asked: int | None) -> None:
    from ice.hpc.training import count_workers, run_in_group  # PyTorch takes seconds to import

    workers = count_workers(asked)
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
    record = Record(open_cube(store.path(CUBE)))
    name, made_from = stored_as(recipe, record)
    network = network_class(recipe.name).fit(recipe, before_test(recipe, record), group, checkpoints / made_from)
    if group.rank == 0:
        with store.writing(name, made_from) as draft:
            network.save(draft)
