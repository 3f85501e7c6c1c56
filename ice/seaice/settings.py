"""The settings of the sea-ice job, and their defaults."""

import itertools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ice.core import months
from ice.core.config.resources import Resources
from ice.core.config.settings import AnyCase, AnyCaseNames, JobSettings, Location, Locations, Section, Years
from ice.core.errors import InputError
from ice.seaice.data_settings import Data, Fetch

Name = Literal[
    "unet",
    "cnn",
    "extent_loss_cnn",
    "convlstm",
    "multitask_cnn",
    "multitask_convlstm",
    "persistence",
    "climatology",
    "recent_mean",
    "trend",
    "anomaly_persistence",
    "damped_persistence",
    "sarima",
    "var",
]
REFERENCE: Name = "damped_persistence"
ALWAYS_SCORED: tuple[Name, ...] = ("persistence", "climatology", "anomaly_persistence", REFERENCE)

# Each network's window and batch size, unless the settings give their own. Those of the paper's are the paper's.
NETWORKS = {
    "unet": (12, 8),
    "cnn": (1, 4),
    "extent_loss_cnn": (1, 4),
    "convlstm": (12, 4),
    "multitask_cnn": (1, 32),
    "multitask_convlstm": (12, 4),
}


def _year_and_month(value: Any) -> Any:
    if not (date := re.fullmatch(r"(\d{4})[-/.]?(0?[1-9]|1[0-2])(?:[-/.]\d\d?)?", str(value).strip())):
        raise ValueError(f"write the month as 2016-05, not '{value}'")
    return months.label(months.number(int(date[1]), int(date[2])))


class Split(Section):
    """First and last years, inclusive, by target month."""

    train: Years = Field(examples=[[1979, 2004]])
    """Networks are scaled and trained on these years."""
    validation: Years = Field(examples=[[2005, 2012]])
    """These decide when training stops, and calibrate the probabilities."""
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
    epochs: int = Field(16, ge=1)
    """An upper limit. The learning rate falls to zero over this many."""
    patience: int = Field(8, ge=1)
    """Epochs without a better validation loss before training stops."""
    batch_size: int | None = Field(None, ge=1)
    """Over all workers together. Default: 8 crops for unet, 32 for multitask_cnn, else 4."""
    pair_gap: int | None = Field(None, ge=0)
    """Batches take windows in pairs this many months apart, and a ConvLSTM on a CPU shares the work on their common
    months. 0 is no pairs. Default: 4 for a ConvLSTM with ERA5, else 0."""
    learning_rate: float = Field(1e-3, gt=0)
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    """Of the convolutions and the wide dense layers. `auto` is bfloat16 where the hardware has it."""
    seed: int = Field(0, ge=0, lt=2**32)
    extent_weight: float = Field(1.0, ge=0)
    """Of the extent's squared error, in the multi-task and extent-loss networks."""
    peephole: bool = False
    """Let the ConvLSTMs' gates see their memory, as the paper's equations do and its code does not."""
    backend: Annotated[Literal["ddp", "horovod"], AnyCase] = "ddp"
    """How several workers average their gradients. Horovod has to be built first."""
    checkpoint_seconds: float = Field(20, ge=0)
    """The most work that an interruption can lose."""
    cache_gb: float = Field(2.5, gt=0)
    """Memory for scaled months in each CPU worker, if the job has that much to spare. The rest is read as needed."""


class Prepare(Resources):
    """Spread the building of the cube over Slurm jobs of this size, through dask-jobqueue."""

    jobs: int = Field(0, ge=0, le=500)
    """With 0, the work stays in this job."""
    site: Location | None = None
    """The site's profile for those jobs. `ice submit` gives its own."""


class Explore(Section):
    year: int | None = None
    """The year whose anomalies are drawn. Default: the one with the least ice."""


class Evaluate(Section):
    others: Locations | None = None
    """Other groups' forecast files, laid out as the hindcasts are, to score with the same masks."""


class Forecast(Section):
    start: Annotated[str, BeforeValidator(_year_and_month)] | None = None
    """The last month of data to use, such as 2016-05. Default: the end of the record."""
    allow_gaps: bool = False
    """Forecast even if some of the months behind a ten-year mean are missing."""


class SeaIceSettings(JobSettings):
    kind = "seaice"

    workers: int | None = Field(None, ge=1)
    """Training processes. Default: one for each GPU, else for each node. A single worker needs no Ray."""
    data: Data
    split: Split | None = None
    leads: int = Field(1, ge=1, le=12, examples=[6])
    """Forecast from 1 to this many months ahead."""
    window: int | None = Field(None, ge=1, le=120)
    """Months that the paper's networks see. Default: 1 for the CNNs, 12 for the ConvLSTMs."""
    forecasters: Annotated[list[Name], AnyCaseNames, Field(min_length=1)] = ["unet", REFERENCE, "recent_mean", "trend"]
    """Any of unet, cnn, extent_loss_cnn, convlstm, multitask_cnn, multitask_convlstm, persistence, climatology,
    recent_mean, trend, anomaly_persistence, damped_persistence, sarima and var. Climatology and the three kinds of
    persistence are always scored."""
    prepare: Prepare = Prepare()
    training: Training = Training()
    fetch: Fetch = Fetch()
    explore: Explore = Explore()
    evaluate: Evaluate = Evaluate()
    forecast: Forecast = Forecast()

    @property
    def periods(self) -> Split:
        """The split, which `train` and `evaluate` need."""
        if self.split is None:
            example = "split: {train: [1979, 2004], validation: [2005, 2012], test: [2013, 2016]}"
            raise InputError(self.source, "'split' is missing", f"Add a line such as {example}")
        return self.split

    @property
    def inputs(self) -> list[Path]:
        """Every file, folder and glob that is read."""
        return [*self.data.paths, *(self.evaluate.others or [])]

    @property
    def scored(self) -> list[Name]:
        return list(dict.fromkeys([*self.forecasters, *ALWAYS_SCORED]))

    def recipe(self, name: str) -> "Recipe":
        split = self.periods
        if name not in NETWORKS:
            return Recipe(name=name, leads=self.leads, test_from=split.test[0])
        window, batch_size = NETWORKS[name]
        return Recipe(
            name=name,
            leads=self.leads,
            test_from=split.test[0],
            window=window if name == "unet" else self.window or window,
            train=split.train,
            validation=split.validation,
            training=self.training.model_copy(update={"batch_size": self.training.batch_size or batch_size}),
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
        return self.name in NETWORKS

    @property
    def identity(self) -> dict[str, object]:
        """The part that can change the result."""
        return self.model_dump(exclude={"training": {"backend", "checkpoint_seconds", "cache_gb"}})
