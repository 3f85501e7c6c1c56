"""Steps of any length give the summer if they make it up, in the right units and with no lost data."""

import numpy as np
import pytest
import xarray as xr

from ice.core.runs import Run
from ice.melt.archive.datasets import Maps
from tests.stages.melt.fields.issued import PAST, SPANS, name_of


def daily(data):
    days = np.arange(data.time_bnds.values[-1, 1])
    steps = np.searchsorted(data.time_bnds.values[:, 1], days, "right")
    return data.drop_vars("time_bnds").isel(time=steps).assign_coords(time=("time", days + 0.5, data.time.attrs))


def test_daily_means_make_a_month_only_if_all_are_there(archive, issued):
    for run in SPANS:
        archive.put(daily(issued[run]), name_of(run, "day"))
    archive.check()
    archive.put(daily(issued[PAST]).drop_isel(time=365 * 30 + 200), name_of(PAST, "day"))
    assert archive.read()[PAST].notes == ("part or all of the summer is missing in 2005",)


@pytest.mark.filterwarnings("ignore:.*encoding does not have units")
def test_seasons_resampled_by_xarray(archive):
    for path in archive.put_issued():
        xr.load_dataset(path).resample(time="QS-DEC").mean(keep_attrs=True).to_netcdf(path)
    archive.check(tolerance=0.02)


def test_axes_are_known_by_their_units(archive, issued):
    for run in SPANS:
        archive.put(issued[run].rename(time="t", lat="y", lon="x"), name_of(run))
    archive.check()


def test_a_climatology_is_no_series(archive, issued):
    year = issued[PAST].isel(time=slice(12))
    archive.put(year.assign_coords(time=year.time.assign_attrs(climatology="time_bnds")), name_of(PAST))
    assert "holds a climatology" in archive.read()[PAST].reason


def test_one_step_a_year_with_no_bounds_is_not_taken_for_a_summer(archive, issued):
    archive.put(issued[PAST].isel(time=slice(6, None, 12)).drop_vars("time_bnds"), name_of(PAST))
    assert "annual steps, and no time bounds" in archive.read()[PAST].reason


def test_a_rate_per_month_follows_the_length_of_each_month(archive, issued):
    days = issued[PAST].time_bnds.diff("bnds").squeeze()
    snow = (xr.ones_like(issued[PAST].tas) * 0.2 * days).assign_attrs(units="mm/month")
    archive.put(issued[PAST].assign(prsn=snow), name_of(PAST).replace("tas", "prsn"))
    _, values = next(Maps(archive.read(predictor="prsn")[PAST]).summers([1975]))
    np.testing.assert_allclose(values, 0.2 / 86_400, rtol=1e-6)


@pytest.mark.parametrize(
    ("variable", "usual", "lost", "cause"),
    [
        ("clt", 60, np.s_[6], "only zeros in 1975-07"),
        ("tas", 280, np.s_[6, 6:], "in 1975-07: tas falls to 0 K"),
        ("prsn", 2.5e-6, np.s_[7], "only zeros in 1975-08"),
        ("prsn", 24 * 2.5e-6, np.s_[:0], "its area mean is 6e-05"),
    ],
)
def test_lost_data_and_a_factor_of_24_are_refused(archive, issued, variable, usual, lost, cause):
    values = np.full(issued[PAST].tas.shape, usual, np.float32)
    values[lost] = 0
    data = issued[PAST].assign({variable: (issued[PAST].tas.dims, values)})
    archive.put(data, name_of(PAST).replace("tas", variable))
    assert cause in archive.read(predictor=variable)[PAST].reason


def test_a_file_that_gives_nothing_is_named(archive, issued):
    archive.put_issued()
    archive.put(issued[PAST].isel(time=0), "one_map.nc")
    assert "has no variable over time" in archive.read()[Run("one_map.nc", "", "")].reason
