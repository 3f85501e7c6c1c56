"""Download concentration and the Sea Ice Index from NOAA@NSIDC, which needs no account."""

import datetime
import logging
from pathlib import Path

from ice.core import months
from ice.core.errors import InputError
from ice.sources.concentration import products, scan_file
from ice.sources.concentration.maps import date_in, says_near_real_time
from ice.sources.download.http import Downloader, NotFoundError
from ice.sources.extent_index import read_extent_index

log = logging.getLogger(__name__)

CONCENTRATION_NAME = r"sic_psn25_(\d{6}|\d{8})_\w+\.nc"
_INDEX_NAME = r"N_(\d\d)_extent_v[\d.]+\.csv"


def fetch_concentration(final_url: str, recent_url: str, folder: Path, wanted: range) -> int:
    """Download the final record's monthly files, and near-real-time days after them. Returns how many were new."""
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

        held = sorted(folder.glob("sic_psn25_*.nc"), key=_version)
        latest = {date_in(path): _version(path) for path in held}
        missing = [
            url
            for date, url in urls.items()
            if date[0] in wanted and date[0] not in months.SATELLITE_GAP and _version(url) > latest.get(date, ())
        ]
        _check_one_product(held, missing)
        for count, url in enumerate(missing, 1):
            server.fetch(url, folder / url.rpartition("/")[2], _read_every_map)
            if count % 50 == 0:
                log.info("%d of %d files", count, len(missing))
    return len(missing)


def _version(name: str | Path) -> tuple[int, ...]:
    return products.version_in(Path(name).name) or (0,)


def _product(name: str | Path) -> str:
    dataset = "G10016" if says_near_real_time(Path(name).name) else "G02202"
    return products.named(dataset, products.version_in(Path(name).name))


def _check_one_product(held: list[Path], urls: list[str]) -> None:
    """Refuse, before anything is downloaded, files that could not be joined to the others."""
    for url in urls:
        first = held[0] if held else urls[0]
        if not products.are_intercalibrated(_product(url), _product(first)):
            fault = f"is {_product(url)}, but {first} is {_product(first)}, and two versions cannot be joined"
            remedy = "Give fetch.final_url and fetch.recent_url one version's record and its near-real-time stream"
            raise InputError(url, fault, f"{remedy}. For a new version, name an empty folder as data.concentration")


def _read_every_map(path: Path) -> None:
    for observation in scan_file(path):
        observation.read()


def fetch_index(url: str, folder: Path) -> int:
    """Download all twelve files, as they are small and gain a row each year. Returns how many changed."""
    with Downloader() as server:
        names = {name[:4]: name for name in server.names_in(f"{url}/", _INDEX_NAME)}  # the latest version sorts last
        if not names:
            raise InputError(url, "lists no file of the Sea Ice Index", "Check fetch.index_url")
        for path in sorted(folder.glob("N_??_extent_*.csv")):
            if _version(path) != _version(offered := names.get(path.name[:4], path.name)):
                fault = f"is another version of the Sea Ice Index than the server's {offered}"
                raise InputError(path, fault, "Name an empty folder as data.extent_index, or move the old files away")
        return sum(
            server.fetch(f"{url}/{name}", folder / name, lambda path: read_extent_index([path]))
            for name in names.values()
        )
