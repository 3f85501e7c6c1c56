"""The fit, the unit of work: one recipe, stored once under a fingerprint of it and of the data that it sees."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.hpc.ray.scheduler import Job, scheduler
from ice.seaice import kinds
from ice.seaice.cube import open_cube
from ice.seaice.models import load_members
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.models.stated_extent import EXTENT_FOLDER
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.variants import Variant
from ice.stages.seaice.inputs import CUBE
from ice.stages.workspace import RAY_LOGS

if TYPE_CHECKING:
    from ice.seaice.models.learned import Learned
    from ice.training.group import Group


@dataclass(frozen=True)
class Fit:
    kind: str  # as the settings give it, so that a worker can import it
    recipe: Recipe
    made_from: str
    serves: str | None = None  # the forecaster that states this one's extent, and holds it in its folder

    @property
    def name(self) -> str:
        """Its name in the store."""
        if self.serves:
            return f"fits/{self.serves}/{self.recipe.cutoff}/{EXTENT_FOLDER}"
        return f"fits/{self.recipe.name}/{self.recipe.cutoff}/seed{self.recipe.training.seed}"


# The fits of one forecaster and cut-off: one for each seed and then, if it states another's extent, that one's.
Members = Sequence[Fit]


def seeds_of(members: Members) -> Members:
    return [fit for fit in members if not fit.serves]


def seen_by(kind: str, record: Record) -> Record:
    """Keep the time series from a kind that does not use them, so that a change to one leaves its fits up to date."""
    return record if kinds.uses_series(kind) else record.without_series()


def members_of(variant: Variant, cutoff: int, settings: SeaIceSettings, record: Record) -> Members:
    data = seen_by(variant.kind, record.until(cutoff)).fingerprint()
    recipes = settings.recipes(variant, cutoff)
    fits = [Fit(variant.kind, recipe, fingerprint(recipe.identity, data)) for recipe in recipes]
    if stating := kinds.EXTENT_FROM.get(variant.kind):
        (extent,) = members_of(Variant.model_validate(stating), cutoff, settings, record)
        fits.append(replace(extent, serves=variant.name))
    return fits


def open_members(members: Members, store: Store) -> Forecaster:
    seeds = [store.path(fit.name) for fit in seeds_of(members)]
    extent = store.path(members[-1].name) if len(members) > len(seeds) else None
    return load_members(seeds, members[0].kind, extent)


class JobRecord:
    """Carries the record to a job. Jobs in this process share it and its cache, and a worker opens the cube anew."""

    def __init__(self, record: Record, store: Store) -> None:
        self.cube = store.path(CUBE) if record.has_maps else record.cube  # one with no maps is small, and not stored
        self.series = record.series
        self.record = record

    def __getstate__(self) -> dict[str, object]:
        return {"cube": self.cube, "series": self.series}

    @functools.cached_property
    def record(self) -> Record:
        return Record(open_cube(self.cube) if isinstance(self.cube, Path) else self.cube, self.series)


def make_fits(fits: Iterable[Fit], settings: SeaIceSettings, record: Record, store: Store) -> list[Exception]:
    """Make those of `fits` that are not up to date, and return the errors of any that failed."""
    stale = [fit for fit in {fit.name: fit for fit in fits}.values() if not store.has(fit.name, fit.made_from)]
    carried, jobs = JobRecord(record, store), []
    for fit in stale:
        work = functools.partial(_make_fit, fit, carried, store)
        if kinds.is_network(fit.kind):
            network, past = _network_class(fit), record.until(fit.recipe.last)
            for years in (fit.recipe.train, fit.recipe.validation):  # refuse years with no examples before any work
                network.starts(network.completed(fit.recipe), past, years)
            jobs.append(Job(fit.recipe.label, work, trains=True, small=network.is_small))
        else:
            jobs.append(Job(f"{fit.recipe.label}-for-{fit.serves}" if fit.serves else fit.recipe.label, work))
    return run_jobs(jobs, settings, store)


def run_jobs(jobs: list[Job], settings: SeaIceSettings, store: Store) -> list[Exception]:
    """Spread jobs over the workers, and return the errors of those that failed."""
    if not jobs:
        return []
    backend, logs = settings.training.backend, store.path(RAY_LOGS)
    with scheduler(settings.workers, store.drafts, backend, logs, settings.ray_address) as workers:
        return list(workers.run(jobs).values())


def _network_class(fit: Fit) -> "type[Learned]":
    return kinds.forecaster_class(fit.kind)  # type: ignore[return-value]


def _make_fit(fit: Fit, carried: JobRecord, store: Store, group: "Group | None" = None) -> None:
    """Fit and store one recipe. For a network, every rank of `group` calls this."""
    from ice.seaice.verification.validation import fit_and_validate  # SciPy's optimiser takes 0.3 s to import

    if kinds.code_digest(fit.kind) != fit.recipe.code:
        raise InputError(fit.kind, "was edited while the job ran", "Run it again")
    past = seen_by(fit.kind, carried.record.until(fit.recipe.last))
    forecaster: Forecaster
    if group is None:
        forecaster = fit_and_validate(kinds.forecaster_class(fit.kind), fit.recipe, past)
    else:
        network, checkpoints = _network_class(fit), store.checkpoints(fit.name, fit.made_from)
        forecaster = network.train(network.completed(fit.recipe), past, group, checkpoints)
    if group is None or group.rank == 0:
        with store.writing(fit.name, fit.made_from) as draft:
            forecaster.save(draft)
