"""The settings that decide one fit: a forecaster, its training, a seed and a cut-off date."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, model_validator

from ice.core import months
from ice.core.config.settings import AnyCase, Section, Years


class Training(Section):
    """How networks are trained."""

    epochs: int | None = Field(None, ge=1)
    """An upper limit. The learning rate falls to zero over this many. Default: 8 for unet, which then trains up to
    twice as many on all years, else 16."""
    patience: int = Field(8, ge=1)
    """Epochs without a better validation loss before training stops."""
    batch_size: int | None = Field(None, ge=1)
    """Over all workers together. Default: 8 crops for unet, 32 for multitask_cnn, else 4."""
    pair_gap: int | None = Field(None, ge=0)
    """Batches take windows in pairs this many months apart, and a ConvLSTM on a CPU shares the work on their common
    months. 0 is no pairs. Default: 4 for a ConvLSTM with ERA5, else 0."""
    learning_rate: float | None = Field(None, gt=0)
    """At its peak. Default: 0.002 for unet, else 0.001."""
    precision: Annotated[Literal["auto", "float32", "bfloat16", "float16"], AnyCase] = "auto"
    """Of the convolutions and the wide dense layers. `auto` is bfloat16 where the hardware has it, and float16 with
    loss scaling on older GPUs."""
    seed: int = Field(0, ge=0, lt=2**32)
    members: int | None = Field(None, ge=1, le=100)
    """Networks to train, with the seeds from `seed` up. Their mean is the forecast. Default: 2 for unet, else 1."""
    extent_weight: float = Field(1.0, ge=0)
    """Of the extent's squared error, in the multi-task and extent-loss networks."""
    peephole: bool = False
    """Let the ConvLSTMs' gates see their memory, as the paper's equations do and its code does not."""
    backend: Annotated[Literal["ddp", "horovod"], AnyCase] = "ddp"
    """How several workers average their gradients. Horovod has to be built first."""
    checkpoint_seconds: float = Field(20, ge=0)
    """The most work that an interruption can lose. A very large state is saved less often."""
    cache_gb: float = Field(2.5, gt=0)
    """Memory for scaled months in each CPU worker, if the job has that much to spare. The rest is read as needed."""


class Recipe(Section):
    """Everything but the data that decides one fit. It is stored with the fit, as `settings.json`."""

    name: str
    kind: str
    """A built-in name, or a user's class without its folder."""
    code: str | None = None
    """A digest of the files of a user's class."""
    leads: int
    cutoff: str
    """The last month that the fit may see, as 2012-12."""
    window: int | None = None
    train: Years = (0, 0)
    validation: Years = (0, 0)
    training: Training = Training()
    options: dict[str, JsonValue] = {}
    """A user's own settings for a class of their own."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        """Format 1 had only built-in kinds, and named the first year after the cut-off."""
        if not isinstance(given, dict) or "test_from" not in given:
            return given
        kept = {key: value for key, value in given.items() if key != "test_from"}
        return {"kind": given.get("name"), "cutoff": f"{given['test_from'] - 1}-12", **kept}

    @property
    def label(self) -> str:
        """The fit's name in logs and on the dashboard."""
        return f"{self.name}-{self.cutoff}-seed{self.training.seed}"

    @property
    def last(self) -> int:
        """The cut-off as a month's number."""
        return months.parse(self.cutoff)

    @property
    def next_year(self) -> int:
        """The year of the first month after the cut-off, from which lines through the years are measured."""
        return (self.last + 1) // 12

    @property
    def before_validation(self) -> "Recipe":
        """The recipe of a trial fit that has not seen the validation years."""
        return self.model_copy(update={"cutoff": f"{self.validation[0] - 1:04d}-12"})

    @property
    def identity(self) -> dict[str, object]:
        """The part that can change the result."""
        return self.model_dump(exclude={"training": {"backend", "checkpoint_seconds", "cache_gb", "members"}})
