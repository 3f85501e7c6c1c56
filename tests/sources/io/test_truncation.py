import os

import netCDF4
import numpy as np
import pytest

from ice.core.errors import InputError
from ice.sources.io.netcdf import opened


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"])
@pytest.mark.parametrize(("steps", "variables"), [(6, "ab"), (None, "ab"), (None, "a")])
def test_a_file_that_lacks_its_last_values_is_refused(tmp_path, kind, steps, variables):
    path = tmp_path / "a.nc"
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.setncatts({"title": "odd", "numbers": np.arange(3.0)})
        file.createDimension("time", steps)
        file.createDimension("x", 7)
        file.createVariable("x", "f8", "x")[:] = np.arange(7)
        for name in variables:
            file.createVariable(name, "i2", ("time", "x"))[:] = np.ones((6, 7))
            file[name].units = "K"
    with opened(path) as file:
        assert file["a"][:].sum() == 42
    os.truncate(path, path.stat().st_size - 4)
    with pytest.raises(InputError, match=r"a\.nc: is truncated"), opened(path):
        pass
