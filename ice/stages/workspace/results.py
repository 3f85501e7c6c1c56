"""What the stages of both jobs do with stored results: ask whether they are current, and write tables and pages."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ice.core.errors import InputError
from ice.core.store import Store
from ice.report.tables import csv_bytes

if TYPE_CHECKING:
    from ice.report.page import Page  # matplotlib takes a second to import

log = logging.getLogger(__name__)


def require(store: Store, name: str, made_from: str, command: str) -> Path:
    """The path of an earlier stage's result, which must be up to date."""
    if not store.has(name, made_from):
        raise InputError(store.path(name), _why_stale(store, name), f"Run `ice {command}` first")
    return store.path(name)


def _why_stale(store: Store, name: str) -> str:
    if not store.path(name).exists():
        return "does not exist yet"
    if store.is_foreign(name):
        return "was not written by ice in this folder, so what it was made from is unknown"
    if store.is_outdated(name):
        return "was made by another release of ice"
    if store.fingerprint_of(name) is None:
        return "has been changed or damaged since it was written"
    return "was made from other inputs or settings"


def is_stale(store: Store, name: str, made_from: str) -> bool:
    if store.has(name, made_from):
        log.info("%s is up to date", name)
        return False
    return True


def write_csv(store: Store, name: str, made_from: str, table: pd.DataFrame) -> None:
    with store.writing(name, made_from) as draft:
        draft.write_bytes(csv_bytes(table))


def write_page(store: Store, name: str, made_from: str, page: "Page") -> None:
    """Write a page and its files. Call it after the other results of `made_from`, for the page answers for them."""
    folder = f"{Path(name).stem}-files"
    with store.writing(Path(name).with_name(folder).as_posix(), made_from) as draft:
        draft.mkdir()
        for file, content in page.files.items():
            (draft / file).write_bytes(content)
    with store.writing(name, made_from, closing=True) as draft:
        draft.write_text(page.html(folder), encoding="utf-8")
