"""Monthly ERA5 from the Copernicus Climate Data Store, through cdsapi, which retries and resumes by itself."""

import datetime
import itertools
import logging
import tempfile
import zipfile
from pathlib import Path

from ice.core import months
from ice.core.errors import InputError, needs_extra
from ice.core.variables import ICE_PREDICTORS
from ice.sources import era5
from ice.sources.era5.fields import SOUTHERNMOST
from ice.sources.era5.predictors import by_month

log = logging.getLogger(__name__)

DATASET = "reanalysis-era5-single-levels-monthly-means"
DELAY = datetime.timedelta(days=6)  # from a month's end until its means are issued
_REQUEST = {
    "product_type": ["monthly_averaged_reanalysis"],
    "variable": [
        "surface_pressure",
        "10m_wind_speed",
        "2m_dewpoint_temperature",
        "2m_temperature",
        "surface_solar_radiation_downwards",
        "surface_thermal_radiation_downwards",
        "total_precipitation",
        "snowfall",
        "sea_surface_temperature",
    ],
    "time": ["00:00"],
    "area": [90, -180, SOUTHERNMOST, 180],
    "data_format": "netcdf",
    "download_format": "zip",
}


def fetch_era5(folder: Path, wanted: range) -> int:
    """Ask for the months that `folder` lacks, a year at a time. Returns how many months were new."""
    issued = datetime.date.today() - DELAY
    missing = sorted(
        set(range(wanted[0], min(wanted[-1] + 1, months.number(issued.year, issued.month)))) - _whole_months(folder)
    )
    if not missing:
        return 0
    with needs_extra("fetch", "data.era5"):
        import cdsapi
    folder.mkdir(parents=True, exist_ok=True)
    for year, own in ((year, list(own)) for year, own in itertools.groupby(missing, lambda month: month // 12)):
        log.info("Asking for %d months of ERA5 in %d", len(own), year)
        request = {**_REQUEST, "year": [str(year)], "month": [f"{months.calendar(month):02d}" for month in own]}
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            scratch = Path(name)
            try:
                cdsapi.Client(quiet=True, progress=False).retrieve(DATASET, request, str(scratch / "era5.zip"))
                with zipfile.ZipFile(scratch / "era5.zip") as archive:
                    archive.extractall(scratch)
            except Exception as error:  # cdsapi raises the bare class
                remedy = "Put your key in ~/.cdsapirc and accept the data set's licence, as its page says"
                raise InputError(DATASET, f"could not be fetched for {year} ({str(error)[:200]})", remedy) from error
            if lacking := sorted(set(own) - _whole_months(scratch)):
                raise InputError(
                    DATASET, f"came without every predictor for {months.listing(lacking)}", "Try again later"
                )
            for path in scratch.glob("*.nc"):
                path.replace(folder / f"era5_{months.label(own[0])}_{months.label(own[-1])}_{path.name}")
    return len(missing)


def _whole_months(folder: Path) -> set[int]:
    fields = [field for path in sorted(folder.glob("*.nc")) for field in era5.scan_file(path)]
    return {
        month for month, own in (by_month(fields) if fields else {}).items() if len(own.recipes) == len(ICE_PREDICTORS)
    }
