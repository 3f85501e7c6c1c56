"""Read the paper's nine ERA5 predictors by month, from gridded files or from a table of area means."""

import tempfile
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

from ice.core.errors import InputError, reading
from ice.core.grids.polar import NORTH, Hemisphere
from ice.sources.era5 import grib, netcdf
from ice.sources.era5.fields import Field

TABLE_SUFFIX = ".csv"
SUFFIXES = (".nc", ".nc4", ".zarr", ".grib", ".grb", ".grib2", ".zip", TABLE_SUFFIX)
MOST_UNPACKED_BYTES = 2**38  # the Data Store sends at most some tens of GB for one request
_ZIP, _GRIB = b"PK\x03\x04", b"GRIB"


def scan_files(paths: list[Path], scratch: Path, hemisphere: Hemisphere = NORTH) -> list[Field]:
    """Find the variables that some gridded files hold for a hemisphere, without reading their maps.

    Zip files are unpacked under `scratch`, which must last for as long as the fields are read.
    """
    found = (_scan_zip(path, scratch, hemisphere) if _is(_ZIP, path) else scan_file(path, hemisphere) for path in paths)
    return [field for own in found for field in own]


def scan_file(path: Path, hemisphere: Hemisphere = NORTH) -> list[Field]:
    """Find the variables of one NetCDF or GRIB file or Zarr store. The Data Store saves any format under any name."""
    if _is(_ZIP, path):
        raise InputError(path, "is a zip file", "Unzip it")
    return grib.scan(path, hemisphere) if _is(_GRIB, path) else netcdf.scan(path, hemisphere)


def _is(signature: bytes, path: Path) -> bool:
    if path.is_dir():
        return False
    with reading(path, "ERA5"), path.open("rb") as file:
        return file.read(len(signature)) == signature


def _scan_zip(path: Path, scratch: Path, hemisphere: Hemisphere) -> list[Field]:
    if not zipfile.is_zipfile(path):
        raise InputError(path, "is a truncated zip file", "Download it again")
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=scratch), path.name)
    with reading(path, "a zip file", also=(zipfile.BadZipFile, zlib.error)), zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(SUFFIXES[:-2]) and not Path(member.filename).name.startswith(".")
        ]
        if not members:
            raise InputError(path, "is a zip file with no NetCDF or GRIB file in it", "Leave it out of data.era5")
        if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
            raise InputError(path, f"is a zip file of over {MOST_UNPACKED_BYTES // 2**30} GiB", "Unzip it")
        unpacked = [Path(archive.extract(member, folder)) for member in members]
    try:
        return [replace(field, path=path) for member in unpacked for field in scan_file(member, hemisphere)]
    except InputError as error:
        raise InputError(f"{path}: {Path(error.where).name}", error.fault, error.remedy) from error
