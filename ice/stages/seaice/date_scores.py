"""Score the hindcasts' ice-free and advance dates, where the test years have daily maps."""

from contextlib import ExitStack

from ice.core.store import Store, fingerprint
from ice.report.tables import labelled
from ice.seaice.dates.scores import date_score_table
from ice.seaice.record import Record
from ice.seaice.settings import REFERENCE, SeaIceSettings
from ice.seaice.verification.hindcast_maps import open_hindcast
from ice.stages.workspace.results import is_stale, write_csv

DATE_SCORES = "date_scores.csv"


def write_date_scores(settings: SeaIceSettings, record: Record, store: Store) -> None:
    """Bring `date_scores.csv` up to date with the hindcasts of the settings' forecasters and of the reference."""
    if not record.days:
        store.discard(DATE_SCORES)
        return
    targets = record.within(settings.periods.test)
    names = dict.fromkeys([*(variant.name for variant in settings.forecasters), REFERENCE])
    files = {name: f"hindcasts/{name}.nc" for name in names}
    made_from = fingerprint(list(names), list(map(store.fingerprint_of, files.values())), targets, record.fingerprint())
    if not is_stale(store, DATE_SCORES, made_from):
        return
    store.discard(DATE_SCORES)
    with ExitStack() as stack:
        opened = {name: stack.enter_context(open_hindcast(store.path(file))) for name, file in files.items()}
        table = date_score_table(record, {name: one for name, one in opened.items() if "siconc" in one}, targets)
    if len(table):
        write_csv(store, DATE_SCORES, made_from, labelled(table, record.cube.attrs["generated"]))
