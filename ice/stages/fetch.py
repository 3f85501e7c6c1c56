"""Download the inputs that a settings file names, to where it names them."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

from ice.core import months
from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.grids.polar import BY_LETTER, HEMISPHERES, NORTH, Hemisphere
from ice.core.runs import HISTORICAL, Run
from ice.core.store import content_fingerprint
from ice.core.variables import PREDICTORS
from ice.melt.archive.inventory import why_not_selected
from ice.melt.settings import MeltSettings
from ice.seaice.data_settings import Data
from ice.seaice.settings import SeaIceSettings
from ice.sources import concentration, extent_index
from ice.sources.cmip.archive import Entry
from ice.sources.download import cds, esgf, nsidc
from ice.sources.download.http import Downloader
from ice.sources.hemispheres import Located, one_hemisphere
from ice.sources.regional_index import read_regional_index
from ice.sources.volume import read_volume

log = logging.getLogger(__name__)

PAPER_SCENARIOS = ["ssp126", "ssp245", "ssp370", "ssp585"]
DAILY_TRAINING_YEARS = 3


def _read_volume(path: Path) -> Hemisphere:
    read_volume(path)
    return NORTH


# The settings that name one file of series, and the reader that must accept a download and tells its hemisphere.
_SERIES_READERS: dict[str, Callable[[Path], Hemisphere | None]] = {
    "daily_index": lambda path: extent_index.read_index([], [path]).hemispheres[path],
    "regional_index": lambda path: read_regional_index(path).hemisphere,
    "volume": _read_volume,
}


def fetch(settings: SeaIceSettings | MeltSettings) -> dict[Path, int]:
    """Download what is new. Returns, for each folder or single file, how many files (for ERA5, months) are new."""
    fetched = _fetch_seaice(settings) if isinstance(settings, SeaIceSettings) else _fetch_melt(settings)
    if not fetched:
        raise InputError(
            settings.source, "names no folder that ice can download into", "Name a new or empty one for each input"
        )
    return fetched


def _fetch_seaice(settings: SeaIceSettings) -> dict[Path, int]:
    data, where, fetched = settings.data, settings.fetch, {}
    wanted, located = months.of_years(where.years), one_hemisphere(_hemispheres(data))
    hemisphere = located.hemisphere

    def address(url: str) -> str:
        return url.replace("{hemisphere}", hemisphere.name).replace("{letter}", hemisphere.letter).rstrip("/")

    if folder := _own_folder("data.concentration", data.concentration, nsidc.CONCENTRATION_NAME):
        monthly = address(where.final_url)
        daily = address(where.daily_url) if where.daily_url else urljoin(monthly, "daily")
        addresses = nsidc.Addresses(monthly, daily, address(where.recent_url), hemisphere)
        fetched[folder] = nsidc.fetch_concentration(addresses, folder, wanted, _with_days(settings))
    if folder := _own_folder("data.extent_index", data.extent_index, nsidc.INDEX_NAME):
        fetched[folder] = nsidc.fetch_index(address(where.index_url), folder, hemisphere)
    for key, read in _SERIES_READERS.items():
        if (path := getattr(data, key)) and _is_own_file(f"data.{key}", path):
            fetched[path] = _fetch_file(address(getattr(where, f"{key}_url")), path, read, located)
    if folder := _own_folder("data.era5", data.era5, r"era5_.*\.nc"):
        fetched[folder] = cds.fetch_era5(folder, wanted, hemisphere)
    return fetched


def _hemispheres(data: Data) -> Iterator[tuple[object, Hemisphere | None]]:
    """Yield the setting of the hemisphere, and that of each input which is there already or whose name tells it."""
    yield "data.hemisphere", HEMISPHERES.get(data.hemisphere or "")
    with suppress(InputError):  # there may be no file yet
        for path in find_files(data.concentration or [], concentration.SUFFIXES)[:1]:
            yield from map(concentration.located, concentration.scan_file(path)[:1])
    with suppress(InputError):
        files = find_files(data.extent_index or [], extent_index.SUFFIXES)
        yield from extent_index.read_index(files).hemispheres.items()
    for key, read in _SERIES_READERS.items():
        if path := getattr(data, key):
            hemisphere = NORTH if key == "volume" else BY_LETTER.get(path.name.partition("_")[0])
            with suppress(InputError):
                hemisphere = read(path)
            yield path, hemisphere


def _with_days(settings: SeaIceSettings) -> range | None:
    """The months that come by day too. By default they begin early enough for a forecaster to learn from days."""
    if settings.fetch.daily_years:
        return months.of_years(settings.fetch.daily_years)
    if settings.split:
        return months.of_years((settings.split.train[1] - DAILY_TRAINING_YEARS + 1, 9999))
    return None


def _fetch_melt(settings: MeltSettings) -> dict[Path, int]:
    ensemble = settings.ensemble
    if not (folder := _own_folder("ensemble.fields", ensemble.fields, "CMIP6")):
        return {}
    names = {*settings.predictors, *(["tas"] if ensemble.warming and not ensemble.warming_table else [])}
    variables = sorted(variable for name in names for variable in PREDICTORS[name].cmip)
    named = [Run.named("", name, "").experiment for name in ensemble.experiments]
    experiments = [HISTORICAL, *(named if named and not re.search(r"[*?\[]", "".join(named)) else PAPER_SCENARIOS)]
    return {
        folder: esgf.fetch_cmip6(
            folder, variables, experiments, lambda run: not why_not_selected(Entry(folder, run, ""), ensemble)
        )
    }


def _own_folder(key: str, locations: list[Path] | None, pattern: str) -> Path | None:
    """The setting's folder, unless it holds the user's own data, among which downloads would not belong."""
    if not locations:
        return None
    folder = locations[0]
    if len(locations) == 1 and (
        folder.is_dir() or not (folder.exists() or re.search(r"[*?\[]|\.[a-z]+$", folder.name))
    ):
        names = [path.name for path in folder.glob("[!.]*")]
        if all(re.fullmatch(pattern, name) for name in names):
            return folder
    log.info("%s is left as it is: it names files of your own", key)
    return None


def _fetch_file(url: str, path: Path, read: Callable[[Path], Hemisphere | None], located: Located) -> int:
    """Download a file that grows at its source. Returns 1 if it has changed, else 0."""
    with Downloader() as server:
        has_changed = server.fetch(url, path, lambda draft: located.check(draft, read(draft)))
    _receipt(path).write_text(content_fingerprint(path))
    return int(has_changed)


def _is_own_file(key: str, path: Path) -> bool:
    """Whether a download may take this place: it is free, or holds an earlier download that nobody has edited."""
    if not path.exists() or (_receipt(path).exists() and _receipt(path).read_text() == content_fingerprint(path)):
        return True
    log.info("%s is left as it is: it is a file of your own. Move it away to get the latest", key)
    return False


def _receipt(path: Path) -> Path:
    return path.with_name(f".fetched-{path.name}")
