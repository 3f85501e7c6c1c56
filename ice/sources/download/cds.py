"""Download monthly ERA5 from the Copernicus Climate Data Store, through cdsapi, which retries and resumes by itself."""

import datetime
import itertools
import logging
import re
import tempfile
import zipfile
import zlib
from pathlib import Path

from ice.core import months
from ice.core.errors import InputError, needs_extra, reading
from ice.core.grids.polar import NORTH, Hemisphere
from ice.core.variables import ICE_PREDICTORS
from ice.sources import era5
from ice.sources.era5.fields import LOWEST_LATITUDE
from ice.sources.era5.predictors import MonthFields, by_month

log = logging.getLogger(__name__)

DATASET = "reanalysis-era5-single-levels-monthly-means"
DELAY = datetime.timedelta(days=6)  # from a month's end until its means are issued
FINAL_DELAY = datetime.timedelta(days=100)  # until they are final
MOST_TRIES, PAUSE = 10, 60  # seconds; cdsapi would go on for 17 hours
LICENCE_PAGE = f"https://cds.climate.copernicus.eu/datasets/{DATASET}?tab=download#manage-licences"
KEY_PAGE = "https://cds.climate.copernicus.eu/how-to-api"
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
    "data_format": "netcdf",
    "download_format": "zip",
}


def fetch_era5(folder: Path, wanted: range, hemisphere: Hemisphere = NORTH) -> int:
    """Ask for the months that `folder` lacks, a year at a time. Returns how many months were new.

    A preliminary month is asked for again once its final version is due.
    """
    held = _whole_months(folder, hemisphere)
    due = _month_of(datetime.date.today() - FINAL_DELAY)
    settled = {month for month, own in held.items() if month >= due or not own.is_preliminary}
    issued = range(wanted[0], min(wanted[-1] + 1, _month_of(datetime.date.today() - DELAY)))
    missing = sorted(set(issued) - settled)
    for year, own in itertools.groupby(missing, lambda month: month // 12):
        _fetch_year(folder, year, list(own), hemisphere)
    return len(missing)


def _month_of(day: datetime.date) -> int:
    return months.number(day.year, day.month)


def _fetch_year(folder: Path, year: int, wanted: list[int], hemisphere: Hemisphere) -> None:
    log.info("Asking for %d months of ERA5 in %d", len(wanted), year)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        scratch = Path(name)
        _retrieve(year, wanted, hemisphere, scratch / "era5.zip")
        with (
            reading(DATASET, "a zip file", "Try again later", also=(zipfile.BadZipFile, zlib.error)),
            zipfile.ZipFile(scratch / "era5.zip") as archive,
        ):
            archive.extractall(scratch)
        if lacking := sorted(set(wanted) - _whole_months(scratch, hemisphere).keys()):
            raise InputError(DATASET, f"came without every predictor for {months.listing(lacking)}", "Try again later")
        for path in scratch.glob("*.nc"):
            path.replace(folder / f"era5_{months.label(wanted[0])}_{months.label(wanted[-1])}_{path.name}")


def _retrieve(year: int, wanted: list[int], hemisphere: Hemisphere, target: Path) -> None:
    with needs_extra("fetch", "data.era5"):
        import cdsapi
    south, north = sorted(hemisphere.sign * latitude for latitude in (LOWEST_LATITUDE, 90))
    dates = {"year": [str(year)], "month": [f"{months.calendar(month):02d}" for month in wanted]}
    request = {**_REQUEST, **dates, "area": [north, -180, south, 180]}
    try:
        client = cdsapi.Client(quiet=True, progress=False, retry_max=MOST_TRIES, sleep_max=PAUSE)
        client.retrieve(DATASET, request, str(target))
    except Exception as error:  # cdsapi raises the bare class
        said = " ".join(str(error).split())  # all of it, as the link to the licence comes last
        raise InputError(DATASET, f'could not be fetched for {year} ("{said}")', _remedy(error)) from error


def _remedy(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status == 403 and re.search("licen[cs]e", str(error), re.IGNORECASE):
        return f"Log in and accept the data set's licence at <{LICENCE_PAGE}>"
    if status in (401, 404) or "configuration file" in str(error):
        return f"Put the Data Store's address and your key in ~/.cdsapirc, as {KEY_PAGE} shows"
    return "Try again later, or from a machine with internet access; the years that have arrived are kept"


def _whole_months(folder: Path, hemisphere: Hemisphere) -> dict[int, MonthFields]:
    fields = [field for path in sorted(folder.glob("*.nc")) for field in era5.scan_file(path, hemisphere)]
    found = by_month(fields) if fields else {}
    return {month: own for month, own in found.items() if len(own.recipes) == len(ICE_PREDICTORS)}
