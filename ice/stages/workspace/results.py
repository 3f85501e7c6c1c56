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
        fault = "was made from other inputs or settings" if store.path(name).exists() else "does not exist yet"
        raise InputError(store.path(name), fault, f"Run `ice {command}` first")
    return store.path(name)


def is_stale(store: Store, name: str, made_from: str) -> bool:
    if store.has(name, made_from):
        log.info("%s is up to date", name)
        return False
    return True


def write_csv(store: Store, name: str, made_from: str, table: pd.DataFrame) -> None:
    with store.writing(name, made_from) as draft:
        draft.write_bytes(csv_bytes(table))


def write_page(store: Store, name: str, made_from: str, page: "Page") -> None:
    """Write it after all that goes with it, for the page being up to date says that they are."""
    folder = f"{Path(name).stem}-files"
    with store.writing(folder, made_from) as draft:
        draft.mkdir()
        for file, content in page.files.items():
            (draft / file).write_bytes(content)
    with store.writing(name, made_from) as draft:
        draft.write_text(page.html(folder), encoding="utf-8")


def page_is_stale(store: Store, name: str, made_from: str, *tables: str) -> bool:
    """Also if its files, or any of `tables`, were deleted or have been replaced."""
    is_whole = all(store.has(part, made_from) for part in (f"{Path(name).stem}-files", *tables))
    return not is_whole or is_stale(store, name, made_from)
