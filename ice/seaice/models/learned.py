"""What the networks share as forecasters: their examples, their schedule and their weights on disk."""

import tempfile
from abc import abstractmethod
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
import xarray as xr

from ice.core.errors import InputError
from ice.core.runtime.machine import available_memory
from ice.seaice.models.forecaster import Forecaster
from ice.seaice.models.scaling import Scaling
from ice.seaice.nn.windows import usable_starts
from ice.seaice.recipe import Recipe
from ice.seaice.record import Record
from ice.training.group import Alone, Group, best_device
from ice.training.loop import Schedule
from ice.training.tuning import compute_dtype, tune_process

WEIGHTS_FILE = "weights.safetensors"
ICE = "siconc_filled"  # the cube's variable that networks see


class Learned(Forecaster):
    """A forecaster with a PyTorch `network`, which a group of workers trains."""

    is_network = True
    batch_size, epochs, learning_rate = 4, 16, 1e-3  # unless the settings give others
    network: torch.nn.Module

    def __init__(self, recipe: Recipe, fitted: xr.Dataset, device: torch.device) -> None:
        super().__init__(recipe, fitted)
        self.scaling = Scaling(fitted)
        self.device, self.dtype = device, compute_dtype(recipe.training.precision, device)

    @classmethod
    @abstractmethod
    def train(cls, recipe: Recipe, past: Record, group: Group, checkpoints: Path) -> Self:
        """Train and validate on every rank of `group`, resuming from the folder `checkpoints`."""

    @classmethod
    def fit(cls, recipe: Recipe, past: Record) -> Self:
        """Train in this process, with no way to resume."""
        with tempfile.TemporaryDirectory() as checkpoints:
            return cls.train(cls.completed(recipe), past, Alone(), Path(checkpoints))

    @classmethod
    def completed(cls, recipe: Recipe) -> Recipe:
        """Fill in the class's own defaults, so that a saved model keeps them if they change."""
        unset = [key for key in ("batch_size", "epochs", "learning_rate") if getattr(recipe.training, key) is None]
        training = recipe.training.model_copy(update={key: getattr(cls, key) for key in unset})
        return recipe.model_copy(update={"window": recipe.window or cls.window, "training": training})

    @classmethod
    def starts(cls, recipe: Recipe, past: Record, years: tuple[int, int]) -> list[int]:
        """List the starts of the examples whose targets lie in `years`. A window that holds a gap is dropped."""
        window, present = recipe.window or cls.window, set(past.complete)
        if cls.uses_recent_mean:
            present = set(filter(past.has_recent_mean, present))
        starts = usable_starts(present, set(past.within(years)), window, recipe.leads)
        if not starts:
            needed = f"{window + 12 * cls.uses_recent_mean} months" + " with every predictor" * bool(past.predictors)
            fault = f"no month of {years[0]}-{years[1]} follows {needed}, as {recipe.name} needs"
            raise InputError("split", fault, "Choose other years or a shorter window")
        return starts

    def schedule(self, **changes: Any) -> Schedule:
        given = self.recipe.training.model_dump(include=set(Schedule.__dataclass_fields__) - {"pair_gap"})
        return Schedule(**given | changes)

    def cache_bytes(self, group: Group) -> float:
        """The workers' caches together take at most a third of their node's memory."""
        return min(self.recipe.training.cache_gb * 1e9, available_memory() / 3 / group.local_world_size)

    def keep_history(self, history: list[tuple[float, float]]) -> None:
        """Store each epoch's training and validation loss with the model."""
        self.fitted["loss"] = xr.DataArray(
            history, {"epoch": range(1, len(history) + 1), "period": ["train", "validation"]}
        )

    @property
    def networks(self) -> dict[str, torch.nn.Module]:
        """The networks whose weights are saved, by the name of their file."""
        return {WEIGHTS_FILE: self.network}

    @classmethod
    def load(cls, recipe: Recipe, fitted: xr.Dataset, folder: Path) -> Self:
        self = cls(recipe, fitted, best_device())
        for file, network in self.networks.items():
            network.load_state_dict(safetensors.torch.load_file(folder / file))
        tune_process(self.device)
        return self

    def save(self, folder: Path) -> None:
        super().save(folder)
        for file, network in self.networks.items():
            weights = {  # copies, since safetensors refuses layers that share their weights
                name: value.clone(memory_format=torch.contiguous_format) for name, value in network.state_dict().items()
            }
            (folder / file).write_bytes(safetensors.torch.save(weights))
