"""Hindcast the test years, each start with the latest fit that ends by then."""

import functools
import itertools
import logging
from dataclasses import dataclass

from ice.core.store import Store, fingerprint
from ice.hpc.ray.scheduler import Job
from ice.seaice import kinds
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.verification.hindcast import check_any_start, merge_hindcasts, write_hindcast
from ice.stages.seaice.fits import JobRecord, Members, open_members, run_jobs, seen_by
from ice.stages.seaice.training import hindcast_fits
from ice.stages.workspace.results import is_stale, require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Piece:
    """The part of a hindcast that comes from one cut-off."""

    name: str
    members: Members
    starts: list[int]
    targets: list[int]
    made_from: str
    is_whole: bool  # there is no other cut-off


def write_hindcasts(settings: SeaIceSettings, record: Record, store: Store) -> dict[str, str]:
    """Bring `hindcasts/` up to date, and return the name in the store of each forecaster's file."""
    targets, names, stale = record.within(settings.periods.test), {}, {}
    for forecaster, refits in hindcast_fits(settings, record).items():
        for fit in itertools.chain(*refits):
            require(store, fit.name, fit.made_from, "seaice train")
        name = names[forecaster] = f"hindcasts/{forecaster}.nc"
        pieces = _pieces(name, refits, record, targets)
        if is_stale(store, name, _made_from(pieces)):
            stale[name] = pieces

    carried = JobRecord(record, store)
    due = [piece for piece in itertools.chain(*stale.values()) if not store.has(piece.name, piece.made_from)]
    if failures := run_jobs([_job(piece, carried, store) for piece in due], settings, store):
        raise failures[0]
    for name, pieces in stale.items():
        if not pieces[0].is_whole:
            with store.writing(name, _made_from(pieces)) as draft:
                merge_hindcasts([store.path(piece.name) for piece in pieces], targets, draft)
    store.keep_only("hindcasts", names.values())
    return names


def _pieces(name: str, refits: list[Members], record: Record, targets: list[int]) -> list[Piece]:
    """Deal the starts out among the cut-offs. A start before the first is left out, as every fit has seen past it."""
    cutoffs, pieces = [members[0].recipe.last for members in refits], []
    for members, (cutoff, end) in zip(refits, itertools.pairwise([*cutoffs, targets[-1]]), strict=True):
        recipe, is_whole = members[0].recipe, len(refits) == 1
        own = [target for target in targets if cutoff < target < end + recipe.leads]
        starts = [start for start in range(cutoff, end) if any(0 < target - start <= recipe.leads for target in own)]
        if starts:
            fits = [fit.made_from for fit in members]
            made_from = fingerprint(fits, starts, own, seen_by(members[-1].kind, record.until(own[-1])).fingerprint())
            stored_as = name if is_whole else f"fits/{recipe.name}/{recipe.cutoff}/hindcast.nc"
            pieces.append(Piece(stored_as, members, starts, own, made_from, is_whole))
    return pieces


def _made_from(pieces: list[Piece]) -> str:
    return pieces[0].made_from if pieces[0].is_whole else fingerprint([piece.made_from for piece in pieces])


def _job(piece: Piece, carried: JobRecord, store: Store) -> Job:
    fit, work = piece.members[0], functools.partial(_write_piece, piece, carried, store)
    name = f"{fit.recipe.name}-{fit.recipe.cutoff}-hindcast"
    if not kinds.is_network(fit.kind):
        return Job(name, work)
    return Job(name, work, on_gpu=True, small=kinds.forecaster_class(fit.kind).is_small)


def _write_piece(piece: Piece, carried: JobRecord, store: Store) -> None:
    forecaster = open_members(piece.members, store)
    recipe = forecaster.recipe
    log.info("Hindcasting %d months with %s, as fitted to %s", len(piece.targets), recipe.name, recipe.cutoff)
    if piece.is_whole:
        check_any_start(forecaster, carried.record, piece.starts)
    with store.writing(piece.name, piece.made_from) as draft:
        write_hindcast(forecaster, carried.record, piece.starts, piece.targets, draft)
