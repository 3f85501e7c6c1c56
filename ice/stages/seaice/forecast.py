"""Forecast from a saved model, which may have been trained on another machine."""

from pathlib import Path

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import Store, fingerprint, signatures
from ice.seaice.models import load_forecaster, read_fitted
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.verification.hindcast import outlook
from ice.stages.seaice.training import stored_as
from ice.stages.workspace.results import is_stale, require


def write_forecast(name: str, settings: SeaIceSettings, record: Record, store: Store) -> Path:
    start = months.parse(settings.forecast.start) if settings.forecast.start else record.last
    if start > record.last:
        lacking = months.listing(list(range(record.last + 1, start + 1)))
        fault = f"ends in {months.label(record.last)}, so it lacks {lacking}"
        raise InputError("data.concentration", fault, "Add those months, or set an earlier forecast.start")
    folder = _current_model(name, settings, record, store)
    result = f"forecasts/{name}-{months.label(start + 1)}"
    made_from = fingerprint(
        signatures(sorted(folder.iterdir())), record.until(start).fingerprint(), settings.forecast.allow_gaps
    )
    if is_stale(store, f"{result}.nc", made_from):
        forecaster = load_forecaster(folder)
        _check_inputs(forecaster, record, start, settings.forecast.allow_gaps)
        forecast = outlook(forecaster, record, start)
        if "siconc" in forecast:
            from ice.report.figures import styled_figure  # matplotlib takes a second to import
            from ice.seaice.report import figures

            with styled_figure(figures.outlook_height(forecast), forecast.attrs["generated"]) as (figure, files):
                figures.outlook_maps(figure, forecast, record.cube.ocean)
            for kind, content in files.items():
                with store.writing(f"{result}.{kind}", made_from) as draft:
                    draft.write_bytes(content)
        with store.writing(f"{result}.nc", made_from) as draft:
            forecast.to_netcdf(draft)
    return store.path(f"{result}.nc")


def _current_model(name: str, settings: SeaIceSettings, record: Record, store: Store) -> Path:
    """A model must agree with the split if one is given, and with the data too if they reach back as far as its own."""
    folder = store.path(f"models/{name}")
    if not folder.exists():
        raise InputError(folder, "does not exist", "Run `ice seaice train`, or copy a trained model there")
    if settings.split:
        recipe, (stored, fitted) = settings.recipe(name), read_fitted(folder)
        if stored.identity != recipe.identity:
            raise InputError(folder, "was made from other settings", "Run `ice seaice train` first")
        if store.fingerprint_of(f"models/{name}") and record.first <= months.from_times(fitted.observed_time)[0]:
            require(store, *stored_as(recipe, record), "seaice train")
    return folder


def _check_inputs(forecaster: Forecaster, record: Record, start: int, allow_gaps: bool) -> None:
    """A hindcast makes do with what there is. A forecast that will be published must not, unasked."""
    name = forecaster.recipe.name
    if not allow_gaps and (missing := forecaster.misses(record, start)):
        fault = f"has no map for {months.listing(missing, 12)}, which {name} needs for its ten-year means"
        raise InputError(
            "data.concentration", fault, "Add those months or, if they were never observed, set forecast.allow_gaps"
        )
    if forecaster.uses_past_extent and start in record.observed:
        source = forecaster.fitted.attrs["extent_source"]
        if record.cube.extent.source != source or not record.read("extent", start) >= 0:
            fault = f"has no extent from {source} for {months.label(start)}, which {name} starts from"
            raise InputError(
                "data.extent_index", fault, "Give it as in training and up to date, or set an earlier forecast.start"
            )
