"""One predictor's trained networks, with all that is needed to apply and to judge them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy
import xarray as xr

from ice.core.errors import reading
from ice.core.grids.space import Grid, Regions, Space
from ice.core.store import STAMP, check_format
from ice.core.variables import PREDICTORS
from ice.melt.emulator.network import UNITS, Networks
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.validation import Trainer
from ice.melt.settings import Fitting

WEIGHTS_FILE, FITTED_FILE = "weights.safetensors", "fitted.nc"
TARGET_FILE, SETTINGS_FILE = "target.nc", "settings.json"
HIDDEN_UNITS = "unit", np.arange(1, UNITS + 1, dtype=np.int32), {"long_name": "hidden unit", "units": "1"}
_AXES = {
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "region": {"long_name": "region"},
}


@dataclass(frozen=True)
class Emulator:
    """The networks take anomalies from `fitted.climatology`. Their scaling is folded into the weights.

    Along `sample`, `fitted` has the target, the prediction and each method's held-out prediction.
    """

    networks: Networks
    fitted: xr.Dataset
    target: xr.DataArray  # the whole table, over (run, year)
    fitting: Fitting

    @classmethod
    def train(
        cls,
        predictor: str,
        samples: Samples,
        target: xr.DataArray,
        fitting: Fitting,
        baseline: tuple[int, int],
    ) -> Self:
        trainer = Trainer(samples, fitting)
        networks, penalty, held_out = trainer.run()
        table = samples.rows.join(held_out).assign(
            prediction=networks.predict(samples.anomalies), greenland=trainer.greenland
        )
        fitted = xr.Dataset({name: ("sample", column.tolist()) for name, column in table.items()})
        climatology = samples.climatology.reshape(samples.space.shape)
        fitted["climatology"] = xr.DataArray(
            climatology, samples.space.coords, attrs={"units": PREDICTORS[predictor].units}
        )
        fitted.attrs = {
            **STAMP,
            "predictor": predictor,
            "penalty": penalty,
            "baseline": baseline,
            "held_out": trainer.held_out_kind,
            "generated": int(samples.generated),
        }
        return cls(networks, fitted, target, fitting)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `models/PREDICTOR/`. It holds no pickle, so one from someone else is safe to open."""
        remedy = "Copy the whole folder again, or delete it and run `ice melt train`"
        with reading(folder, "a saved model", remedy, also=(safetensors.SafetensorError,)):
            fitted = xr.load_dataset(folder / FITTED_FILE, engine="netcdf4")
            check_format(fitted.attrs, folder)
            networks = Networks(**safetensors.numpy.load_file(folder / WEIGHTS_FILE))
            target = xr.load_dataarray(folder / TARGET_FILE, engine="netcdf4")
            return cls(
                networks,
                fitted,
                target.rename(target.long_name),
                Fitting.model_validate_json((folder / SETTINGS_FILE).read_text()),
            )

    def save(self, folder: Path) -> None:
        folder.mkdir()
        weights = {name: np.ascontiguousarray(values) for name, values in vars(self.networks).items()}
        (folder / WEIGHTS_FILE).write_bytes(safetensors.numpy.save(weights))
        (folder / SETTINGS_FILE).write_text(self.fitting.model_dump_json(indent=2))
        self.fitted.to_netcdf(folder / FITTED_FILE)
        target = self.target.assign_attrs(long_name=self.target.name).to_dataset(name="target")
        target.assign_attrs(generated=self.fitted.attrs["generated"]).to_netcdf(folder / TARGET_FILE)

    @property
    def fingerprint(self) -> str:
        """From the weights themselves, so that it holds for a model copied from elsewhere."""
        weights = b"".join(values.tobytes() for values in vars(self.networks).values())
        return hashlib.blake2b(weights, digest_size=12).hexdigest()

    @property
    def space(self) -> Space:
        if "region" in self.fitted.dims:
            return Regions(tuple(self.fitted.region.to_numpy().tolist()))
        return Grid(self.fitted.lat.to_numpy(), self.fitted.lon.to_numpy())

    @property
    def samples(self) -> pd.DataFrame:
        return self.fitted.drop_dims(self.fitted.climatology.dims).to_dataframe()

    def predict(self, fields: xr.DataArray) -> xr.DataArray:
        """Melt in Gt/yr for each `year` of summer means that are on the training grid and in its units."""
        anomalies = (fields - self.fitted.climatology).transpose("year", *self.fitted.climatology.dims)
        return xr.DataArray(
            self.networks.predict(anomalies.to_numpy().reshape(len(anomalies), -1)), {"year": fields.year}
        )

    def feature_maps(self) -> xr.DataArray:
        """What one unit of anomaly in each cell adds to the prediction while a hidden unit is active."""
        effect = (self.networks.hidden_weight * self.networks.output_weight).mean(axis=1).T
        axes = {name: (name, values, _AXES[name]) for name, values in self.space.coords.items()}
        about = {"long_name": "effect of an anomaly", "units": f"Gt yr-1 / ({self.fitted.climatology.units})"}
        maps = effect.reshape(-1, *self.space.shape)
        return xr.DataArray(maps, {"unit": HIDDEN_UNITS, **axes}, ("unit", *axes), "weight", about)
