"""A cube while it is being built: the chunks of the months that are done, and a journal of those months."""

import json
import shutil
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import xarray as xr

from ice.core import manifest
from ice.core.drafts import remove
from ice.seaice.cube import daily

COMPRESSOR = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)
# A block spans several days, which are much alike, so they take under half the room that COMPRESSOR would leave.
DAILY_COMPRESSOR = numcodecs.Blosc("zstd", 1, numcodecs.Blosc.SHUFFLE, blocksize=2**21)

Row = dict[str, Any]  # one month's values of the variables over time alone


def chunk_name(variable: str, step: int) -> str:
    """Name the file in which version 2 of Zarr keeps one month's map, or the maps of all its days."""
    return f"{variable}/{step}.0.0.0" if variable in daily.MAPS else f"{variable}/{step}.0.0"


def _compressor(variable: Hashable) -> numcodecs.Blosc:
    return DAILY_COMPRESSOR if variable in daily.MAPS else COMPRESSOR


@dataclass(frozen=True)
class UnfinishedCube:
    """Workers write the chunks. All else is written last, and afresh after any stop."""

    folder: Path
    first: int  # the record's first month

    @property
    def path(self) -> Path:
        return self.folder / "cube.zarr"

    def write_map(self, variable: str, month: int, values: np.ndarray) -> None:
        """Store one chunk. Through Zarr's own writer, `prepare` would take a fifth longer."""
        self._new_chunk(variable, month).write_bytes(_compressor(variable).encode(values))

    def copy_maps(self, cube: Path, step: int, variables: Iterable[str], month: int) -> None:
        """Take a month's chunks from step `step` of another cube."""
        for variable in variables:
            if (chunk := cube / chunk_name(variable, step)).exists():  # a month may lack a predictor, or days
                shutil.copyfile(chunk, self._new_chunk(variable, month))

    def note(self, rows: dict[int, Row], variables: list[str]) -> None:
        """Record that these months are done, with the checksums of their chunks."""
        lines = []
        for month, row in rows.items():
            names = (chunk_name(variable, month - self.first) for variable in variables)
            chunks = {name: entry for name in names for entry in manifest.describe(self.path / name).values()}
            lines.append("\n" + json.dumps([month, row, chunks], default=float))
        with self._journal.open("a") as journal:
            journal.writelines(lines)

    def resume(self) -> dict[int, Row]:
        """Return the rows of the months that a stopped build left whole, and remove every other file."""
        rows: dict[int, Row] = {}
        kept: set[str] = set()
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else []:
            with suppress(ValueError):  # a kill may have cut it short
                month, row, chunks = json.loads(line)
                expected = {name: manifest.Entry(*entry) for name, entry in chunks.items()}
                if manifest.verified(self.path, expected) is not None:
                    rows[month] = row
                    kept.update(expected)
        for file in set(manifest.files_in(self.path)) - kept:
            (self.path / file).unlink()
        return rows

    def finish(self, cube: xr.Dataset) -> None:
        """Write all but the maps, which `cube` holds as dask arrays that are never computed."""
        encoding = {name: {"compressors": [_compressor(name)]} for name in cube if cube[name].ndim >= 3}
        rest = self.folder / "rest.zarr"
        remove(rest)
        cube.to_zarr(rest, compute=False, zarr_format=2, encoding=encoding)
        shutil.copytree(rest, self.path, dirs_exist_ok=True)

    @property
    def _journal(self) -> Path:
        return self.folder / "months.jsonl"

    def _new_chunk(self, variable: str, month: int) -> Path:
        chunk = self.path / chunk_name(variable, month - self.first)
        chunk.parent.mkdir(parents=True, exist_ok=True)
        return chunk
