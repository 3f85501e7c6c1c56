import numpy as np
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.sources.io.chunks import StoredMaps
from ice.sources.io.netcdf import attribute, floats, opened, texts


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_store_reads_as_its_netcdf_file_does(tmp_path, zarr_format):
    values = np.arange(24.0).reshape(4, 2, 3)
    values[1, 0, 2] = np.nan
    dims = "time", "y", "x"
    data = xr.Dataset({"plain": (dims, values), "packed": (dims, values), "crs": 0}, {"y": ["a", "bc"]}, {"title": "T"})
    encoding = {
        "plain": {"_FillValue": 1e20, "dtype": "f4"},
        "packed": {"_FillValue": 255, "dtype": "u1", "scale_factor": 0.5},
    }
    data.to_netcdf(tmp_path / "a.nc", encoding=encoding)
    data.to_zarr(tmp_path / "store", zarr_format=zarr_format, encoding=encoding)
    for path in (tmp_path / "a.nc", tmp_path / "store"):
        with opened(path) as file:
            assert (attribute(file, "title"), texts(file["y"]), file["crs"][...]) == ("T", ["a", "bc"], 0)
            np.testing.assert_array_equal(floats(file["packed"][:]), values)
            np.testing.assert_array_equal(
                list(StoredMaps.of(file["plain"], path, "time", {}).read([1, 3])), values[1::2]
            )
            file["packed"].set_auto_maskandscale(False)
            assert file["packed"][1][0].tolist() == [12, 14, 255]


def test_a_folder_that_is_no_store_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read as a Zarr store"), opened(tmp_path):
        pass
