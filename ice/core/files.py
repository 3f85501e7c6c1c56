"""Find the files that a setting names."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ice.core.errors import InputError
from ice.core.store import Store

_ZARR_MARKERS = (".zgroup", ".zmetadata", "zarr.json")


def find_files(entries: Iterable[Path], suffixes: tuple[str, ...], stores: bool = False) -> list[Path]:
    """Expand files, folders and globs to a sorted list, with each file once.

    A folder is searched at every depth for names that end in one of `suffixes`, in any letter case. A file that is
    named or matched is taken whatever it is called. A search that comes upon an output folder leaves out ice's results.
    With `stores`, or with ".zarr" among the suffixes, a Zarr store counts as one file.
    """
    stores |= ".zarr" in suffixes
    found: set[Path] = set()
    for entry in entries:
        files: list[Path] = []
        for match in _matches(entry):
            files += _walk(match, suffixes, stores) if match.is_dir() else [match]
        if not files:
            raise InputError(entry, f"holds no {' or '.join(suffixes)} file", "Name the folder that holds the data")
        found.update(files)
    return sorted(found)


def check_present(entries: Iterable[Path]) -> None:
    """Refuse a path that does not exist, or a glob that matches nothing. No folder is searched."""
    for entry in entries:
        _matches(entry)


def _matches(entry: Path) -> list[Path]:
    if not (matches := [entry] if entry.exists() else _glob(entry)):
        raise InputError(entry, "no such file or folder", "Correct the path in the settings")
    return matches


def _glob(pattern: Path) -> list[Path]:
    # The part that exists is taken literally, so a folder may have brackets in its name.
    base = next(parent for parent in pattern.parents if parent.exists())
    results_in = functools.cache(_results_in)

    def is_input(match: Path) -> bool:
        steps = match.relative_to(base).parts
        way = [base.joinpath(*steps[:depth]) for depth in range(len(steps) + 1)]
        is_hidden = match.name.startswith(".") or ".ice" in steps
        return not is_hidden and all(results_in(folder).isdisjoint(way) for folder in way[:-1])

    return list(filter(is_input, base.glob(str(pattern.relative_to(base)))))


def _results_in(folder: Path) -> set[Path]:
    """Return the files and folders that ice has written, if `folder` is an output folder."""
    store = Store(folder)
    return set(map(store.path, store.contents())) if os.access(store.private, os.R_OK) else set()


def _walk(folder: Path, suffixes: tuple[str, ...], stores: bool) -> Iterator[Path]:
    """Follow links, as data archives are full of them, but enter each folder once."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be listed ({error.strerror})", "Check its permissions")

    entered, results = {folder.resolve()}, set()
    for parent, children, names in os.walk(folder, followlinks=True, onerror=refuse):
        if stores and any(marker in names for marker in _ZARR_MARKERS):
            children.clear()
            yield Path(parent)
            continue
        if ".ice" in children:
            results |= _results_in(Path(parent))
        folders = [Path(parent, child) for child in sorted(children) if child[0] != "."]
        unseen = {child.resolve(): child.name for child in folders if child not in results}
        children[:] = [child for real, child in unseen.items() if real not in entered]
        entered.update(unseen)
        files = (Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(suffixes))
        yield from (file for file in files if file not in results)
