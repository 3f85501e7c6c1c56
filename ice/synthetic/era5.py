"""Generated ERA5 with known fields, for the tests and the benchmarks. It says nothing about the real Arctic."""

import numpy as np
import xarray as xr

# For each variable: its units, its mean, and how much it varies with place and month.
VARIABLES = {
    "sp": ("Pa", 100_000, 1500),
    "si10": ("m s**-1", 6, 2),
    "d2m": ("K", 260, 8),
    "t2m": ("K", 265, 10),
    "ssrd": ("J m**-2", 150 * 86_400, 50 * 86_400),
    "strd": ("J m**-2", 250 * 86_400, 30 * 86_400),
    "tp": ("m", 3e-3, 1e-3),
    "sf": ("m of water equivalent", 1e-3, 4e-4),
    "sst": ("K", 277, 3),
}


def field(name: str, lat: xr.DataArray, lon: xr.DataArray, month: xr.DataArray) -> xr.DataArray:
    """Smooth over the pole and the date line. Accumulations are per day, as in monthly means."""
    _, mean, size = VARIABLES[name]
    across = xr.ufuncs.cos(xr.ufuncs.deg2rad(lat)) * xr.ufuncs.cos(xr.ufuncs.deg2rad(lon) - len(name))
    return mean + size * (0.5 * xr.ufuncs.sin(month) + across)


def generate_era5(times: np.ndarray, spacing: float = 2.0) -> xr.Dataset:
    """Monthly means north of 28°N, laid out as the new Climate Data Store's. `sst` is NaN on a patch of land."""
    data = xr.Dataset(
        coords={
            "valid_time": times,
            "latitude": np.arange(90, 28 - spacing / 2, -spacing),
            "longitude": np.arange(-180, 180, spacing),
        },
        attrs={"title": "Generated ERA5", "generated": 1},
    )
    for name, (units, _, _) in VARIABLES.items():
        values = field(name, data.latitude, data.longitude, data.valid_time.dt.month)
        data[name] = (
            values.transpose("valid_time", "latitude", "longitude").astype(np.float32).assign_attrs(units=units)
        )
    data["sst"] = data.sst.where((abs(data.latitude - 70) > 3) | (abs(data.longitude + 40) > 10))
    return data
