from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ice.core.errors import InputError
from ice.sources.io import chunks
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import _stretches, floats

SIZES = {"time": 14, "level": 3, "lat": 9, "lon": 11}
INDEX = {"level": 1, "lat": slice(2, 8)}


def write(path, dims=tuple(SIZES), kind="f4", written=14, attrs=None, **layout):
    """Returns the variable as ice reads it, and what the NetCDF library makes of it."""
    random = np.random.default_rng(0)
    with netCDF4.Dataset(path, "w") as file:
        for name, size in SIZES.items():
            file.createDimension(name, size)
        variable = file.createVariable("v", kind, dims, **layout)
        variable.setncatts(attrs or {})
        values = np.ma.masked_less(random.normal(size=variable.shape), -1.5)
        some = tuple(slice(written if name == "time" else None) for name in dims)
        variable[some] = values[some]
    with netCDF4.Dataset(path) as file:
        expected = floats(file["v"][tuple(INDEX.get(name, slice(None)) for name in dims)])
        time_axis = [name for name in dims if name != "level"].index("time")
        return StoredMaps.of(file["v"], path, "time", INDEX), np.moveaxis(expected, time_axis, 0)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    dims=st.permutations(list(SIZES)),
    sides=st.fixed_dictionaries({name: st.integers(1, size) for name, size in SIZES.items()}),
    encoding=st.sampled_from(
        [
            {"fill_value": 1e20},
            {"kind": "f8"},
            {"shuffle": False, "fill_value": np.nan},
            {"attrs": {"missing_value": np.float32(-999)}},
            {"fletcher32": True},
            {"written": 5},
            {"kind": ">f4", "endian": "big"},
            {"kind": "i2", "attrs": {"scale_factor": 0.001}},
            {"attrs": {"valid_max": np.float32(1)}},
        ]
    ),
    steps=st.lists(st.integers(0, 13), min_size=1, max_size=8),
)
def test_any_layout_reads_as_the_library_reads_it(tmp_path_factory, dims, sides, encoding, steps):
    path = tmp_path_factory.mktemp("chunks") / "a.nc"
    stored, expected = write(path, dims, zlib=True, chunksizes=[sides[name] for name in dims], **encoding)
    np.testing.assert_array_equal(list(stored.read(steps)), expected[steps])


@pytest.mark.parametrize("shuffle", [True, False])
def test_one_chunk_a_map_reads_as_the_library_reads_it(tmp_path, shuffle):
    layout = {"zlib": True, "shuffle": shuffle, "fill_value": 1e20, "chunksizes": (1, 9, 11)}
    write(tmp_path / "a.nc", ("time", "lat", "lon"), **layout)
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        stored, expected = StoredMaps.of(file["v"], tmp_path / "a.nc", "time", {}), floats(file["v"][:])
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(list(stored.read([13, 2, 2, 3])), expected[[13, 2, 2, 3]])


def test_threads_inflate_side_by_side_without_the_library(tmp_path, monkeypatch):
    stored, expected = write(tmp_path / "a.nc", zlib=True, chunksizes=(2, 1, 3, 3))
    monkeypatch.delattr(chunks, "opened")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: list(stored.read(range(14))), range(60)))
    np.testing.assert_array_equal(results, [expected] * 60)


def test_reading_ahead_gives_each_step_its_own_map(tmp_path):
    stored, expected = write(tmp_path / "a.nc", zlib=True, chunksizes=(5, 1, 3, 3))
    steps = [13, 0, 4, 5, 12, 4]
    np.testing.assert_array_equal([stored.read_ahead(step, 5) for step in steps], expected[steps])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=1, unique=True))
def test_any_order_of_an_axis_is_rebuilt_from_its_stretches(order):
    assert [place for stretch in _stretches(np.array(order)) for place in range(10)[stretch]] == order


def test_a_damaged_chunk_is_named(tmp_path):
    stored, _ = write(tmp_path / "a.nc", zlib=True, chunksizes=list(SIZES.values()))
    content = bytearray((tmp_path / "a.nc").read_bytes())
    content[-3000] ^= 1
    (tmp_path / "a.nc").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.nc: cannot be read as NetCDF \(a chunk is damaged\)"):
        list(stored.read([0]))
