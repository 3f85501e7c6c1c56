"""List the fits that the settings ask for, make them, and write `models/` and `validation.csv`."""

from pathlib import Path

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.report.tables import labelled
from ice.seaice.models import read_fitted
from ice.seaice.models.stated_extent import EXTENT_FOLDER
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.seaice.variants import Variant
from ice.stages.seaice.fits import Members, make_fits, members_of, seeds_of
from ice.stages.workspace.results import is_stale, write_csv

VALIDATION = "validation.csv"


def check_split(settings: SeaIceSettings, record: Record) -> None:
    covered = f"The record covers {months.label(min(record.observed))} to {months.label(record.last)}"
    for period, years in settings.periods.periods.items():
        calendar = {months.calendar(month) for month in record.within(years)}
        if len(calendar) < (12 if period == "train" else 1):
            fault = f"split.{period} {list(years)} has {'not every calendar' if calendar else 'no observed'} month"
            raise InputError(settings.source, fault, f"{covered}: choose years within it")


def hindcast_fits(settings: SeaIceSettings, record: Record) -> dict[str, list[Members]]:
    """List each scored forecaster's fits for the test years, in the order of their cut-offs."""
    cutoffs = settings.periods.cutoffs(record.last)
    return {
        variant.name: [members_of(variant, cutoff, settings, record) for cutoff in cutoffs]
        for variant in settings.variants_on(record)
    }


def forecast_start(settings: SeaIceSettings, record: Record) -> int:
    return record.last if settings.forecast.last_month is None else settings.forecast.last_month


def forecast_fits(variant: Variant, settings: SeaIceSettings, record: Record) -> Members:
    """List the fits behind the issued forecast, which end at its start or, without a refit, before it."""
    start = forecast_start(settings, record)
    earlier = [cutoff for cutoff in settings.periods.cutoffs(record.last) if cutoff <= start]
    return members_of(variant, start if settings.forecast.refit or not earlier else earlier[-1], settings, record)


def write_models(settings: SeaIceSettings, record: Record, store: Store, for_forecast: bool) -> None:
    """Make every fit for the test years and, if asked, for the forecast. One that fails does not stop the others."""
    by_name = hindcast_fits(settings, record)
    wanted = [members for refits in by_name.values() for members in refits]
    if for_forecast and forecast_start(settings, record) in record.observed:
        wanted += [forecast_fits(variant, settings, record) for variant in settings.forecasters]
    failures = make_fits((fit for members in wanted for fit in members), settings, record, store)

    first_fits = {name: refits[0] for name, refits in by_name.items()}
    store.keep_only("models", [f"models/{name}" for name in first_fits])
    for name, members in first_fits.items():
        if all(store.has(fit.name, fit.made_from) for fit in members):
            _export(members, f"models/{name}", store)
    if failures:
        raise failures[0]
    _write_ranking(first_fits, store, bool(record.cube.attrs["generated"]))


def _export(members: Members, name: str, store: Store) -> None:
    """Copy a forecaster's fits to one folder that users can take elsewhere."""
    made_from = fingerprint([fit.made_from for fit in members])
    if is_stale(store, name, made_from):
        with store.writing(name, made_from) as draft:
            seeds = seeds_of(members)
            for fit in seeds:
                store.copy(fit.name, draft / Path(fit.name).name if len(seeds) > 1 else draft)
            for fit in members[len(seeds) :]:
                store.copy(fit.name, draft / EXTENT_FOLDER)


def _write_ranking(first_fits: dict[str, Members], store: Store, generated: bool) -> None:
    """Rank by the first fits alone, since the validation years of later ones are test years."""
    made_from = fingerprint(VALIDATION, [fit.made_from for members in first_fits.values() for fit in members])
    if is_stale(store, VALIDATION, made_from):
        from ice.seaice.verification.validation import mean_of_members, ranking  # SciPy's optimiser is slow to import

        fitted = {
            name: [read_fitted(store.path(fit.name))[1] for fit in seeds_of(members)]
            for name, members in first_fits.items()
        }
        table = ranking({name: mean_of_members(members) for name, members in fitted.items()})
        write_csv(store, VALIDATION, made_from, labelled(table, generated))
