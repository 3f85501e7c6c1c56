"""Sea-ice concentration, from any of the products, as one map for each month."""

from pathlib import Path

from ice.core.errors import InputError
from ice.sources.concentration import binary, geotiff, netcdf
from ice.sources.concentration.maps import Observation
from ice.sources.concentration.months import MonthSource, by_month

_SCANNERS = {".bin": binary.scan, ".nc": netcdf.scan, ".tif": geotiff.scan, ".tiff": geotiff.scan}
SUFFIXES = tuple(_SCANNERS)


def scan_file(path: Path) -> list[Observation]:
    """The days or months that a file holds, found without reading its maps."""
    if path.suffix.lower() not in _SCANNERS:
        raise InputError(path, "is not a concentration product that ice reads", f"Use {', '.join(SUFFIXES)} files")
    return _SCANNERS[path.suffix.lower()](path)


def scan_concentration(files: list[Path]) -> dict[int, MonthSource]:
    """Where each month's map comes from. Every file is checked before any map is read."""
    observations = [observation for path in files for observation in scan_file(path)]
    if not observations:
        raise InputError(files[0], "holds no concentration map", "Name files that hold data")
    return by_month(observations)
