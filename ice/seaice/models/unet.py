"""The default forecaster: a U-Net blended with a cell-wise network, then corrected from the latest days."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
import xarray as xr
from scipy import special

from ice.seaice import days
from ice.seaice.agreement import with_edge_of
from ice.seaice.extent import ICE_EDGE, fit_offset, map_extent
from ice.seaice.models.baselines import fit_damping
from ice.seaice.models.daily_inputs import DailyInputs, daily_cells, training_days
from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.models.learned import ICE, Learned
from ice.seaice.models.scaling import fit_scaling
from ice.seaice.models.unet_training import Trainer
from ice.seaice.nn.cache import MapCache
from ice.seaice.nn.cells import CellSources
from ice.seaice.nn.cellwise import CellWise
from ice.seaice.nn.correction import WINDOW
from ice.seaice.nn.crops import Sources
from ice.seaice.nn.daily import DailyCorrection
from ice.seaice.nn.unet import WIDTHS, UNet
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.verification.calibration import Reliability, calibrated
from ice.seaice.verification.validation import ValidationErrors
from ice.training.group import Group
from ice.training.tuning import seeded

FURTHER_EPOCHS = 2  # on all years, for each epoch up to the best on the training years
CELLWISE_SHARE = 0.5
FORMAT_1_WIDTHS = (32, 48, 64, 96)  # that format did not store them


class UNetForecaster(Learned):
    """Gives maps, the chance of ice, and extent. What it has besides the U-Net is stated in `fitted`."""

    network: UNet
    window = WINDOW
    batch_size, epochs, learning_rate = 8, 8, 2e-3
    uses_recent_mean = True

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted, device)
        damping = torch.tensor(fitted.damping.to_numpy(), dtype=torch.float32)
        widths = [int(width) for width in fitted.attrs.get("unet_widths", FORMAT_1_WIDTHS)]
        with seeded(recipe.training.seed):
            self.network = UNet(damping, len(self.predictors), self.dtype, widths).to(device)
            self.cellwise = CellWise(damping, len(self.predictors), self.dtype).to(device)
            self.daily = DailyCorrection().to(device)

    @property
    def networks(self) -> dict[str, torch.nn.Module]:
        networks = super().networks
        if "cellwise_share" in self.fitted:
            networks["cellwise.safetensors"] = self.cellwise
        if days.FITTED_DAYS in self.fitted.attrs:
            networks["daily.safetensors"] = self.daily
        return networks

    @classmethod
    def completed(cls, recipe: Recipe) -> Recipe:
        return super().completed(recipe).model_copy(update={"window": WINDOW})  # the network's inputs are fixed

    @classmethod
    def train(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        """Calibrate before the networks have seen the validation years, so that their errors are honest ones."""
        fitted = fit_shared(past, past.predictors).assign_attrs(unet_widths=list(WIDTHS))
        fitted.update(fit_scaling(past, past.predictors, past.within(recipe.train)))
        fitted.update(_fit_linear_parts(past, recipe.train, recipe.leads))
        fitted["cellwise_share"] = CELLWISE_SHARE
        trial = cls(recipe, fitted, group.device)
        sources = trial._sources(past, trial.cache_bytes(group))
        trainer = Trainer(trial, past, sources, group, checkpoints)
        history = trainer.monthly(trial.network, trial.cellwise, recipe.train, stopped_on=recipe.validation)
        calibration = trial._calibrate(past, sources)

        all_years = recipe.train[0], recipe.last // 12
        self = cls(recipe, fitted.assign(_fit_linear_parts(past, all_years, recipe.leads)), group.device)
        for file, network in self.networks.items():
            network.load_state_dict(trial.networks[file].state_dict())
        best = 1 + int(np.argmin([validation for _, validation in history]))
        trainer.monthly(self.network, self.cellwise, all_years, epochs=FURTHER_EPOCHS * best)
        self.fitted = self.fitted.assign(calibration)
        self.keep_history(history)

        if chosen := training_days(past, cls.starts(recipe, past, all_years), recipe.training.seed):
            monthly = functools.partial(self._monthly, past, sources)
            cells = daily_cells(past, chosen, monthly, self._daily_inputs, recipe.training.seed, group.device)
            trainer.daily(self.daily, cells)
            self.fitted.attrs[days.FITTED_DAYS] = len(past.days)
        return self

    def _sources(self, past: Record, cache_bytes: float) -> CellSources:
        """Make readers of the networks' maps, with a cache of at most `cache_bytes` on a CPU."""
        ocean = self.fitted.ocean.to_numpy()

        def predictor(name: str, month: int) -> np.ndarray:
            return np.nan_to_num(self.scaling.scaled(name, past.read(name, month), month))  # missing is no anomaly

        months = past.last + self.recipe.leads + 1 - past.first
        maps = months * (5 + len(self.predictors)) + 3
        shared = Sources(
            siconc=lambda month: past.read(ICE, month) / 100,
            normals=lambda month: past.recent_mean(ICE, month) / 100,
            frequency=past.recent_frequency,
            ocean=lambda _: ocean,
            predictors=[functools.partial(predictor, name) for name in self.predictors],
            targets=lambda month: past.read("siconc", month) / 100,
            leads=self.recipe.leads,
            cache=MapCache(ocean.shape, self.device, maps, cache_bytes),
        )
        latitude = (abs(self.fitted.lat.to_numpy()) - 72) / 10
        return CellSources(shared, lambda month: past.recent_spread(month) / 20, lambda _: latitude, self._spacing)

    @property
    def _spacing(self) -> float:
        return abs(float(self.fitted.x[1] - self.fitted.x[0]))

    @torch.no_grad()
    def _outputs(self, sources: CellSources, start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give concentration in percent, the uncalibrated logit of ice and its recent frequency, over (lead, y, x)."""
        maps, calendar = sources.shared.inputs([start])
        outputs = torch.cat(self.network.eval()(maps, calendar))
        if "cellwise_share" in self.fitted:
            water = torch.from_numpy(np.flatnonzero(self.fitted.ocean)).to(self.device)
            of_unet, of_cells = outputs.flatten(2), torch.cat(self.cellwise.eval()(*sources.inputs(start, water)))
            blend = of_unet.index_select(2, water).lerp(of_cells[:, :, 0], float(self.fitted.cellwise_share))
            outputs = of_unet.index_copy(2, water, blend).view_as(outputs)
        forecast, logits = outputs.cpu().numpy()
        return 100 * forecast, logits, maps[0].split(self.network.planes)[2].float().cpu().numpy()

    def _extent(self, record: Record, start: int, logits: np.ndarray) -> np.ndarray:
        """State the mean of the expected extent, which runs high at long leads, and that of the likeliest map."""
        pole_hole = record.read("pole_hole", start)
        area = self.fitted.cell_area.to_numpy() * self.fitted.ocean.to_numpy()
        expected = (np.maximum(special.expit(logits), pole_hole) * area).sum(axis=(1, 2)) / 1e6
        return (expected + map_extent(100.0 * (logits >= 0), pole_hole, area)) / 2 + self.offsets(start)[: len(logits)]

    def _calibrate(self, past: Record, sources: CellSources) -> xr.Dataset:
        """Measure the networks' errors on the validation years, and fit their probabilities to them."""
        reliability, errors = Reliability(self.recipe.leads), ValidationErrors(self, past)
        for start in errors.starts:
            raw, logits, frequency = self._outputs(sources, start)
            errors.add(start, Prediction(raw, self._extent(past, start, logits)))
            for lead in errors.leads(start):
                observed = past.read("siconc", start + lead)
                known = ~np.isnan(observed)
                reliability.add(lead, logits[lead - 1][known], frequency[lead - 1][known], observed[known] >= ICE_EDGE)
        return errors.summary().assign(calibration=(("lead", "coefficient"), reliability.fit()))

    def predict(self, past: Record) -> Prediction:
        return next(self.predictions(past, [past.last]))

    def predictions(self, record: Record, starts: list[int]) -> Iterator[Prediction]:
        """Share the maps among the starts. A ten-year mean ends a year before its month, so none sees past a start."""
        sources = self._sources(record, 0)
        for start in starts:
            said, past = self._monthly(record, sources, start), record.at_start(start)
            has_days = days.FITTED_DAYS in self.fitted.attrs and days.latest_day(past)
            yield _with_map(self._corrected(said, past) if has_days else said)

    def _monthly(self, record: Record, sources: CellSources, start: int) -> Prediction:
        """Forecast from the monthly maps alone."""
        raw, logits, frequency = self._outputs(sources, start)
        probability = calibrated(logits, frequency, self.fitted.calibration.to_numpy().T[..., None, None])
        extent = self._extent(record, start, logits)
        return Prediction(extent=extent, siconc_raw=raw, probability=probability.astype(np.float32))

    @functools.cached_property
    def _daily_inputs(self) -> DailyInputs:
        return DailyInputs(self.fitted.ocean.to_numpy(), self._spacing)

    @torch.no_grad()
    def _corrected(self, monthly: Prediction, past: Record) -> Prediction:
        """Correct the first leads of a forecast from the latest days of `past`."""
        cells, inputs = self._daily_inputs(past, monthly)
        if not len(cells):
            return monthly
        forecast, logits = torch.cat(self.daily.eval()(torch.from_numpy(inputs)[None].to(self.device))).cpu().numpy()
        raw, probability, extent = map(np.array, (monthly.siconc_raw, monthly.probability, monthly.extent))
        leads, (y, x) = len(forecast), np.unravel_index(cells, raw.shape[1:])
        raw[:leads, y, x], probability[:leads, y, x] = 100 * forecast, special.expit(logits)
        extent[:leads] = self._extent(past, past.last, special.logit(probability[:leads].clip(0, 1)))
        return Prediction(extent=extent, siconc_raw=raw, probability=probability)

    def combine(self, members: Sequence[Prediction]) -> Prediction:
        return _with_map(super().combine(members))


def _fit_linear_parts(past: Record, years: tuple[int, int], leads: int) -> dict[str, xr.DataArray]:
    """Fit the damped persistence that the networks correct, and the offset of their extent, on `years`."""
    months = past.within(years)
    return {"damping": fit_damping(past, ICE, leads, months), "extent_offset": fit_offset(past.until(months[-1]).cube)}


def _with_map(said: Prediction) -> Prediction:
    """Make the map agree with the probabilities: it has 15% or more where ice is likelier than not."""
    return replace(said, siconc=with_edge_of(np.asarray(said.siconc_raw), np.asarray(said.probability)))
