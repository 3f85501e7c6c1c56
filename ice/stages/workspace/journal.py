"""Each stage's state on disk, kept up while it runs, for `ice status` to read from any node."""

import datetime
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import pydantic

from ice.core.drafts import replacing
from ice.core.runtime.machine import in_allocation
from ice.core.runtime.progress import ticks
from ice.core.store import Store
from ice.hpc.ray.launcher import Dashboard, dashboard

STAGES = {
    "seaice": ("prepare", "explore", "train", "evaluate", "forecast"),
    "melt": ("inventory", "train", "project", "report"),
}
OTHER_STAGES = ("outlook",)  # are no part of `run`, and `ice status` lists them once they have an entry
RUN = "run"  # has an entry only while it waits in Slurm's queue
WRITE_SECONDS = 2
MOST_FAILURES = 20


def now() -> datetime.datetime:
    return datetime.datetime.now().astimezone()


class Entry(pydantic.BaseModel):
    stage: str
    state: Literal["queued", "running", "done", "failed", "stopped", "killed"]
    since: datetime.datetime = pydantic.Field(default_factory=now)
    updated: datetime.datetime = pydantic.Field(default_factory=now)
    job: str | None = None
    log: str | None = None  # of the batch job
    progress: dict[str, str] = {}  # the last word from each piece of work
    failures: list[str] = []  # the latest
    failure_count: int = 0
    error: str | None = None
    dashboard: Dashboard | None = None

    def save(self, store: Store) -> None:
        self.updated = now()
        with replacing(_path(store, self.stage), store.drafts) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")


def _path(store: Store, stage: str) -> Path:
    return store.private / "journal" / f"{stage}.json"


def entries(store: Store) -> dict[str, Entry]:
    """The journal only informs, so an entry that cannot be read is passed over."""
    found = {}
    for stage in {RUN, *OTHER_STAGES}.union(*STAGES.values()):
        with suppress(FileNotFoundError, pydantic.ValidationError):
            found[stage] = Entry.model_validate_json(_path(store, stage).read_bytes())
    return found


def unfinished_jobs(journal: dict[str, Entry]) -> list[str]:
    return [entry.job for entry in journal.values() if entry.job and entry.state != "done"]


def close_abandoned(store: Store) -> None:
    """Call it with the folder's lock newly taken: whatever still says that it runs was killed."""
    for entry in entries(store).values():
        if entry.state == "running":
            entry.model_copy(update={"state": "killed"}).save(store)


@contextmanager
def journalled(store: Store, stage: str) -> Iterator[None]:
    job = os.environ["SLURM_JOB_ID"] if in_allocation() else None
    log = next((one.log for one in entries(store).values() if one.job == job and one.log), None)
    entry = Entry(stage=stage, state="running", job=job, log=log)
    _path(store, RUN).unlink(missing_ok=True)
    scribe, loggers = _Scribe(entry, store), (logging.getLogger("ice"), ticks)
    scribe.write()
    for logger in loggers:
        logger.addHandler(scribe)
    try:
        yield
        entry.state = "done"
    except KeyboardInterrupt:
        entry.state = "stopped"
        raise
    except BaseException as error:
        entry.state, entry.error = "failed", str(error).strip() or type(error).__name__
        raise
    finally:
        for logger in loggers:
            logger.removeHandler(scribe)
        scribe.write()


class _Scribe(logging.Handler):
    """Notes progress and warnings as they are logged."""

    def __init__(self, entry: Entry, store: Store) -> None:
        super().__init__()
        self.entry, self.store, self.written = entry, store, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        tick = getattr(record, "tick", None)
        is_news = not tick or tick.over or tick.name not in self.entry.progress
        if tick:
            self.entry.progress[tick.name] = str(tick)
        elif record.levelno >= logging.WARNING:
            self.entry.failures = [*self.entry.failures, record.getMessage()][-MOST_FAILURES:]
            self.entry.failure_count += 1
        if is_news or time.monotonic() - self.written > WRITE_SECONDS:
            self.write()

    def write(self) -> None:
        self.entry.dashboard, self.written = dashboard() if self.entry.state == "running" else None, time.monotonic()
        with suppress(OSError):  # the work itself will report a full disk
            self.entry.save(self.store)
