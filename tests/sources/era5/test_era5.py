import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.settings import SeaIceSettings
from ice.sources import era5
from ice.sources.era5.predictors import by_month, specific_humidity
from ice.stages import seaice
from ice.stages.seaice import inputs as seaice_inputs
from ice.synthetic.era5 import field, generate_era5

TIMES = pd.date_range("2001-01", periods=3, freq="MS").values
ACCUMULATED = ["ssrd", "strd", "tp", "sf"]
PREDICTORS = ["ps", "sfcWind", "huss", "tas", "rsds", "rlds", "prra", "prsn", "tos"]


def new_store(data, folder):
    data.drop_vars(ACCUMULATED).to_netcdf(folder / "avgua.nc")
    data[ACCUMULATED].assign_coords(valid_time=TIMES + np.timedelta64(6, "h")).to_netcdf(folder / "avgad.nc")


def old_store(data, folder):
    data = data.rename(valid_time="time").assign_coords(longitude=data.longitude % 360).sortby("longitude")
    final = data.time < TIMES[2]
    both = xr.concat(
        [data.where(final), (data * xr.where(final, 1.01, 1)).where(data.time > TIMES[0])],
        pd.Index([1, 5], name="expver"),
    )
    packed = {
        name: {
            "dtype": "int16",
            "_FillValue": -32767,
            "add_offset": float(own.mean()),
            "scale_factor": float(own.max() - own.min()) / 30_000,
        }
        for name, own in both.items()
    }
    both.transpose("time", "expver", ...).to_netcdf(folder / "download.nc", encoding=packed, format="NETCDF3_64BIT")


def rates_by_month_and_variable(data, folder):
    rates = {
        "avg_sdswrf": data.ssrd,
        "avg_sdlwrf": data.strd,
        "avg_tprate": data.tp * 1000,
        "avg_tsrwe": data.sf * 1000,
    }
    data = data.assign({name: values / 86_400 for name, values in rates.items()})
    humidity = specific_humidity(data.d2m, data.sp) * xr.DataArray([0.5, 1], {"pressure_level": [850, 1000]})
    for name, values in data.assign(q=humidity).drop_vars([*ACCUMULATED, "d2m"]).items():
        for step in range(3):
            values.isel(valid_time=[step]).to_netcdf(folder / f"{name}{step}.nc")


def twice_a_day(data, folder):
    """The wind turns round at each step, so the speed of its mean is nothing. The files overlap and split months."""
    data = data.reindex(valid_time=pd.date_range("2001-01-01", "2001-03-31T12", freq="12h"), method="ffill")
    turn = xr.DataArray((-1.0) ** np.arange(180), dims="valid_time")
    data = data.assign(
        **{name: data[name] / 24 for name in ACCUMULATED}, u10=0.6 * turn * data.si10, v10=0.8 * turn * data.si10
    )
    for first in range(0, 180, 50):
        data.drop_vars("si10").isel(valid_time=slice(first, first + 55)).to_netcdf(folder / f"{first}.nc")


def grib(data, folder):
    eccodes = pytest.importorskip("eccodes")
    codes = {"sp": 134, "si10": 207, "d2m": 168, "t2m": 167, "ssrd": 169, "strd": 175, "tp": 228, "sf": 144, "sst": 34}
    grid = {"Ni": 180, "Nj": 32, "iDirectionIncrementInDegrees": 2, "jDirectionIncrementInDegrees": 2}
    corners = {"latitudeOfFirst": 90, "latitudeOfLast": 28, "longitudeOfFirst": -180, "longitudeOfLast": 178}
    with (folder / "era5.grib").open("wb") as file:
        for step in range(3):
            for name, code in codes.items():
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                keys = grid | {f"{key}GridPointInDegrees": value for key, value in corners.items()}
                keys |= {
                    "paramId": code,
                    "dataDate": 20010101 + 100 * step,
                    "bitmapPresent": 1,
                    "missingValue": -1,
                    "bitsPerValue": 24,
                }
                for key, value in keys.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, data[name][step].fillna(-1).values.astype(float).ravel())
                eccodes.codes_write(message, file)
                eccodes.codes_release(message)


def cube_from(seaice_file, generated_record, write, data):
    path = seaice_file(record=generated_record.isel(time=slice(4)), data={"concentration": "siconc.nc", "era5": "era5"})
    (path.parent / "era5").mkdir()
    write(data, path.parent / "era5")
    return xr.open_zarr(seaice.prepare(SeaIceSettings.load(path))).load()


@pytest.mark.parametrize("write", [new_store, old_store, rates_by_month_and_variable, twice_a_day, grib])
def test_every_layout_gives_the_analytic_fields(seaice_file, generated_record, write):
    cube = cube_from(seaice_file, generated_record, write, generate_era5(TIMES))
    assert cube[PREDICTORS].isel(time=3).to_dataarray().isnull().all()
    cube = cube.isel(time=slice(3))

    def known(name):
        return field(name, cube.lat, cube.lon, cube.time.dt.month).transpose("time", "y", "x")

    expected = {
        "ps": known("sp"),
        "sfcWind": known("si10"),
        "huss": specific_humidity(known("d2m"), known("sp")),
        "tas": known("t2m"),
        "rsds": known("ssrd") / 86_400,
        "rlds": known("strd") / 86_400,
        "prra": (known("tp") - known("sf")) / 86.4,
        "prsn": known("sf") / 86.4,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(cube[name], values, atol=1e-3 * np.ptp(values.values), err_msg=name)
    np.testing.assert_allclose(cube.tos, known("sst").where(cube.ocean), atol=0.3)  # under ERA5's land too
    arctic = cube.tas.weighted(cube.cell_area * (cube.lat >= 60)).mean(["y", "x"])
    np.testing.assert_allclose(cube.tas_mean, arctic, rtol=1e-6)


def test_processes_build_the_same_cube_as_threads(seaice_file, generated_record, monkeypatch, tmp_path):
    expected = cube_from(seaice_file, generated_record, new_store, generate_era5(TIMES))
    monkeypatch.setattr(seaice_inputs, "HEAVY_BYTES", 0)
    settings = SeaIceSettings.load(tmp_path / "job/settings.yaml", [f"output={tmp_path / 'again'}"])
    xr.testing.assert_identical(xr.open_zarr(seaice.prepare(settings)).load(), expected)


def test_humidity_is_that_of_the_tables():
    assert specific_humidity(293.15, 101_325) == pytest.approx(0.01447, rel=2e-3)  # saturated at 20 °C


def test_part_of_a_month_is_no_monthly_mean(tmp_path):
    generate_era5(pd.date_range("2001-01-01", "2001-02-10", freq="D").values, 10).t2m.to_netcdf(tmp_path / "a.nc")
    assert list(by_month(era5.scan_file(tmp_path / "a.nc"))) == [2001 * 12]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.sel(latitude=slice(80, None)), "does not cover the Arctic"),
        (lambda data: data.sel(longitude=slice(-90, 90)), "does not cover the Arctic"),
        (lambda data: data.assign(strd=data.strd * 24), "implausible magnitude for downward longwave"),
        (lambda data: data.assign(t2m=data.t2m.where(data.latitude < 70)), "has missing values of t2m in 2001-0"),
    ],
)
def test_bad_fields_are_refused(seaice_file, generated_record, change, message):
    with pytest.raises(InputError, match=message):
        cube_from(seaice_file, generated_record, new_store, change(generate_era5(TIMES)))


def test_real_downloads_are_read_as_xarray_reads_them_and_are_not_arctic(real_data):
    for path in (real_data / "seaice/formats").glob("era5*/*"):
        fields = era5.scan_file(path)
        with pytest.raises(InputError, match="does not cover the Arctic"):
            by_month(fields)
        for one in fields:
            found = np.array(list(one.read(range(len(one.times)))))
            if path.suffix == ".grib":
                assert (one.name, found.shape, round(found.mean())) == ("t2m", (1, 121, 201), 279)
                continue
            expected = xr.load_dataset(path)[one.name]
            if "expver" in expected.dims:
                expected = expected.sel(expver=1).fillna(expected.sel(expver=5))
            expected = expected.assign_coords(longitude=expected.longitude % 360).sortby(["latitude", "longitude"])
            np.testing.assert_allclose(found, expected, rtol=1e-6)
