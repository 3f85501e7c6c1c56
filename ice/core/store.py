"""Results on disk: written atomically, each with a fingerprint of what it was made from.

Skipping finished work, noticing stale work and resuming all rest on this module.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ice import __version__
from ice.core.errors import InputError

FORMAT = 1
STAMP = {"ice_format": FORMAT, "ice_version": __version__}


def cf_attributes(title: str, generated: bool | int) -> dict[str, object]:
    """The global attributes of a NetCDF result."""
    described = {"title": title + " (generated data)" * generated, "history": f"Written by ice {__version__}"}
    return {**STAMP, "Conventions": "CF-1.8", **described, "generated": int(generated)}


def check_format(stamp: Mapping[Any, Any], path: Path) -> None:
    """Refuse a stored cube, model or result whose layout this release does not know."""
    if stamp.get("ice_format") != FORMAT:
        raise InputError(
            path,
            f"has format version {stamp.get('ice_format')}, and this release reads version {FORMAT}",
            "Use the release of ice that wrote it, or a later one",
        )


def fingerprint(*parts: object) -> str:
    """A short digest of JSON-like settings, file signatures and other fingerprints."""
    text = json.dumps([FORMAT, parts], sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def signatures(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What changes when a file does, without reading it. One that is missing has a signature too."""

    def signature(path: Path) -> tuple[str, int, int]:
        try:
            stat = path.stat()
        except OSError:  # whoever opens it will say why
            return str(path), -1, -1
        return str(path), stat.st_size, stat.st_mtime_ns

    return [signature(path) for path in paths]


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a name to write a file under. It takes the place of `path` only if the block succeeds."""
    draft = (drafts or path.parent) / f"{uuid.uuid4().hex}{path.suffix}"
    for folder in (draft.parent, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    except (OSError, RuntimeError):
        _check_room(draft.with_name(f"{draft.name}.probe"), path)
        raise
    finally:
        _remove(draft)


@dataclass(frozen=True)
class Store:
    """An output folder. A result's name is its path within the folder."""

    root: Path

    @property
    def private(self) -> Path:
        return self.root / ".ice"

    @property
    def drafts(self) -> Path:
        """For temporary files. Whatever a killed run leaves here, the next removes."""
        return self.private / "drafts"

    def path(self, name: str) -> Path:
        return self.root / name

    def fingerprint_of(self, name: str) -> str | None:
        """The fingerprint that a result was written with, or None if it is not there whole."""
        with suppress(FileNotFoundError, json.JSONDecodeError):  # a node that crashes can leave any file cut short
            stamp = json.loads(self._stamp(name).read_text())
            if stamp.get("bytes") in (_size(self.path(name)), None):
                return stamp["fingerprint"]
        return None

    def has(self, name: str, made_from: str) -> bool:
        return self.fingerprint_of(name) == made_from

    @contextmanager
    def writing(self, name: str, made_from: str) -> Iterator[Path]:
        """Yield a name to write a file or folder under. The old result stays until the block succeeds."""
        path, drafts = self.path(name), self.drafts
        aside = self.private / "aside" / name.replace("/", "|")
        with replacing(path, drafts) as draft:
            yield draft
            self._stamp(name).unlink(missing_ok=True)
            if path.is_dir():  # a folder cannot be renamed over another; `recover` mends a kill in between
                aside.parent.mkdir(exist_ok=True)
                path.replace(aside)
        with replacing(self._stamp(name), drafts) as draft:
            draft.write_text(json.dumps({**STAMP, "fingerprint": made_from, "bytes": _size(path)}))
        _remove(aside)

    @contextmanager
    def resumable(self, name: str, made_from: str) -> Iterator[Path]:
        """A folder for unfinished work on a result. It lasts until the block succeeds, or the inputs change."""
        folders = self.private / "checkpoints" / name
        for folder in folders.glob("*"):
            if folder.name != made_from:
                _remove(folder)
        (folders / made_from).mkdir(parents=True, exist_ok=True)
        yield folders / made_from
        _remove(folders)

    def discard(self, name: str) -> None:
        """Remove a result that the settings no longer ask for. A file that ice did not write stays."""
        if self.fingerprint_of(name):
            _remove(self.path(name))

    def recover(self) -> None:
        """Tidy up after a killed run. Call it only while no other process writes to the folder."""
        for aside in (self.private / "aside").glob("*"):
            path = self.path(aside.name.replace("|", "/"))
            if path.exists():
                _remove(aside)
            else:
                aside.replace(path)
        _remove(self.drafts)

    def _stamp(self, name: str) -> Path:
        return self.private / "stamps" / f"{name}.json"


def _size(path: Path) -> int | None:
    return None if path.is_dir() else path.stat().st_size


def _check_room(probe: Path, wanted: Path) -> None:
    """NetCDF and PyTorch report a full disk or quota as some other fault, and Python without the file's name."""
    try:
        probe.write_bytes(bytes(2**20))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(wanted)) from error
    finally:
        _remove(probe)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
