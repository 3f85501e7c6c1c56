"""The readers of volume, of the regional workbook and of region masks."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.sources.regional_index import ARCTIC_SEAS, read_regional_index
from ice.sources.regions import read_mask, regions_on
from ice.sources.volume import read_volume
from tests.series_files import NAMES, series_files, workbook

VOLUME = "2019 16.9 19.7 21.7 22.3 21 15.9 8.9 5.0 4.1 5.3 8.5 12.4\n2020 16.3 19.5" + " -1.000" * 10 + "\n"


@pytest.mark.parametrize(
    "text",
    [
        VOLUME,
        "Volume, 1979 to 2020\n\nyear,Jan,Feb\n" + VOLUME.replace(" ", ",").replace("-1.000", ""),
        "\ufeff" + VOLUME.replace(" ", ";").replace(".", ",").replace("\n", "\r\n"),
        VOLUME.replace(".", ",").replace(" ", "   "),
        VOLUME.replace(" -1.000", "").replace(" ", "\t"),
    ],
)
def test_volume_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "v.txt").write_text(text, newline="")
    volume = read_volume(tmp_path / "v.txt")
    assert list(volume.index) == list(range(months.number(2019, 1), months.number(2020, 3)))
    assert volume[[months.number(2019, 9), months.number(2020, 2)]].tolist() == [4.1, 19.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VOLUME.replace(" 8.9", ""), "fewer than twelve values for 2019"),
        (VOLUME.replace("8.9", "8900"), "no volume in 1,000 km³"),
        (VOLUME.replace("8.9", "8.9?"), "line 1 has a value that is not a plain number"),
        (VOLUME + VOLUME.replace("4.1", "4.2"), "2019 twice"),
        ("Yr #day Vol\n1979 1 26.405\n1979 2 26.496\n", "monthly file"),
        ("<html>Not found</html>", "no line of a year"),
    ],
)
def test_faulty_volume_is_refused(tmp_path, text, message):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_volume(tmp_path / "v.txt")


def test_the_workbook_is_read_by_date_with_no_leap_at_a_new_pole_hole(tmp_path):
    days = pd.date_range("2007-12-01", "2008-03-01")
    extent = pd.DataFrame(np.add.outer(np.arange(len(days)) / 1e3, np.linspace(2, 3, 14)), days, ARCTIC_SEAS)
    hole = pd.Series(np.where(days.year < 2008, 0.31, 0.029), days).rolling(5, min_periods=1).mean()
    area = 0.9 * extent.assign(**{"Central Arctic": extent["Central Arctic"] - hole})
    area.loc["2008-01-20", "Kara"] = -9999
    (tmp_path / "r.xlsx").write_bytes(workbook(extent, area, above=[["My copy"], []]))
    found = read_regional_index(tmp_path / "r.xlsx")
    expected = extent.drop(pd.Timestamp("2008-01-20"))
    assert found.extent.index.equals(expected.index)
    np.testing.assert_allclose(found.extent, expected)
    np.testing.assert_allclose(found.area, 0.9 * expected)


def test_a_faulty_workbook_is_refused(tmp_path):
    extent = pd.DataFrame(2.0, pd.date_range("2010-01-01", periods=3), ARCTIC_SEAS)
    contents = {
        "no sheet 'Kara-Extent": workbook(extent.drop(columns="Kara"), extent),
        "extents in km²": workbook(extent / 1e6, extent / 1e6),
        "cannot be read as a workbook": workbook(extent, extent)[:900],
    }
    for message, content in contents.items():
        (tmp_path / "r.xlsx").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_regional_index(tmp_path / "r.xlsx")


def test_real_masks_put_places_in_their_seas(real_data):
    grid = NORTH.grid()
    point_barrow = np.unravel_index(np.argmin(np.hypot(grid.lat - 73, (grid.lon + 145) / 4).to_numpy()), grid.lat.shape)
    for name, sea in {"RegionMask_NH_ps25km_304x448_2021.bin": "Beaufort Sea", "region_n.msk": "Arctic Ocean"}.items():
        regions = regions_on(read_mask(real_data / "seaice/ancillary" / name), NORTH.x, NORTH.y)
        assert [region for region, cells in regions.items() if cells[point_barrow]] == [sea]


def test_any_netcdf_mask_is_matched_by_its_axes(tmp_path):
    codes = xr.DataArray([[1, 1, 30], [2, 1, 0]], {"y": [-10.0, 10.0], "x": [-20.0, 0.0, 20.0]})
    for axis in "xy":
        codes[axis].attrs["units"] = "km"
    flags = {"flag_values": [1, 2, 30], "flag_meanings": "my_bay my_strait land"}
    xr.Dataset({"code": codes.assign_attrs(flags).T}).to_netcdf(tmp_path / "named.nc")
    xr.Dataset({"code": codes}).to_netcdf(tmp_path / "plain.nc")
    x, y = np.array([-2e4, 0, 2e4]), np.array([1e4, -1e4])
    regions = regions_on(read_mask(tmp_path / "named.nc"), x, y)
    assert {name: cells.tolist() for name, cells in regions.items()} == {
        "my bay": [[False, True, False], [True, True, False]],
        "my strait": [[True, False, False], [False, False, False]],
    }
    assert list(regions_on(read_mask(tmp_path / "plain.nc"), x, y)) == ["Region 1", "Region 2", "Region 30"]
    with pytest.raises(InputError, match="does not cover the grid"):
        regions_on(read_mask(tmp_path / "plain.nc"), 10 * x, y)


def test_fetch_brings_the_series_and_replaces_only_its_own_files(server, tmp_path, ice):
    def publish(last):
        for key, content in series_files(last).items():
            (server.root / NAMES[key]).write_bytes(content)

    urls = ", ".join(f"{key}_url: '{server.url}/{name}'" for key, name in NAMES.items())
    paths = ", ".join(f"{key}: data/{name}" for key, name in NAMES.items())
    (tmp_path / "s.yaml").write_text(f"output: out\ndata: {{{paths}}}\nfetch: {{{urls}}}")
    publish("2009-04-30")
    server.faults = [(200, b"<html>busy</html>")]
    assert ice("fetch", tmp_path / "s.yaml")[0] == 0

    publish("2009-05-31")
    (tmp_path / "data/volume.txt").write_text(VOLUME)
    assert ice("fetch", tmp_path / "s.yaml")[0] == 0
    assert (tmp_path / "data/volume.txt").read_text() == VOLUME
    for key in ("daily_index", "regional_index"):
        assert (tmp_path / "data" / NAMES[key]).read_bytes() == series_files("2009-05-31")[key]
