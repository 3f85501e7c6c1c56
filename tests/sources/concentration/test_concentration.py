import numpy as np
import pytest
import tifffile
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.seaice.extent import map_extent
from ice.sources.concentration import scan_concentration, scan_file
from ice.sources.extent_index import read_extent_index


def stored(full, land, hole, missing, kind):
    """60% ice around a pole hole, with land at the top and a missing cell in the pack."""
    codes = np.zeros((448, 304), kind)
    codes[200:260, 120:190], codes[:100], codes[233:235, 153:155], codes[205, 125] = 0.6 * full, land, hole, missing
    return codes


def write_sensors(path, scale, **sensors):
    maps = {
        f"{name}_ICECON": (("time", "y", "x"), codes[None], {"scale_factor": scale}) for name, codes in sensors.items()
    }
    xr.Dataset(maps | {"crs": 0}, {"time": [np.datetime64("2012-09-01")], "y": NORTH.y, "x": NORTH.x}).to_netcdf(path)


def write_unpacked(path):
    write_sensors(path, 0.004, F17=stored(250, 254, 251, 255, "u1"))
    xr.load_dataset(path).drop_encoding().sortby("y").to_netcdf(path)


WRITERS = {
    "bt_201209_f17_v3.1_n.bin": lambda path: stored(1000, 1200, 1100, 1100, "<i2").tofile(path),
    "N_201209_concentration_v4.0.tif": lambda path: tifffile.imwrite(path, stored(1000, 2540, 2510, 2550, "u2")),
    "NSIDC0079_201209_v4.0.nc": lambda path: write_sensors(path, 0.001, F17=stored(1000, 1200, 1100, 1100, "i2")),
    "NSIDC0051_201209_v2.0.nc": lambda path: write_sensors(
        path, 0.004, F16=np.full((448, 304), 255, "u1"), F17=stored(250, 254, 251, 255, "u1")
    ),
    "NSIDC0051_201209_saved_again.nc": write_unpacked,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_storage_gives_the_same_map(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (observation,) = scan_file(tmp_path / name)
    found = observation.read()
    assert (observation.month, observation.day, observation.final) == (2012 * 12 + 8, None, True)
    np.testing.assert_allclose(found.siconc, stored(100, np.nan, np.nan, np.nan, float), atol=1e-4)
    assert (found.land.sum(), found.pole_hole.sum()) == (100 * 304, 4)


def test_a_file_with_no_sensor_is_no_observation(tmp_path):
    write_sensors(tmp_path / "NSIDC0051_19871215_v2.0.nc", 0.004)
    assert scan_file(tmp_path / "NSIDC0051_19871215_v2.0.nc") == []


def test_the_newer_climate_record_takes_its_masks_from_a_group(tmp_path, write_cdr):
    (final,) = scan_file(write_cdr(tmp_path / "sic_psn25_202409_F17_v06r00.nc", "2024-09"))
    (recent,) = scan_file(write_cdr(tmp_path / "sic_psn25_20250903_am2_icdr_v04r00.nc", "2025-09-03"))
    assert [(one.product, one.day, one.final) for one in (final, recent)] == [
        ("G02202 v6", None, True),
        ("G10016 v4", 3, False),
    ]
    found = final.read()
    assert (found.land.sum(), found.pole_hole.sum(), np.nansum(found.siconc)) == (102 * 304, 4, 80 * (60 * 70 - 4))


def test_two_final_products_for_one_month_are_refused(tmp_path):
    for name in list(WRITERS)[:2]:
        WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match="Keep one final product"):
        scan_concentration(sorted(tmp_path.iterdir()))


def test_every_real_sample_has_about_the_extent_of_the_index(real_data):
    index, area = read_extent_index(sorted((real_data / "seaice/index").iterdir())), NORTH.grid().cell_area.values
    paths = [
        path
        for path in (real_data / "seaice/formats").glob("*/*")
        if not path.parent.name.startswith(("era5", "index"))
    ]
    assert len(paths) == 11
    for path in paths:
        (observation,) = scan_file(path)
        found = observation.read()
        extent = map_extent(found.siconc, found.pole_hole, area)
        assert extent == pytest.approx(index[observation.month], rel=0.12 if observation.day else 0.06), path.name
        assert observation.final == (path.parent.name != "nsidc0081"), path.name
        assert 68_000 < found.land.sum() < 71_000
        assert np.isnan(found.siconc[found.land]).all()
    for path in (real_data / "seaice/formats/index_older").iterdir():
        assert read_extent_index([path])[2012 * 12 + 8] == pytest.approx(3.6, abs=0.05)
