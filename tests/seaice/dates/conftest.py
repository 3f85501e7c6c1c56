import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.grids.polar import NORTH
from ice.seaice.cube import open_cube
from ice.seaice.record import Record
from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice


@pytest.fixture(scope="session")
def record_of(tmp_path_factory):
    """Builds the record of generated monthly maps, and any daily ones, on a piece of the 25 km grid.

    Each is a first date and maps over (time, y, x). The maps are NaN on land and in the pole hole.
    """

    def build(monthly, daily=None, hole=False, hemisphere=NORTH, corner=(200, 140)):
        folder = tmp_path_factory.mktemp("record")
        for frequency, (first, maps) in {"MS": monthly, **({"D": daily} if daily else {})}.items():
            count, rows, columns = maps.shape
            grid = hemisphere.grid(hemisphere.x[corner[1] :][:columns], hemisphere.y[corner[0] :][:rows])
            variables = {
                "siconc": (("time", "y", "x"), maps.astype(np.float32), {"units": "%", "grid_mapping": "crs"}),
                "ocean": (("y", "x"), ~np.isnan(maps[0]) | hole),
                "pole_hole": (("time", "y", "x"), np.broadcast_to(hole, maps.shape)),
                "crs": grid.crs.variable,
            }
            times = pd.date_range(first, periods=count, freq=frequency)
            coordinates = {"time": times, "y": grid.y.variable, "x": grid.x.variable}
            xr.Dataset(variables, coordinates, {"generated": 1}).to_netcdf(folder / f"{frequency}.nc")
        settings = SeaIceSettings(output=folder / "out", data={"concentration": sorted(folder.glob("*.nc"))})
        return Record(open_cube(seaice.prepare(settings)))

    return build
