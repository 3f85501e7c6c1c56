"""The readers on the southern grid, and how each tells a file's hemisphere."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import tifffile
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH, SOUTH
from ice.sources import era5
from ice.sources.concentration import scan_concentration, scan_file
from ice.sources.era5.predictors import by_month
from ice.sources.era5.table import read_area_means
from ice.sources.extent_index import read_index
from ice.sources.hemispheres import Located
from ice.sources.predictors import read_predictors
from ice.sources.predictors.gridded import read_maps
from ice.sources.regional_index import SEAS, read_regional_index
from ice.sources.regions import read_mask, regions_on
from ice.synthetic.era5 import field, generate_era5
from tests.series_files import workbook

RADIUS = np.hypot(SOUTH.x, SOUTH.y[:, None])
LAND = (RADIUS.ravel().argsort(kind="stable").argsort() < 22_005).reshape(SOUTH.shape)  # as many cells as NSIDC's
PERCENT = np.where(LAND, np.nan, 60.0 * ((RADIUS < 3e6) & (SOUTH.y[:, None] > -2.5e6)))
SEPTEMBER = [np.datetime64("2012-09-01")]
COARSE = SOUTH.grid(SOUTH.x[::16], SOUTH.y[::16])


def stored(full, land, kind):
    return np.where(LAND, land, np.nan_to_num(PERCENT) * full / 100).astype(kind)


def as_netcdf(values, **attrs):
    maps = {"F17_ICECON": (("time", "y", "x"), values[None], attrs)}
    return xr.Dataset(maps, {"time": SEPTEMBER, "y": SOUTH.y, "x": SOUTH.x})


WRITERS = {
    "nt_201209.bin": lambda path: path.write_bytes(bytes(300) + stored(250, 254, "u1").tobytes()),
    "bt_201209_f17_v3.1_s.bin": lambda path: stored(1000, 1200, "<i2").tofile(path),
    "S_201209_concentration_v4.0.tif": lambda path: tifffile.imwrite(path, stored(1000, 2540, "u2")),
    "issued_201209.nc": lambda path: as_netcdf(stored(250, 254, "u1"), scale_factor=0.004).to_netcdf(path),
    "no_flags_201209.nc": lambda path: as_netcdf(PERCENT, units="%").sortby("y").to_netcdf(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_storage_gives_the_same_southern_map(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (observation,) = scan_file(tmp_path / name)
    found = observation.read()
    assert observation.hemisphere == SOUTH
    np.testing.assert_allclose(found.siconc, PERCENT, atol=1e-4)
    np.testing.assert_array_equal(found.land, LAND)
    assert not found.pole_hole.any()


def test_osi_saf_is_interpolated_to_the_southern_grid(tmp_path):
    projection = "+proj=laea +lon_0=0 +datum=WGS84 +ellps=WGS84 +lat_0=-90.0"
    km = np.arange(-5350.0, 5400, 100)
    lon, lat = pyproj.Proj(projection)(*np.meshgrid(1000 * km, -1000 * km), inverse=True)
    dims, is_land = ("time", "yc", "xc"), lat[None] < -70
    siconc = np.where(is_land, np.nan, 50 + 40 * np.sin(np.deg2rad(lon - 30)))
    xr.Dataset(
        {
            "ice_conc": (dims, siconc, {"grid_mapping": "Lambert_Azimuthal_Grid"}),
            "status_flag": (dims, is_land.astype("i2")),
            "Lambert_Azimuthal_Grid": ((), 0, {"proj4_string": projection}),
        },
        {"time": SEPTEMBER, "yc": -km, "xc": km},
    ).to_netcdf(tmp_path / "ice_201209.nc")
    found, grid = scan_file(tmp_path / "ice_201209.nc")[0].read(), SOUTH.grid()
    ring = abs(grid.lat.values + 62) < 5
    np.testing.assert_allclose(found.siconc[ring], 50 + 40 * np.sin(np.deg2rad(grid.lon.values[ring] - 30)), atol=0.1)
    assert found.land[grid.lat < -71].all()
    assert not found.pole_hole.any()


@pytest.fixture
def sector():
    """A year of a user's own maps, away from the pole, on axes that the northern grid has too."""
    x, y = SOUTH.x[40:60], SOUTH.y[80:100]
    siconc = (50 - 45 * np.cos(np.pi * (np.arange(12) - 1) / 6))[:, None, None] * np.ones((20, 20))
    maps = {"siconc": (("time", "y", "x"), siconc, {"units": "%"}), "ocean": (("y", "x"), np.ones((20, 20), bool))}
    return xr.Dataset(maps, {"time": pd.date_range("2012", periods=12, freq="MS"), "y": y, "x": x})


@pytest.mark.parametrize(
    "labelled",
    [
        lambda data: data.assign_attrs(crs="EPSG:3412"),
        lambda data: data.assign_attrs(epsg=3976),
        lambda data: data.assign_attrs(hemisphere="South"),
        lambda data: data.assign(siconc=data.siconc.assign_attrs(crs="+proj=stere +lat_0=-90 +lat_ts=-70")),
        lambda data: data.assign(crs=3412),
        lambda data: data.assign(stereographic=((), 0, pyproj.CRS(3976).to_cf())),
        lambda data: data.assign(spatial_ref=((), 0, {"spatial_ref": pyproj.CRS(3412).to_wkt("WKT1_ESRI")})),
        lambda data: data.assign(lat=SOUTH.grid(data.x.values, data.y.values).lat.variable),
    ],
)
def test_ones_own_file_names_the_south_in_any_usual_way(tmp_path, sector, labelled):
    labelled(sector.isel(time=[0])).to_netcdf(tmp_path / "a.nc")
    assert scan_file(tmp_path / "a.nc")[0].hemisphere == SOUTH


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({}, "less ice in February than in September.*EPSG:3412"),
        ({"crs": "EPSG:3031"}, "another projection than EPSG:3412"),
        ({"crs": "EPSG:3412", "proj4": "+proj=stere +lat_0=90"}, "of the Arctic, and others of the Antarctic"),
    ],
)
def test_a_doubtful_southern_file_is_refused(tmp_path, sector, attrs, message):
    sector.assign_attrs(attrs).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(InputError, match=message):
        scan_concentration([tmp_path / "a.nc"])


def test_the_same_axes_do_not_make_one_grid_of_two_hemispheres(tmp_path, sector):
    sector.isel(time=[0]).assign_attrs(crs="EPSG:3412").to_netcdf(tmp_path / "a.nc")
    sector.isel(time=[1]).to_netcdf(tmp_path / "b.nc")
    with pytest.raises(InputError, match=r"b.nc \(which names no projection\): is of the Arctic, but .*a.nc is of"):
        scan_concentration(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("name", "text", "hemisphere"),
    [
        ("a.csv", "year,mo,region,extent\n2000,6,s,13", SOUTH),
        ("s_06.csv", "year,mo,extent\n2000,6,13", SOUTH),
        ("a.csv", "year,mo,extent\n2000,6,13", None),
        ("a.csv", "year,mo,extent\n2000,9,18.5", SOUTH),
        ("a.csv", "year,mo,extent\n2012,9,3.6", NORTH),
        ("N_renamed.csv", "year,mo,extent\n2000,2,3\n2000,9,18", SOUTH),
    ],
)
def test_the_index_tells_its_hemisphere(tmp_path, name, text, hemisphere):
    (tmp_path / name).write_text(text)
    assert read_index([tmp_path / name]).hemispheres == {tmp_path / name: hemisphere}


def test_the_southern_workbook_has_five_seas_and_no_pole_hole(tmp_path):
    extent = pd.DataFrame([[2.0, 3.5, 2.0, 4.0, 6.9]] * 3, pd.date_range("2010-09-01", periods=3), SEAS[SOUTH])
    (tmp_path / "r.xlsx").write_bytes(workbook(extent, 0.8 * extent))
    found = read_regional_index(tmp_path / "r.xlsx")
    assert found.hemisphere == SOUTH
    np.testing.assert_allclose(found.area, 0.8 * extent)


def test_the_real_southern_mask_and_maps(real_data):
    mask = read_mask(real_data / "seaice/antarctic/ancillary/RegionMask_SH_ps25km_316x332_2021.bin")
    lon = SOUTH.grid().lon.values % 360
    middles = {name: np.median(lon[cells]) for name, cells in regions_on(mask, SOUTH.x, SOUTH.y).items()}
    assert list(middles.values()) == pytest.approx([320, 50, 130, 200, 260], abs=3)
    assert list(middles)[::3] == ["Weddell Sea", "Ross Sea"]
    for name in ("nt_201209_f17_v1.1_s.bin", "seaice_conc_monthly_sh_202112_f17_v04r00.nc"):
        (observation,) = scan_file(real_data / "seaice/bad" / name)
        land = observation.read().land
        assert (observation.hemisphere, land.sum()) == (SOUTH, 22_005)
        assert mask.any("region").values[land].mean() < 0.02


@pytest.mark.parametrize("spacing", [-2, 2])
def test_era5_is_interpolated_to_the_south_under_its_own_seasons(tmp_path, spacing):
    data = generate_era5(np.array(["2000-07-01"], "datetime64[ns]"))
    data = data.assign_coords(latitude=-data.latitude).sel(latitude=slice(-90, -50))
    data["ssrd"] = data.ssrd / 100  # too dark for an Arctic July
    data["sp"] = data.sp - 11_000
    data.isel(latitude=slice(None, None, spacing // 2)).to_netcdf(tmp_path / "a.nc")
    (month,) = by_month(era5.scan_file(tmp_path / "a.nc", SOUTH)).values()
    found = dict(month.read(COARSE.x.values, COARSE.y.values, np.ones(COARSE.lat.shape, bool)))
    expected = field("t2m", COARSE.lat, COARSE.lon, xr.DataArray(7)).where(COARSE.lat <= -50)
    np.testing.assert_allclose(found["tas"], expected, atol=0.01)
    assert np.nanmean(found["rsds"]) == pytest.approx(1.66, abs=0.1)


def test_area_means_must_have_the_seasons_of_the_maps(tmp_path):
    sunshine = [290, 200, 105, 35, 8, 2, 3, 20, 70, 160, 265, 320]
    rows = "".join(f"2000-{month:02d},{value},895\n" for month, value in enumerate(sunshine, 1))
    (tmp_path / "m.csv").write_text("date,sw_down,surface_pressure\n" + rows)
    assert read_area_means(tmp_path / "m.csv", Located("maps.nc", SOUTH)).rsds[months.number(2000, 7)] == 3
    with pytest.raises(InputError, match=r"m\.csv: is of the Antarctic, but maps\.nc is of the Arctic"):
        read_area_means(tmp_path / "m.csv", Located("maps.nc", NORTH))


@pytest.mark.parametrize("is_curvilinear", [False, True])
def test_ones_own_field_is_interpolated_to_the_south(tmp_path, is_curvilinear):
    source = xr.Dataset(coords={"lat": np.arange(-89.0, -50, 2), "lon": np.arange(0.0, 360, 4)})
    if is_curvilinear:
        source = SOUTH.grid(SOUTH.x[40:-40:6], SOUTH.y[50:-40:6]).drop_vars("crs")
    values = field("t2m", source.lat, source.lon, xr.DataArray(1))
    values.expand_dims(time=SEPTEMBER).to_dataset(name="warmth").to_netcdf(tmp_path / "a.nc")
    (predictor,) = read_predictors([tmp_path / "a.nc"])
    ((_, found),) = read_maps(predictor.steps, COARSE)
    expected, inner = field("t2m", COARSE.lat, COARSE.lon, xr.DataArray(1)).values, COARSE.lat.values < -65
    np.testing.assert_allclose(found[inner], expected[inner], atol=0.2)
    assert np.isnan(found[COARSE.lat > -50]).all()
