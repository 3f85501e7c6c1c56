"""Store and read a hindcast's maps, one to a chunk, with libdeflate.

That takes a third of the NetCDF library's time to write, and a fifth to read. The file is ordinary NetCDF.
"""

import collections
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import deflate
import h5py
import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

LEVEL = 1
MOST_WAITING = 24  # maps


def map_layout(shape: tuple[int, ...]) -> dict[str, Any]:
    """Give the arguments of `createVariable` for maps of this shape over (time, lead), as `map_writer` needs them."""
    return {"zlib": True, "complevel": LEVEL, "shuffle": False, "chunksizes": (1, 1, *shape)}


@contextmanager
def map_writer() -> Iterator[Callable[[h5py.Dataset, tuple[int, int], np.ndarray], None]]:
    """Yield a function that stores a map at its place along `time` and `lead`.

    A thread packs the maps while the next forecast is made, as packing is a third of a baseline's hindcast. HDF5 is not
    safe for threads, so the caller's own stores them.
    """
    waiting: collections.deque[tuple[h5py.Dataset, tuple[int, int], Future[bytearray]]] = collections.deque()

    def store_all_but(count: int) -> None:
        while len(waiting) > count:
            maps, case, packed = waiting.popleft()
            maps.id.write_direct_chunk((*case, 0, 0), packed.result())

    with ThreadPoolExecutor(1) as packer:

        def write(maps: h5py.Dataset, case: tuple[int, int], values: np.ndarray) -> None:
            content = values.astype(maps.dtype, copy=False).tobytes()
            waiting.append((maps, case, packer.submit(deflate.zlib_compress, content, LEVEL)))
            store_all_but(MOST_WAITING)

        yield write
        store_all_but(0)


@contextmanager
def open_hindcast(path: Path) -> Iterator[xr.Dataset]:
    """Open a file of `write_hindcast` or `merge_hindcasts` lazily."""
    with xr.open_dataset(path, engine="netcdf4") as hindcast, h5py.File(path, locking=False) as file:
        maps = {
            name: (values.dims, indexing.LazilyIndexedArray(_StoredMaps(file[name])), values.attrs)
            for name, values in hindcast.items()
            if values.ndim == 4
        }
        yield hindcast.assign(maps)


class _StoredMaps(BackendArray):
    """The maps over (time, lead, y, x), which xarray reads when it needs them."""

    def __init__(self, maps: h5py.Dataset) -> None:
        self.maps, self.shape, self.dtype = maps, maps.shape, maps.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> np.ndarray:
        steps, leads = np.arange(self.shape[0])[key[0]], np.arange(self.shape[1])[key[1]]
        maps = np.stack([self._map(step, lead)[key[2:]] for step in np.ravel(steps) for lead in np.ravel(leads)])
        return maps.reshape(*np.shape(steps), *np.shape(leads), *maps.shape[1:])

    def _map(self, step: int, lead: int) -> np.ndarray:
        corner, shape = (step, lead, 0, 0), self.shape[2:]
        if not self.maps.id.get_chunk_info_by_coord(corner).size:  # a case with no forecast
            return np.full(shape, np.nan, self.dtype)
        _, stored = self.maps.id.read_direct_chunk(corner)
        content = deflate.zlib_decompress(stored, shape[0] * shape[1] * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(shape)
