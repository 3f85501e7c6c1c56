"""Generated ERA5 and concentration, put through cdo and xarray, give the original's result or a true refusal."""

import functools
import itertools
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.sources import era5
from ice.sources.concentration import scan_concentration
from ice.sources.era5.predictors import by_month
from ice.synthetic.era5 import generate_era5
from ice.synthetic.seaice import generate_days, generate_record

pytestmark = pytest.mark.skipif(not shutil.which("cdo"), reason="cdo is not installed")

X, Y = NORTH.x[100:200:8], NORTH.y[180:280:8]  # north of 70°N
AMOUNTS = ["ssrd", "strd", "tp", "sf"]


def hourly_era5(first, last):
    """Its weather follows the hour, so that a mean which favours part of the day is wrong."""
    data = generate_era5(pd.date_range(first, last, freq="h", inclusive="left").values, 10).sel(latitude=slice(90, 50))
    for name in AMOUNTS:
        data[name] = (data[name] / 24 * (1 + np.cos(data.valid_time.dt.hour * np.pi / 12) / 2)).astype("f4")
        data[name].attrs = {"units": "J m**-2" if name.endswith("rd") else "m", "GRIB_stepType": "accum"}
    return data


def with_axes_named(data):
    data.latitude.attrs["units"], data.longitude.attrs["units"] = "degrees_north", "degrees_east"
    return data


SOURCES = {
    "hourly ERA5": lambda: with_axes_named(hourly_era5("2001-06", "2001-09")),
    "monthly ERA5": lambda: with_axes_named(generate_era5(pd.date_range("2001-03", "2001-11", freq="MS").values, 5)),
    "daily NSIDC": lambda: generate_days("2017-06-01", "2017-07-31"),
    "own monthly": lambda: generate_record((2001, 2002), coarsen=16),
}


def read(source, paths):
    """Every map that the files give, by month and variable."""
    if "ERA5" in source:
        found = by_month([field for path in paths for field in era5.scan_file(path)])
        ocean = np.ones((Y.size, X.size), bool)
        return {(month, name): values for month, own in found.items() for name, values in own.read(X, Y, ocean)}
    maps = {month: own.month_map() for month, own in scan_concentration(paths).items()}
    return {
        (month, name): values.astype(float)
        for month, own in maps.items()
        if own and own.whole
        for name, values in vars(own.ice).items()
    }


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Gives a source's folder, which holds its whole file and its two halves, and its result."""

    @functools.cache
    def make(source):
        folder, data = tmp_path_factory.mktemp("original"), SOURCES[source]()
        time = "valid_time" if "ERA5" in source else "time"
        data[time].encoding = {"units": "hours since 1970-01-01", "dtype": "f8"}
        half = data.sizes[time] // 2
        for name, steps in {"whole": slice(None), "early": slice(half), "late": slice(half, None)}.items():
            data.isel({time: steps}).to_netcdf(folder / f"{name}.nc")
        return folder, read(source, [folder / "whole.nc"])

    return make


def worked_on(folder, operation, target):
    if operation == "xarray":
        xr.load_dataset(folder / "whole.nc").drop_encoding().to_netcdf(target)
        return target
    inputs = ["late.nc", "early.nc"] if operation == "mergetime" else ["whole.nc"]
    subprocess.run(["cdo", "-s", *operation.split(), *inputs, target], cwd=folder, check=True, capture_output=True)
    return target


ANY_SOURCE = ("mergetime", "monmean", "-f nc copy", "xarray")
AMOUNTS_ALONE = f"-selname,{','.join(AMOUNTS)}"


@pytest.mark.parametrize(
    ("source", "operation"),
    [
        *itertools.product(SOURCES, ANY_SOURCE),
        *itertools.product(("hourly ERA5", "monthly ERA5"), ("sellonlatbox,0,360,60,90", "remapbil,r72x37")),
        *itertools.product(("daily NSIDC", "own monthly"), ("daysum",)),
    ],
)
def test_the_result_is_the_originals(originals, tmp_path, source, operation):
    folder, expected = originals(source)
    found = read(source, [worked_on(folder, operation, tmp_path / "a.nc")])
    assert found.keys() == expected.keys()
    for key, values in found.items():
        np.testing.assert_allclose(values, expected[key], rtol=2e-3 if "remap" in operation else 1e-5, err_msg=str(key))


@pytest.mark.parametrize("operation", ["daysum", "daymean", "monsum", "monmean -daysum", "daysum -selhour,0,6,12,18"])
def test_accumulations_keep_their_rate(originals, tmp_path, operation):
    folder, expected = originals("hourly ERA5")
    found = read("ERA5", [worked_on(folder, f"{operation} {AMOUNTS_ALONE}", tmp_path / "a.nc")])
    assert len(found) == 3 * 4
    for key, values in found.items():
        np.testing.assert_allclose(values, expected[key], rtol=1e-5, err_msg=str(key))


def test_a_cut_out_and_part_of_a_month(originals, tmp_path):
    folder, expected = originals("daily NSIDC")
    found = read("NSIDC", [worked_on(folder, "selindexbox,91,210,171,290", tmp_path / "a.nc")])
    assert found.keys() == expected.keys()
    for key, values in found.items():
        np.testing.assert_array_equal(values, expected[key][170:290, 90:210])
    for first, last in (("06-01", "07-29"), ("07-01", "07-21")):
        path = worked_on(folder, f"monmean -seldate,2017-{first},2017-{last}", tmp_path / f"{last}.nc")
        july = scan_concentration([path])[2017 * 12 + 6].month_map()
        assert (july.whole, str(july.last_day)) == (False, f"2017-{last}")


@pytest.mark.parametrize("source", ["NSIDC", "ERA5"])
def test_the_mean_of_a_months_first_step_is_no_month(tmp_path, source):
    if source == "NSIDC":
        data = generate_days("2017-06-01", "2017-09-01").isel(y=slice(220, 250), x=slice(140, 170))
    else:
        data = with_axes_named(hourly_era5("2001-06", "2001-09-01T01")[["t2m"]])
    data.to_netcdf(tmp_path / "whole.nc")
    found = read(source, [worked_on(tmp_path, "monmean", tmp_path / "a.nc")])
    assert {month % 12 for month, _ in found} == {5, 6, 7}


@pytest.mark.parametrize(
    ("source", "operation", "cause"),
    [
        *itertools.product(SOURCES, ("seasmean", "yearmean"), ["has (seasonal|annual) steps"]),
        *itertools.product(("hourly ERA5", "monthly ERA5"), ["daysum"], ["holds the sum of sp over time"]),
        ("daily NSIDC", "remapbil,r72x37", "latitude-longitude grid"),
        ("daily NSIDC", "monmax", "holds the maximum of F17_ICECON"),
        ("daily NSIDC", "selindexbox,1,200,1,300", "land cannot be told from missing data"),
    ],
)
def test_the_refusal_is_true(originals, tmp_path, source, operation, cause):
    path = worked_on(originals(source)[0], operation, tmp_path / "a.nc")
    with pytest.raises(InputError, match=cause):
        read(source, [path])
