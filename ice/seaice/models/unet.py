"""The U-Net as a forecaster: trained, calibrated on the validation years, then trained again on all years."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
import xarray as xr
from scipy import special

from ice.seaice.extent import ICE_EDGE, fit_offset, map_extent
from ice.seaice.models.baselines import fit_damping
from ice.seaice.models.forecaster import Prediction, fit_shared
from ice.seaice.models.learned import ICE, Learned
from ice.seaice.models.scaling import fit_scaling
from ice.seaice.nn.crops import Crops, Sources
from ice.seaice.nn.unet import WINDOW, UNet, UNetLoss
from ice.seaice.nn.windows import Reader, Windows, cached_months
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.seaice.verification.calibration import Reliability, calibrated
from ice.seaice.verification.validation import ValidationErrors
from ice.training.group import Group
from ice.training.loop import fit
from ice.training.tuning import seeded

WEIGHT_DECAY, LARGEST_GRADIENT = 0.3, 1.0
STORED = torch.float16  # holds a fraction to 0.02 percentage points


class UNetForecaster(Learned):
    network: UNet
    window, batch_size = WINDOW, 8
    uses_recent_mean = True

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted, device)
        self.ocean = torch.tensor(fitted.ocean.to_numpy(), device=device)
        damping = torch.tensor(fitted.damping.to_numpy(), dtype=torch.float32)
        with seeded(recipe.training.seed):
            self.network = UNet(damping, len(self.predictors), self.dtype).to(device)

    @classmethod
    def completed(cls, recipe: Recipe) -> Recipe:
        return super().completed(recipe).model_copy(update={"window": WINDOW})  # the network's inputs are fixed

    @classmethod
    def train(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        """Train twice. The first network sees only the training years, so its validation errors are honest ones."""
        trial, history = cls._trained(recipe, past, group, checkpoints, recipe.train, None)
        calibration = trial._calibrate(past)
        best = 1 + int(np.argmin([loss for _, loss in history]))
        self, _ = cls._trained(recipe, past, group, checkpoints, (recipe.train[0], recipe.last // 12), best)
        self.fitted = self.fitted.assign(calibration)
        self.keep_history(history)
        return self

    @classmethod
    def _trained(
        cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path, years: tuple[int, int], epochs: int | None
    ) -> tuple[Self, list[tuple[float, float]]]:
        """Fit everything on `years`: for a given number of `epochs`, or else watching the validation years."""
        own = past.within(years)
        fitted = fit_shared(past, past.predictors).assign(fit_scaling(past, past.predictors, own))
        fitted["extent_offset"] = fit_offset(past.until(own[-1]).cube)
        fitted["damping"] = fit_damping(past, ICE, recipe.leads, own)
        self = cls(recipe, fitted, group.device)

        sources, targets = self._readers(past, self.cache_bytes(group))

        def examples(period: tuple[int, int], activity: np.ndarray | None) -> Crops:
            starts, allowed = cls.starts(recipe, past, period), set(past.within(period))
            windows = Windows(sources.siconc, targets, starts, allowed, WINDOW, recipe.leads)
            return Crops(windows, sources, activity, recipe.training.seed)

        squares = sum(
            (sources.siconc(month).float() - sources.normals(month)).square()
            for month in own
            if past.has_recent_mean(month)
        )
        activity = np.cumsum(np.sqrt(torch.as_tensor(squares).cpu().numpy(), dtype=float) + 1e-9)
        changes = {"epochs": epochs, "patience": epochs} if epochs else {}
        schedule = self.schedule(weight_decay=WEIGHT_DECAY, largest_gradient=LARGEST_GRADIENT, **changes)
        validation = None if epochs else examples(recipe.validation, None)
        name, loss, training = (
            f"{recipe.name} on {years[0]}-{years[1]}",
            UNetLoss(self.network),
            examples(years, activity),
        )
        return self, fit(loss, training, validation, schedule, group, checkpoints / f"{name}.pt", name)

    def _readers(self, past: Record, cache_bytes: float) -> tuple[Sources, Reader]:
        """Of the inputs, and of the targets."""
        readers = [
            lambda month: past.read(ICE, month) / 100,
            lambda month: past.recent_mean(ICE, month) / 100,
            past.recent_frequency,
            lambda month: self.scaling.inputs(past, self.predictors, month),
            lambda month: past.read("siconc", month) / 100,
        ]
        cached = cached_months([(read, STORED) for read in readers], max(past.complete), self.device, cache_bytes)
        siconc, normals, frequency, predictors, targets = cached
        return Sources(siconc, normals, frequency, predictors, self.ocean), targets

    @torch.no_grad()
    def _outputs(self, past: Record) -> tuple[np.ndarray, np.ndarray]:
        """Concentration in percent and the uncalibrated logit of ice, over (lead, y, x)."""
        inputs = self._readers(past, 0)[0].inputs(past.last, self.recipe.leads)
        forecast, logits = self.network.eval()(*(part[None] for part in inputs))
        return 100 * forecast[0].cpu().numpy(), logits[0].cpu().numpy()

    def _extent(self, past: Record, logits: np.ndarray) -> np.ndarray:
        """Midway between the expected extent, which runs high at long leads, and that of the likeliest map."""
        pole_hole = past.read("pole_hole", past.last)
        area = self.fitted.cell_area.to_numpy() * self.fitted.ocean.to_numpy()
        expected = (np.maximum(special.expit(logits), pole_hole) * area).sum(axis=(1, 2)) / 1e6
        return (expected + map_extent(100.0 * (logits >= 0), pole_hole, area)) / 2 + self.offsets(past.last)

    def _calibrate(self, past: Record) -> xr.Dataset:
        """Measure this network's errors on the validation years, and fit its probabilities to them."""
        reliability, errors = Reliability(self.recipe.leads), ValidationErrors(self, past)
        for start in errors.starts:
            raw, logits = self._outputs(past.until(start))
            errors.add(start, Prediction(raw, self._extent(past.until(start), logits)))
            for lead in errors.leads(start):
                observed = past.read("siconc", start + lead)
                known, frequency = ~np.isnan(observed), past.recent_frequency(start + lead)
                reliability.add(lead, logits[lead - 1][known], frequency[known], observed[known] >= ICE_EDGE)
        return errors.summary().assign(calibration=(("lead", "coefficient"), reliability.fit()))

    def predict(self, past: Record) -> Prediction:
        raw, logits = self._outputs(past)
        frequency = np.stack([past.recent_frequency(past.last + lead) for lead in range(1, len(raw) + 1)])
        coefficients = self.fitted.calibration.to_numpy().T[..., None, None]
        probability = calibrated(logits, frequency, coefficients).astype(np.float32)
        return _with_map(Prediction(extent=self._extent(past, logits), siconc_raw=raw, probability=probability))

    def combine(self, members: Sequence[Prediction]) -> Prediction:
        return _with_map(super().combine(members))


def _with_map(said: Prediction) -> Prediction:
    """Make the map agree with the probabilities: it has 15% or more where ice is likelier than not."""
    raw, likely = np.asarray(said.siconc_raw), np.asarray(said.probability) >= 0.5
    return replace(said, siconc=np.where(likely, raw.clip(min=ICE_EDGE), raw.clip(max=ICE_EDGE - 0.1)))
