"""Download concentration and the Sea Ice Index from NOAA@NSIDC, which needs no account."""

import datetime
import functools
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, Hemisphere
from ice.sources.concentration import products, scan_file
from ice.sources.concentration.maps import date_in, says_near_real_time
from ice.sources.download.http import Downloader, NotFoundError
from ice.sources.extent_index import read_index

log = logging.getLogger(__name__)

CONCENTRATION_NAME = r"sic_ps([ns])25_(?:\d{6}|\d{8})_\w+\.nc"
INDEX_NAME = r"([NS])_\d\d_extent_.*"

Date = tuple[int, int | None]  # a month's number and, for a daily file, the day


class Addresses(NamedTuple):
    """The server's folders of one hemisphere's concentration. Those of days hold a folder for each year."""

    monthly: str
    daily: str
    recent: str  # of near-real-time days
    hemisphere: Hemisphere = NORTH


def fetch_concentration(where: Addresses, folder: Path, wanted: range, with_days: range | None = None) -> int:
    """Download the `wanted` months of the final record, and then the days after them. Returns how many files were new.

    The months `with_days`, by default the record's last twelve, come by day as well.
    """
    with Downloader() as server:
        urls = {
            date: url
            for date, url in _offered(server, where, wanted, with_days).items()
            if date[0] in wanted and date[0] not in months.SATELLITE_GAP
        }
        held = sorted(folder.glob("sic_ps?25_*.nc"), key=_version)
        latest = {date_in(path): _version(path) for path in held}
        missing = [url for date, url in urls.items() if _version(url) > latest.get(date, ())]
        _check_one_product(held, missing)
        if missing:
            log.info("%d files of concentration to download", len(missing))
        for count, url in enumerate(missing, 1):
            server.fetch(url, folder / url.rpartition("/")[2], _read_every_map)
            if count % 50 == 0:
                log.info("%d of %d files", count, len(missing))
    return len(missing)


def _offered(server: Downloader, where: Addresses, wanted: range, with_days: range | None) -> dict[Date, str]:
    """List an address for each month and day: the months first and then the latest days, which are of most use."""
    prefix = f"sic_ps{where.hemisphere.letter.lower()}25"
    monthly = _dated(server, where.monthly, rf"{prefix}_\d{{6}}_\w+\.nc")
    if not monthly:
        fault = f"lists no monthly file of the {where.hemisphere.region}"
        raise InputError(where.monthly, fault, "Check fetch.final_url and data.hemisphere")
    last = min(max(monthly)[0], wanted[-1])
    with_days = range(last - 11, last + 1) if with_days is None else with_days
    beside = [month for month in range(max(min(monthly)[0], wanted[0]), last + 1) if month in with_days]
    after = range(last + 1, min(wanted[-1], months.number(datetime.date.today().year, 12)) + 1)
    days_in = functools.partial(_days, server, rf"{prefix}_\d{{8}}_\w+\.nc")
    recent = days_in(where.recent, after)
    if after and not recent:
        log.info("There are no near-real-time files after %s at %s", months.label(last), where.recent)
    days = recent | days_in(where.daily, [*beside, *after])  # final days win
    if lacking := sorted(set(beside) - {month for month, _ in days} - set(months.SATELLITE_GAP)):
        log.warning("%s has no days of %s; check fetch.daily_url", where.daily, months.listing(lacking))
    return monthly | dict(sorted(days.items(), reverse=True))


def _days(server: Downloader, pattern: str, url: str, chosen: Iterable[int]) -> dict[Date, str]:
    """List the days of the `chosen` months. A year that has no folder has none."""
    found: dict[Date, str] = {}
    chosen = set(chosen)
    for year in sorted({month // 12 for month in chosen}):
        with suppress(NotFoundError):
            found |= _dated(server, f"{url}/{year}", pattern)
    return {date: address for date, address in found.items() if date[0] in chosen}


def _dated(server: Downloader, url: str, pattern: str) -> dict[Date, str]:
    """List the files of a server's folder by date, each in its latest revision."""
    return {date_in(Path(name)): f"{url}/{name}" for name in sorted(server.names_in(f"{url}/", pattern), key=_version)}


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


def fetch_index(url: str, folder: Path, hemisphere: Hemisphere = NORTH) -> int:
    """Download all twelve files, as they are small and gain a row each year. Returns how many changed."""
    with Downloader() as server:
        listed = server.names_in(f"{url}/", rf"{hemisphere.letter}_\d\d_extent_v[\d.]+\.csv")
        names = {name[:4]: name for name in listed}  # the latest version sorts last
        if not names:
            remedy = "Check fetch.index_url and data.hemisphere"
            raise InputError(url, f"lists no file of the {hemisphere.region}'s Sea Ice Index", remedy)
        for path in sorted(folder.glob("?_??_extent_*.csv")):
            if _version(path) != _version(offered := names.get(path.name[:4], path.name)):
                fault = f"is another version of the Sea Ice Index than the server's {offered}"
                raise InputError(path, fault, "Name an empty folder as data.extent_index, or move the old files away")
        return sum(
            server.fetch(f"{url}/{name}", folder / name, lambda path: read_index([path])) for name in names.values()
        )
