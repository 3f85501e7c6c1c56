"""NSIDC's mask of Arctic seas, `region_n.msk`."""

from pathlib import Path

import numpy as np

from ice.core.errors import InputError, reading
from ice.core.grids import polar

HEADER_BYTES = 300
# By the codes in the file's own header. 0 is lakes, 11 land and 12 coast.
REGIONS = {
    1: "Other ocean",
    2: "Seas of Okhotsk and Japan",
    3: "Bering Sea",
    4: "Hudson Bay",
    5: "Baffin Bay and Labrador Sea",
    6: "Greenland Sea",
    7: "Barents and Kara Seas",
    8: "Arctic Ocean",
    9: "Canadian Archipelago",
    10: "Gulf of St Lawrence",
}


def read_regions(path: Path, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Each region's cells on the grid with these centres, as a mask over (y, x)."""
    with reading(path, "a region mask", "Check the path"):
        whole = path.stat().st_size == HEADER_BYTES + polar.Y.size * polar.X.size
        codes = np.fromfile(path, np.uint8, offset=HEADER_BYTES) if whole else None
    if codes is None or codes.max() > 12:
        raise InputError(path, "is not NSIDC's region mask for the northern 25 km grid", "Use region_n.msk")
    rows, columns = (abs(own[:, None] - full).argmin(axis=1) for own, full in ((y, polar.Y), (x, polar.X)))
    codes = codes.reshape(polar.Y.size, polar.X.size)[np.ix_(rows, columns)]
    return {name: codes == code for code, name in REGIONS.items()}
