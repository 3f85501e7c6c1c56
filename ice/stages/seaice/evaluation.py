"""Score the hindcasts of the test years, and write the report."""

from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import xarray as xr

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.store import Store, fingerprint, signatures
from ice.report.tables import labelled
from ice.seaice import kinds
from ice.seaice.extent import fit_offset
from ice.seaice.record import Record
from ice.seaice.settings import DAILY_REFERENCE, SeaIceSettings
from ice.seaice.verification.comparison import comparison_table, skill_table
from ice.seaice.verification.hindcast_maps import open_hindcast
from ice.seaice.verification.reliability import reliability_table
from ice.seaice.verification.scores import extent_score_table, score_table
from ice.seaice.verification.verifier import Verifier, on_shared_cases
from ice.sources.forecast_file import open_forecasts
from ice.sources.regions import regions_on
from ice.stages.seaice.date_scores import DATE_SCORES, write_date_scores
from ice.stages.seaice.hindcasts import write_hindcasts
from ice.stages.seaice.start_days import START_DAY_SCORES, write_start_day_scores
from ice.stages.workspace import REPORT
from ice.stages.workspace.results import is_stale, write_csv, write_page

SCORES = "scores.csv"


def write_evaluation(settings: SeaIceSettings, record: Record, store: Store) -> None:
    """Bring the hindcasts up to date, score them beside other groups' files, and write the tables and the page."""
    targets, grid = record.within(settings.periods.test), record.cube
    other_files, mask = find_files(settings.evaluate.others or [], (".nc",)), record.series.mask
    regions = {} if mask is None else regions_on(mask, grid.x.to_numpy(), grid.y.to_numpy())
    with ExitStack() as stack:
        others: dict[str, xr.Dataset] = {}
        for path in other_files:
            if path.stem in (*settings.scored, DAILY_REFERENCE, *others):
                raise InputError(path, "has the name of another forecaster", "Rename it: its name labels its scores")
            others[path.stem] = stack.enter_context(open_forecasts(path, grid))
        names = write_hindcasts(settings, record, store)
        write_start_day_scores(settings, record, store)
        write_date_scores(settings, record, store)
        from_days = [name for name in (START_DAY_SCORES, DATE_SCORES) if store.fingerprint_of(name)]
        stored = list(map(store.fingerprint_of, [*names.values(), *from_days]))
        made_from = fingerprint(stored, settings.periods, signatures(other_files), record.fingerprint())
        if not is_stale(store, REPORT, made_from):
            return

        from ice.seaice.report.page import report_page  # matplotlib takes a second to import

        ours: dict[str, xr.Dataset] = {
            name: stack.enter_context(open_hindcast(store.path(path))) for name, path in names.items()
        }
        verifier = Verifier(record, fit_offset(record.until(settings.periods.before_test).cube), regions)
        # A gap in a series must not cost the forecasters of maps their cases.
        on_series = {variant.name for variant in settings.variants if variant.kind in kinds.ON_SERIES}
        on_maps = [name for name in ours if name not in on_series]
        errors = on_shared_cases(verifier.errors(ours | others, targets), on_maps)
        for name in others.keys() - set(errors.index.unique("forecaster")):
            raise InputError(
                others[name].attrs["path"],
                "has no forecast for the test months and leads",
                "Check its time, which is the target month",
            )
        comparisons = comparison_table(errors)
        tables = {
            "scores": score_table(errors),
            "scores_by_month": score_table(errors, "month"),
            "extent_scores": extent_score_table(errors),
            "skill": skill_table(comparisons),
            "comparisons": comparisons,
            "reliability": reliability_table(errors),
        }
        if len(errors.index.unique("region")) > 1:
            tables["scores_by_region"] = score_table(errors, "region")
        written = {Path(name).stem: pd.read_csv(store.path(name), dtype={"forecaster": str}) for name in from_days}
        page = report_page(errors, tables | written, ours, record, settings.periods)
        store.discard("scores_by_region.csv")
        for name, table in tables.items():
            write_csv(store, f"{name}.csv", made_from, labelled(table, page.generated))
        write_page(store, REPORT, made_from, page)
