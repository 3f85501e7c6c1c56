"""One predictor's trained networks for one target, with all that is needed to apply and to judge them."""

import functools
import hashlib
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy
import xarray as xr
from pydantic import TypeAdapter

from ice.core.errors import reading
from ice.core.grids.space import Grid, Regions, RegionsOrGrid, Space
from ice.core.runs import Run
from ice.core.store import STAMP, check_format
from ice.core.variables import PREDICTORS
from ice.melt.emulator.curve import Curve
from ice.melt.emulator.network import Networks
from ice.melt.emulator.samples import Samples
from ice.melt.emulator.skill import Skill, held_out_predictions
from ice.melt.emulator.validation import Trainer
from ice.melt.quantities import Target
from ice.melt.settings import Fitting

WEIGHTS_FILE, FITTED_FILE = "weights.safetensors", "fitted.nc"
TARGET_FILE, SETTINGS_FILE = "target.nc", "settings.json"
GRIDDED_FILE = "gridded_layer.nc"
_SKILL = TypeAdapter(Skill)
_AXES = {
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "region": {"long_name": "region"},
}


def unit_axis(count: int) -> tuple[str, np.ndarray, dict[str, str]]:
    """Make the coordinate that numbers the hidden units. A fifth is the sum of the curves."""
    return "unit", np.arange(1, count + 1, dtype=np.int32), {"long_name": "hidden unit", "units": "1"}


@dataclass(frozen=True)
class Emulator:
    """The networks take anomalies from `fitted.climatology`. Their scaling is folded into the weights.

    Along `sample`, `fitted` has the target, the prediction and each method's held-out prediction. An emulator that
    is shipped has no samples and no years in `target`, and keeps their summary in the attribute `skill`.
    """

    networks: Networks  # already multiplied by their share, if there are curves
    fitted: xr.Dataset
    target: xr.DataArray  # the whole table, over (run, year)
    fitting: Fitting
    curves: tuple[Curve, ...] = ()
    gridded: xr.DataArray | None = None  # a regional `first_layer` per unit of area, over (lat, lon, sum)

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
        fit, held_out = trainer.run()
        networks = fit.networks.times(1 - sum(curve.share for curve in fit.curves))
        table = samples.rows.join(held_out)
        table = table.assign(greenland=trainer.greenland, greenland_baseline=trainer.greenland_baseline)
        fitted = xr.Dataset({name: ("sample", column.tolist()) for name, column in table.items()})
        climatology = samples.climatology.reshape(samples.space.shape)
        fitted["climatology"] = xr.DataArray(
            climatology, samples.space.coords, attrs={"units": PREDICTORS[predictor].units}
        )
        fitted.attrs = {
            **STAMP,
            "predictor": predictor,
            "penalty": fit.penalty,
            "baseline": baseline,
            "held_out": trainer.held_out_kind,
            "generated": int(samples.generated),
        }
        emulator = cls(networks, fitted, target, fitting, fit.curves)
        hidden = networks.sums(samples.anomalies).reshape(len(table), -1)
        sums = np.column_stack([trainer.greenland, hidden, trainer.means[:, -1]])
        parts = emulator.contributions(sums, trainer.greenland_baseline)
        fitted["contribution"] = ("sample", "unit"), parts
        fitted["prediction"] = "sample", parts.sum(axis=1) + emulator.offset
        return emulator

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `models/PREDICTOR/`. It holds no pickle, so one from someone else is safe to open."""
        remedy = "Copy the whole folder again, or delete it and run `ice melt train`"
        with reading(folder, "a saved model", remedy, also=(safetensors.SafetensorError,)):
            fitted = xr.load_dataset(folder / FITTED_FILE, engine="netcdf4")
            check_format(fitted.attrs, folder)
            weights = safetensors.numpy.load_file(folder / WEIGHTS_FILE)
            curves = tuple(Curve(*row.tolist()) for row in weights.pop("curves", ()))
            target = xr.load_dataarray(folder / TARGET_FILE, engine="netcdf4")
            fitting = Fitting.model_validate_json((folder / SETTINGS_FILE).read_text())
            gridded = xr.load_dataarray(folder / GRIDDED_FILE, engine="netcdf4") if "gridded" in fitted.attrs else None
            emulator = cls(Networks(**weights), fitted, target.rename(target.long_name), fitting, curves, gridded)
            if len(emulator.networks.hidden_weight) != fitted.climatology.size:
                raise ValueError("its weights are for another grid")
            return emulator

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / WEIGHTS_FILE).write_bytes(safetensors.numpy.save(self._weights))
        (folder / SETTINGS_FILE).write_text(self.fitting.model_dump_json(indent=2))
        marks = {} if self.gridded is None else {"gridded": 1}
        self.fitted.assign_attrs(marks).to_netcdf(folder / FITTED_FILE)
        target = self.target.assign_attrs(long_name=self.target.name).to_dataset(name="target")
        target.assign_attrs(generated=self.fitted.attrs["generated"]).to_netcdf(folder / TARGET_FILE)
        if self.gridded is not None:
            packing = {"zlib": True, "complevel": 9, "shuffle": False}
            self.gridded.to_dataset(name="weight").to_netcdf(folder / GRIDDED_FILE, encoding={"weight": packing})

    def without_data(self) -> Self:
        """Return a copy that projects the same, and holds no row of the training data."""
        fitted = self.fitted.drop_dims("sample").assign_attrs(skill=_SKILL.dump_json(self.skill).decode())
        return type(self)(
            self.networks, fitted, self.target.isel(year=[]).drop_encoding(), self.fitting, self.curves, self.gridded
        )

    @property
    def _weights(self) -> dict[str, np.ndarray]:
        weights = {name: np.ascontiguousarray(values) for name, values in vars(self.networks).items()}
        return weights | ({"curves": np.array([astuple(curve) for curve in self.curves])} if self.curves else {})

    @property
    def fingerprint(self) -> str:
        """A digest of the weights themselves, so that it holds for a model copied from elsewhere."""
        weights = b"".join(values.tobytes() for values in self._weights.values())
        return hashlib.blake2b(weights, digest_size=12).hexdigest()

    @property
    def predicts(self) -> Target:
        return Target(str(self.target.name), self.target.attrs.get("region", ""))

    @property
    def trained_on(self) -> set[str]:
        """The climate models whose runs it learned from."""
        return set((self.fitted if "sample" in self.fitted.dims else self.target).model.to_numpy().tolist())

    @property
    def baseline(self) -> tuple[int, int]:
        """The years from which the networks' inputs are anomalies."""
        first, last = map(int, self.fitted.attrs["baseline"])
        return first, last

    @property
    def space(self) -> Space:
        """Where the networks take their inputs."""
        if "region" not in self.fitted.dims:
            return Grid(self.fitted.lat.to_numpy(), self.fitted.lon.to_numpy())
        names = tuple(self.fitted.region.to_numpy().tolist())
        if self.gridded is None:
            return Regions(names)
        return RegionsOrGrid(names, Grid(self.gridded.lat.to_numpy(), self.gridded.lon.to_numpy()))

    @property
    def samples(self) -> pd.DataFrame:
        if "sample" not in self.fitted.dims:
            return pd.DataFrame(columns=[*Run._fields, "year", "target", "network"])
        return self.fitted.drop_dims(self.fitted.sizes.keys() - {"sample"}).to_dataframe()

    @functools.cached_property
    def held_out_errors(self) -> pd.Series:
        """The error in Gt/yr, by run and year."""
        samples = self.samples.set_index([*Run._fields, "year"])
        return (held_out_predictions(samples) - samples.target).astype(float)

    @functools.cached_property
    def skill(self) -> Skill:
        if "skill" in self.fitted.attrs:
            return _SKILL.validate_json(self.fitted.attrs["skill"])
        return Skill.of(self.samples, self.neutral)

    @property
    def offset(self) -> float:
        """What must be added to the sum of the `contributions` to give the prediction."""
        return self.networks.offset + sum(curve.share * curve.offset for curve in self.curves)

    @functools.cached_property
    def neutral(self) -> float:
        """The prediction for a summer with no anomaly."""
        return float(self.contributions(np.zeros((1, self.sum_count))).sum() + self.offset)

    @functools.cached_property
    def greenland_climatology(self) -> float:
        return float(self.fitted.climatology.to_numpy().ravel() @ self.space.greenland_weights())

    @property
    def sum_count(self) -> int:
        """The number of columns in `first_layer`."""
        return 1 + self.networks.hidden_bias.size + bool(self.curves)

    def first_layer(self, on_grid: bool = False) -> np.ndarray:
        """Return all that is linear, as (input, sum): Greenland's mean, each hidden unit, and any curves' field mean.

        With `on_grid`, an emulator that has both forms gives the one for gridded fields.
        """
        if on_grid and isinstance(self.space, RegionsOrGrid) and self.gridded is not None:
            areas = self.space.grid.area_weights()
            return self.gridded.to_numpy().reshape(len(areas), -1) * areas[:, None]
        hidden = self.networks.hidden_weight
        whole_mean = [self.space.area_weights()] if self.curves else []
        return np.column_stack([self.space.greenland_weights(), hidden.reshape(len(hidden), -1), *whole_mean])

    def _hidden(self, sums: np.ndarray) -> np.ndarray:
        """Cut the hidden units out of the first layer's columns, as (row, network, unit)."""
        bias = self.networks.hidden_bias
        return sums[:, 1 : 1 + bias.size].reshape(len(sums), *bias.shape)

    def contributions(self, sums: np.ndarray, baseline: np.ndarray | float = 0.0) -> np.ndarray:
        """Go from the first layer's (year, sum) of anomalies to each unit's part of the prediction, as (year, unit).

        `baseline` is the model's Greenland mean in the baseline years, less the training climatology's.
        """
        parts = self.networks.contributions(self._hidden(sums))
        if not self.curves:
            return parts
        return np.column_stack([parts, sum(curve.share * curve.change(sums, baseline) for curve in self.curves)])

    def baseline_error(self, sums: np.ndarray, baseline: float) -> np.ndarray:
        """Return what the curves would add in each year for a baseline beyond the trained range, which is untested."""
        known = float(np.clip(baseline, *self.skill.baseline))
        curves = (curve.unheld() for curve in self.curves)
        gaps = (curve.share * (curve.change(sums, baseline) - curve.change(sums, known)) for curve in curves)
        return np.abs(sum(gaps, np.zeros(len(sums))))

    def predict(self, fields: xr.DataArray) -> xr.DataArray:
        """Predict in Gt/yr for each `year` of summer means that are on the training grid and in its units."""
        anomalies = (fields - self.fitted.climatology).transpose("year", *self.fitted.climatology.dims)
        sums = anomalies.to_numpy().reshape(len(anomalies), -1) @ self.first_layer()
        return xr.DataArray(self.contributions(sums).sum(axis=1) + self.offset, {"year": fields.year})

    def feature_maps(self, on_grid: bool = False) -> xr.DataArray:
        """Return what one unit of anomaly in each cell adds to the prediction while a hidden unit is active."""
        layer, output = self.first_layer(on_grid), self.networks.output_weight
        effect = (self._hidden(layer) * output).mean(axis=1).T
        if self.curves:
            effect = np.vstack([effect, sum(curve.share * curve.slope * curve.anomaly(layer) for curve in self.curves)])
        like = self.gridded.isel(sum=0) if on_grid and self.gridded is not None else self.fitted.climatology
        axes = {name: (name, like[name].to_numpy(), _AXES[str(name)]) for name in like.dims}
        about = {"long_name": "effect of an anomaly", "units": f"Gt yr-1 / ({self.fitted.climatology.units})"}
        maps = effect.reshape(-1, *like.shape)
        return xr.DataArray(maps, {"unit": unit_axis(len(maps)), **axes}, ("unit", *axes), "weight", about)
