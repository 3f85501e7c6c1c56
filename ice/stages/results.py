"""What the stages of both jobs do with stored results: ask whether they are current, and write tables."""

import logging
from pathlib import Path

import pandas as pd

from ice.core.errors import InputError
from ice.core.store import Store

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


def labelled(table: pd.DataFrame, generated: bool) -> pd.DataFrame:
    """A table from generated data says so in every row."""
    return table.assign(data="generated") if generated else table


def write_csv(store: Store, name: str, made_from: str, table: pd.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with store.writing(name, made_from) as draft:
        inert.to_csv(draft, index=False, float_format="%.7g")
