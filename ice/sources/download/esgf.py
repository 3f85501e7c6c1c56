"""Fetch monthly CMIP6 files. intake-esgf finds them, and they are fetched here, as its own downloads do not resume."""

import functools
import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import requests

from ice.core.errors import InputError, needs_extra
from ice.core.runs import Run
from ice.sources.cmip.names import MONTHLY_TABLE
from ice.sources.download.http import Downloader
from ice.sources.io.netcdf import opened

log = logging.getLogger(__name__)

BATCH = 50  # data sets in one query

Record = dict[str, Any]  # what an index says of one file: its size, its checksum and its addresses


def fetch_cmip6(folder: Path, variables: list[str], experiments: list[str], wanted: Callable[[Run], bool]) -> int:
    """Fill `folder` as a CMIP6 directory tree. Returns how many files were new.

    A file that no data node gives does not stop the others. It is reported at the end.
    """
    files = _find_files(variables, experiments, wanted)
    missing = {path: record for path, record in files.items() if not (folder / path).exists()}
    gigabytes = sum(record["size"] or 0 for record in missing.values()) / 1e9
    log.info("%d of %d files to fetch, %.1f GB", len(missing), len(files), gigabytes)
    failures = []
    dead_nodes: set[str] = set()
    with Downloader() as downloader:
        for path, record in missing.items():
            try:
                _fetch(downloader, record, folder / path, dead_nodes)
            except InputError as error:
                log.warning("%s", error.reason)
                failures.append(error)
    if failures:
        fault = f"{len(failures)} of {len(missing)} files could not be fetched, such as {failures[0].reason}"
        raise InputError(folder, fault, "Run `ice fetch` again for those, or go on without them")
    return len(missing)


def _fetch(downloader: Downloader, record: Record, path: Path, dead_nodes: set[str]) -> None:
    """Fetch one file from any of its nodes. One that stays out of reach joins `dead_nodes`, which are skipped."""
    if not record["HTTPServer"]:
        raise InputError(path, "has no HTTP address", "Leave that model out")
    urls = [url for url in dict.fromkeys(record["HTTPServer"]) if urlsplit(url).netloc not in dead_nodes]
    if not urls:
        raise InputError(record["HTTPServer"][0], "is on a data node that cannot be reached", "Try again later")
    try:
        downloader.fetch(urls, path, functools.partial(_check, record))
    except InputError as error:
        if isinstance(error.__cause__, requests.ConnectionError | requests.Timeout):
            dead_nodes.add(urlsplit(error.where).netloc)
        raise


def _check(record: Record, path: Path) -> None:
    """Refuse a file with the wrong checksum. One for which the index has none must at least be whole NetCDF."""
    method = str(record.get("checksum_type")).lower()
    if not record.get("checksum") or method not in hashlib.algorithms_available:
        with opened(path):
            return
    with path.open("rb") as file:
        if hashlib.file_digest(file, method).hexdigest() != record["checksum"].lower():
            raise InputError(path, "has the wrong checksum", "Fetch it again")


def _find_files(variables: list[str], experiments: list[str], wanted: Callable[[Run], bool]) -> dict[Path, Record]:
    """Each file's place in the tree, with its record."""
    with needs_extra("fetch", "ensemble.fields"):
        from intake_esgf import ESGFCatalog
        from intake_esgf.exceptions import NoSearchResults

    catalogue = ESGFCatalog()
    try:
        with _asking_the_index(), pd.option_context("future.infer_string", False):  # it keeps lists in a column of text
            catalogue.search(quiet=True, table_id=MONTHLY_TABLE, variable_id=variables, experiment_id=experiments)
    except NoSearchResults:
        fault = "did not answer, or has none of these data"
        raise InputError("ESGF", fault, "Check the network and the experiments") from None
    rows = (
        row for row in catalogue.df.itertuples() if wanted(Run.named(row.source_id, row.experiment_id, row.member_id))
    )
    ids = [one for row in rows for one in row.id]
    if not ids:
        raise InputError("ESGF", "has no run that the settings select", "Check ensemble.models and ensemble.members")

    records: list[Record] = []
    for index in catalogue.indices:
        for first in range(0, len(ids), BATCH):
            with suppress(NoSearchResults), _asking_the_index():
                records += index.get_file_info(ids[first : first + BATCH])
    if not (files := _by_path(records)):
        raise InputError("ESGF", "lists no file for the data sets that it found", "Try again later")
    if empty := sorted(set(map(_without_node, ids)) - {_without_node(record["dataset_id"]) for record in records}):
        log.warning("ESGF lists no file for %d of its data sets: %s", len(empty), ", ".join(empty))
    return files


@contextmanager
def _asking_the_index() -> Iterator[None]:
    """Turn the failure of a Globus or Solr index into a message."""
    from globus_sdk import GlobusError

    try:
        yield
    except (GlobusError, OSError, ValueError, TypeError) as error:  # the last two, if the answer is no JSON
        status = getattr(error, "http_status", None)
        cause = f"status {status}" if status else str(error)[:200]
        remedy = "Try again later, or choose another index in ~/.config/intake-esgf/conf.yaml"
        raise InputError("ESGF", f"its index did not answer the search ({cause})", remedy) from error


def _by_path(records: list[Record]) -> dict[Path, Record]:
    """Join the addresses of each file's replicas. A path that would leave the folder is dropped."""
    files: dict[Path, Record] = {}
    for record in records:
        path = Path(record["path"])
        if not path.is_absolute() and ".." not in path.parts:
            files.setdefault(path, {**record, "HTTPServer": []})["HTTPServer"] += record.get("HTTPServer", [])
    return files


def _without_node(dataset_id: str) -> str:
    return dataset_id.partition("|")[0]
