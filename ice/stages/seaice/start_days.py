"""Score forecasts that start within a month beside those from its last day, and write `scores_by_start_day.csv`."""

import datetime
import itertools
from collections.abc import Iterator

import pandas as pd
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.runtime.progress import tracked
from ice.core.store import Store, fingerprint
from ice.report.tables import labelled
from ice.seaice import days, kinds
from ice.seaice.extent import fit_offset
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.record import Record
from ice.seaice.settings import DAILY_REFERENCE, REFERENCE, SeaIceSettings
from ice.seaice.verification.scores import score_table
from ice.seaice.verification.verifier import Verifier
from ice.stages.seaice.fits import Members, open_members
from ice.stages.seaice.training import hindcast_fits
from ice.stages.workspace.results import is_stale, write_csv

START_DAY_SCORES = "scores_by_start_day.csv"
LAST = "last"  # the start day that ends a month
TARGETS = ("this_month", "next_month")

StartDay = int | str


def write_start_day_scores(settings: SeaIceSettings, record: Record, store: Store) -> None:
    """Bring the table up to date, or remove it if `evaluate.start_days` is not set. The fits must be up to date."""
    if not settings.evaluate.start_days:
        store.discard(START_DAY_SCORES)
        return
    start_days: list[StartDay] = [*sorted(set(settings.evaluate.start_days)), LAST]
    start_months = _months_with_days(settings, record, start_days)
    of_maps = {variant.name for variant in settings.forecasters if variant.kind not in kinds.ON_SERIES}
    fits = {
        name: refits
        for name, refits in hindcast_fits(settings, record).items()
        if name in {*of_maps, REFERENCE, DAILY_REFERENCE}
    }
    used = [fit.made_from for refits in fits.values() for fit in itertools.chain(*refits)]
    made_from = fingerprint(start_days, start_months, used, record.until(start_months[-1] + 1).fingerprint())
    if not is_stale(store, START_DAY_SCORES, made_from):
        return

    verifier = Verifier(record, fit_offset(record.until(settings.periods.before_test).cube), {})
    errors = [
        _errors(verifier, name, forecast, month, start_day)
        for name, refits in fits.items()
        for month, start_day, forecast in _forecasts(name, refits, record, store, start_months, start_days)
    ]
    table = _scores(pd.concat(errors), start_days)
    write_csv(store, START_DAY_SCORES, made_from, labelled(table, bool(record.cube.attrs["generated"])))


def _date(month: int, start_day: StartDay) -> datetime.date:
    last = months.last_day(month)
    return last if start_day == LAST else last.replace(day=int(start_day))


def _months_with_days(settings: SeaIceSettings, record: Record, start_days: list[StartDay]) -> list[int]:
    """List the test months that have a map for every start day, and are followed by another test month."""
    tested = record.within(settings.periods.test)
    found = [
        month
        for month in tested
        if month + 1 in tested and all(days.is_up_to_date(record, _date(month, day)) for day in start_days)
    ]
    if not found:
        fault = "needs daily maps in the test years, and data.concentration has no month of them"
        raise InputError("evaluate.start_days", fault, "Add daily files, or leave it out")
    return found


def _forecasts(
    name: str, refits: list[Members], record: Record, store: Store, start_months: list[int], start_days: list[StartDay]
) -> Iterator[tuple[int, StartDay, xr.Dataset]]:
    """Yield the month, the start day and the forecast from each start, by the latest fit that ends by then."""
    forecaster: Forecaster | None = None
    starts = list(itertools.product(start_months, start_days))
    for month, start_day in tracked(starts, f"{name} by start day", len(starts)):
        day = _date(month, start_day)
        start, past = months.last_whole(day), record.until_day(day)
        members = [members for members in refits if members[0].recipe.last <= start][-1]
        if forecaster is None or forecaster.recipe.cutoff != members[0].recipe.cutoff:
            forecaster = open_members(members, store)
        if not forecaster.lacks(past, start):
            forecast = forecaster.forecast(past, start)
            yield month, start_day, forecast.assign_coords(target=forecast.lead + start)


def _errors(verifier: Verifier, name: str, forecast: xr.Dataset, month: int, start_day: StartDay) -> pd.DataFrame:
    """Verify what a forecast says of the month of its start and of the next."""
    rows = []
    for place, target in enumerate(forecast.target.to_numpy().tolist()):
        if target - month < len(TARGETS):
            case = forecast.drop_vars("target").isel(lead=[place]).expand_dims(time=months.to_times([target]))
            errors = verifier.errors({name: case}, [target])
            rows.append(errors.assign(start_month=month, start_day=start_day, target=TARGETS[target - month]))
    return pd.concat(rows)


def _scores(errors: pd.DataFrame, start_days: list[StartDay]) -> pd.DataFrame:
    """Pool the months from which every forecaster forecast on every start day."""
    starts = errors.reset_index().drop_duplicates(["forecaster", "start_month", "start_day"])
    counts = starts.start_month.value_counts()
    shared = errors[errors.start_month.map(counts) == starts.forecaster.nunique() * len(start_days)]
    if shared.empty:
        fault = "has no test month from which every forecaster can start on each of those days"
        raise InputError("evaluate.start_days", fault, "Add the months that the record lacks, or leave it out")
    tables = [
        score_table(own).assign(start_day=start_day, target=target)
        for (start_day, target), own in shared.groupby(["start_day", "target"], sort=False)
    ]
    table = pd.concat(tables)[["forecaster", "target", "start_day", "lead", "metric", "value"]]
    return table.sort_values(["forecaster", "target"], kind="stable", ignore_index=True)
