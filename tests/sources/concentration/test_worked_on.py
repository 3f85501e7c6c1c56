"""Concentration that was cut, converted, averaged, spliced or partly lost."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.sources.concentration import products, scan_concentration, scan_file
from ice.synthetic.seaice import generate_days

PACK = 200, 120  # a cell
JUNE = 40 + 0.4 * 29  # its mean


@pytest.fixture
def june():
    return generate_days("2017-06-01", "2017-06-30")


def read(folder, note=print, **files):
    for name, data in files.items():
        data.to_netcdf(folder / f"{name}.nc")
    return [source.month_map(note) for source in scan_concentration(sorted(folder.iterdir())).values()]


def unpacked(data):
    return xr.decode_cf(data).drop_encoding()


def in_percent(data, units="%"):
    return data.assign(F17_ICECON=(unpacked(data).F17_ICECON * 100).assign_attrs(units=units))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.rename(F17_ICECON="ICECON"),
        lambda data: data.transpose("x", "time", "y").sortby("y"),
        lambda data: data.assign_coords({name: (data[name] / 1000).assign_attrs(units="km") for name in "xy"}),
        lambda data: unpacked(data).resample(time="MS").mean(),
        lambda data: unpacked(data).resample(time="ME").mean(),
        lambda data: unpacked(data).pipe(lambda own: own.assign(F17_ICECON=own.F17_ICECON.where(own.F17_ICECON <= 1))),
        in_percent,
    ],
    ids=["AMSR2", "turned", "km", "month start", "month end", "flags masked", "percent"],
)
def test_any_form_gives_the_same_month(tmp_path, june, change):
    (found,) = read(tmp_path, ice_201706=change(june))
    assert found.ice.siconc[PACK] == pytest.approx(JUNE)
    assert (found.ice.land.sum(), found.ice.pole_hole.sum(), found.whole) == (68_264, 4, True)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_cut_out_in_a_zarr_store(tmp_path, june, zarr_format):
    xr.decode_cf(june).isel(y=slice(190, 300), x=slice(20, 160)).to_zarr(tmp_path / "a.zarr", zarr_format=zarr_format)
    (found,) = read(tmp_path)
    assert found.ice.siconc[10, 100] == pytest.approx(JUNE)
    assert np.argwhere(found.ice.pole_hole)[0].tolist() == [43, 133]
    np.testing.assert_array_equal(scan_file(tmp_path / "a.zarr")[0].x, NORTH.x[20:160])


@pytest.mark.parametrize(("last", "whole"), [(20, False), (29, False), (30, True)])
def test_the_last_month_needs_its_last_day(tmp_path, june, last, whole):
    (found,) = read(tmp_path, a=june.isel(time=slice(last)))
    assert (found.last_day, found.whole, found.product) == (datetime.date(2017, 6, last), whole, "NSIDC-0051 v2")


@pytest.mark.parametrize("region", [{}, {"y": slice(180, 200), "x": slice(100, 120)}], ids=["Arctic", "one sea"])
def test_a_day_without_ice_is_lost(tmp_path, june, region):
    june = june.isel(region)
    june.F17_ICECON[[4, 25]] = june.F17_ICECON[[4, 25]].where(lambda codes: codes > 250, 0)
    notes = []
    (found,) = read(tmp_path, notes.append, a=june)
    assert (np.nanmax(found.ice.siconc), found.source) == (pytest.approx(JUNE), "NSIDC-0051, 28 days")
    assert ["a.nc: has no ice" in note for note in notes] == [True, True]


def test_a_sea_may_be_free_of_ice_but_the_arctic_not(tmp_path, june):
    assert read(tmp_path, a=june.isel(y=slice(140, 170), x=slice(140, 170)))[0].ice.siconc.max() == 0
    (tmp_path / "a.nc").unlink()
    month, notes = june.isel(time=[0]), []
    month.F17_ICECON[:] = month.F17_ICECON.where(lambda codes: codes > 250, 0)
    assert read(tmp_path, notes.append, a_201706=month) == [None]
    assert "a_201706.nc: has no ice at all" in notes[0]


def test_a_copy_counts_once_and_a_later_version_wins(tmp_path, june):
    (found,) = read(tmp_path, a=june, b=in_percent(june.isel(time=slice(3))))
    assert found.ice.siconc[PACK] == pytest.approx(JUNE)
    other = june.isel(time=slice(2)).copy(deep=True)
    other.F17_ICECON[:, *PACK] = 0
    assert read(tmp_path, b=other.assign_attrs(product_version="v1.1"))[0].ice.siconc[PACK] == pytest.approx(JUNE)
    with pytest.raises(InputError, match=r"a\.nc: holds 2017-06-01, and .*b\.nc holds different values"):
        read(tmp_path, b=other)


@pytest.mark.parametrize(
    ("one", "other", "joined"),
    [
        ("NSIDC-0051 v1.1", "NSIDC-0081 v2", True),
        ("NSIDC-0051 v2", "NSIDC-0803 v2", True),
        ("G02202 v6", "G10016 v4", True),
        ("OSI-450-A1 v3.1", "OSI-438 v3", True),
        ("NSIDC-0051 v2", "NSIDC-0079 v4", False),
        ("NSIDC-0079 v3.1", "NSIDC-0079 v4", False),
        ("G02202 v4", "G02202 v6", False),
        ("G02202 v5", "G10016 v4", False),
        ("G02202 v6", "NSIDC-0081 v2", False),
        ("OSI-450 v2", "OSI-430-A v3", False),
    ],
)
def test_which_products_continue_each_other(one, other, joined):
    assert products.are_intercalibrated(one, other) is products.are_intercalibrated(other, one) is joined


def test_two_versions_are_not_spliced(tmp_path, write_cdr):
    write_cdr(tmp_path / "sic_psn25_202408_F17_v05r00.nc", "2024-08")
    write_cdr(tmp_path / "sic_psn25_202409_F17_v06r00.nc", "2024-09")
    with pytest.raises(InputError, match=r"is G02202 v6, but .* is G02202 v5"):
        read(tmp_path)


def dated(data, frequency, periods=3):
    return data.isel(time=slice(periods)).assign_coords(time=pd.date_range("2015-12", periods=periods, freq=frequency))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda data: unpacked(data).pipe(lambda own: own.assign(F17_ICECON=own.F17_ICECON.assign_attrs(units="%"))),
            "fraction",
        ),
        (lambda data: in_percent(data, "1"), "above 100%"),
        (lambda data: dated(data, "YS"), "annual steps"),
        (lambda data: dated(data, "QS-DEC"), "seasonal steps"),
        (lambda data: data.coarsen(x=2, y=2).max(), "not on NSIDC's northern 25 km grid"),
        (lambda data: data.isel(x=slice(50)).drop_vars(["x", "y"]), "no x and y"),
        (lambda data: data.assign(crs=data.crs.assign_attrs(latitude_of_projection_origin=-90)), "Antarctic"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, june, change, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, a=change(june.isel(time=slice(4))))


def test_the_climate_record_without_its_masks_is_refused(tmp_path, write_cdr):
    data = xr.load_dataset(write_cdr(path := tmp_path / "sic_psn25_202409_F17_v06r00.nc", "2024-09"))
    data.to_netcdf(path)
    with pytest.raises(InputError, match="lost the group cdr_supplementary"):
        read(tmp_path)


def test_ones_own_layout_in_other_units_and_steps(tmp_path, generated_record):
    record = generated_record.isel(time=slice(8, None, 12))  # Septembers
    fraction = record.assign(siconc=(record.siconc / 100).assign_attrs(units="1"))
    found = read(tmp_path, a=fraction.drop_vars("pole_hole"))
    np.testing.assert_allclose([one.ice.siconc for one in found], record.siconc, rtol=1e-6)
    np.testing.assert_array_equal([one.ice.pole_hole for one in found], record.pole_hole)
    with pytest.raises(InputError, match="as if it were a fraction"):
        read(tmp_path, a=fraction.assign(siconc=fraction.siconc.assign_attrs(units="%")))
    with pytest.raises(InputError, match="annual steps"):
        read(tmp_path, a=generated_record.resample(time="YS").mean())


@pytest.mark.parametrize(
    ("stamps", "attrs", "dates"),
    [
        ({"today": "2001-05-20"}, {}, ["2001-05-20"]),
        ({"today": "2001-05-01"}, {"time_coverage_resolution": "P1D"}, ["2001-05-01"]),
        ({"a": "2001-05-31", "b": "2001-06-01"}, {}, ["2001-05-31", "2001-06-01"]),
        (
            {"a_20010501": "2001-05-01", "b": "2001-06-15", "c_200107": "2001-07-20"},
            {},
            ["2001-05", "2001-06", "2001-07"],
        ),
    ],
)
def test_ones_own_file_of_one_day_is_not_taken_for_its_month(tmp_path, generated_record, stamps, attrs, dates):
    for name, stamp in stamps.items():
        one = generated_record.isel(time=[0]).assign_coords(time=pd.to_datetime([stamp]))
        one.assign_attrs(attrs).to_netcdf(tmp_path / f"{name}.nc")
    found = scan_concentration(sorted(tmp_path.iterdir())).values()
    assert [one.date for source in found for one in source.observations] == dates


def test_the_real_antarctic_is_not_taken_for_the_arctic(tmp_path, real_data):
    codes = np.fromfile(real_data / "seaice/bad/nt_201209_f17_v1.1_s.bin", "u1", offset=300).reshape(1, 332, 316)
    axes = {
        "time": [np.datetime64("2012-09-01", "ns")],
        "y": NORTH.y[60:392],
        "x": -3_937_500 + 25_000 * np.arange(316),
    }
    stored = xr.Dataset({"F17_ICECON": (("time", "y", "x"), codes)}, axes).isel(x=slice(10, 300))
    own = xr.Dataset(
        {"siconc": (stored.F17_ICECON / 2.5).assign_attrs(units="%"), "ocean": stored.F17_ICECON[0] <= 250}
    )
    for data in (stored, own):
        with pytest.raises(InputError, match="Antarctic"):
            read(tmp_path, a_201209=data)


def test_the_real_amsr2_day(real_data):
    (day,) = scan_file(next((real_data / "seaice/nsidc0803").iterdir()))
    found = day.read()
    assert (day.product, day.date, found.land.sum(), found.pole_hole.sum()) == (
        "NSIDC-0803 v2",
        "2024-01-05",
        68_264,
        96,
    )
