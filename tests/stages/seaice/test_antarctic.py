"""The commands in the Antarctic, and their refusal to mix it with the Arctic."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.grids.polar import NORTH, SOUTH, hemisphere_of
from ice.sources.regional_index import ARCTIC_SEAS
from ice.synthetic.era5 import generate_era5
from tests.series_files import workbook

JOB = {"forecasters": ["damped_persistence"], "leads": 1}


@pytest.fixture(scope="module")
def southern(generated_record):
    """The generated record half a year on, on the same axes in the southern projection."""
    record = generated_record.roll(time=6).drop_vars("pole_hole")
    return record.assign(siconc=record.siconc.fillna(100)).assign_attrs(crs=SOUTH.crs)


def test_a_southern_run_is_placed_in_the_south_and_never_speaks_of_the_arctic(seaice_file, ice, southern):
    settings = seaice_file(record=southern, **JOB)
    output, said = settings.parent / "out", ""
    for command in ("run", "outlook"):
        status, printed, logged = ice("seaice", command, settings)
        assert status == 0, logged
        said += printed + logged
    assert pd.read_csv(output / "outlook/outlook.csv").region.tolist() == ["pan-Antarctic"]
    for path in (*output.glob("forecasts/*.nc"), output / "outlook/fields.nc"):
        with xr.open_dataset(path) as data:
            assert hemisphere_of(data) == SOUTH
            assert data.lat.max() < 0
            said += str([data.attrs, *(one.attrs for one in data.variables.values())])
    for path in (*output.rglob("*.html"), *output.rglob("*.csv")):
        said += re.sub(r"base64,[^\"']*", "", path.read_text())
    assert not re.findall(r".{0,40}\barctic.{0,40}", said, re.IGNORECASE)

    northern = seaice_file("north", split=None, **JOB)
    shutil.copytree(output / "models", northern.parent / "out/models")
    ice("seaice", "prepare", northern)
    error = ice("seaice", "forecast", northern)[2]
    assert re.search(r"models/damped_persistence: is of the Antarctic, but .*north/siconc.nc is of the Arctic", error)


def write_workbook(path):
    extent = pd.DataFrame(2.0, pd.date_range("2005-01-01", periods=3), ARCTIC_SEAS)
    path.write_bytes(workbook(extent, extent))


def write_era5(path):
    generate_era5(np.array(["2005-01-01"], "datetime64[ns]"), 10)[["t2m"]].to_netcdf(path)


NORTHERN_INPUTS = {
    "extent_index=index.csv": lambda path: path.write_text("year,mo,region,extent\n2005,6,N,11"),
    "daily_index=days.csv": lambda path: path.write_text("year,month,day,extent\n2005,9,1,5.5"),
    "regional_index=seas.xlsx": write_workbook,
    "volume=piomas.txt": lambda path: path.write_text("2005" + " 20" * 12),
    "regions=mask.bin": lambda path: np.ones(NORTH.shape, "u1").tofile(path),
    "era5=era5.nc": write_era5,
    "predictors=own.nc": write_era5,
}


@pytest.mark.parametrize("setting", NORTHERN_INPUTS)
def test_a_northern_input_is_refused_beside_southern_maps(seaice_file, ice, southern, tmp_path, setting):
    key, name = setting.split("=")
    NORTHERN_INPUTS[setting](tmp_path / name)
    settings = seaice_file(record=southern.sel(time="2005"), **JOB)
    status, _, error = ice("seaice", "outlook", settings, f"data.{key}={tmp_path / name}")
    assert status == 2
    assert re.search(rf"{name}: (is of the Arctic, but|does not cover the Antarctic, where) .*siconc.nc is", error)


def test_the_real_southern_days_give_an_outlook_without_maps(real_data, tmp_path, ice):
    days = real_data / "seaice/daily_index/S_seaice_extent_daily_v3.0.csv"
    settings = tmp_path / "s.yaml"
    settings.write_text(f"output: out\ndata: {{daily_index: {days}}}\noutlook: {{start: 2010-08, years: 2009}}")
    assert ice("seaice", "outlook", settings)[0] == 0
    (forecast,) = pd.read_csv(tmp_path / "out/outlook/outlook.csv").itertuples()
    assert (forecast.region, forecast.extent) == ("pan-Antarctic", pytest.approx(18.8, abs=0.7))
    error = ice("seaice", "outlook", settings, "data.hemisphere=north")[2]
    assert f"data.hemisphere: is of the Arctic, but {days} is of the Antarctic" in error
