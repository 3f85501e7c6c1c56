"""An output folder while a stage works in it: locked, logged, and labelled with how it was made."""

import importlib.metadata
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import pandas as pd
import yaml

from ice.core.errors import InputError
from ice.core.settings import JobSettings
from ice.core.store import Store, replacing

log = logging.getLogger("ice")

REPORT = "report.html"


@contextmanager
def workspace(settings: JobSettings) -> Iterator[Store]:
    """Open the output folder for one stage. The settings are recorded only if the stage succeeds."""
    store = Store(settings.output)
    with ExitStack() as stack:
        try:
            store.private.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(store.private / "lock", timeout=0))
        except filelock.Timeout:
            raise InputError(store.root, "is in use by another ice job", "Wait, or choose another output") from None
        except OSError as error:
            raise InputError(store.root, f"cannot be written ({error.strerror})", "Choose another output") from error
        _claim(store, settings.job)
        store.recover()
        stack.enter_context(_logging_to(store.path("ice.log")))
        yield store
        _write_yaml(store, "resolved-settings.yaml", settings.model_dump(mode="json"))
        _write_yaml(store, "versions.yaml", _versions())


def require(store: Store, name: str, made_from: str, command: str) -> Path:
    """The path of an earlier stage's result, which must be up to date."""
    if not store.has(name, made_from):
        fault = "was made from other inputs or settings" if store.path(name).exists() else "does not exist yet"
        raise InputError(store.path(name), fault, f"Run `ice {command}` first")
    return store.path(name)


def is_stale(store: Store, name: str, made_from: str) -> bool:
    if store.has(name, made_from):
        log.info("%s is up to date", name)
        return False
    return True


def labelled(table: pd.DataFrame, generated: bool) -> pd.DataFrame:
    """A table from generated data says so in every row."""
    return table.assign(data="generated") if generated else table


def write_csv(store: Store, name: str, made_from: str, table: pd.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with store.writing(name, made_from) as draft:
        inert.to_csv(draft, index=False, float_format="%.7g")


def _claim(store: Store, job: str) -> None:
    """Both jobs write `report.html`, so one would overwrite the other's."""
    owner = store.private / "job"
    if not owner.exists():
        with replacing(owner) as draft:
            draft.write_text(job)
    if owner.read_text() != job:
        raise InputError(store.root, f"holds the results of `ice {owner.read_text()}`", "Choose another output")


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler, level = logging.FileHandler(path, encoding="utf-8"), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)
        handler.close()


def _write_yaml(store: Store, name: str, content: object) -> None:
    with replacing(store.path(name), store.private / "drafts") as draft:
        draft.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _versions() -> dict[str, str]:
    needs = [need for need in importlib.metadata.requires("ice-hpc") or [] if "extra ==" not in need]
    names = ["ice-hpc", *(re.split(r"[^\w-]", need)[0] for need in needs)]
    installed = {name: found.version for name in names for found in importlib.metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
