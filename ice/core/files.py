"""Find the files that a setting names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ice.core.errors import InputError


def find_files(entries: Iterable[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Expand files, folders and globs to a sorted list, with each file once.

    A folder is searched at every depth for names that end in one of `suffixes`, in any letter case.
    A file that is named or matched is taken whatever it is called.
    """
    found: set[Path] = set()
    for entry in entries:
        files = [file for match in _matches(entry) for file in (_walk(match, suffixes) if match.is_dir() else [match])]
        if not files:
            raise InputError(entry, f"holds no {' or '.join(suffixes)} file", "Name the folder that holds the data")
        found.update(files)
    return sorted(found)


def check_present(entries: Iterable[Path]) -> None:
    """A quick look that searches no folder."""
    for entry in entries:
        _matches(entry)


def _matches(entry: Path) -> list[Path]:
    if not (matches := [entry] if entry.exists() else _glob(entry)):
        raise InputError(entry, "no such file or folder", "Correct the path in the settings")
    return matches


def _glob(pattern: Path) -> list[Path]:
    # The part that exists is taken literally, so a folder may have brackets in its name.
    base = next(parent for parent in pattern.parents if parent.exists())
    return [match for match in base.glob(str(pattern.relative_to(base))) if not match.name.startswith(".")]


def _walk(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Follow links, as data archives are full of them, but enter each folder once."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be listed ({error.strerror})", "Check its permissions")

    entered = {folder.resolve()}
    for parent, children, names in os.walk(folder, followlinks=True, onerror=refuse):
        if ".ice" in children and parent != str(folder):  # an output folder, whose results are no inputs
            children.clear()
            continue
        unseen = {Path(parent, child).resolve(): child for child in sorted(children) if child[0] != "."}
        children[:] = [child for real, child in unseen.items() if real not in entered]
        entered.update(unseen)
        yield from (Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(suffixes))
