"""ERA5 that was downloaded twice, converted, averaged, renamed or partly lost."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.sources import era5
from ice.sources.era5.predictors import by_month
from ice.synthetic.era5 import generate_era5

MONTHS = pd.date_range("2001-06", periods=2, freq="MS")
AMOUNTS = ["ssrd", "strd", "tp", "sf"]
X, Y = NORTH.x[::16], NORTH.y[::16]


def monthly(times=MONTHS):
    return generate_era5(times.values, 10).sel(latitude=slice(90, 30))


def finer(frequency, share=24):
    """Each month's mean at every step, with a day's accumulation divided by `share`."""
    times = pd.date_range("2001-06", "2001-08", freq=frequency, inclusive="left")
    return scaled(monthly().reindex(valid_time=times, method="ffill"), 1 / share)


def scaled(data, factor, radiation=None, water=None, **attrs):
    for name, units in zip(AMOUNTS, (radiation, radiation, water, water), strict=True):
        data[name] = (data[name] * factor).assign_attrs(units=units or data[name].units, **attrs)
    return data


def read(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        data.to_netcdf(folder / f"{name}.nc")
    found = by_month(era5.scan_files(sorted(folder.iterdir()), folder.with_name("scratch")))
    ocean = np.ones((Y.size, X.size), bool)
    return {(month, name): values for month, own in found.items() for name, values in own.read(X, Y, ocean)}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return read(tmp_path_factory.mktemp("issued"), a=monthly())


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key, values in found.items():
        np.testing.assert_allclose(values, expected[key], rtol=1e-4, err_msg=str(key))


def by_hour_of_day():
    data = finer("6h")
    data = data.sel(valid_time=data.valid_time.dt.day == 1)
    return data.assign(t2m=data.t2m + np.cos(data.valid_time.dt.hour * np.pi / 12))


def started_the_evening_before():
    """As cfgrib gives monthly accumulations."""
    starts = ("valid_time", MONTHS - pd.Timedelta(hours=6))
    return monthly().assign_coords(time=starts).swap_dims(valid_time="time")


def merged():
    """The Data Store's two files, whose months are dated six hours apart."""
    later = monthly()[AMOUNTS].assign_coords(valid_time=MONTHS + pd.Timedelta(hours=6))
    return xr.merge([monthly().drop_vars(AMOUNTS), later], join="outer")


DAYS = xr.DataArray([30, 31], dims="valid_time")
FORMS = {
    "mean of hours": lambda: finer("6h").resample(valid_time="MS").mean(),
    "daily means": lambda: finer("D"),
    "daily sums": lambda: finer("D", share=1),
    "monthly sums": lambda: scaled(monthly(), DAYS, cell_methods="valid_time: sum"),
    "per month": lambda: scaled(monthly(), DAYS, "J m-2 month-1", "m/month"),
    "per hour": lambda: scaled(monthly(), 1 / 24, "J m**-2/hour", "m of water equivalent/hour"),
    "fluxes": lambda: scaled(monthly(), 1 / 86_400, "W m**-2", "m s-1"),
    "mJ and mm": lambda: scaled(monthly(), 1000, "mJ m-2", "mm"),
    "Celsius": lambda: monthly().assign(t2m=lambda data: (data.t2m - 273.15).assign_attrs(units="degC")),
    "by hour of day": by_hour_of_day,
    "merged": merged,
    "cfgrib": started_the_evening_before,
    "NCAR": lambda: scaled(monthly(), 1, "W m**-2 s").rename(t2m="VAR_2T", d2m="VAR_2D", sst="SSTK", ssrd="SSRD"),
    "cdo": lambda: monthly().drop_attrs().rename(t2m="2t", si10="10si", sp="var134", tp="var228", sst="var34"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_months(tmp_path, expected, form):
    assert_same(read(tmp_path, a=FORMS[form]()), expected)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_zip_under_any_name_beside_a_zarr_store_and_a_single_map(tmp_path, expected):
    data, folder = monthly(), tmp_path / "era5"
    data[AMOUNTS].isel(valid_time=[0]).to_zarr(folder / "june.zarr")
    with zipfile.ZipFile(folder / "download.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("avgua.nc", bytes(data.drop_vars(AMOUNTS).to_netcdf(engine="netcdf4")))
    assert_same(read(folder, july=data[AMOUNTS].isel(valid_time=1)), expected)
    (folder / "download.nc").write_bytes((folder / "download.nc").read_bytes()[:-200])
    with pytest.raises(InputError, match=r"download\.nc: is a truncated zip"):
        read(folder)


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_final_download_beats_a_preliminary_one_and_two_finals_must_agree(tmp_path, expected, first):
    early = monthly().assign_coords(expver=("valid_time", ["0001", "0005"]))
    early["t2m"][1] += 2
    assert_same(read(tmp_path, **{first: early}, m=monthly()), expected)
    with pytest.raises(InputError, match=r"holds t2m in 2001-07, and .* holds different values"):
        read(tmp_path, **{first: early.drop_vars("expver")})


def test_wind_is_of_one_kind_throughout(tmp_path, expected):
    def components(data):
        return xr.Dataset({"u10": 0.6 * data.si10, "v10": 0.8 * data.si10})

    june = monthly()[["si10"]].isel(valid_time=[0])
    with pytest.raises(InputError, match=r"u10 and v10.*si10.*different products"):
        read(tmp_path, a=june, b=components(monthly().isel(valid_time=[1])))
    hourly = components(finer("6h").sel(valid_time="2001-07"))
    assert_same(read(tmp_path, b=hourly), {key: own for key, own in expected.items() if key[1] == "sfcWind"})


def with_a_lost_day():
    data = finer("D")
    data["t2m"][40] = 0
    return data


def first_hours():
    data = monthly().assign_coords(expver=("valid_time", ["0001"] * 2))
    return data.assign(t2m=data.t2m.assign_attrs(GRIB_stepType="instant"))


REFUSALS = {
    r"implausible magnitude.*'J m\*\*-2/month'": lambda: scaled(monthly(), 30),
    "implausible magnitude for downward shortwave": lambda: scaled(monthly(), 1 / 24 / 86_400, "W m-2")[["ssrd"]],
    "implausible magnitude for precipitation": lambda: scaled(monthly(), 5)[["tp"]].assign(sf=lambda data: data.tp / 4),
    "implausible magnitude for air temperature": lambda: monthly().assign(t2m=lambda data: data.t2m - 273.15),
    "implausible magnitude for dew point": lambda: monthly().assign(d2m=lambda data: data.d2m - 273.15),
    "annual steps": lambda: monthly(pd.date_range("2001", periods=3, freq="YS")),
    "seasonal steps": lambda: monthly(pd.date_range("2001-03", periods=3, freq="QS-DEC")),
    "do not sample the whole day": lambda: finer("6h").where(lambda data: data.valid_time.dt.hour > 0, drop=True),
    "the maximum of t2m": lambda: finer("D").assign(
        t2m=lambda data: data.t2m.assign_attrs(cell_methods="time: maximum")
    ),
    "an hour or a day": lambda: finer("D")[["sf"]],
    "zero everywhere": with_a_lost_day,
    "one hour of each month": first_hours,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_doubtful_files_are_refused(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, a=REFUSALS[message]())


def test_every_september_is_monthly(tmp_path):
    found = read(tmp_path, a=monthly(pd.date_range("2001-09", periods=3, freq="12MS"))[["t2m"]])
    assert [month % 12 for month, _ in found] == [8, 8, 8]


def test_what_gives_nothing_is_named(tmp_path, caplog):
    data = monthly()
    found = read(
        tmp_path, a=finer("D")[["t2m"]].isel(valid_time=slice(59)), b=data[["tp"]], c=data[["sp"]].rename(sp="z")
    )
    assert list(found) == [(2001 * 12 + 5, "tas")]
    for words in ("t2m has too few days for a mean of 2001-07", "tp in b.nc is not used", "z in c.nc is not used"):
        assert words in caplog.text
