"""A network as a forecaster: its examples, its training and its weights on disk."""

import functools
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import torch
import xarray as xr

from ice.core.errors import InputError
from ice.seaice.forecaster import Forecaster, fit_shared
from ice.seaice.networks import MultiTaskLoss, Shape, build_network
from ice.seaice.record import Record
from ice.seaice.scaling import Scaling, fit_scaling
from ice.seaice.settings import Recipe
from ice.seaice.windows import Months, Windows, usable_starts
from ice.training.group import Group, best_device
from ice.training.loop import Schedule, fit
from ice.training.tuning import compute_dtype, tune_process

WEIGHTS_FILE = "weights.safetensors"


def example_starts(recipe: Recipe, past: Record, years: tuple[int, int]) -> list[int]:
    """The starts of the examples whose targets lie in `years`. A window that holds a gap is dropped."""
    starts = usable_starts(past.observed, set(past.within(years)), recipe.window, recipe.leads)
    if not starts:
        fault = f"no month of {years[0]}-{years[1]} follows {recipe.window} observed months"
        raise InputError("split", f"{fault}, as {recipe.name} needs", "Choose other years or a shorter window")
    return starts


class Learned(Forecaster):
    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted)
        self.scaling = Scaling(fitted)
        rows, columns = fitted.ocean.shape
        self.shape = Shape(recipe.window, rows, columns, 1, recipe.leads, int(fitted.ocean.sum()))
        self.network = build_network(recipe.name, self.shape, recipe.training.seed).to(device)
        self.device, self.dtype = device, compute_dtype(recipe.training.precision, device)

    @classmethod
    def fit(cls, recipe: Recipe, past: Record, group: Group, checkpoint: Path | None = None) -> Self:
        """Scale by the training years, train on them, and stop by the validation years."""
        fitted = fit_shared(past).assign(fit_scaling(past, past.within(recipe.train)))
        self = cls(recipe, fitted, group.device)
        scaled = Months(
            functools.partial(self.scaling.inputs, past),
            functools.partial(self.scaling.targets, past),
            self.shape,
            self.device,
            self.dtype,
        )
        training, validation = (
            Windows(scaled, example_starts(recipe, past, years), set(past.within(years)))
            for years in (recipe.train, recipe.validation)
        )
        loss = MultiTaskLoss(self.network, self.scaling.map_spread, self.scaling.extent_spread)
        schedule = Schedule(**recipe.training.model_dump(exclude={"precision"}))
        history = fit(loss, training, validation, schedule, group, checkpoint, recipe.name)
        losses = {"epoch": range(1, len(history) + 1), "period": ["train", "validation"]}
        self.fitted["loss"] = xr.DataArray(history, losses)
        return self

    @classmethod
    def load(cls, recipe: Recipe, fitted: xr.Dataset, folder: Path) -> Self:
        self = cls(recipe, fitted, best_device())
        self.network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
        tune_process(self.device)
        return self

    def save(self, folder: Path) -> None:
        super().save(folder)
        weights = {name: value.contiguous() for name, value in self.network.state_dict().items()}
        (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))

    @torch.no_grad()
    def predict(self, past: Record) -> tuple[np.ndarray, np.ndarray]:
        start = past.last
        window = np.stack([self.scaling.inputs(past, start + lag) for lag in range(1 - self.shape.window, 1)])
        cells, extent = self.network.eval()(torch.from_numpy(window[None]).to(self.device, self.dtype))
        return self.scaling.restore(cells[0].cpu().numpy(), extent[0].cpu().numpy(), start)
