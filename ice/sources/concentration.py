"""Find the months in a set of concentration files."""

from pathlib import Path

import numpy as np

from ice.core import months
from ice.core.errors import InputError
from ice.sources import gridded, nsidc_binary
from ice.sources.icemap import Observation

_SCANNERS = {".bin": nsidc_binary.scan, ".nc": gridded.scan}
SUFFIXES = tuple(_SCANNERS)


def scan_concentration(files: list[Path]) -> dict[int, Observation]:
    """The observation of each month. Every file is checked before any map is read."""
    found: dict[int, Observation] = {}
    for path in files:
        if path.suffix.lower() not in _SCANNERS:
            raise InputError(path, "is not a concentration product that ice reads", "Use NSIDC-0051 .bin files")
        for new in _SCANNERS[path.suffix.lower()](path):
            first, earlier = next(iter(found.values()), new), found.setdefault(new.month, new)
            if earlier is not new:
                fault = f"holds {months.label(new.month)}, and so does {earlier.path}"
                raise InputError(path, fault, "Keep one map for each month")
            if not (np.array_equal(new.x, first.x) and np.array_equal(new.y, first.y)):
                raise InputError(path, f"is on another grid than {first.path}", "Use files of one grid")
    if not found:
        raise InputError(files[0], "holds no month", "Name files that hold concentration maps")
    return found
