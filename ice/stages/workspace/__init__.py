"""An output folder while a stage works in it: locked, logged, and labelled with how it was made."""

import functools
import importlib.metadata
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ice.core.config.settings import JobSettings
from ice.core.config.yaml_files import write_yaml
from ice.core.drafts import replacing
from ice.core.outputs import RESULTS
from ice.core.store import Store
from ice.stages.workspace.checks import check_job, check_output
from ice.stages.workspace.journal import RUN, close_abandoned, journalled
from ice.stages.workspace.ownership import owned

log = logging.getLogger("ice")

REPORT, RAY_LOGS = "report.html", "ray-logs"


@contextmanager
def claimed(settings: JobSettings, stage: str = RUN) -> Iterator[Store]:
    """Keep other jobs out of the output folder. The same thread may claim it again within the block.

    A folder in which `stage` would write over a user's file is refused, and left as it was.
    """
    check_output(settings, stage)
    store = Store(settings.output)
    with owned(store) as is_outermost:
        if is_outermost:
            if store.job not in RESULTS:
                with replacing(store.private / "job", store.drafts) as draft:
                    draft.write_text(settings.kind)
            check_job(store, settings)  # again, for the other job may have come first
            store.recover()
            close_abandoned(store)
        yield store


@contextmanager
def workspace(settings: JobSettings, stage: str) -> Iterator[Store]:
    """Open the output folder for one stage. The settings are recorded only if the stage succeeds."""
    with claimed(settings, stage) as store, _logging_to(store), journalled(store, stage):
        yield store
        records = {"resolved-settings.yaml": settings.model_dump(mode="json"), "versions.yaml": _versions()}
        for name, content in records.items():
            with replacing(store.path(name), store.drafts) as draft:
                write_yaml(draft, content)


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


@functools.cache
def _versions() -> dict[str, str]:
    needs = [need for need in importlib.metadata.requires("ice-hpc") or [] if "extra ==" not in need]
    names = ["ice-hpc", *(re.split(r"[^\w-]", need)[0] for need in needs), "horovod"]
    installed = {name: found.version for name in names for found in importlib.metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
