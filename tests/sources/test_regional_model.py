import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.sources.regional_model import read_step_sums, read_yearly_sums

ICE = np.array([[100.0, 50, 0], [100, 100, 25]])  # %
AREA = np.array([[24.0, 25, 26], [27, 28, 29]])  # km2
LON, LAT = np.meshgrid([-50.0, -45, -40], [66.0, 70])


def mar(first="2003-01-01", last="2004-12-31"):
    days = pd.date_range(f"{first} 12:00", f"{last} 12:00")
    ice = (1 + days.day_of_year.to_numpy() / 100)[:, None, None] * np.arange(1, 7).reshape(2, 3)
    runoff = ("TIME", "SECTOR", "y", "x"), np.stack([ice, 7 * ice], 1), {"units": "mmWE/day"}
    maps = {"MSK": (ICE, {}), "AREA": (AREA, {"units": "km^2"}), "LON": (LON, {}), "LAT": (LAT, {})}
    data = xr.Dataset({"RU": runoff, **{name: (("y", "x"), *own) for name, own in maps.items()}})
    return data.assign_coords(TIME=days, y=[0.0, 5], x=[0.0, 5, 10])


def expected(data, weights=1):
    return (data.RU[:, 0] * AREA * ICE / 100 * weights).sum(["y", "x"]).groupby("TIME.year").sum().values / 1e6


def save(data, path):
    data.to_netcdf(path)
    return path


def test_the_mar_sample_sums_to_what_xarray_gives(real_data):
    path = real_data / "melt/rcm/MARv3.14.3_daily_clip.nc"
    data = xr.load_dataset(path).astype(float)
    for name in ("SMB", "RU", "ME", "SF"):
        by_xarray = (data[name] * data.AREA * data.MSK / 100).sum(["y", "x"]).squeeze() / 1e6
        sums = [step.gigatonnes["total"] for step in read_step_sums([path], name)]
        np.testing.assert_allclose(sums, by_xarray, rtol=1e-9, atol=1e-15)
    with pytest.raises(InputError, match=r"no whole year.*2024-06-01 to 2024-09-01"):
        read_yearly_sums([path], ["RU"])


def test_whole_years_count_once_and_the_others_are_named(tmp_path, caplog):
    data = mar("2002-01-02", "2005-12-31")
    data.RU.loc["2005-07-01"] = np.nan
    files = [
        save(data.sel(TIME=slice(*years)), tmp_path / f"{years[0]}.nc")
        for years in (("2002", "2003"), ("2003", "2005"))
    ]
    table = read_yearly_sums(files, ["ru"])
    assert table[["quantity", "region", "year"]].values.tolist() == [["ru", "total", 2003], ["ru", "total", 2004]]
    np.testing.assert_allclose(table.value, expected(mar()))
    assert "2002, 2005" in caplog.text
    with pytest.raises(InputError, match="different values"):
        read_yearly_sums([*files, save(mar().assign(RU=mar().RU.copy(data=2 * mar().RU)), tmp_path / "b.nc")], ["RU"])


@pytest.mark.parametrize(
    ("rule", "method", "units"),
    [
        ("MS", "sum", "mmWE/month"),
        ("ME", "sum", "kg m-2"),
        ("MS", "mean", "mm w.e. per day"),
        ("YS", "sum", "mmWE/yr"),
        ("YS", "mean", "kg m-2 d-1"),
    ],
)
def test_monthly_and_yearly_files_give_the_daily_sums(tmp_path, rule, method, units):
    data = mar()
    runoff = getattr(data.RU.resample(TIME=rule), method)().assign_attrs(units=units)
    path = save(data.drop_dims("TIME").assign(RU=runoff), tmp_path / "a.nc")
    np.testing.assert_allclose(read_yearly_sums([path], ["RU"]).value, expected(data))


@pytest.mark.skipif(not shutil.which("cdo"), reason="cdo is not installed")
@pytest.mark.parametrize("units", ["mmWE/day", "mmWE"])
@pytest.mark.parametrize("operator", ["monsum", "monmean", "yearsum", "yearmean", "yearsum -monsum"])
def test_cdos_sums_and_means_give_the_daily_sums(tmp_path, operator, units):
    data = mar()
    data.RU.attrs["units"] = units
    subprocess.run(["cdo", "-s", "-w", *operator.split(), save(data, tmp_path / "a.nc"), tmp_path / "b.nc"], check=True)
    np.testing.assert_allclose(read_yearly_sums([tmp_path / "b.nc"], ["RU"]).value, expected(data), rtol=1e-6)


@pytest.mark.skipif(not shutil.which("cdo"), reason="cdo is not installed")
@pytest.mark.parametrize(
    ("operators", "cause"), [("yearsum -monmean", "sums of longer means"), ("yearmean -monsum", "implausible")]
)
def test_cdos_mixtures_of_sums_and_means_are_refused(tmp_path, operators, cause):
    subprocess.run(
        ["cdo", "-s", "-w", *operators.split(), save(mar(), tmp_path / "a.nc"), tmp_path / "b.nc"], check=True
    )
    with pytest.raises(InputError, match=cause):
        read_yearly_sums([tmp_path / "b.nc"], ["RU"])


def test_a_sum_that_is_still_labelled_as_a_rate_is_refused(tmp_path):
    data = mar()
    runoff = data.RU.resample(TIME="MS").sum().assign_attrs(units="mmWE/day")
    with pytest.raises(InputError, match="implausible magnitude for RU in 2003-"):
        read_yearly_sums([save(data.drop_dims("TIME").assign(RU=runoff), tmp_path / "a.nc")], ["RU"])


def test_basins_add_up_to_the_whole(tmp_path):
    path = save(mar(), tmp_path / "a.nc")
    numbers = np.array([[1, 2, 0], [1, 2, 0]])
    flags = {"flag_values": [1, 2], "flag_meanings": "west middle"}
    save(xr.Dataset({"b": (("x", "y"), numbers.T, flags)}), tmp_path / "basins.nc")
    features = [
        {
            "properties": {"Name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x - 2, 60], [x + 2, 60], [x + 2, 80], [x - 2, 80], [x - 2, 60]]],
            },
        }
        for name, x in (("west", -50), ("middle", -45))
    ]
    (tmp_path / "basins.geojson").write_text(json.dumps({"features": features}))
    for basins in ("basins.nc", "basins.geojson"):
        table = read_yearly_sums([path], ["RU"], basins=tmp_path / basins).pivot(
            index="year", columns="region", values="value"
        )
        for name, number in (("west", 1), ("middle", 2), ("other", 0)):
            np.testing.assert_allclose(table[name], expected(mar(), numbers == number))


@pytest.mark.parametrize(
    ("name", "time", "steps_a_year"),
    [
        ("runoff.1958-1959.BN_RACMO2.3p2_FGRN055_GrIS.MM.nc", (np.arange(24), {}), 12),
        ("runoff.1958-1959.BN_RACMO2.3p2_FGRN055_GrIS.MM.nc", (np.arange(24), {"units": "DAYS since 1958-01-15"}), 12),
        ("runoff.1958-1959.BN_RACMO2.3p2_FGRN055.1km.DD.nc", (np.arange(730), {}), 365),
        ("runoff.nc", ([1958, 1959], {"units": "year"}), 1),
    ],
)
def test_racmo_with_a_bare_count_and_a_file_of_masks(tmp_path, name, time, steps_a_year):
    x, y = pyproj.Proj("EPSG:3413")(-45, 80)
    axes = {
        "y": ("y", y + np.array([0, 1000]), {"units": "km"}),
        "x": ("x", x + np.array([0, 1000, 2000]), {"units": "km"}),
    }
    runoff = np.broadcast_to(np.arange(1, 7).reshape(2, 3) * 100 / steps_a_year, (len(time[0]), 2, 3))
    data = xr.Dataset(
        {"runoffcorr": (("time", "y", "x"), runoff, {"units": "mm w.e."})}, {"time": ("time", *time), **axes}
    )
    masks = xr.Dataset({"Promicemask": (("y", "x"), [[3, 3, 1], [0, 2, 3]])}, axes).isel(y=[1, 0])
    files = [save(data, tmp_path / name), save(masks, tmp_path / "masks.nc")]
    table = read_yearly_sums(files, ["runoffcorr"], mask=files[1])
    true_km2 = ((1 + np.sin(np.deg2rad(80))) / (1 + np.sin(np.deg2rad(70)))) ** 2  # on a sphere
    assert table.year.tolist() == [1958, 1959]
    np.testing.assert_allclose(table.value, (100 + 200 + 600) * true_km2 / 1e6, rtol=1e-4)
    with pytest.raises(InputError, match="has no ice mask"):
        read_yearly_sums(files[:1], ["runoffcorr"])
    with pytest.raises(InputError, match="Choose from runoffcorr"):
        read_yearly_sums(files[:1], ["RU"])
