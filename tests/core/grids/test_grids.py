import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from ice.core import months
from ice.core.grids.polar import NORTH, SOUTH, hemisphere_of
from ice.core.grids.regrid import CoverageError, bilinear, standard_order, wrap
from ice.core.grids.space import Grid


@pytest.mark.parametrize(("hemisphere", "prefix"), [(NORTH, "ancillary/psn25"), (SOUTH, "antarctic/ancillary/pss25")])
def test_the_polar_grids_match_nsidc(real_data, hemisphere, prefix):
    def ancillary(name):
        return np.fromfile(real_data / f"seaice/{prefix}{name}_v3.dat", "<i4").reshape(hemisphere.shape)

    grid = hemisphere.grid()
    assert hemisphere_of(grid) == hemisphere_of(grid.cell_area) == hemisphere
    np.testing.assert_allclose(grid.cell_area, ancillary("area") / 1000, rtol=1e-4)
    np.testing.assert_allclose(grid.lat, ancillary("lats") / 1e5, atol=1e-3)
    np.testing.assert_allclose(wrap(grid.lon - ancillary("lons") / 1e5), 0, atol=1e-3)


@settings(derandomize=True)
@given(st.integers(1700, 2200), st.integers(1, 12))
def test_months_convert_both_ways(year, month):
    number = months.number(year, month)
    assert months.label(number) == f"{year}-{month:02d}" == str(months.to_times(number))[:7]
    assert months.from_times(np.datetime64(f"{year}-{month:02d}-28T23:59")) == number


@settings(derandomize=True)
@given(st.integers(1700, 2200), st.integers(1, 12), st.integers(-200, 200))
def test_adding_months_agrees_with_pandas(year, month, lead):
    later, expected = months.number(year, month) + lead, pd.Period(year=year, month=month, freq="M") + lead
    assert (months.label(later), months.calendar(later)) == (str(expected), expected.month)
    assert months.parse(str(expected)) == later
    assert later in months.of_years((expected.year, expected.year))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(5, 30), st.integers(4, 40), st.floats(-360, 0), st.booleans(), st.booleans())
def test_any_layout_of_a_global_grid_gives_scipys_answer(rows, columns, west, descending, closed):
    random = np.random.default_rng(rows)
    lat, lon = (np.arange(rows) + 0.5) * 180 / rows - 90, west + np.arange(columns + 1) * 360 / columns
    values = random.normal(size=(rows, columns))[:, [*range(columns), 0]]
    to_lat, to_lon = np.append(random.uniform(-90, 90, 50), [-90, 90]), random.uniform(-180, 360, 52)
    expected = RegularGridInterpolator((lat, lon), values)((to_lat.clip(lat[0], lat[-1]), west + (to_lon - west) % 360))

    kept = np.s_[:: -1 if descending else 1], np.s_[: None if closed else -1]
    lat, lon, values = lat[kept[0]], lon[kept[1]], values[kept]
    up, east = standard_order(lat, lon)
    matrix = bilinear(lat[up], wrap(lon)[east], to_lat, to_lon)
    np.testing.assert_allclose(matrix @ values[np.ix_(up, east)].ravel(), expected, atol=1e-3)


def test_a_regional_grid_may_cross_greenwich_but_is_not_extrapolated():
    lat, lon = np.array([50.0, 60, 70]), np.array([0.0, 10, 340, 350])
    values = np.tile([0.0, 10, -20, -10], 3)
    np.testing.assert_allclose(bilinear(lat, lon, np.array([55, 55]), np.array([-3, 7])) @ values, [-3, 7])
    with pytest.raises(CoverageError, match="longitudes"):
        bilinear(lat, lon, np.array([55]), np.array([20]))
    with pytest.raises(CoverageError, match="latitudes"):
        bilinear(lat, lon, np.array([80]), np.array([0]))


def test_area_and_greenland_weights():
    grid = Grid(np.linspace(-90, 90, 73), np.arange(144) * 2.5)
    lat, lon = (axis.ravel() for axis in np.meshgrid(grid.lat, grid.lon, indexing="ij"))
    assert grid.area_weights() @ np.sin(np.deg2rad(lat)) ** 2 == pytest.approx(1 / 3, abs=1e-3)
    inside = grid.greenland_weights() > 0
    assert (lat[inside].min(), lat[inside].max(), lon[inside].min(), lon[inside].max()) == (60, 85, 300, 340)
