"""An output folder while a stage works in it: locked, logged, and labelled with how it was made."""

import fcntl
import importlib.metadata
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import filelock

from ice.core.config.settings import JobSettings
from ice.core.config.yaml_files import write_yaml
from ice.core.errors import InputError
from ice.core.store import Store, replacing
from ice.stages.workspace.journal import close_abandoned, journalled

log = logging.getLogger("ice")

REPORT, RAY_LOGS = "report.html", "ray-logs"
LOCK_SECONDS = 1  # outlasts the look that `ice status` takes


@contextmanager
def claimed(settings: JobSettings) -> Iterator[Store]:
    """Keep other jobs out of the output folder. The same thread may claim it again within the block."""
    store = Store(settings.output)
    with ExitStack() as stack:
        try:
            store.private.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(store.private / "lock", timeout=LOCK_SECONDS, is_singleton=True))
        except filelock.Timeout:
            raise InputError(store.root, "is in use by another ice job", "Wait, or choose another output") from None
        except OSError as error:
            raise InputError(store.root, f"cannot be written ({error.strerror})", "Choose another output") from error
        if owner_of(store) is None:
            with replacing(store.private / "job") as draft:
                draft.write_text(settings.kind)
        if owner_of(store) != settings.kind:  # both jobs write `report.html`
            raise InputError(store.root, f"holds the results of `ice {owner_of(store)}`", "Choose another output")
        store.recover()
        close_abandoned(store)
        yield store


@contextmanager
def workspace(settings: JobSettings, stage: str) -> Iterator[Store]:
    """Open the output folder for one stage. The settings are recorded only if the stage succeeds."""
    with claimed(settings) as store, _logging_to(store), journalled(store, stage):
        yield store
        records = {"resolved-settings.yaml": settings.model_dump(mode="json"), "versions.yaml": _versions()}
        for name, content in records.items():
            with replacing(store.path(name), store.drafts) as draft:
                write_yaml(draft, content)


def owner_of(store: Store) -> str | None:
    """The job whose results the folder holds."""
    return (store.private / "job").read_text() if (store.private / "job").exists() else None


def is_in_use(store: Store) -> bool:
    """It needs no right to write, so that anyone who can read a folder can ask."""
    try:
        with suppress(FileNotFoundError), (store.private / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """The work itself will report a full disk, and without a traceback."""


@contextmanager
def _logging_to(store: Store) -> Iterator[None]:
    handler, level = _LogFile(store.path("ice.log"), encoding="utf-8"), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()


def _versions() -> dict[str, str]:
    needs = [need for need in importlib.metadata.requires("ice-hpc") or [] if "extra ==" not in need]
    names = ["ice-hpc", *(re.split(r"[^\w-]", need)[0] for need in needs), "horovod"]
    installed = {name: found.version for name in names for found in importlib.metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
