"""Concentration and the Sea Ice Index from NOAA@NSIDC, which needs no account."""

import datetime
import logging
from pathlib import Path

from ice.core import months
from ice.core.errors import InputError
from ice.sources.concentration import scan_file
from ice.sources.concentration.maps import date_in
from ice.sources.download.http import Downloader, NotFoundError
from ice.sources.extent_index import read_extent_index

log = logging.getLogger(__name__)

CONCENTRATION_NAME = r"sic_psn25_(\d{6}|\d{8})_\w+\.nc"
_INDEX_NAME = r"N_(\d\d)_extent_v[\d.]+\.csv"


def fetch_concentration(final_url: str, recent_url: str, folder: Path, wanted: range) -> int:
    """Monthly files of the final record, and daily near-real-time ones after it. Returns how many were new."""
    with Downloader() as server:
        names = server.names_in(f"{final_url}/", r"sic_psn25_\d{6}_\w+\.nc")
        if not names:
            raise InputError(final_url, "lists no monthly file", "Check fetch.final_url")
        urls = {date_in(Path(name)): f"{final_url}/{name}" for name in names}  # the latest revision sorts last
        last = max(urls)[0]
        for year in range((last + 1) // 12, min(datetime.date.today().year, wanted[-1] // 12) + 1):
            try:
                names = server.names_in(f"{recent_url}/{year}/", r"sic_psn25_\d{8}_\w+\.nc")
            except NotFoundError:
                log.info("There are no near-real-time files for %d at %s", year, recent_url)
                continue
            urls |= {date: f"{recent_url}/{year}/{name}" for name in names if (date := date_in(Path(name)))[0] > last}

        held = {date_in(path) for path in folder.glob("sic_psn25_*.nc")}
        missing = [
            url
            for date, url in urls.items()
            if date[0] in wanted and date[0] not in months.SATELLITE_GAP and date not in held
        ]
        for count, url in enumerate(missing, 1):
            server.fetch(url, folder / url.rpartition("/")[2], _read_every_map)
            if count % 50 == 0:
                log.info("%d of %d files", count, len(missing))
    return len(missing)


def _read_every_map(path: Path) -> None:
    for observation in scan_file(path):
        observation.read()


def fetch_index(url: str, folder: Path) -> int:
    """The twelve files, which gain a row each year and are small, so all are asked for. Returns how many changed."""
    with Downloader() as server:
        names = {name[:4]: name for name in server.names_in(f"{url}/", _INDEX_NAME)}  # the latest version sorts last
        if not names:
            raise InputError(url, "lists no file of the Sea Ice Index", "Check fetch.index_url")
        return sum(
            server.fetch(f"{url}/{name}", folder / name, lambda path: read_extent_index([path]))
            for name in names.values()
        )
