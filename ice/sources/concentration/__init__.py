"""Read sea-ice concentration, from any of the products, as one map for each month."""

import logging
from pathlib import Path

from ice.core.errors import InputError
from ice.sources.concentration import binary, geotiff, gridded, nsidc, osisaf, plausibility
from ice.sources.concentration.maps import Observation
from ice.sources.concentration.months import MonthSource, by_month
from ice.sources.hemispheres import Located, one_hemisphere
from ice.sources.io.netcdf import opened

log = logging.getLogger(__name__)


def _scan_netcdf(path: Path) -> list[Observation]:
    with opened(path) as file:
        if nsidc.variables_in(file):
            return nsidc.scan(file, path)
        if osisaf.VARIABLE in file.variables:
            return osisaf.scan(file, path)
        if gridded.VARIABLE in file.variables:
            return gridded.scan(file, path)
        if {"x", "y", "crs"} <= set(file.variables) <= {"x", "y", "crs", "time"}:
            return []  # NSIDC issues a file with no sensor for a day on which none observed
        fault = f"holds no concentration that ice knows, only {', '.join(list(file.variables)[:8])}"
        raise InputError(path, fault, "See docs/seaice-inputs.md for the products")


_SCANNERS = {
    ".bin": binary.scan,
    **dict.fromkeys((".nc", ".nc4", ".zarr"), _scan_netcdf),
    **dict.fromkeys((".tif", ".tiff"), geotiff.scan),
}
SUFFIXES = tuple(_SCANNERS)


def scan_file(path: Path) -> list[Observation]:
    """Find the days or months that a file or a Zarr store holds, without reading its maps."""
    suffix = ".zarr" if path.is_dir() else path.suffix.lower()
    if suffix not in _SCANNERS:
        raise InputError(path, "is not a concentration product that ice reads", f"Use {', '.join(SUFFIXES)} files")
    return _SCANNERS[suffix](path)


def scan_concentration(files: list[Path]) -> dict[int, MonthSource]:
    """Find where each month's map comes from. Every file is checked before any map is read."""
    found = {path: scan_file(path) for path in files}
    if empty := [path for path, observations in found.items() if not observations]:
        if len(empty) == len(files):
            raise InputError(files[0], "holds no concentration map", "Name files that hold data")
        log.warning("These hold no map, as no sensor observed: %s", ", ".join(path.name for path in empty))
    observations = gridded.with_runs_as_days([observation for own in found.values() for observation in own])
    plausibility.check_seasons(observations)
    one_hemisphere(map(located, observations))
    return by_month(observations)


def located(observation: Observation) -> Located:
    """Name a map's file and its hemisphere, for a message about inputs of both."""
    why = " (which names no projection)" if observation.placement.is_assumed else ""
    return Located(f"{observation.path}{why}", observation.hemisphere)
