"""The stages of the sea-ice job. Each skips what is up to date, and `run` does them all in order."""

from pathlib import Path

import pandas as pd

from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.report.tables import labelled
from ice.seaice import kinds
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages.seaice.evaluation import SCORES, write_evaluation
from ice.stages.seaice.forecast import write_forecasts
from ice.stages.seaice.inputs import CUBE, Files, current_record, write_cube
from ice.stages.seaice.training import check_split, write_models
from ice.stages.workspace import claimed, workspace
from ice.stages.workspace.results import is_stale, write_csv, write_page

EXPLORATION = "explore.html"


def prepare(settings: SeaIceSettings) -> Path:
    """Build `cube.zarr` from the input files, reading only the months that are new, and return its path."""
    with workspace(settings, "prepare") as store:
        files = Files.of(settings.data)
        if is_stale(store, CUBE, files.fingerprint):
            write_cube(files, store, settings.prepare)
        return store.path(CUBE)


def explore(settings: SeaIceSettings) -> Path:
    """Write `explore.html`, and return its path. With predictors, it also writes `correlations.csv`."""
    _require_maps(settings, "explore")
    with workspace(settings, "explore") as store:
        record = current_record(settings.data, store)
        made_from = fingerprint(record.fingerprint(), settings.explore, settings.split)
        if is_stale(store, EXPLORATION, made_from):
            from ice.seaice.report.explore import correlations, exploration_page  # matplotlib takes a second to import

            if settings.split:
                check_split(settings, record)
            # People choose predictors by these figures, so the test years stay out of them.
            related = correlations(record.until(settings.split.before_test) if settings.split else record)
            page = exploration_page(record, settings.explore.year, related)
            store.discard("correlations.csv")
            if len(related):
                write_csv(store, "correlations.csv", made_from, labelled(related, page.generated))
            write_page(store, EXPLORATION, made_from, page)
        return store.path(EXPLORATION)


def train(settings: SeaIceSettings) -> list[Path]:
    """Make the fits for the test years and for the forecast, and return the folders under `models/`."""
    with workspace(settings, "train") as store:
        record = _record_for_forecasters(settings, store)
        check_split(settings, record)
        write_models(settings, record, store, for_forecast=True)
        return [store.path(f"models/{variant.name}") for variant in settings.variants_on(record)]


def evaluate(settings: SeaIceSettings) -> pd.DataFrame:
    """Write `hindcasts/`, the score tables and `report.html` for the test years, and return `scores.csv`."""
    with workspace(settings, "evaluate") as store:
        record = _record_for_forecasters(settings, store)
        check_split(settings, record)
        if any(map(store.is_outdated, store.names("models"))):  # by an earlier release
            write_models(settings, record, store, for_forecast=False)
        write_evaluation(settings, record, store)
        return pd.read_csv(store.path(SCORES), dtype={"forecaster": str})


def forecast(settings: SeaIceSettings) -> list[Path]:
    """Forecast the months after the record's end or `forecast.start`, and return the files under `forecasts/`."""
    with workspace(settings, "forecast") as store:
        return write_forecasts(settings, _record_for_forecasters(settings, store), store)


def run(settings: SeaIceSettings) -> tuple[pd.DataFrame, list[Path]]:
    """Every stage in order. Returns the scores and the forecast files."""
    _ = settings.periods  # a missing split should not wait for the cube
    with claimed(settings):
        if settings.data.concentration:
            prepare(settings)
            explore(settings)
        train(settings)
        return evaluate(settings), forecast(settings)


def _record_for_forecasters(settings: SeaIceSettings, store: Store) -> Record:
    for variant in settings.forecasters:
        if not settings.data.concentration and kinds.needs_maps(variant.kind):
            _require_maps(settings, variant.name)
    return current_record(settings.data, store)


def _require_maps(settings: SeaIceSettings, user: str) -> None:
    if not settings.data.concentration:
        remedy = f"Name the files of ice concentration, which {user} needs"
        raise InputError(settings.source, "'data.concentration' is missing", remedy)
