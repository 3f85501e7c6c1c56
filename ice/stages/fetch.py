"""Download the inputs that a settings file names, into the folders that it names."""

import logging
import re
from pathlib import Path

from ice.core import months
from ice.core.errors import InputError
from ice.core.runs import HISTORICAL, Run
from ice.core.variables import PREDICTORS
from ice.melt.archive.inventory import why_not_selected
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.sources.cmip.archive import Entry
from ice.sources.download import cds, esgf, nsidc

log = logging.getLogger(__name__)

PAPER_SCENARIOS = ["ssp126", "ssp245", "ssp370", "ssp585"]


def fetch(settings: SeaIceSettings | MeltSettings) -> dict[Path, int]:
    """Returns, for each folder, how many files (for ERA5, months) are new."""
    fetched = _fetch_seaice(settings) if isinstance(settings, SeaIceSettings) else _fetch_melt(settings)
    if not fetched:
        raise InputError(
            settings.source, "names no folder that ice can download into", "Name a new or empty one for each input"
        )
    return fetched


def _fetch_seaice(settings: SeaIceSettings) -> dict[Path, int]:
    data, where, fetched = settings.data, settings.fetch, {}
    wanted = months.of_years(where.years)
    if folder := _own_folder("data.concentration", data.concentration, nsidc.CONCENTRATION_NAME):
        fetched[folder] = nsidc.fetch_concentration(
            where.final_url.rstrip("/"), where.recent_url.rstrip("/"), folder, wanted
        )
    if folder := _own_folder("data.extent_index", data.extent_index, r"N_\d\d_extent_.*"):
        fetched[folder] = nsidc.fetch_index(where.index_url.rstrip("/"), folder)
    if folder := _own_folder("data.era5", data.era5, r"era5_.*\.nc"):
        fetched[folder] = cds.fetch_era5(folder, wanted)
    return fetched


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
