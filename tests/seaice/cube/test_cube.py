import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube
from ice.seaice.cube.month_writer import MonthWriter
from ice.seaice.settings import SeaIceSettings
from ice.stages.seaice import explore, prepare
from ice.synthetic.seaice import days_of

HOLE = np.s_[230:238, 150:158]


def write_bin(folder, name, hole=HOLE, missing=np.s_[:0], ice=200):
    codes = np.zeros((448, 304), np.uint8)
    codes[:100], codes[100], codes[200:260, 120:190], codes[300, 5:7] = 254, 253, ice, (37, 38)
    codes[hole], codes[missing] = 251, 255
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(bytes(300) + codes.tobytes())
    return folder / name


def settings_for(folder, maps):
    (folder / "s.yaml").write_text(f"output: out\ndata: {{concentration: '{maps}'}}")
    return folder / "s.yaml"


def test_land_holes_and_gaps(tmp_path):
    maps = tmp_path / "maps"
    for month in ("198711", "198712", "198801"):
        write_bin(maps, f"nt_{month}_f08_v1.1_n.bin")
    write_bin(maps, "nt_198803_f08_v1.1_n.bin", missing=np.s_[101:])
    write_bin(maps, "nt_198804_f08_v1.1_n.bin", hole=np.s_[233:235, 153:155], missing=np.s_[210, 130])
    cube = xr.open_zarr(prepare(SeaIceSettings.load(settings_for(tmp_path, maps)))).load()

    assert cube.observed.values.tolist() == [True, False, False, False, False, True]
    assert cube.siconc[1:5].isnull().all()
    assert cube.pole_hole[[0, 5]].sum(["y", "x"]).values.tolist() == [64, 4]
    assert cube.siconc[[0, 5]].count(["y", "x"]).values.tolist() == [347 * 304 - 64, 347 * 304 - 5]
    assert float(cube.siconc.max()) == 80
    assert (cube.siconc_filled[[0, 5], 200:260, 120:190] == 80).all()
    assert (cube.siconc_filled[0, :101] == 0).all()
    area = NORTH.grid().cell_area.values
    expected = (area[200:260, 120:190].sum() + area[300, 6]) / 1e6  # 37 is 14.8%, and 38 is 15.2%
    np.testing.assert_allclose(cube.map_extent[[0, 5]], expected)
    xr.testing.assert_identical(open_cube(tmp_path / "out/cube.zarr"), cube.set_coords("crs"))


@pytest.mark.parametrize("damage", [Path.unlink, lambda chunk: chunk.write_bytes(chunk.read_bytes()[:-5])])
def test_a_damaged_cube_is_refused_and_then_built_again(tmp_path, damage):
    for month in ("200001", "200002"):
        write_bin(tmp_path / "maps", f"nt_{month}_f13_v1.1_n.bin")
    settings = SeaIceSettings.load(settings_for(tmp_path, "maps"))
    path = prepare(settings)
    whole = open_cube(path).load()
    damage(path / "siconc/1.0.0")
    with pytest.raises(InputError, match="has lost files, or has been changed"):
        open_cube(path)
    xr.testing.assert_identical(open_cube(prepare(settings)), whole)


def test_part_of_a_month_is_kept_with_its_last_day_but_is_not_observed(tmp_path):
    write_bin(tmp_path / "maps", "nt_201605_f17_v1.1_n.bin")
    for day in range(1, 21):
        write_bin(tmp_path / "maps", f"nt_201606{day:02d}_f18_nrt_n.bin", ice=100)
    settings = SeaIceSettings.load(settings_for(tmp_path, "maps"))
    cube = open_cube(prepare(settings))
    assert cube.last_day.values.tolist() == ["2016-05-31", "2016-06-20"]
    assert cube.observed.values.tolist() == cube.extent.notnull().values.tolist() == [True, False]
    assert cube.siconc[:, 210, 130].values.tolist() == [80, 40]

    (tmp_path / "maps/nt_201605_f17_v1.1_n.bin").unlink()
    prepare(settings)
    with pytest.raises(InputError, match="has no whole month: its data end on 2016-06-20"):
        explore(settings)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("nt_200002_f13_v1.1_n.bin", lambda data: data[:5000], "is truncated"),
        ("nt_200002_f13_v1.1_n.bin", lambda data: b"", "is truncated"),
        ("nt_200002_f13_v1.1_n.bin", lambda data: b"<!DOCTYPE html><html>", "is a web page"),
        ("nt_200002_f13_v1.1_n.bin", lambda data: bytes(len(data)), "another land mask"),
        ("nt_200001_f17_v1.1_n.bin", lambda data: data[:-1] + b"2", "holds different values"),
        ("unnamed.bin", lambda data: data, "has no date"),
    ],
)
def test_a_bad_file_is_named_and_the_old_cube_stays(tmp_path, ice, name, change, message):
    good = write_bin(tmp_path / "maps", "nt_200001_f13_v1.1_n.bin")
    settings = settings_for(tmp_path, "maps")
    assert ice("seaice", "prepare", settings)[0] == 0
    before = xr.open_zarr(tmp_path / "out/cube.zarr").load()
    (tmp_path / "maps" / name).write_bytes(change(good.read_bytes()))
    status, _, error = ice("seaice", "prepare", settings)
    assert status == 2
    assert name in error
    assert message in error
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "out/cube.zarr").load(), before)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nt_201209_f17_v1.1_s.bin", "Antarctic"),
        ("nt_20200602_f18_nrt_n.bin", "web page"),
        ("N_20250301_extent_v3.0.tif", "extent image"),
        ("seaice_conc_monthly_sh_202112_f17_v04r00.nc", "Antarctic"),
    ],
)
def test_real_bad_files(tmp_path, ice, real_data, name, message):
    files = real_data / "seaice/nsidc0051/nt_200811_f17_v1.1_n.bin", real_data / "seaice/bad" / name
    status, _, error = ice(
        "seaice", "prepare", settings_for(tmp_path, ""), f"data.concentration=[{files[0]}, {files[1]}]"
    )
    assert status == 2
    assert message in error


def test_days_make_months_and_final_data_win(tmp_path):
    maps = tmp_path / "maps"
    write_bin(maps, "nt_201601_f17_v1.1_n.bin", ice=100)
    for day in range(1, 22):
        write_bin(maps, f"nt_201601{day:02d}_f18_nrt_n.bin", ice=250)
        write_bin(maps, f"nt_201602{day:02d}_f18_nrt_n.bin", ice=250)
        write_bin(maps, f"nt_201603{day:02d}_f18_nrt_n.bin", missing=np.s_[101:] if day < 3 else np.s_[:0])
    for day in range(1, 8):
        write_bin(maps, f"nt_201602{day:02d}_f17_v1.1_n.bin", ice=100)
    cube = xr.open_zarr(prepare(SeaIceSettings.load(settings_for(tmp_path, maps)))).load()
    np.testing.assert_allclose(cube.siconc[:, 210, 130], [40, (7 * 40 + 14 * 100) / 21, np.nan])
    assert cube.source.values.tolist() == ["NSIDC-0051", "NSIDC-0051 and NSIDC-0081, 21 days", ""]
    assert cube.pole_hole[1].sum() == 64


def test_a_stopped_build_keeps_its_finished_years(seaice_file, generated_record, monkeypatch):
    files = [seaice_file(name, data={"concentration": "*.nc"}) for name in ("whole", "stopped")]
    for file in files:
        days_of(generated_record, "2005-10-01", "2006-01-31").to_netcdf(file.with_name("days.nc"))
    whole, stopped = map(SeaIceSettings.load, files)
    write = MonthWriter.__call__

    def stop_in_2006(self, inputs):
        if min(inputs) // 12 == 2006:
            time.sleep(1)  # while the other years finish
            raise KeyboardInterrupt
        return write(self, inputs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(MonthWriter, "__call__", stop_in_2006)
        prepare(stopped)
    for variable in ("siconc", "daily_observed"):
        sorted(stopped.output.glob(f".ice/checkpoints/**/{variable}/*"))[0].unlink()
    cubes = [xr.open_zarr(prepare(one)).drop_vars("made_from") for one in (whole, stopped)]
    xr.testing.assert_identical(*cubes)
    assert "96 months to read" not in (stopped.output / "ice.log").read_text().splitlines()[-1]


def test_a_new_month_is_added_without_reading_the_old_ones(tmp_path):
    for month in (2, 3):
        write_bin(tmp_path / "maps", f"nt_20000{month}_f13_v1.1_n.bin", ice=50 * month)
    settings = SeaIceSettings.load(settings_for(tmp_path, "maps"))
    prepare(settings)
    for month in (1, 4):
        write_bin(tmp_path / "maps", f"nt_20000{month}_f13_v1.1_n.bin", ice=50 * month)
    appended = xr.open_zarr(prepare(settings)).load()
    assert "2 months to read, 2 unchanged" in (settings.output / "ice.log").read_text()
    assert appended.siconc[:, 210, 130].values.tolist() == [20, 40, 60, 80]
    afresh = prepare(settings.model_copy(update={"output": tmp_path / "new"}))
    xr.testing.assert_identical(appended, xr.open_zarr(afresh).load())
