"""Store results whole, each with a stamp that says what it was made from, by which method, and with which bytes.

Skipping finished work, noticing stale or damaged work, and leaving a user's files alone all rest on the stamps.
"""

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import pydantic

from ice import __version__
from ice.core import manifest, outputs
from ice.core.drafts import remove, replacing
from ice.core.errors import InputError

FORMAT = 2
STAMP = {"ice_format": FORMAT, "ice_version": __version__}


def cf_attributes(title: str, generated: bool | int) -> dict[str, object]:
    """Return the global attributes of a NetCDF result."""
    described = {"title": title + " (generated data)" * generated, "history": f"Written by ice {__version__}"}
    return {**STAMP, "Conventions": "CF-1.8", **described, "generated": int(generated)}


def check_format(stamp: Mapping[Any, Any], path: Path) -> None:
    """Refuse a stored cube, model or result whose layout this release does not know."""
    if stamp.get("ice_format") not in range(1, FORMAT + 1):
        raise InputError(
            path,
            f"has format version {stamp.get('ice_format')}, and this release reads versions 1 to {FORMAT}",
            "Use the release of ice that wrote it, or a later one",
        )


def fingerprint(*parts: object) -> str:
    """Return a short digest of JSON-like settings, file signatures and other fingerprints."""
    text = json.dumps([FORMAT, parts], sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def signatures(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Return each file's name, size and time, which change when it does. One that is missing has a signature too.

    A folder, such as a Zarr store, has the total size of its files and the time of the latest.
    """

    def signature(path: Path) -> tuple[str, int, int]:
        try:
            stats = [path.stat()]
            if S_ISDIR(stats[0].st_mode):
                stats = [(path / file).stat() for file in manifest.files_in(path)] or stats
        except OSError:  # whoever opens it will say why
            return str(path), -1, -1
        return str(path), sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)

    return [signature(path) for path in paths]


def content_fingerprint(path: Path) -> str:
    """Fingerprint a file or folder by its bytes, so that it holds wherever they are copied."""
    return fingerprint({file: entry.digest for file, entry in manifest.describe(path).items()})


def not_written_by_ice(path: Path) -> InputError:
    fault = "was not written by ice in this folder, and a result would take its place"
    return InputError(path, fault, "Move it, or choose another output")


class Stamp(pydantic.BaseModel):
    """The record that ice wrote a result: from what, by which method, and with which bytes."""

    ice_format: int = FORMAT
    ice_version: str = __version__
    fingerprint: str = ""
    method: outputs.Method = ()
    files: manifest.Manifest | None = None  # the first release listed none
    replaced: list[str] = []  # files of the result before, which are still there if a kill came before the rename
    companions: list[str] = []


@dataclass(frozen=True)
class Store:
    """An output folder. A result is a file or a folder, and its name is its path within the output folder.

    A store holds nothing but that path, so it can be sent to workers, which may write different results at once.
    """

    root: Path

    @property
    def private(self) -> Path:
        return self.root / ".ice"

    @property
    def drafts(self) -> Path:
        """The folder for temporary files. Whatever a killed run leaves here, the next removes."""
        return self.private / "drafts"

    @property
    def job(self) -> str | None:
        """The job whose results the folder holds, or None if ice has not used it."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.private / "job").read_text(errors="replace")
        return None

    def path(self, name: str) -> Path:
        return self.root / name

    def fingerprint_of(self, name: str) -> str | None:
        """Return the fingerprint that a result was written with, if it is unchanged and of today's method."""
        stamp = self._stamp(name)
        if stamp is None or stamp.method != self._method(name) or not self._is_intact(name, stamp):
            return None
        return stamp.fingerprint

    def has(self, name: str, made_from: str) -> bool:
        """Say whether a result is up to date, and with it every result that it closed."""
        stamp = self._stamp(name)
        if stamp is None or stamp.fingerprint != made_from:
            return False
        return all(self.fingerprint_of(one) == made_from for one in (name, *stamp.companions))

    def is_outdated(self, name: str) -> bool:
        """Say whether a result is there, and was made by another version of its method."""
        stamp = self._stamp(name)
        return stamp is not None and stamp.method != self._method(name) and self.path(name).exists()

    def is_damaged(self, name: str) -> bool:
        """Say whether a result that ice wrote is there, but has lost files or been changed since."""
        stamp = self._stamp(name)
        if stamp is None or stamp.files is None:
            return False
        return self.path(name).exists() and not self._is_intact(name, stamp)

    def wrote(self, name: str) -> bool:
        """Say whether ice has written under this name, whatever has happened to the result since."""
        return self._stamp_path(name).is_file() or (outputs.is_reserved(name) and self.job is not None)

    def is_foreign(self, name: str) -> bool:
        """Say whether something that ice did not write has this name, such as a model that was copied in."""
        return os.path.lexists(self.path(name)) and not self.wrote(name)

    def names(self, folder: str = "") -> list[str]:
        """List the results that ice has written under `folder`, at any depth."""
        stamps = self.private / "stamps"
        found = (path.relative_to(stamps) for path in (stamps / folder).rglob("*.json") if path.is_file())
        return sorted(path.as_posix().removesuffix(".json") for path in found)

    def contents(self) -> list[str]:
        """List all that ice has written here: its results, and the reserved names such as its log."""
        return [*self._public_names(), *filter(self.wrote, outputs.RESERVED)]

    @contextmanager
    def writing(self, name: str, made_from: str, closing: bool = False) -> Iterator[Path]:
        """Yield a name to write a file or folder under. The old result stays until the block succeeds.

        A `closing` result is written last of those that share its `made_from`, such as a page after its tables. It is
        up to date only while they all are.
        """
        path, method = self.path(name), self._method(name)
        if self.is_foreign(name) and not outputs.is_reserved(name):
            raise not_written_by_ice(path)
        aside = self.private / "aside" / name.replace("/", "|")
        with replacing(path, self.drafts) as draft:
            yield draft
            files, own = manifest.describe(draft), self._own_files(name)
            self._keep_strays(path, own, draft)
            stamp = Stamp(fingerprint=made_from, method=method, files=files, replaced=sorted(own - files.keys()))
            stamp.companions = self._companions(name, made_from) if closing else []
            self._save(name, stamp)  # first, so that no kill leaves a result that ice does not know as its own
            if path.is_dir() or (draft.is_dir() and os.path.lexists(path)):  # `recover` mends a kill in between
                aside.parent.mkdir(exist_ok=True)
                path.replace(aside)
        remove(aside)
        remove(self.private / "checkpoints" / name)

    def copy(self, name: str, destination: Path) -> None:
        """Copy a result, without any files that a user has put in its folder."""
        for file in self._own_files(name):
            (destination / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path(name) / file, destination / file)

    def checkpoints(self, name: str, made_from: str) -> Path:
        """Return a folder for unfinished work on a result. It lasts until that is written, or its inputs change.

        Every rank of a training may call this at once.
        """
        folders = self.private / "checkpoints" / name
        current = folders / fingerprint(made_from, self._method(name))
        for folder in set(folders.glob("*")) - {current}:
            shutil.rmtree(folder, ignore_errors=True)  # another rank may be removing it too
        current.mkdir(parents=True, exist_ok=True)
        return current

    def discard(self, name: str) -> None:
        """Remove a result that the settings no longer ask for. What ice did not write, or a user has edited, stays."""
        path, stamp = self.path(name), self._stamp(name)
        if stamp is None:
            return
        # The first release listed no files, so a folder of its making may hold anything, such as a model's only copy.
        may_be_users = path.is_dir() if stamp.files is None else manifest.altered(path, stamp.files)
        if may_be_users:
            return
        for file in self._own_files(name) if not path.is_symlink() else [manifest.ITSELF]:
            remove(path / file)
            self._remove_empty_folders(path / file)
        if not os.path.lexists(path):
            self._stamp_path(name).unlink()

    def keep_only(self, folder: str, names: Iterable[str]) -> None:
        """Discard the results under `folder` other than `names`. A name that is a folder keeps all that is in it."""
        kept = set(map(Path, names))
        for name in self.names(folder):
            if kept.isdisjoint([Path(name), *Path(name).parents]):
                self.discard(name)

    def recover(self) -> None:
        """Tidy up after a killed run. Call it only while no other process writes to the folder."""
        for aside in (self.private / "aside").glob("*"):
            path = self.path(aside.name.replace("|", "/"))
            if path.exists():
                remove(aside)
            else:
                aside.replace(path)
        remove(self.drafts)
        for name in self._public_names():
            if not os.path.lexists(self.path(name)):  # whatever takes the name of a deleted result is not ice's
                self._stamp_path(name).unlink()

    def _method(self, name: str) -> outputs.Method:
        return outputs.method_of(name, self._job)

    @functools.cached_property
    def _job(self) -> str | None:
        return self.job

    def _stamp_path(self, name: str) -> Path:
        return self.private / "stamps" / f"{name}.json"

    def _stamp(self, name: str) -> Stamp | None:
        with suppress(FileNotFoundError, pydantic.ValidationError):  # a node that crashes can leave any file cut short
            return Stamp.model_validate_json(self._stamp_path(name).read_bytes())
        return None

    def _save(self, name: str, stamp: Stamp) -> None:
        with replacing(self._stamp_path(name), self.drafts) as draft:
            draft.write_text(stamp.model_dump_json(), encoding="utf-8")

    def _is_intact(self, name: str, stamp: Stamp) -> bool:
        found = manifest.verified(self.path(name), stamp.files) if stamp.files is not None else None
        if found is not None and found != stamp.files:  # a copy: with its new times, it need not be read again
            with suppress(OSError):
                self._save(name, stamp.model_copy(update={"files": found}))
        return found is not None

    def _own_files(self, name: str) -> set[str]:
        """Return the files now under a result's name that ice wrote. If its stamp lists none, that is all of them."""
        present, stamp = set(manifest.files_in(self.path(name))), self._stamp(name)
        return present if stamp is None or stamp.files is None else present & {*stamp.files, *stamp.replaced}

    def _keep_strays(self, folder: Path, own: set[str], draft: Path) -> None:
        """Copy the files that a user has put in a result's folder into the draft that will replace it."""
        for file in set(manifest.files_in(folder)) - own:
            if file == manifest.ITSELF or not draft.is_dir() or (draft / file).exists():
                raise not_written_by_ice(folder / file)
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / file, draft / file, follow_symlinks=False)

    def _public_names(self) -> list[str]:
        """List the results outside the reserved folders, which may hold many thousands."""
        entries = [path for path in (self.private / "stamps").glob("*") if not outputs.is_reserved(path.name)]
        files = [path.name.removesuffix(".json") for path in entries if path.suffix == ".json"]
        return files + [name for path in entries if path.is_dir() for name in self.names(path.name)]

    def _companions(self, name: str, made_from: str) -> list[str]:
        stamps = {other: self._stamp(other) for other in self._public_names() if other != name}
        alike = [other for other, stamp in stamps.items() if stamp and stamp.fingerprint == made_from]
        return [other for other in alike if self.fingerprint_of(other)]

    def _remove_empty_folders(self, removed: Path) -> None:
        with suppress(OSError):  # it holds something else
            for folder in removed.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()
