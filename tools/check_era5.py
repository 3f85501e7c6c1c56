"""Train the ten-channel ConvLSTM on the full grid through Ray, and see that it finds a planted signal.

    tools/loopback python tools/check_era5.py FOLDER

All data are generated. Each ERA5 variable has its own random weather, and last month's air temperature alone
sets the size of the ice pack, so past ice says nothing of it.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import xarray as xr

from ice.seaice.settings import SeaIceSettings
from ice.stages import seaice
from ice.synthetic.era5 import VARIABLES, generate_era5
from ice.synthetic.seaice import generate_record

SETTINGS = """
output: out
workers: 2
data: {concentration: siconc.nc, era5: era5.nc}
split: {train: [1989, 2014], validation: [2015, 2016], test: [2017, 2018]}
forecasters: [multitask_convlstm]
training: {epochs: 3}
"""


def main(folder: Path) -> bool:
    record, random = generate_record((1989, 2018), coarsen=1), np.random.default_rng(0)
    weather = {name: random.normal(size=record.sizes["time"]) for name in VARIABLES}
    era5 = generate_era5(record.time.to_numpy())
    for name, (_, _, size) in VARIABLES.items():
        era5[name].data += 0.1 * size * weather[name][:, None, None]
    radius = xr.DataArray(2 - 0.3 * np.roll(weather["t2m"], 1), dims="time")
    siconc = 100 / (1 + np.exp((np.hypot(record.y, record.x) / 1e6 - radius) / 0.2))
    record.siconc.data = xr.DataArray(siconc).transpose("time", "y", "x").to_numpy().astype(np.float32)

    folder.mkdir(parents=True, exist_ok=True)
    record.to_netcdf(folder / "siconc.nc")
    era5.to_netcdf(folder / "era5.nc")
    (folder / "settings.yaml").write_text(SETTINGS)
    scores, _ = seaice.run(SeaIceSettings.load(folder / "settings.yaml"))
    rmse = scores[scores.metric == "rmse"].set_index("forecaster").value
    print(f"RMSE on generated data\n{rmse.to_string()}")
    return rmse.pop("multitask_convlstm") < 0.7 * rmse.min()


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    sys.exit(not main(Path(sys.argv[1])))
