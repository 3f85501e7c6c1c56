"""Tell whether a NetCDF file was cut short. The NetCDF library reads zeros beyond the end of a classic file."""

import math
from pathlib import Path
from typing import BinaryIO

import h5py

from ice.core.errors import UnreadableError

# The bytes in a value of each type, by its number in the format's specification.
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))
_REMEDY = "Copy or download it again"


def check_classic(path: Path) -> None:
    """Refuse a NetCDF3 file that ends before the last value that its header promises."""
    with path.open("rb") as file:
        promised = _ClassicHeader(file).end_of_data()
    if (size := path.stat().st_size) < promised:
        raise UnreadableError(path, f"is truncated: it has {size:,} of its {promised:,} bytes", _REMEDY)


def check_hdf5(path: Path) -> None:
    """Refuse a truncated NetCDF4 file, of which the NetCDF library says only "HDF error"."""
    try:
        h5py.File(path, "r", locking=False).close()
    except OSError as error:
        if "truncated file" in str(error):
            raise UnreadableError(
                path, f"is truncated: it ends after {path.stat().st_size:,} bytes", _REMEDY
            ) from error


class _ClassicHeader:
    """Walks the header of a CDF-1, CDF-2 or CDF-5 file, as the library does not say where a variable begins."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        version = file.read(4)[3]
        self.count_bytes = 8 if version == 5 else 4
        self.offset_bytes = 4 if version == 1 else 8

    def end_of_data(self) -> int:
        records = self._number()
        lengths = [self._dimension() for _ in self._list()]
        self._skip_attributes()
        variables = [self._variable(lengths) for _ in self._list()]
        in_record = [size for _, size, has_records in variables if has_records]
        record_bytes = in_record[0] if len(in_record) == 1 else sum(map(_padded, in_record))
        ends = [begin + size + has_records * (records - 1) * record_bytes for begin, size, has_records in variables]
        return max([self.file.tell(), *ends])

    def _number(self, size: int | None = None) -> int:
        size = size or self.count_bytes
        return int.from_bytes(self.file.read(size), "big")

    def _list(self) -> range:
        self._number(4)  # the list's tag
        return range(self._number())

    def _skip(self, item_bytes: int = 1) -> None:
        self.file.seek(_padded(self._number() * item_bytes), 1)

    def _dimension(self) -> int:
        """Its length, which is 0 for the record dimension."""
        self._skip()
        return self._number()

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip()
            self._skip(_TYPE_BYTES.get(self._number(4), 1))

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Where it begins, its bytes (in one record, if it has records), and whether it has records."""
        self._skip()
        shape = [lengths[self._number()] for _ in range(self._number())]
        self._skip_attributes()
        item_bytes = _TYPE_BYTES.get(self._number(4), 1)
        self._number()  # its size, which overflows in a large file
        return self._number(self.offset_bytes), item_bytes * math.prod(filter(None, shape)), 0 in shape


def _padded(size: int) -> int:
    return size + -size % 4
