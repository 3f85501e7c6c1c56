"""Write all that the Sea Ice Outlook asks for, under `outlook/`."""

import dataclasses
import datetime
import logging
from pathlib import Path

import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.store import Store, fingerprint
from ice.report.tables import labelled
from ice.seaice.outlook.backtest import SEPTEMBER, Results, coming_september, make_outlook
from ice.seaice.outlook.cases import FEWEST_YEARS, OLDEST_ICE
from ice.seaice.outlook.fields import fitting_years, outlook_fields
from ice.seaice.record import Record
from ice.seaice.series import Series
from ice.seaice.settings import SeaIceSettings
from ice.stages.seaice import prepare
from ice.stages.seaice.inputs import current_record
from ice.stages.workspace import workspace
from ice.stages.workspace.results import is_stale, write_csv, write_page

log = logging.getLogger(__name__)

PAGE, FIELDS = "outlook/outlook.html", "outlook/fields.nc"
# The settings whose data should reach the start, and the input of the forecast that shows that they do.
_INPUT_OF = {"daily_index": "daily extent", "regional_index": "daily area of the seas", "volume": "volume"}


def write_outlook(settings: SeaIceSettings) -> Path:
    """Forecast September's extent, backtest the method and write the page. Returns the folder of the results."""
    if settings.data.concentration:
        prepare(settings)
    with workspace(settings, "outlook") as store:
        record = current_record(settings.data, store)
        made_from = fingerprint(record.fingerprint(), settings.outlook)
        if is_stale(store, PAGE, made_from):
            _write(_results(record.all_series, settings), record, store, made_from)
        return store.path(PAGE).parent


def _results(series: Series, settings: SeaIceSettings) -> Results:
    start, years = settings.outlook.start or series.last_day, settings.outlook.years
    if start > series.last_day:
        fault = f"outlook.start is {start}, but the extent ends on {series.last_day}"
        raise InputError(settings.source, fault, "Run `ice fetch`, or choose an earlier start")

    delay = datetime.timedelta(days=settings.outlook.volume_delay)
    results = make_outlook(dataclasses.replace(series, volume_delay=delay), start, years)
    if not results:
        fault = f"has no extent in the {OLDEST_ICE} days to {start}, or fewer than {FEWEST_YEARS} Septembers before"
        raise InputError(settings.source, fault, "Give a longer record, or another outlook.start")
    if years and results.backtest.empty:
        fault = f"outlook.years {list(years)} has no observed September that can be forecast"
        raise InputError(settings.source, fault, f"Choose years from the record's fourth to {series.last_day.year}")
    for key, name in _INPUT_OF.items():
        if getattr(settings.data, key) and name not in results.inputs:
            log.warning(
                "data.%s ends too long before %s or has too few years, so the forecast is without it", key, start
            )
    return results


def _write(results: Results, record: Record, store: Store, made_from: str) -> None:
    from ice.seaice.outlook.page import outlook_page  # matplotlib takes a second to import

    fields = _fields(record, results) if record.has_maps else None
    page = outlook_page(results, record, fields)
    store.discard(FIELDS)
    if fields is not None:
        with store.writing(FIELDS, made_from) as draft:
            fields.to_netcdf(draft)
    for name in ("outlook", "backtest", "scores"):
        write_csv(store, f"outlook/{name}.csv", made_from, labelled(getattr(results, name), page.generated))
    write_page(store, PAGE, made_from, page)


def _fields(record: Record, results: Results) -> xr.Dataset | None:
    """The map of probability, if the maps reach to within a month of the start and have enough earlier years."""
    past, target = record.until_day(results.start), months.number(coming_september(results.start), SEPTEMBER)
    if not past.observed or past.last < months.last_whole(results.start) - 1 or not fitting_years(past, target):
        log.warning("data.concentration ends too long before %s or has too few years for %s", results.start, FIELDS)
        return None
    return outlook_fields(past, target, results.outlook.set_index("region").extent[results.hemisphere.whole])
