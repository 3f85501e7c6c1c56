import numpy as np
import pytest

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.sources.forecast_file import open_forecasts


@pytest.fixture
def forecasts(generated_record):
    return generated_record[["siconc"]].isel(time=slice(3)).expand_dims(lead=[1], axis=1)


@pytest.fixture
def cube(forecasts):
    grid = NORTH.grid(forecasts.x.values, forecasts.y.values).assign_coords(time=forecasts.time)
    return grid.assign(extent=("time", [14.0, 15.0, 15.0]))


def test_a_code_is_no_extent(tmp_path, forecasts, cube):
    forecasts.assign(extent=(("time", "lead"), [[13.5], [-9999], [9999]])).to_netcdf(tmp_path / "a.nc")
    with open_forecasts(tmp_path / "a.nc", cube) as found:
        np.testing.assert_array_equal(found.extent[:, 0], [13.5, np.nan, np.nan])


def test_southern_forecasts_are_refused_beside_a_northern_cube(tmp_path, forecasts, cube):
    forecasts.assign_attrs(crs="EPSG:3412").to_netcdf(tmp_path / "maps.nc")
    forecasts.assign(extent=(("time", "lead"), [[5.0], [3], [4]]))[["extent"]].to_netcdf(tmp_path / "extent.nc")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="is of the Antarctic, but the cube"), open_forecasts(path, cube):
            pass


def test_a_fraction_must_say_that_it_is_one(tmp_path, forecasts, cube):
    for name, units in {"a": "1", "b": "%"}.items():
        forecasts.assign(siconc=(forecasts.siconc / 100).assign_attrs(units=units)).to_netcdf(tmp_path / f"{name}.nc")
    with open_forecasts(tmp_path / "a.nc", cube) as found:
        assert found.to_percent == 100
    with pytest.raises(InputError, match="as if it were a fraction"), open_forecasts(tmp_path / "b.nc", cube):
        pass
