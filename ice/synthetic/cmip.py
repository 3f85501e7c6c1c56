"""A generated CMIP6 archive for the demo, the tests and the benchmarks. It says nothing about the real climate.

Each run has a planted Greenland warming for every summer. Each predictor shows that warming through its own
pattern, and melt is a known function of it.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import cftime
import netCDF4
import numpy as np
import pandas as pd

from ice.core.runs import HISTORICAL, Run

TARGET = "generated_melt_gt"
HISTORICAL_YEARS, SCENARIO_YEARS = range(1975, 2015), range(2015, 2101)
END_WARMING = {HISTORICAL: 0.0, "ssp126": 1.0, "ssp245": 2.0, "ssp370": 3.2, "ssp585": 4.4}  # K, 2015 to 2100

# For each CMIP variable: its predictor, its units, its mean, and its change for 1 K over Greenland.
VARIABLES = {
    "tas": ("tas", "K", 280.0, 1.0),
    "zg": ("zg500", "m", 5600.0, 20.0),
    "clt": ("clt", "%", 60.0, -1.5),
    "rsds": ("radiation", "W m-2", 200.0, -1.0),
    "rlds": ("radiation", "W m-2", 300.0, 5.0),
    "prsn": ("prsn", "kg m-2 s-1", 2e-5, -1.2e-6),
}


def melt_of(warming: pd.Series) -> pd.Series:
    """Gt/yr."""
    return 400 + 80 * warming + 120 * np.maximum(warming - 2, 0)


@dataclass(frozen=True)
class Model:
    name: str
    sensitivity: float = 1.0
    disagreement: float = 0.0  # how far its predictors differ about the warming, as a share of it
    rows: int = 12  # of its grid, which has twice as many columns
    calendar: str = "noleap"

    def warming(self, run: Run, predictor: str = "tas") -> pd.Series:
        """The planted warming over Greenland in each summer, as `predictor` shows it."""
        years = np.array(HISTORICAL_YEARS if run.experiment == HISTORICAL else SCENARIO_YEARS)
        forced = (years.clip(max=2015) - 1988.5) * 0.02 + END_WARMING[run.experiment] * (years - 2015).clip(0) / 85
        skew = 0 if predictor == "tas" else self.disagreement * _random(self.name, predictor).uniform(-1, 1)
        return pd.Series(self.sensitivity * forced * (1 + skew) + _random(run).normal(0, 0.4, len(years)), years)

    def write(self, folder: Path, run: Run, variable: str) -> Path:
        """Write one monthly file at its place in the CMIP6 directory tree."""
        predictor, units, mean, slope = VARIABLES[variable]
        warming = self.warming(run, predictor)
        lat, lon = (
            (np.arange(self.rows) + 0.5) * 180 / self.rows - 90,
            np.arange(2 * self.rows) * 180 / self.rows,
        )
        north, east = np.meshgrid(np.deg2rad(lat), np.deg2rad(lon), indexing="ij")
        pattern = 0.7 + 0.25 * np.sin(north) + 0.1 * np.cos(north) * np.cos(east + 0.7)
        season = np.tile(-np.cos(np.arange(12) * np.pi / 6), len(warming))[:, None, None] * np.sin(north)
        weather = _random(run, variable).standard_normal(season.shape, np.float32) * 0.2
        bias = _random(self.name, variable).normal(0, 0.5) * np.cos(north)
        values = mean + slope * (np.repeat(warming.to_numpy(), 12)[:, None, None] * pattern + season + weather + bias)

        span = f"{warming.index[0]}01-{warming.index[-1]}12"
        name = f"{variable}_Amon_{'_'.join(run)}_gn_{span}.nc"
        path = folder.joinpath("CMIP6", "Generated", *run, "Amon", variable, "gn", "v20200101", name)
        write_monthly(path, variable, values, units, int(warming.index[0]), lat, lon, self.calendar)
        return path

    def target(self, runs: list[Run]) -> pd.DataFrame:
        """The melt table for these runs."""
        rows = [(*run, *pair) for run in runs for pair in melt_of(self.warming(run)).items()]
        return pd.DataFrame(rows, columns=[*Run._fields, "year", TARGET])


def write_monthly(
    path: Path,
    variable: str,
    values: np.ndarray,
    units: str,
    first_year: int,
    lat: np.ndarray,
    lon: np.ndarray,
    calendar: str,
    compressed: bool = False,
) -> None:
    """Write (time, lat, lon) from January of `first_year`. `zg` goes on the second of two pressure levels."""
    since = f"days since {first_year:04d}-01-01"
    firsts = [
        cftime.datetime(first_year + step // 12, step % 12 + 1, 1, calendar=calendar) for step in range(len(values) + 1)
    ]
    edges = cftime.date2num(firsts, since, calendar)
    axes = {
        "time": ((edges[:-1] + edges[1:]) / 2, since),
        "lat": (lat, "degrees_north"),
        "lon": (lon, "degrees_east"),
    }
    if variable == "zg":
        axes = {"time": axes.pop("time"), "plev": (np.array([85_000.0, 50_000.0]), "Pa"), **axes}
        values = np.stack([np.full_like(values, 1500), values], axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"title": "Generated climate", "generated": 1})
        for name, (positions, axis_units) in axes.items():
            file.createDimension(name, len(positions))
            file.createVariable(name, "f8", (name,))[:] = positions
            file[name].units = axis_units
        file.createDimension("bnds", 2)
        file.createVariable("time_bnds", "f8", ("time", "bnds"))[:] = np.column_stack([edges[:-1], edges[1:]])
        file["time"].setncatts({"calendar": calendar, "bounds": "time_bnds"})
        packing: dict = {"zlib": True, "complevel": 1, "chunksizes": (1, *values.shape[1:])} if compressed else {}
        file.createVariable(variable, "f4", tuple(axes), fill_value=1e20, **packing)[:] = np.ma.masked_invalid(values)
        file[variable].units = units


def _random(*names: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(names).encode()))
