"""Save tiny models from generated data, with their forecasts, for later releases to be tested against.

    python tools/save_fixture.py tests/formatN

Run it once for each new format version, and leave the earlier folders as they are.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import xarray as xr

from ice.core.runs import Run
from ice.melt.emulator import Emulator
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages import melt, seaice
from ice.synthetic.cmip import Model
from ice.synthetic.seaice import generate_record

SETTINGS = """output: out
workers: 1
data: {concentration: generated.nc}
forecasters: [unet, extent, damped_persistence]
"""
TRAINING = ["split={train: 2001-2004, validation: 2005, test: 2006}", "training={epochs: 6, precision: float32}"]
SCORED_MODEL = "forecast.refit=false"  # the forecasts must come from the models that are saved


def save_seaice(folder: Path, scratch: Path) -> None:
    record = generate_record((2001, 2006), coarsen=16).isel(y=slice(6, 22), x=slice(2, 18))
    record.to_netcdf(folder / "generated.nc", encoding={name: {"zlib": True} for name in record})
    (folder / "settings.yaml").write_text(SETTINGS)
    overrides = [*TRAINING, SCORED_MODEL, f"output={scratch}"]
    _, forecasts = seaice.run(SeaIceSettings.load(folder / "settings.yaml", overrides))
    for path in forecasts:
        name = path.stem.partition("-")[0]
        shutil.copytree(scratch / "models" / name, folder / "out/models" / name)
        shutil.copy(path, folder / "expected")


def save_melt(folder: Path, scratch: Path) -> None:
    model, runs = Model("Generated", rows=6), [Run("Generated", name, "r1i1p1f1") for name in ("historical", "ssp585")]
    files = [model.write(scratch, run, "tas") for run in runs]
    model.target(runs).to_csv(scratch / "melt.csv", index=False)
    training = {"fields": files, "target": scratch / "melt.csv", "networks": 2}
    given = {"output": scratch / "melt", "workers": 1, "training": training, "ensemble": {"fields": files}}
    melt.train(MeltSettings.model_validate(given | {"predictors": "tas"}))
    emulator = Emulator.load(shutil.copytree(scratch / "melt/models/tas", folder / "melt/tas"))
    summers = emulator.fitted.climatology + xr.DataArray([0.0, 2, 5], {"year": [1, 2, 3]})
    expected = xr.Dataset({"tas": summers, "melt": emulator.predict(summers)}, attrs={"generated": 1})
    expected.to_netcdf(folder / "expected/melt.nc")


if __name__ == "__main__":
    (Path(sys.argv[1]) / "expected").mkdir(parents=True)
    for save in (save_seaice, save_melt):
        with tempfile.TemporaryDirectory() as scratch:
            save(Path(sys.argv[1]).absolute(), Path(scratch))
