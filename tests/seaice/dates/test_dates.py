import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.grids.polar import NORTH, SOUTH
from ice.seaice.dates.fields import date_fields
from ice.seaice.dates.rule import EVENTS, FROM_THE_START, NOT_REACHED, first_day_past
from ice.seaice.dates.scores import date_score_table
from ice.seaice.outlook.path import monthly_path
from ice.seaice.valid_ice import ValidIce

ICE_FREE, _, ADVANCE = EVENTS
# A year of each kind of cell, from January. The seasonal one passes 91% on 21 May (day 141), 32% on 5 July (day 186),
# and 20% on 26 October (day 299).
SEASONAL, PERENNIAL, OPEN = [100, 100, 100, 100, 100, 50, 22.6, 0, 0, 0, 60, 100], [100] * 12, [0] * 12
COLUMNS = {"seasonal": 0, "perennial": 1, "open": 2}


def maps_of(*years):
    """Lay each year's seasonal curve out on 16 by 18 cells, beside perennial ice and open water."""
    curves = np.concatenate([np.transpose([year, PERENNIAL, OPEN]) for year in years])
    return np.tile(curves[:, None, :], (1, 16, 6)).astype(np.float32)


def fields_from(past, siconc):
    """The dates in one cell of each kind, with the statuses in words."""
    fields = xr.Dataset(date_fields(past, ValidIce(past), siconc)).isel(y=0, x=list(COLUMNS.values()))
    for event in EVENTS:
        status = fields[f"{event.name}_status"]
        fields[status.name] = "x", np.array(status.flag_meanings.split())[status]
    return fields.assign_coords(x=list(COLUMNS))


@pytest.fixture(scope="module")
def record(record_of):
    """Twelve like years. In the days of 2012 the seasonal cell opens on 10 June, and closes on 2 November."""
    days = pd.date_range("2012-03-01", "2012-12-31")
    seasonal = np.where((days >= "2012-06-10") & (days < "2012-11-02"), 0, 100)
    daily = np.tile(np.stack([seasonal, np.full(len(days), 100), 0 * seasonal], axis=1)[:, None], (1, 16, 6))
    return record_of(("2001-01", maps_of(*[SEASONAL] * 12)), ("2012-03-01", daily))


def test_the_first_crossing_is_found_between_steps():
    days = [datetime.date(2015, 6, day) for day in (1, 11, 21)]
    siconc = np.array([[40, 0, 90], [40, 15, 15], [10, 90, 0], [25, 20, 0], [20, 10, 0]], np.float32).T
    found = first_day_past((day, ICE_FREE.to_go(one, monthly=False)) for day, one in zip(days, siconc, strict=True))
    assert (found - days[0].toordinal() + 1).tolist() == [8, NOT_REACHED, FROM_THE_START, 14, 7]


@pytest.mark.parametrize(
    ("event", "hemisphere", "day", "season"),
    [
        (ICE_FREE, NORTH, "2015-09-14", ("2015-03", "2015-09")),
        (ICE_FREE, NORTH, "2015-09-15", ("2016-03", "2016-09")),
        (ADVANCE, NORTH, "2016-01-31", ("2015-09", "2016-03")),
        (ICE_FREE, SOUTH, "2016-01-31", ("2015-09", "2016-02")),
        (ADVANCE, SOUTH, "2015-11-30", ("2016-02", "2016-09")),
    ],
)
def test_the_season_is_the_first_that_has_not_ended(event, hemisphere, day, season):
    found = event.season(hemisphere, datetime.date.fromisoformat(day))
    assert (months.label(found[0]), months.label(found[-1])) == season


def test_a_known_curve_gives_its_dates_and_other_cells_say_why_they_have_none(record):
    fields = fields_from(record.until(months.number(2011, 5)), maps_of(SEASONAL)[5:11])
    seasonal = fields.sel(x="seasonal")
    assert [seasonal[event.name] for event in EVENTS] == [186, 141, 299]
    assert [seasonal[f"ice_free_date_{name}"] for name in ("low", "high", "spread", "chance")] == [181, 191, 5, 1]
    assert (seasonal.ice_free_date_80_status, seasonal.ice_free_date_80_spread) == ("already_happened", 20)
    assert list(fields.ice_free_date_status) == ["forecast", "not_this_season", "below_15_percent_at_season_start"]
    assert list(fields.advance_date_status) == ["forecast", "above_15_percent_at_season_start", "not_by_the_horizon"]
    assert fields.advance_date.horizon == "2011-11-15"
    numbers = [event.name + suffix for event in EVENTS for suffix in ("", "_low", "_high", "_spread")]
    assert fields[numbers].drop_sel(x="seasonal").to_dataarray().isnull().all()


def test_a_short_forecast_gives_no_date_past_its_horizon(record):
    fields = fields_from(record.until(months.number(2011, 5)), maps_of(SEASONAL)[5:6]).sel(x="seasonal")
    assert fields.ice_free_date_status == fields.advance_date_status == "not_by_the_horizon"
    assert fields.ice_free_date.isnull()


def test_a_daily_map_gives_the_exact_day_but_not_before_it_is_seen(record):
    forecast = maps_of(SEASONAL)[5:9]
    after = fields_from(record.until_day(datetime.date(2012, 6, 10)), forecast).sel(x="seasonal")
    assert after.ice_free_date == after.ice_free_date_low == after.ice_free_date_high == 162
    assert after.ice_free_date_status == "already_happened"
    assert fields_from(record.until_day(datetime.date(2012, 6, 20)), forecast[:1]).ice_free_date.horizon == "2012-06-20"
    before = fields_from(record.until_day(datetime.date(2012, 6, 9)), forecast).sel(x="seasonal")
    assert (before.ice_free_date, before.ice_free_date_status) == (187, "forecast")  # 2012 is a leap year


def test_southern_dates_run_on_past_new_year_and_a_short_record_gives_no_spread(record_of):
    year = np.roll(SEASONAL, 6)  # 32% is passed on 4 January
    past = record_of(("2010-01", maps_of(year)[:11]), hemisphere=SOUTH)
    fields = fields_from(past, maps_of(year, year)[11:15]).sel(x="seasonal")
    assert (fields.ice_free_date.year, fields.ice_free_date) == (2010, 365 + 5)
    assert fields[["ice_free_date_low", "ice_free_date_spread", "ice_free_date_chance"]].to_dataarray().isnull().all()


def test_the_spread_is_that_of_the_recent_years(record_of):
    early, never = [100, 100, 100, 100, 100, 0, 0, 0, 0, 0, 60, 100], PERENNIAL
    past = record_of(("2001-01", maps_of(early, never, *[SEASONAL] * 9)[:-8]))
    usual = np.stack([past.recent_mean("siconc_filled", past.last + lead) for lead in range(1, 6)])
    fields = fields_from(past, usual).sel(x="seasonal")
    assert (fields.ice_free_date, fields.ice_free_date_low) == (186, 157 - 5)
    assert fields.ice_free_date_high.isnull()
    assert fields.ice_free_date_chance == pytest.approx(10 / 11)


def test_the_outlooks_path_has_ice_in_september_where_that_is_likelier_than_not(record):
    chance = np.tile(np.float32([0.6, 0.4, 0]), (16, 6))
    path = monthly_path(record.until(months.number(2011, 6)), 9, months.number(2011, 9), chance)
    np.testing.assert_array_equal(path[2] >= 15, chance > 0.5)
    assert path[1:5, 0, 0].tolist() == pytest.approx([7.5, 15, 7.5, 63.75])


def test_scores_are_days_against_the_daily_maps_and_giving_no_date_costs_more(record):
    targets = record.within((2012, 2012))

    def hindcast(year):
        siconc = xr.DataArray(maps_of(year), {"time": months.to_times(targets)}, ("time", "y", "x"))
        return xr.Dataset({"siconc": siconc, "fitted_to": 0 * siconc[:, 0, 0] + 2011}).expand_dims(
            lead=range(1, 7), axis=1
        )

    table = date_score_table(record, {"usual": hindcast(SEASONAL), "silent": hindcast(PERENNIAL)}, targets)
    scores = table.query("region == 'all'").set_index(["event", "start_month", "forecaster"]).sort_index()
    from_may = scores.loc["ice_free_date", "05"]
    assert from_may.bias.to_dict() == {"silent": 260 - 162, "ten-year mean": 187 - 162, "usual": 187 - 162}
    assert from_may.cells.tolist() == [16 * 6] * 3
    assert from_may.dated.tolist() == [0, 1, 1]
    assert from_may.brier.tolist() == [1, 0, 0]
    assert (from_may.coverage["usual"], from_may.width["usual"]) == (0, 10)
    assert scores.cells["ice_free_date", "07", "usual"] == 0  # it had happened by then
    assert scores.loc["advance_date", "09", "usual"][["bias", "mae", "coverage"]].tolist() == [300 - 307, 7, 1]
    assert date_score_table(record, {}, record.within((2011, 2011))).empty
