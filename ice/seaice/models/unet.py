"""The U-Net as a forecaster: trained, calibrated on the validation years, then trained further on all years."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
import xarray as xr
from scipy import special

from ice.seaice.agreement import with_edge_of
from ice.seaice.extent import ICE_EDGE, fit_offset, map_extent
from ice.seaice.models.baselines import fit_damping
from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.models.learned import ICE, Learned
from ice.seaice.models.scaling import fit_scaling
from ice.seaice.nn.cache import MapCache
from ice.seaice.nn.crops import Crops, Sources
from ice.seaice.nn.unet import WIDTHS, WINDOW, UNet, UNetLoss
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.verification.calibration import Reliability, calibrated
from ice.seaice.verification.validation import ValidationErrors
from ice.training.group import Group
from ice.training.loop import Schedule, fit
from ice.training.tuning import seeded

WEIGHT_DECAY = 0.1
LARGEST_GRADIENT = 1.0
FURTHER_EPOCHS = 2  # on all years, for each epoch up to the best on the training years
FORMAT_1_WIDTHS = (32, 48, 64, 96)  # that format did not store them


class UNetForecaster(Learned):
    """The default forecaster. It gives maps, the chance of ice, and extent."""

    network: UNet
    window = WINDOW
    batch_size, epochs, learning_rate = 8, 12, 2e-3
    uses_recent_mean = True

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted, device)
        damping = torch.tensor(fitted.damping.to_numpy(), dtype=torch.float32)
        widths = [int(width) for width in fitted.attrs.get("unet_widths", FORMAT_1_WIDTHS)]
        with seeded(recipe.training.seed):
            self.network = UNet(damping, len(self.predictors), self.dtype, widths).to(device)

    @classmethod
    def completed(cls, recipe: Recipe) -> Recipe:
        return super().completed(recipe).model_copy(update={"window": WINDOW})  # the network's inputs are fixed

    @classmethod
    def train(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        """Train and calibrate before the network has seen the validation years, so that its errors are honest ones."""
        fitted = fit_shared(past, past.predictors).assign_attrs(unet_widths=list(WIDTHS))
        fitted.update(fit_scaling(past, past.predictors, past.within(recipe.train)))
        fitted.update(_fit_linear_parts(past, recipe.train, recipe.leads))
        trial = cls(recipe, fitted, group.device)
        sources = trial._sources(past, trial.cache_bytes(group))
        schedule = trial.schedule(weight_decay=WEIGHT_DECAY, largest_gradient=LARGEST_GRADIENT)

        def crops(years: tuple[int, int]) -> Crops:
            starts = cls.starts(recipe, past, years)
            return Crops(sources, starts, set(past.within(years)), sources.activity(starts), schedule.seed)

        def run(
            network: UNet, years: tuple[int, int], validation: Crops | None, plan: Schedule
        ) -> list[tuple[float, float]]:
            name = f"{recipe.label} on {years[0]}-{years[1]}"
            return fit(UNetLoss(network), crops(years), validation, plan, group, checkpoints / f"{name}.pt", name)

        history = run(trial.network, recipe.train, crops(recipe.validation), schedule)
        calibration = trial._calibrate(past, sources)

        all_years = recipe.train[0], recipe.last // 12
        self = cls(recipe, fitted.assign(_fit_linear_parts(past, all_years, recipe.leads)), group.device)
        self.network.load_state_dict(trial.network.state_dict())
        best = 1 + int(np.argmin([validation for _, validation in history]))
        epochs = FURTHER_EPOCHS * best
        run(self.network, all_years, None, replace(schedule, epochs=epochs, patience=epochs))
        self.fitted = self.fitted.assign(calibration)
        self.keep_history(history)
        return self

    def _sources(self, past: Record, cache_bytes: float) -> Sources:
        """Make readers of the network's maps, with a cache of at most `cache_bytes` on a CPU."""
        ocean = self.fitted.ocean.to_numpy()

        def predictor(name: str, month: int) -> np.ndarray:
            return np.nan_to_num(self.scaling.scaled(name, past.read(name, month), month))  # missing is no anomaly

        months = past.last + self.recipe.leads + 1 - past.first
        maps = months * (4 + len(self.predictors)) + 2
        return Sources(
            siconc=lambda month: past.read(ICE, month) / 100,
            normals=lambda month: past.recent_mean(ICE, month) / 100,
            frequency=past.recent_frequency,
            ocean=lambda _: ocean,
            predictors=[functools.partial(predictor, name) for name in self.predictors],
            targets=lambda month: past.read("siconc", month) / 100,
            leads=self.recipe.leads,
            cache=MapCache(ocean.shape, self.device, maps, cache_bytes),
        )

    @torch.no_grad()
    def _outputs(self, sources: Sources, start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give concentration in percent, the uncalibrated logit of ice and its recent frequency, over (lead, y, x)."""
        maps, calendar = sources.inputs([start])
        forecast, logits = self.network.eval()(maps, calendar)
        frequency = maps.split(self.network.planes, 1)[2].float()
        return 100 * forecast[0].cpu().numpy(), logits[0].cpu().numpy(), frequency[0].cpu().numpy()

    def _extent(self, record: Record, start: int, logits: np.ndarray) -> np.ndarray:
        """State the mean of the expected extent, which runs high at long leads, and that of the likeliest map."""
        pole_hole = record.read("pole_hole", start)
        area = self.fitted.cell_area.to_numpy() * self.fitted.ocean.to_numpy()
        expected = (np.maximum(special.expit(logits), pole_hole) * area).sum(axis=(1, 2)) / 1e6
        return (expected + map_extent(100.0 * (logits >= 0), pole_hole, area)) / 2 + self.offsets(start)

    def _calibrate(self, past: Record, sources: Sources) -> xr.Dataset:
        """Measure this network's errors on the validation years, and fit its probabilities to them."""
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
        coefficients = self.fitted.calibration.to_numpy().T[..., None, None]
        for start in starts:
            raw, logits, frequency = self._outputs(sources, start)
            probability = calibrated(logits, frequency, coefficients).astype(np.float32)
            extent = self._extent(record, start, logits)
            yield _with_map(Prediction(extent=extent, siconc_raw=raw, probability=probability))

    def combine(self, members: Sequence[Prediction]) -> Prediction:
        return _with_map(super().combine(members))


def _fit_linear_parts(past: Record, years: tuple[int, int], leads: int) -> dict[str, xr.DataArray]:
    """Fit the damped persistence that the network corrects, and the offset of its extent, on `years`."""
    months = past.within(years)
    return {"damping": fit_damping(past, ICE, leads, months), "extent_offset": fit_offset(past.until(months[-1]).cube)}


def _with_map(said: Prediction) -> Prediction:
    """Make the map agree with the probabilities: it has 15% or more where ice is likelier than not."""
    return replace(said, siconc=with_edge_of(np.asarray(said.siconc_raw), np.asarray(said.probability)))
