"""List the files of a stored result with their checksums, and check later that they are all there unchanged."""

import os
from pathlib import Path
from typing import NamedTuple

import xxhash

ITSELF = "."  # how a result that is a single file lists itself
ALWAYS_READ_BYTES = 2**24  # in a larger result, a file that has kept its size and time is trusted
_BLOCK_BYTES = 2**22


class Entry(NamedTuple):
    size: int
    modified: int  # nanoseconds
    digest: str


Manifest = dict[str, Entry]


def files_in(path: Path) -> list[str]:
    """List the files of a folder at every depth, relative to it."""
    if not path.is_dir():
        return [ITSELF] if os.path.lexists(path) else []
    found = []
    for parent, folders, files in os.walk(path):
        links = [folder for folder in folders if Path(parent, folder).is_symlink()]
        prefix = "" if parent == str(path) else f"{Path(parent).relative_to(path)}/"
        found += [prefix + file for file in (*files, *links)]
    return sorted(found)


def describe(path: Path) -> Manifest:
    """Read every file of a result, and return its size, time and checksum."""
    return {file: _entry(path / file) for file in files_in(path) if (path / file).is_file()}


def verified(path: Path, expected: Manifest) -> Manifest | None:
    """Return the manifest with the files' present times, or None if any file is missing or has other bytes."""
    is_large = sum(entry.size for entry in expected.values()) > ALWAYS_READ_BYTES
    found = {}
    for file, entry in expected.items():
        location = path / file
        try:
            stat = location.stat()
            if stat.st_size != entry.size:
                return None
            is_trusted = is_large and stat.st_mtime_ns == entry.modified
            if not is_trusted and _digest(location) != entry.digest:
                return None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        found[file] = entry._replace(modified=stat.st_mtime_ns) if is_large and not is_trusted else entry
    return found


def altered(path: Path, expected: Manifest) -> bool:
    """Say whether any file that is still there has other bytes."""
    remaining = {file: entry for file, entry in expected.items() if (path / file).exists()}
    return verified(path, remaining) is None


def _entry(file: Path) -> Entry:
    stat = file.stat()
    return Entry(stat.st_size, stat.st_mtime_ns, _digest(file))


def _digest(file: Path) -> str:
    digest = xxhash.xxh3_64()
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
