"""The settings of the melt job, and their defaults."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ice.core.config.settings import (
    AnyCase,
    AnyCaseNames,
    JobSettings,
    Location,
    Locations,
    OneOrMore,
    Section,
    Years,
)
from ice.core.errors import InputError

Patterns = Annotated[list[str], AnyCaseNames]
Name = Literal["tas", "zg500", "clt", "radiation", "prsn"]


class Fitting(Section):
    networks: int = Field(5, ge=1, le=50)
    """In each predictor's ensemble. They start from different weights."""
    penalties: Annotated[list[PositiveFloat], OneOrMore, Field(min_length=1)] = [
        1e-4,
        3e-4,
        1e-3,
        3e-3,
        0.01,
        0.03,
        0.1,
        0.3,
    ]
    """The ridge penalties that validation chooses among."""
    seed: int = Field(0, ge=0, lt=2**32)
    optimiser: Annotated[Literal["lbfgs", "adam"], AnyCase] = "lbfgs"
    """`adam` is the paper's schedule, which takes far longer. The keys below apply to it alone."""
    epochs: int = Field(20_000, ge=1)
    patience: int = Field(500, ge=1)
    """Epochs without a better validation loss before training stops."""
    batch_size: int = Field(30, ge=1)
    learning_rate: PositiveFloat | None = None
    """Default: 0.02 over the root of the number of inputs."""


class Training(Fitting):
    """What the networks learn from, and how."""

    fields: Locations = Field(examples=["data/training"])
    """Summer files, or monthly CMIP or CESM files, for the runs in `target`."""
    target: Location = Field(examples=["data/melt.csv"])
    """A table of `model, experiment, member, year` and one value column in Gt/yr."""

    @property
    def fitting(self) -> Fitting:
        return Fitting(**self.model_dump(exclude={"fields", "target"}))


class Selection(Section):
    models: Patterns = []
    """Here and in the next two: names, or patterns such as `EC-Earth3*`, in any letter case."""
    experiments: Patterns = []
    members: Patterns = []


class Ensemble(Selection):
    """The runs to project. By default: every model and member, under `historical` and the scenarios."""

    fields: Locations = Field(examples=["data/CMIP6"])
    """Summer files, or monthly CMIP files: a directory tree, loose files or an intake-esm catalogue."""
    exclude: Selection = Selection()
    """Leave these out."""
    warming: bool = True
    """Also read all twelve months of `tas`, for each run's global warming."""
    warming_table: Location | None = None
    """Annual global temperature by run, laid out as the target is. Summer files cannot give it."""


class Report(Section):
    """Changing these needs only `ice melt report`."""

    period: Years = (2081, 2100)
    """The years that the summary averages."""
    complete_models: bool = False
    """Keep only the models that ran every scenario."""
    weights: dict[str, NonNegativeFloat] | Location | None = None
    """Model weights: a mapping, in which other models weigh 1, or a table of `model, weight` with all."""
    warming_levels: Annotated[list[PositiveFloat], OneOrMore] = [1.5, 2.0, 3.0, 4.0]
    """Kelvin above `warming_baseline`."""
    warming_baseline: Years = (1850, 1900)
    compare: Location | None = None
    """Series from a regional model such as MAR or RACMO, laid out as the target is."""


class MeltSettings(JobSettings):
    kind = "melt"

    workers: int | None = Field(None, ge=1)
    """Processes that read and project runs. Default: one for each CPU of the job. A single worker needs no Ray."""
    training: Training | None = None
    """Without it, `project` uses the networks that are in the output folder."""
    ensemble: Ensemble
    predictors: Annotated[list[Name], AnyCaseNames, Field(min_length=1)] = ["tas", "prsn"]
    """Any of tas, zg500, clt, radiation and prsn. Each has its own networks, and their results are averaged."""
    baseline: Years = (1979, 1998)
    """The years that change is measured from."""
    report: Report = Report()

    @property
    def inputs(self) -> list[Path]:
        """Every file, folder and glob that is read."""
        training = [*self.training.fields, self.training.target] if self.training else []
        named = [
            *training,
            *self.ensemble.fields,
            self.ensemble.warming_table,
            self.report.weights,
            self.report.compare,
        ]
        return [path for path in named if isinstance(path, Path)]

    @property
    def given_training(self) -> Training:
        if self.training is None:
            raise InputError(self.source, "'training' is missing", "Add training.fields and training.target")
        return self.training
