"""Chosen time steps of a NetCDF variable, at the speed of decompression.

Reading compressed files is nearly all inflating. So plain floats are taken as raw chunks and inflated by
libdeflate, which is about three times as fast as the zlib in the NetCDF library. That library reads all else.
"""

import functools
import itertools
import math
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import deflate
import h5py
import netCDF4
import numpy as np
from h5py._objects import phil
from numcodecs import blosc

from ice.core.errors import InputError, reading
from ice.core.store import signatures
from ice.sources.io.netcdf import floats, opened

MOST_AT_ONCE = 2**26  # values that are read in one go, where a chunk spans many steps
MOST_CHUNK_BYTES = 2**31
_MOST_BLOCK_BYTES = 2**29  # that Blosc takes
_ENCODING = {"scale_factor", "add_offset", "valid_min", "valid_max", "valid_range"}
_DEFAULT_FILL = netCDF4.default_fillvals["f8"]  # float32 has the same
_PIPELINES = [[h5py.h5z.FILTER_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]]
_thread = threading.local()  # each works through a year of its own

Box = Sequence[range]


@dataclass(frozen=True)
class StoredMaps:
    """Where one variable's maps lie in its file. It holds no open file, so it can be sent to another process."""

    signature: tuple[str, int, int]
    name: str
    time_axis: int
    box: tuple[range, ...]  # what is read along each axis
    map_shape: tuple[int, ...]
    depth: int  # of a chunk, in time steps
    missing: tuple[float, ...] | None = field(compare=False)  # what stands for no value; None to use the library

    @classmethod
    def of(cls, variable: netCDF4.Variable, path: Path, time: str, index: dict[str, int | slice]) -> Self:
        """`index` has a slice for each of the maps' two dimensions, and a position for any other but `time`."""
        picks = [index.get(name, slice(None)) for name in variable.dimensions]
        box = [range(size)[pick] for size, pick in zip(variable.shape, picks, strict=True)]
        time_axis, chunks = variable.dimensions.index(time), variable.chunking()
        shape = tuple(len(part) for axis, part in enumerate(box) if isinstance(part, range) and axis != time_axis)
        is_chunked, missing = isinstance(chunks, list), None
        if is_chunked and math.prod(chunks) * variable.dtype.itemsize > MOST_CHUNK_BYTES:
            raise InputError(path, f"has chunks of {math.prod(chunks):,} values", "Write it again in smaller ones")
        is_plain = variable.dtype in (np.float32, np.float64) and _ENCODING.isdisjoint(variable.ncattrs())
        if is_chunked and is_plain and isinstance(variable, netCDF4.Variable):  # and not a Zarr store's
            codes = np.append(getattr(variable, "missing_value", []), getattr(variable, "_FillValue", _DEFAULT_FILL))
            missing = (
                tuple(set(codes[~np.isnan(codes)].astype(variable.dtype).tolist())) if codes.dtype.kind == "f" else None
            )
        ranges = tuple(part if isinstance(part, range) else range(part, part + 1) for part in box)
        depth = int(chunks[time_axis]) if is_chunked else 1
        return cls(signatures([path])[0], variable.name, time_axis, ranges, shape, depth, missing)

    def read(self, steps: Sequence[int]) -> Iterator[np.ndarray]:
        """The map of each step, with NaN where it is masked. Steps that share a chunk are read together."""
        path = Path(self.signature[0])
        if self.missing is not None:
            with reading(path, "NetCDF"), h5py.File(path, "r", locking=False) as raw:
                if (data := raw.get(self.name)) and (chunks := _Chunks.of(data, self.missing, self.box)):
                    if self._is_one_chunk_a_map(chunks.shape):
                        yield from map(functools.partial(chunks.read_step, self.map_shape), steps)
                    else:
                        yield from self._by_boxes(steps, chunks.read_box)
                    return
        with opened(path) as file:
            values = file[self.name]
            yield from self._by_boxes(
                steps, lambda box: floats(values[tuple(slice(part.start, part.stop) for part in box)])
            )

    def read_ahead(self, step: int, count: int) -> np.ndarray:
        """One step's map, from a stretch of `count` that this thread reads together and keeps. Do not write to it."""
        if not hasattr(_thread, "stretch"):  # with room for every variable of a month
            _thread.stretch = functools.lru_cache(maxsize=14)(lambda stored, steps: list(stored.read(steps)))
        first = step - step % count
        return _thread.stretch(self, self.box[self.time_axis][first : first + count])[step - first]

    def _is_one_chunk_a_map(self, chunk_shape: tuple[int, ...]) -> bool:
        """Say whether the file has CMIP's usual layout, in which nothing need be cut out or joined."""
        return self.time_axis == 0 and (range(1), *self.box[1:]) == tuple(map(range, chunk_shape))

    def _by_boxes(self, steps: Sequence[int], read_box: Callable[[Box], np.ndarray]) -> Iterator[np.ndarray]:
        most = max(1, MOST_AT_ONCE // math.prod(self.map_shape))
        for _, own in itertools.groupby(steps, lambda step: (step // self.depth, step % self.depth // most)):
            wanted, box = list(own), list(self.box)
            box[self.time_axis] = span = range(min(wanted), max(wanted) + 1)
            maps = read_box(box)
            maps = (np.moveaxis(maps, self.time_axis, 0) if self.time_axis else maps).reshape(-1, *self.map_shape)
            yield from (maps[step - span.start] for step in wanted)


class _Chunks:
    """Reads a variable whose chunks are simply deflated, with NaN for the `missing` values."""

    def __init__(self, data: h5py.Dataset, missing: tuple[float, ...], is_shuffled: bool) -> None:
        self.data, self.missing = data, missing
        self.shape: tuple[int, ...] = data.chunks
        self.dtype = data.dtype
        self.size = math.prod(self.shape) * self.dtype.itemsize
        self._header = _blosc_header(self.size, self.dtype.itemsize) if is_shuffled else None
        self._read_stored = data.id.read_direct_chunk
        self._origin = (0,) * (len(self.shape) - 1)

    @classmethod
    def of(cls, data: h5py.Dataset, missing: tuple[float, ...], whole: Box) -> Self | None:
        """Return None if the chunks are stored in another way, or if some were never written."""
        layout = data.id.get_create_plist()
        filters = [layout.get_filter(place)[0] for place in range(layout.get_nfilters())]
        size = math.prod(data.chunks) * data.dtype.itemsize
        if filters not in _PIPELINES or not data.dtype.isnative or size > _MOST_BLOCK_BYTES:
            return None
        sides = zip(data.shape, whole, data.chunks, strict=True)
        count = math.prod(math.ceil(max(full, part.stop) / side) for full, part, side in sides)
        with phil:
            is_whole = data.id.get_num_chunks() == count
        return cls(data, missing, is_shuffled=len(filters) > 1) if is_whole else None

    def read_step(self, map_shape: tuple[int, ...], step: int) -> np.ndarray:
        """Read the first chunk of a step, as a map."""
        return self._masked(self._chunk((step, *self._origin))).reshape(map_shape)

    def read_box(self, box: Box) -> np.ndarray:
        pairs = list(zip(box, self.shape, strict=True))
        if all(len(part) == side and part.start % side == 0 for part, side in pairs):
            return self._masked(self._chunk(tuple(part.start for part in box)))
        values = np.empty([len(part) for part in box], self.dtype)
        starts = [range(part.start - part.start % side, part.stop, side) for part, side in pairs]
        for corner in itertools.product(*starts):
            here, there = zip(*map(_overlap, box, corner, self.shape), strict=True)
            values[here] = self._chunk(corner)[there]
        return self._masked(values)

    def _chunk(self, corner: tuple[int, ...]) -> np.ndarray:
        with phil:  # h5py's lock, which this call does not take by itself
            skipped, stored = self._read_stored(corner)
        if skipped:  # a filter that gained nothing on this chunk
            return self.data[tuple(slice(start, start + side) for start, side in zip(corner, self.shape, strict=True))]
        try:
            content = deflate.zlib_decompress(stored, self.size)
        except deflate.DeflateError as error:
            raise ValueError("a chunk is damaged") from error
        if len(content) != self.size:
            raise ValueError("a chunk is cut short")
        if not self._header:
            return np.ndarray(self.shape, self.dtype, content)
        values = np.empty(self.shape, self.dtype)
        blosc.decompress(self._header + content, values)
        return values

    def _masked(self, values: np.ndarray) -> np.ndarray:
        for code in self.missing:
            if (masked := values == code).any():
                values = np.where(masked, np.nan, values)
        return values


def _overlap(wanted: range, start: int, side: int) -> tuple[slice, slice]:
    """What a chunk has of `wanted` along one axis: its place within `wanted`, and within the chunk."""
    first, last = max(wanted.start, start), min(wanted.stop, start + side)
    return slice(first - wanted.start, last - wanted.start), slice(first - start, last - start)


def _blosc_header(size: int, item_size: int) -> bytes:
    """Make the header under which Blosc undoes HDF5's shuffle, which stores the first byte of every value, and so on.

    Blosc does that with vector instructions, three times as fast as NumPy, but only for its own chunks. This header is
    that of one with a single block, stored as it is (c-blosc's README_CHUNK_FORMAT).
    """
    version, shuffled_and_unsplit, block_start = (2, 1), 0x11, 20
    header = *version, shuffled_and_unsplit, item_size, size, size, block_start + 4 + size
    return struct.pack("<4B5I", *header, block_start, size)
