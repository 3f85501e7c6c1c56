"""Monthly CMIP6 files. intake-esgf finds them, and they are fetched here, as its own downloads do not resume."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ice.core.errors import InputError, needs_extra
from ice.core.runs import Run
from ice.sources.cmip.names import MONTHLY_TABLE
from ice.sources.download.http import Downloader

log = logging.getLogger(__name__)

BATCH = 50  # data sets in one query


def fetch_cmip6(folder: Path, variables: list[str], experiments: list[str], wanted: Callable[[Run], bool]) -> int:
    """Fill `folder` as a CMIP6 directory tree. Returns how many files were new.

    A file that no data node gives does not stop the others. It is reported at the end.
    """
    files = _find_files(variables, experiments, wanted)
    missing = {path: about for path, about in files.items() if not (folder / path).exists()}
    log.info(
        "%d of %d files to fetch, %.1f GB",
        len(missing),
        len(files),
        sum(about["size"] or 0 for about in missing.values()) / 1e9,
    )
    failures = []
    with Downloader() as server:
        for path, about in missing.items():
            fault = InputError(path, "has no HTTP address", "Leave that model out")
            for url in about["HTTPServer"]:
                try:
                    server.fetch(url, folder / path, functools.partial(_check_sum, about))
                    break
                except InputError as error:
                    fault = error
            else:
                log.warning("%s", fault.reason)
                failures.append(fault)
    if failures:
        fault_text = f"{len(failures)} of {len(missing)} files could not be fetched, such as {failures[0].reason}"
        raise InputError(folder, fault_text, "Run `ice fetch` again for those, or go on without them")
    return len(missing)


def _find_files(
    variables: list[str], experiments: list[str], wanted: Callable[[Run], bool]
) -> dict[Path, dict[str, Any]]:
    """Each file's place in the tree, with its size, checksum and addresses."""
    with needs_extra("fetch", "ensemble.fields"):
        from intake_esgf import ESGFCatalog
        from intake_esgf.exceptions import NoSearchResults

    catalogue = ESGFCatalog()
    files: dict[Path, dict[str, Any]] = {}
    try:
        with pd.option_context("future.infer_string", False):  # it keeps lists in a column of text
            catalogue.search(quiet=True, table_id=MONTHLY_TABLE, variable_id=variables, experiment_id=experiments)
    except NoSearchResults:
        raise InputError(
            "ESGF", "did not answer, or has none of these data", "Check the network and the experiments"
        ) from None
    ids = [
        one
        for row in catalogue.df.itertuples()
        if wanted(Run.named(row.source_id, row.experiment_id, row.member_id))
        for one in row.id
    ]
    if not ids:
        raise InputError("ESGF", "has no run that the settings select", "Check ensemble.models and ensemble.members")
    for index in catalogue.indices:
        for first in range(0, len(ids), BATCH):
            try:
                listed = index.get_file_info(ids[first : first + BATCH])
            except NoSearchResults:
                continue
            except OSError as error:
                raise InputError("ESGF", f"stopped answering ({str(error)[:200]})", "Try again later") from error
            for about in listed:
                path = Path(about["path"])
                if not path.is_absolute() and ".." not in path.parts:
                    files.setdefault(path, {**about, "HTTPServer": []})["HTTPServer"] += about.get("HTTPServer", [])
    if not files:
        raise InputError("ESGF", "lists no file for the data sets that it found", "Try again later")
    return files


def _check_sum(about: dict[str, Any], path: Path) -> None:
    with path.open("rb") as file:
        if hashlib.file_digest(file, about["checksum_type"].lower()).hexdigest() != about["checksum"].lower():
            raise InputError(path, "has the wrong checksum", "Fetch it again")
