"""The settings of the melt job, and their defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, TypeAdapter, model_validator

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
Shipped = Literal["greenland"]
SHIPPED_FOLDER = Path(__file__).parent / "shipped"
_COMMENTED: dict = {"commented": True}  # in the file that `ice init` prints
_Text = Annotated[str, BeforeValidator(str)]
_EmulatorName = Annotated[Annotated[Shipped, AnyCase] | Location, Field(union_mode="left_to_right")]


def models_folder(emulator: str | Path) -> Path:
    """Find the folder that holds an emulator's predictors. Its output folder will do too."""
    if not isinstance(emulator, Path):
        return SHIPPED_FOLDER / emulator
    return emulator / "models" if (emulator / "models").is_dir() else emulator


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
    curve: bool = False
    """For `tas`, blend the networks with polynomials in Greenland's and the field's mean, by held-out error."""
    seed: int = Field(0, ge=0, lt=2**32)
    optimiser: Annotated[Literal["lbfgs", "adam"], AnyCase] = "lbfgs"
    """`adam` is the paper's schedule, which takes far longer. The keys below apply to it alone."""
    epochs: int = Field(20_000, ge=1)
    patience: int = Field(500, ge=1)
    """Epochs without a better validation loss before training stops."""
    batch_size: int = Field(30, ge=1)
    learning_rate: PositiveFloat | None = None
    """Default: 0.02 over the root of the number of inputs."""


class Simulation(Section):
    """One simulation of a regional model, and the run that forced it."""

    model: _Text
    experiment: _Text
    """The years before a scenario starts count as `historical`."""
    member: _Text
    files: Locations


class RegionalModel(Section):
    """In place of `target`: MAR's or RACMO's gridded files, daily to yearly, to be summed over the ice."""

    runs: Annotated[list[Simulation], OneOrMore, Field(min_length=1)] = Field(
        examples=[[{"model": "CESM2", "experiment": "ssp585", "member": "r1i1p1f1", "files": "data/MAR"}]]
    )
    """Each has the `files` of one simulation, and the `model`, `experiment` and `member` that forced it."""
    variables: Annotated[list[str], AnyCaseNames, Field(min_length=1)] = Field(examples=[["SMB", "RU"]])
    """As the files name them."""
    mask: Location | None = None
    """A file with the ice mask, if the files have none."""
    basins: Location | None = None
    """A file that gives each cell's basin."""


class Training(Fitting):
    """In place of `emulator`: what your own networks learn from, and how."""

    fields: Locations = Field(examples=["data/training"])
    """Summer files, or monthly CMIP or CESM files, for the runs in `target`."""
    target: Location | None = Field(None, examples=["data/melt.csv"])
    """A table of `model, experiment, member, year`, perhaps `region`, and value columns in Gt/yr."""
    regional_model: RegionalModel | None = Field(None, json_schema_extra=_COMMENTED)
    anomalies: bool | None = None
    """Measure each model's target from its own baseline. Default: true, unless the target has no historical run."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.target is None) == (self.regional_model is None):
            raise ValueError("give either 'target' or 'regional_model'")
        return self

    @property
    def source(self) -> Path | str:
        """Where the target comes from, for messages."""
        return self.target or "training.regional_model"

    @property
    def fitting(self) -> Fitting:
        return Fitting(**self.model_dump(include=set(Fitting.model_fields)))

    @property
    def inputs(self) -> list[Path]:
        if (regional := self.regional_model) is None:
            return [*self.fields, *filter(None, [self.target])]
        files = [path for run in regional.runs for path in run.files]
        return [*self.fields, *files, *filter(None, [regional.mask, regional.basins])]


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


class Screen(Section):
    """Keep only the models whose value in a table lies within a range."""

    table: Location = Field(examples=["data/ar6_ecs_tcr.csv"])
    """It has a row for each `model`."""
    column: Annotated[str, AnyCase] = Field(examples=["tcr_k"])
    range: tuple[float, float] = Field(examples=[[1.4, 2.2]])
    """The least and the greatest value that is kept."""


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
    screen: Screen | None = Field(None, json_schema_extra=_COMMENTED)
    assessed_warming: Location | None = None
    """Weight the models so that each scenario's warming over `period` follows this table of
    `experiment, year, q05_k, best_k, q95_k`, in kelvin above `warming_baseline`."""
    description: str | None = None
    """What the target is, in a sentence for the report, such as "Summer runoff of the tidewater basins in MAR 3.9"."""
    compare: Location | None = None
    """Series from a regional model such as MAR or RACMO, laid out as the target is."""

    @model_validator(mode="after")
    def _one_weighting(self) -> Self:
        if self.weights is not None and self.assessed_warming:
            raise ValueError("give weights or assessed_warming, not both")
        return self


class MeltSettings(JobSettings):
    kind = "melt"

    workers: int | None = Field(None, ge=1)
    """Processes that read and project runs. Default: one for each CPU of the job, with no Ray for a small job."""
    emulator: _EmulatorName | None = Field(None, examples=["greenland"])
    """`greenland`, which comes with ice and gives the ice sheet's mass loss, or a folder of trained models."""
    training: Training | None = Field(None, json_schema_extra=_COMMENTED)
    """With neither this nor `emulator`, `project` uses the networks that are in the output folder."""
    ensemble: Ensemble
    predictors: Annotated[list[Name], AnyCaseNames, Field(min_length=1)] = Field(["tas", "prsn"], examples=[["tas"]])
    """Any of tas, zg500, clt, radiation and prsn. Each has its own networks. With `emulator`: all that it has."""
    combine: Annotated[Literal["skill", "mean"], AnyCase] = "skill"
    """How a run's predictors are combined: by their `skill` on held-out data, or by the paper's plain `mean`."""
    baseline: Years = (1979, 1998)
    """The years that change is measured from."""
    report: Report = Report()

    @model_validator(mode="before")
    @classmethod
    def _predictors_of_the_emulator(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("emulator") is None:
            return given
        if given.get("training") is not None:
            raise ValueError("give 'emulator' or 'training', not both")
        folder = models_folder(TypeAdapter(_EmulatorName).validate_python(given["emulator"]))
        own = [name for name in get_args(Name) if (folder / name).is_dir()]
        return given | {"predictors": own} if own and given.get("predictors") is None else given

    @property
    def models(self) -> Path:
        """The folder with a folder of networks for each predictor."""
        return models_folder(self.emulator) if self.emulator else self.output / "models"

    @property
    def inputs(self) -> list[Path]:
        """Every file, folder and glob that is read."""
        report = self.report
        named = [
            *(self.training.inputs if self.training else []),
            self.models if isinstance(self.emulator, Path) and self.models != self.output / "models" else None,
            *self.ensemble.fields,
            self.ensemble.warming_table,
            report.weights,
            report.screen and report.screen.table,
            report.assessed_warming,
            report.compare,
        ]
        return [path for path in named if isinstance(path, Path)]

    @property
    def given_training(self) -> Training:
        if self.training is None:
            raise InputError(self.source, "'training' is missing", "Add training.fields and training.target")
        return self.training
