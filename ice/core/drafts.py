"""Write a file under a temporary name, so that it takes its own name only when it is whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ice.core.errors import InputError


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a name to write a file under. It takes the place of `path` only if the block succeeds."""
    draft = (drafts or path.parent) / f"{uuid.uuid4().hex}{path.suffix}"
    for folder in (draft.parent, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    except (OSError, RuntimeError) as error:
        if getattr(error, "errno", None) == errno.EXDEV:
            raise on_another_disk(path.parent) from error
        _check_room(draft.with_name(f"{draft.name}.probe"), path)
        raise
    finally:
        remove(draft)


def on_another_disk(folder: Path) -> InputError:
    fault = "is on another disk than the rest of the output folder, so results cannot be moved into it whole"
    return InputError(folder, fault, "Put the whole output folder on that disk, and link to that")


def _check_room(probe: Path, wanted: Path) -> None:
    """Raise the error of a full disk or quota, with the file's name. NetCDF and PyTorch report it as another fault."""
    try:
        probe.write_bytes(bytes(2**20))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(wanted)) from error
    finally:
        remove(probe)


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
