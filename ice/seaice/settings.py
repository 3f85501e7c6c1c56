"""The settings of the sea-ice job, and their defaults."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ice.core.errors import InputError
from ice.core.settings import AnyCase, AnyCaseNames, JobSettings, Locations, Section, Years

Name = Literal[
    "multitask_cnn",
    "multitask_convlstm",
    "persistence",
    "climatology",
    "recent_mean",
    "anomaly_persistence",
    "damped_persistence",
]
ALWAYS_SCORED: tuple[Name, ...] = ("persistence", "climatology", "anomaly_persistence", "damped_persistence")

# The paper's choices, which apply unless the settings give their own.
NETWORK_DEFAULTS = {
    "multitask_cnn": {"window": 1, "batch_size": 32},
    "multitask_convlstm": {"window": 12, "batch_size": 4},
}


class Data(Section):
    concentration: Locations = Field(examples=["data/nsidc0051"])
    """NSIDC-0051 monthly files."""
    extent_index: Locations | None = Field(None, examples=["data/index"])
    """The Sea Ice Index files. Without them, extent is measured on the observed maps."""


class Split(Section):
    """First and last years, inclusive, by target month."""

    train: Years = Field(examples=[[1979, 2008]])
    """Networks are scaled and trained on these years."""
    validation: Years = Field(examples=[[2009, 2012]])
    """These decide when training stops."""
    test: Years = Field(examples=[[2013, 2016]])
    """These are only scored."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for (first, early), (second, late) in itertools.pairwise(self):
            if early[1] >= late[0]:
                fault = "overlaps" if early[0] <= late[1] else "comes after"
                raise ValueError(
                    f"{first} {list(early)} {fault} {second} {list(late)}, "
                    "but train, validation and test must follow one another and share no year"
                )
        return self


class Training(Section):
    epochs: int = Field(20, ge=1)
    """An upper limit. The learning rate falls to zero over this many."""
    patience: int = Field(5, ge=1)
    """Epochs without a better validation loss before training stops."""
    batch_size: int | None = Field(None, ge=1)
    """Over all workers together. Default: 32 for the CNN, 4 for the ConvLSTM."""
    learning_rate: float = Field(1e-3, gt=0)
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    """Of the convolutions. `auto` is bfloat16 where the hardware has it."""
    seed: int = Field(0, ge=0, lt=2**32)
    checkpoint_seconds: float = Field(20, ge=0)
    """The most work that an interruption can lose."""


class SeaIceSettings(JobSettings):
    job = "seaice"

    workers: int | None = Field(None, ge=1)
    """Training processes. Default: one for each visible GPU, else 1. A single worker needs no Ray."""
    data: Data
    split: Split | None = None
    leads: int = Field(1, ge=1, le=12)
    """Forecast from 1 to this many months ahead."""
    window: int | None = Field(None, ge=1, le=120)
    """Months that a network sees. Default: 1 for the CNN, 12 for the ConvLSTM."""
    forecasters: Annotated[list[Name], AnyCaseNames, Field(min_length=1)] = [
        "multitask_cnn",
        "multitask_convlstm",
        "damped_persistence",
    ]
    """The four simple baselines are scored as well, whether or not they are named."""
    training: Training = Training()

    @property
    def periods(self) -> Split:
        """The split, which every stage but `prepare` needs."""
        if self.split is None:
            example = "split: {train: [1979, 2008], validation: [2009, 2012], test: [2013, 2016]}"
            raise InputError(self.source, "'split' is missing", f"Add a line such as {example}")
        return self.split

    @property
    def scored(self) -> list[Name]:
        return list(dict.fromkeys([*self.forecasters, *ALWAYS_SCORED]))

    def recipe(self, name: str) -> "Recipe":
        split = self.periods
        recipe = Recipe(name=name, leads=self.leads, test_from=split.test[0])
        if name not in NETWORK_DEFAULTS:
            return recipe
        defaults = NETWORK_DEFAULTS[name]
        batch_size = self.training.batch_size or defaults["batch_size"]
        return recipe.model_copy(
            update={
                "window": self.window or defaults["window"],
                "train": split.train,
                "validation": split.validation,
                "training": self.training.model_copy(update={"batch_size": batch_size}),
            }
        )


class Recipe(Section):
    """The settings that decide one fitted forecaster. They are stored with it."""

    name: str
    leads: int
    test_from: int
    """Nothing is fitted on this year or later ones."""
    window: int = 1
    train: Years = (0, 0)
    validation: Years = (0, 0)
    training: Training = Training()

    @property
    def is_network(self) -> bool:
        return self.name in NETWORK_DEFAULTS

    @property
    def identity(self) -> dict[str, object]:
        """The part that can change the result."""
        return self.model_dump(exclude={"training": {"checkpoint_seconds"}})
