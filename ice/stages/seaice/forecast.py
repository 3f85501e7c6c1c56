"""Issue forecasts: from fits that end at the start or, with no split, from models that were copied in."""

import datetime
import functools
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import hemisphere_of
from ice.core.store import Store, content_fingerprint, fingerprint
from ice.seaice import days, kinds
from ice.seaice.forecast_files import issued_forecast
from ice.seaice.models import load_forecaster
from ice.seaice.models.extent import SeriesForecaster
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.models.stated_extent import WithStatedExtent
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.variants import Variant
from ice.sources.hemispheres import Located
from ice.stages.seaice.fits import make_fits, open_members
from ice.stages.seaice.training import forecast_fits, forecast_start
from ice.stages.workspace.results import is_stale

log = logging.getLogger(__name__)

# For each forecaster's name: a fingerprint of its model, and the function that opens it.
Models = dict[str, tuple[object, Callable[[], Forecaster]]]


def write_forecasts(settings: SeaIceSettings, record: Record, store: Store) -> list[Path]:
    start = _checked_start(settings, record)
    models = _fitted(settings, record, store) if settings.split else _copied(settings, record, store, start)
    past = record.until_day(_last_day(settings, record, start))
    _tell_of_days(settings, record, past)
    data, month = (past.fingerprint(), past.last_day), months.label(start + 1)
    for name, (model, open_model) in models.items():
        result, made_from = f"forecasts/{name}-{month}", fingerprint(name, model, data, settings.forecast.allow_gaps)
        if is_stale(store, f"{result}.nc", made_from):
            forecaster = open_model()
            _check_inputs(forecaster, record, start, settings.forecast.allow_gaps)
            _check_series(forecaster, past)
            _check_days(forecaster, past)
            _write(issued_forecast(forecaster, past, start), name, record, store, result, made_from)
    _discard_others(set(models), month, store)
    return [store.path(f"forecasts/{name}-{month}.nc") for name in models]


def _checked_start(settings: SeaIceSettings, record: Record) -> int:
    start = forecast_start(settings, record)
    if start > record.last:
        lacking = months.listing(list(range(record.last + 1, start + 1)))
        fault = f"ends in {months.label(record.last)}, so it lacks {lacking}"
        raise InputError("data.concentration", fault, "Add those months, or set an earlier forecast.start")
    if start not in record.observed:
        fault = f"has no map for {months.label(start)}, from which the forecast starts"
        raise InputError("data.concentration", fault, "Add that month, or set another forecast.start")
    return start


def _last_day(settings: SeaIceSettings, record: Record, start: int) -> datetime.date:
    """Give the last day of data to use. By default, daily maps and series may run on into the next month."""
    if settings.forecast.start:
        return settings.forecast.start
    first, last = months.last_day(start), months.last_day(start + 1) - datetime.timedelta(days=1)
    of_series = [day.date() for day in record.series.daily_extent.index[-1:]]
    return min(max([first, *of_series, *record.days]), last)


def _tell_of_days(settings: SeaIceSettings, record: Record, past: Record) -> None:
    """Say what lead 1 is when it has begun, and warn if the default start has to leave the latest days out."""
    running = months.label(past.last + 1)
    if gone := days.days_gone(past):
        log.info("Lead 1 is %s, which has daily maps to day %d", running, gone)
        if settings.split and settings.leads == 1:
            log.warning("The forecast covers %s alone. For the next month too, set leads: 2", running)
    if not settings.forecast.start and len(record.days) > len(past.days):
        log.warning("The daily maps after %s are not used, as %s is not whole", past.last_day, running)


def _fitted(settings: SeaIceSettings, record: Record, store: Store) -> Models:
    """Make whichever of the forecast's fits `train` has not, as when the start has changed since."""
    by_name = {variant.name: forecast_fits(variant, settings, record) for variant in settings.forecasters}
    first_year = settings.periods.train[0]
    if len({month % 12 for month in record.within(settings.periods.train)}) < 12:
        fault = f"has not every calendar month in split.train, from {first_year}, so nothing can be fitted"
        raise InputError("data.concentration", fault, "Add those years, or leave split out to use a copied model")
    if failures := make_fits((fit for members in by_name.values() for fit in members), settings, record, store):
        raise failures[0]
    return {
        name: ([fit.made_from for fit in members], functools.partial(open_members, members, store))
        for name, members in by_name.items()
    }


def _copied(settings: SeaIceSettings, record: Record, store: Store, start: int) -> Models:
    leads = settings.leads if "leads" in settings.model_fields_set else None
    data = Located(settings.data.paths[0], hemisphere_of(record.cube))
    models: Models = {}
    for variant in settings.forecasters:
        folder = store.path(f"models/{variant.name}")
        if not folder.exists():
            raise InputError(folder, "does not exist", "Add a split and run `ice seaice train`, or copy a model there")
        model = content_fingerprint(folder), kinds.portable(variant.kind), kinds.code_digest(variant.kind), leads
        models[variant.name] = model, functools.partial(_open_copied, folder, variant, leads, start, data)
    return models


def _open_copied(folder: Path, variant: Variant, leads: int | None, start: int, data: Located) -> Forecaster:
    """Open a model that may have come from anywhere, and check that it is what the settings ask for."""
    forecaster = load_forecaster(folder, variant.kind)
    data.check(folder, hemisphere_of(forecaster.fitted))
    recipe = forecaster.recipe
    if recipe.name != variant.name:
        raise InputError(folder, f"holds the model {recipe.name}", f"Copy it to models/{recipe.name}, and name that")
    if leads not in (None, recipe.leads):
        fault = f"forecasts {recipe.leads} month{'s' * (recipe.leads > 1)} ahead, and the settings ask for {leads}"
        raise InputError(folder, fault, "Leave leads out, or train a model for that many")
    if start < recipe.last:
        fault = f"was fitted on data up to {recipe.cutoff}, which is later than the start, {months.label(start)}"
        raise InputError(folder, fault, "Set a later forecast.start, or add a split so that it can be fitted again")
    return forecaster


def _check_inputs(forecaster: Forecaster, record: Record, start: int, allow_gaps: bool) -> None:
    """Refuse gaps in the inputs. A hindcast makes do with what there is, but a published forecast must not, unasked."""
    name = forecaster.recipe.name
    if not allow_gaps and (missing := forecaster.misses(record, start)):
        fault = f"has no map for {months.listing(missing, 12)}, which {name} needs for its ten-year means"
        raise InputError(
            "data.concentration", fault, "Add those months or, if they were never observed, set forecast.allow_gaps"
        )
    if forecaster.uses_past_extent:
        source = forecaster.fitted.attrs["extent_source"]
        if record.cube.extent.source != source or not record.read("extent", start) >= 0:
            fault = f"has no extent from {source} for {months.label(start)}, which {name} starts from"
            raise InputError(
                "data.extent_index", fault, "Give it as in training and up to date, or set an earlier forecast.start"
            )


def _check_series(forecaster: Forecaster, past: Record) -> None:
    """Refuse a forecast from series that would be blank, and say so if maps must do without one."""
    name = forecaster.recipe.name
    if isinstance(forecaster, SeriesForecaster) and not forecaster.inputs(past):
        fault = f"has no extent in the month to {past.last_day}, or too few earlier years, for {name}"
        raise InputError("data", fault, "Bring the Index up to date, or set an earlier forecast.start")
    if isinstance(forecaster, WithStatedExtent) and not forecaster.extent.inputs(past):
        source = forecaster.fitted.attrs["extent_source"]
        log.warning("%s states its maps' own extent, as that of %s is too short or not up to date", name, source)


def _check_days(forecaster: Forecaster, past: Record) -> None:
    """Say so if a forecaster that has learned from daily maps must start without them, or from old ones."""
    if not forecaster.fitted.attrs.get(days.FITTED_DAYS) or days.is_up_to_date(past, past.last_day):
        return
    latest = days.latest_day(past)
    instead = f"the map of {latest}" if latest else f"the monthly maps to {months.label(past.last)} alone"
    name = forecaster.recipe.name
    log.warning("%s was fitted with daily maps, but has none for %s. It starts from %s", name, past.last_day, instead)


def _keep_earlier(result: str, last_day: str, store: Store) -> None:
    """Keep a forecast whose data end on another day, which is about to be replaced, under a name with that day."""
    if not store.path(f"{result}.nc").exists() or not store.wrote(f"{result}.nc") or store.is_damaged(f"{result}.nc"):
        return
    with xr.open_dataset(store.path(f"{result}.nc")) as earlier:
        own_day = earlier.attrs.get("last_day_of_data", last_day)  # format 1 did not state it
    if own_day == last_day:
        return
    for name in store.names("forecasts"):
        stem, _, suffix = name.rpartition(".")
        if stem == result and store.path(name).exists():
            with store.writing(f"{result}-from-{own_day}.{suffix}", fingerprint(result, own_day)) as draft:
                shutil.copyfile(store.path(name), draft)


def _write(forecast: xr.Dataset, name: str, record: Record, store: Store, result: str, made_from: str) -> None:
    _keep_earlier(result, forecast.attrs["last_day_of_data"], store)
    if "siconc" in forecast:
        from ice.seaice.report.forecast import forecast_figure  # matplotlib takes a second to import

        for suffix, content in forecast_figure(forecast, name, record).items():
            with store.writing(f"{result}.{suffix}", made_from) as draft:
                draft.write_bytes(content)
    with store.writing(f"{result}.nc", made_from, closing=True) as draft:
        forecast.to_netcdf(draft)


def _discard_others(names: set[str], month: str, store: Store) -> None:
    """Remove this month's forecasts by forecasters that are no longer named. Earlier months are a record, and stay."""
    for result in store.names("forecasts"):
        stem = Path(result).stem
        if stem.endswith(f"-{month}") and stem.removesuffix(f"-{month}") not in names:
            store.discard(result)
