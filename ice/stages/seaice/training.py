"""Fit forecasters into the store, and find them there again."""

import functools
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.seaice.cube import open_cube
from ice.seaice.models import network_class, statistical_class
from ice.seaice.record import Record
from ice.seaice.settings import Recipe, SeaIceSettings
from ice.stages.seaice.inputs import CUBE
from ice.stages.workspace import RAY_LOGS
from ice.stages.workspace.results import is_stale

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


def fit_stale(settings: SeaIceSettings, record: Record, store: Store) -> None:
    stale = [recipe for recipe in map(settings.recipe, settings.scored) if is_stale(store, *stored_as(recipe, record))]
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
        _train_networks(networks, record, store, settings)


def _train_networks(recipes: list[Recipe], record: Record, store: Store, settings: SeaIceSettings) -> None:
    from ice.hpc.ray.training import trainers  # PyTorch takes seconds to import

    backend, logs = settings.training.backend, store.path(RAY_LOGS)
    with trainers(settings.workers, store.drafts, backend, logs, settings.ray_address) as workers:
        for recipe in recipes:
            with store.resumable(*stored_as(recipe, record)) as checkpoints:
                workers.run(functools.partial(_train_network, recipe, store, checkpoints), recipe.name)


def _train_network(recipe: Recipe, store: Store, checkpoints: Path, group: "Group") -> None:
    """What each worker does."""
    record = Record(open_cube(store.path(CUBE)))
    name, made_from = stored_as(recipe, record)
    network = network_class(recipe.name).fit(recipe, before_test(recipe, record), group, checkpoints)
    if group.rank == 0:
        with store.writing(name, made_from) as draft:
            network.save(draft)
