"""The paper's nine ERA5 predictors by month, from gridded files or from a table of area means."""

from pathlib import Path

from ice.core.errors import InputError
from ice.sources.era5 import grib, netcdf
from ice.sources.era5.fields import Field

_SCANNERS = {".nc": netcdf.scan, ".nc4": netcdf.scan, ".grib": grib.scan, ".grb": grib.scan, ".grib2": grib.scan}
TABLE_SUFFIX = ".csv"
SUFFIXES = (*_SCANNERS, TABLE_SUFFIX)


def scan_file(path: Path) -> list[Field]:
    """The variables that a gridded file holds, found without reading their maps."""
    if path.suffix.lower() not in _SCANNERS:
        raise InputError(
            path, "is not an ERA5 file that ice reads", "Use NetCDF or GRIB files, or one CSV table; unzip a .zip"
        )
    return _SCANNERS[path.suffix.lower()](path)
