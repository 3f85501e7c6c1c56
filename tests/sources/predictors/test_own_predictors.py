import calendar

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr

from ice.core import months
from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube, own_means_of, predictors_of
from ice.seaice.models import load_forecaster
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.sources.predictors import read_predictors
from ice.sources.predictors.gridded import read_maps
from ice.stages import seaice

GRID = NORTH.grid(NORTH.x[::8], NORTH.y[::8])
TIMES = pd.date_range("2001-01", periods=3, freq="MS")
FIRST = months.number(2001, 1)


def wave(lat, lon):
    """A smooth field of either sign, which no swap or flip of the axes leaves alone."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.cos(lat) * (np.cos(lon) + 2 * np.sin(lon)) + np.sin(lat) - 0.9


def over_time(lat, lon, times=TIMES):
    return (wave(lat, lon) + xr.DataArray(np.arange(len(times)), {"time": times})).transpose("time", ...)


def on_axes(lat=None, lon=None, times=TIMES):
    lat = np.arange(90, 19, -1.0) if lat is None else lat
    lon = np.arange(-180, 180, 1.5) if lon is None else lon
    grid = xr.Dataset(coords={"latitude": lat, "longitude": lon})
    return grid.assign(index=over_time(grid.latitude, grid.longitude, times))


def projected(with_degrees):
    crs = pyproj.CRS("EPSG:6931")
    axes = {"y": np.arange(-5000, 5001, 100.0), "x": np.arange(-4500, 4501, 90.0)}
    lon, lat = pyproj.Proj(crs)(*np.meshgrid(axes["x"] * 1e3, axes["y"] * 1e3), inverse=True)
    lat, lon = (xr.DataArray(degrees, dims=("y", "x")) for degrees in (lat, lon))
    data = xr.Dataset({"index": over_time(lat, lon)})
    if with_degrees:
        return data.assign_coords(nav_lat=lat, nav_lon=lon)
    data["index"].attrs["grid_mapping"] = "crs"
    coordinates = {name: (name, values, {"units": "km"}) for name, values in axes.items()}
    return data.assign(crs=((), 0, crs.to_cf())).assign_coords(coordinates)


def maps_of(*paths):
    (predictor,) = read_predictors(list(paths))
    return dict(read_maps(predictor.steps, GRID))


@pytest.mark.parametrize(
    ("make", "least_share"),
    [
        (on_axes, 1),
        (lambda: on_axes().transpose("longitude", "time", "latitude").expand_dims(level=[500]), 1),
        (lambda: on_axes(lat=np.arange(60.0, 91)), 0.3),
        (lambda: on_axes(lat=np.arange(55.0, 85), lon=np.arange(-30.0, 60)), 0.05),
        (lambda: projected(with_degrees=True), 0.8),
        (lambda: projected(with_degrees=False), 0.8),
    ],
    ids=["global", "transposed", "cap", "sector", "curvilinear", "projected"],
)
def test_every_grid_gives_the_analytic_field_and_nothing_beyond_its_edge(tmp_path, make, least_share):
    make().to_netcdf(tmp_path / "own.nc")
    found = maps_of(tmp_path / "own.nc")[FIRST + 2]
    known = ~np.isnan(found)
    assert least_share <= known.mean() <= least_share + 0.2
    np.testing.assert_allclose(found[known], wave(GRID.lat, GRID.lon).values[known] + 2, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_zarr_store_in_another_calendar_gives_the_same_maps(tmp_path):
    on_axes().to_netcdf(tmp_path / "own.nc")
    mid_month = xr.date_range("2001-01-16", periods=3, freq="30D", calendar="360_day")
    on_axes(times=mid_month).to_zarr(tmp_path / "own.zarr")
    np.testing.assert_equal(maps_of(tmp_path / "own.zarr"), maps_of(tmp_path / "own.nc"))


def test_the_hole_in_a_ring_is_not_bridged(tmp_path):
    on_axes(lat=np.arange(50.0, 71)).to_netcdf(tmp_path / "own.nc")
    known = ~np.isnan(maps_of(tmp_path / "own.nc")[FIRST])
    assert known[(GRID.lat > 50.5) & (GRID.lat < 69.5)].all()
    assert not known[GRID.lat > 70.5].any()


def test_files_join_by_month_and_must_agree_where_they_overlap(tmp_path):
    paths, data = [tmp_path / "a.nc", tmp_path / "b.nc"], on_axes()
    data.isel(time=[0, 1]).to_netcdf(paths[0])
    data.isel(time=[1, 2]).to_netcdf(paths[1])
    assert sorted(maps_of(*paths)) == [FIRST, FIRST + 1, FIRST + 2]
    (data.isel(time=[1, 2]) + 1).to_netcdf(paths[1])
    with pytest.raises(InputError, match=r"holds index in 2001-02, and .* different values"):
        maps_of(*paths)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: on_axes(times=pd.date_range("2001-01-01", periods=40)), "has daily steps"),
        (lambda: on_axes().expand_dims(level=[500, 850]), "over level, latitude, longitude besides time"),
        (lambda: on_axes().drop_vars(["latitude", "longitude"]), "has no latitudes and longitudes"),
        (lambda: on_axes(lat=np.arange(-5.0, 6)), "does not reach the Arctic grid"),
        (lambda: on_axes().isel(time=0, drop=True), "has no time axis"),
    ],
)
def test_a_field_that_cannot_be_used_is_refused_with_the_cause(tmp_path, make, message):
    make().to_netcdf(tmp_path / "own.nc")
    with pytest.raises(InputError, match=message):
        maps_of(tmp_path / "own.nc")


@pytest.mark.parametrize(
    "text",
    [
        "date,NAO\n2001-01,-1.5\n2001-02,-999\n2001-03,0.25",
        "My index\n\nYear;Month;nao\n2001;1;-1,5\n2001;2;\n2001;3;0,25",
        "year,month,nao\n2001,March,0.25\n2001,Jan,-1.5",
        "time,nao\n15/01/2001,-1.5\n15/02/2001,NaN\n15/03/2001,0.25",
        f"Year,{','.join(calendar.month_abbr[1:])}\n2001,-1.5,-99.9,0.25{',' * 9}",
    ],
)
def test_every_layout_of_a_table_gives_the_same_series(tmp_path, text):
    (tmp_path / "nao.csv").write_text(text)
    (found,) = read_predictors([tmp_path / "nao.csv"])
    assert (found.name, found.series.to_dict()) == ("nao", {FIRST: -1.5, FIRST + 2: 0.25})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,nao\n2001-01,1\n2001-02,low", "line 3: nao 'low' is not a plain number"),
        ("date,nao,empty\n2001-01,1,-9999", "has no value of empty"),
        ("date,extent\n2001-01,1", "the cube has that name already"),
        ("date,nao\n1950-01,1", "has nao for none of the months that have concentration"),
        ("when,nao\n2001-01,1", "has no header with a column of dates"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(seaice_file, text, message):
    path = seaice_file(data={"concentration": "siconc.nc", "predictors": "own.csv"})
    path.with_name("own.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        seaice.prepare(SeaIceSettings.load(path))


def test_no_column_is_dropped_in_silence(tmp_path, caplog):
    (tmp_path / "own.csv").write_text("date,nao,remark,unheard_of\n2001-01,1,cold,-2")
    assert [one.name for one in read_predictors([tmp_path / "own.csv"])] == ["nao", "unheard_of"]
    assert "hold no numbers: remark" in caplog.text


def test_series_and_fields_go_into_the_cube_and_follow_their_files(seaice_file, generated_record):
    record = generated_record.isel(time=slice(4))
    path = seaice_file(record=record, data={"concentration": "siconc.nc", "predictors": "own"})
    settings, folder = SeaIceSettings.load(path), path.with_name("own")
    folder.mkdir()
    (folder / "a.csv").write_text("date,Niño 3.4\n2001-01,-1\n2001-02,2")
    for shift in (0, 10):
        (on_axes() + shift).assign(volume=("time", [3.0, 2, 1])).to_netcdf(folder / "b.nc")
        cube = open_cube(seaice.prepare(settings))
        expected = over_time(cube.lat, cube.lon) + shift
        np.testing.assert_allclose(cube["index"][:3], expected, atol=1e-3)
        np.testing.assert_allclose(cube.index_mean[:3], expected.weighted(cube.cell_area).mean(["y", "x"]), atol=1e-3)
    assert predictors_of(cube) == ["index", "niño_3_4_mean", "volume_mean"]
    np.testing.assert_array_equal(cube["niño_3_4_mean"], [-1, 2, np.nan, np.nan])
    assert cube[own_means_of(cube)].isel(time=3).to_array().isnull().all()


def test_real_piomas_thickness_adds_up_to_the_published_volume(real_data):
    folder, grid = real_data / "seaice/piomas", NORTH.grid()
    (predictor,) = read_predictors([folder / "piomas_thickness.nc"])
    maps = read_maps({month: predictor.steps[month] for month in months.of_years((2012, 2012))}, grid)
    volumes = [np.nansum(thickness * grid.cell_area) / 1e6 for _, thickness in maps]
    published = pd.read_csv(next(folder.glob("*volume*")), sep=r"\s+", header=None, index_col=0).loc[2012]
    np.testing.assert_allclose(volumes, published, rtol=0.01)


def test_a_field_and_a_series_each_move_the_forecast_of_every_kind_of_forecaster(seaice_file, generated_record):
    kinds = ["unet", "multitask_cnn", "var"]
    data = {"concentration": "siconc.nc", "predictors": "own.nc"}
    options = {"training": {"epochs": 1, "precision": "float32"}, "forecast": {"refit": False}}
    path = seaice_file(data=data, forecasters=kinds, **options)
    random, times = np.random.default_rng(0), generated_record.time.values
    own = on_axes(np.arange(60.0, 91, 5), np.arange(0.0, 360, 30), times)
    own["index"].values = random.normal(size=own["index"].shape)
    own.assign(nao=("time", random.normal(size=len(times)))).to_netcdf(path.with_name("own.nc"))
    settings = SeaIceSettings.load(path)
    cube = open_cube(seaice.prepare(settings)).load()
    folders = [folder for folder in seaice.train(settings) if folder.name in kinds]
    assert len(folders) == len(kinds)
    for forecaster in map(load_forecaster, folders):
        usual = forecaster.forecast(Record(cube), months.number(2008, 6))
        for names in (["index", "index_mean"], ["nao_mean"]):
            changed = Record(cube.assign({name: cube[name] - 3 for name in names}))
            assert not forecaster.forecast(changed, months.number(2008, 6)).equals(usual)
