"""The settings of the sea-ice job, and their defaults."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from ice.core import months
from ice.core.config.resources import Resources
from ice.core.config.settings import JobSettings, LastDay, Location, Locations, OneOrMore, Section
from ice.core.errors import InputError
from ice.seaice import kinds
from ice.seaice.data_settings import Data, Fetch
from ice.seaice.outlook.settings import Outlook
from ice.seaice.recipe import Recipe, Training
from ice.seaice.split import Split
from ice.seaice.variants import Variant, Variants, distinct

if TYPE_CHECKING:
    from ice.seaice.record import Record  # xarray takes half a second to import

REFERENCE = "damped_persistence"
DAILY_REFERENCE = "damped_persistence_daily"
ALWAYS_SCORED = ("persistence", "climatology", "anomaly_persistence", REFERENCE, "damped_anomaly")


def _named(*names: str) -> list[Variant]:
    return [Variant.model_validate(name) for name in names]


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
    start_days: Annotated[list[Annotated[int, Field(ge=1, le=27)]], OneOrMore] | None = Field(None, examples=[[10, 20]])
    """Days of the month, from 1 to 27. Forecasts from them, and from the month's last day, are scored in
    scores_by_start_day.csv. It needs daily maps in the test years, and two leads to reach the next month."""


class Forecast(Section):
    start: LastDay | None = None
    """The last month or day of data to use, such as 2016-05. From a day within a month, such as 2016-05-20, lead 1
    is that month. Default: the record's last day."""
    refit: bool = True
    """Fit on all data up to the start. With false, the latest fit that `train` made for the test years is used."""
    allow_gaps: bool = False
    """Forecast even if some of the months behind a ten-year mean are missing."""

    @property
    def last_month(self) -> int | None:
        """The last month that has ended by `start`."""
        return months.last_whole(self.start) if self.start else None


class SeaIceSettings(JobSettings):
    kind = "seaice"

    workers: int | None = Field(None, ge=1)
    """Processes that share the fits. Default: one for each GPU, else for each node. A single worker needs no Ray."""
    data: Data
    split: Split | None = None
    leads: int = Field(1, ge=1, le=12, examples=[6])
    """Forecast from 1 to this many months ahead."""
    window: int | None = Field(None, ge=1, le=120)
    """Months that the paper's networks and your own see. Default: 1 for the CNNs, 12 for the ConvLSTMs."""
    forecasters: Annotated[Variants, AfterValidator(distinct)] = _named("unet", REFERENCE, "recent_mean", "trend")
    """Any of unet, cnn, extent_loss_cnn, convlstm, multitask_cnn, multitask_convlstm, persistence, climatology,
    recent_mean, trend, anomaly_persistence, damped_persistence and damped_persistence_daily; for extent alone, extent,
    damped_anomaly, damped_anomaly_daily, sarima and var; a class of your own, as FILE.py:Class or package.module:Class;
    or a variant, which is a mapping of name, kind and any of training, window and options. Climatology, the three kinds
    of monthly persistence and damped_anomaly are always scored, and with daily maps damped_persistence_daily is too."""
    prepare: Prepare = Prepare()
    training: Training = Training()
    fetch: Fetch = Fetch()
    explore: Explore = Explore()
    evaluate: Evaluate = Evaluate()
    forecast: Forecast = Forecast()
    outlook: Outlook = Outlook()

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
        places = [variant.kind.rpartition(":")[0] for variant in self.forecasters]
        code = [Path(place) for place in places if place.endswith(".py")]
        return [*self.data.paths, *(self.evaluate.others or []), *code]

    @property
    def variants(self) -> list[Variant]:
        """The forecasters, and the baselines that are always scored beside them."""
        return distinct([*self.forecasters, *_named(*ALWAYS_SCORED)])

    def variants_on(self, record: "Record") -> list[Variant]:
        """List all that is scored on a record: `variants`, and the daily baseline if it has days by the test's end."""
        has_days = bool(record.until(months.of_years(self.periods.test)[-1]).days)
        return distinct([*self.variants, *_named(DAILY_REFERENCE)]) if has_days else self.variants

    @property
    def scored(self) -> list[str]:
        """The names of `variants`."""
        return [variant.name for variant in self.variants]

    def recipes(self, variant: Variant, cutoff: int) -> list[Recipe]:
        """List the fits of a forecaster that end with month `cutoff`: one, or one for each member of a network."""
        train, validation = self.periods.slid(cutoff)
        if train[1] < train[0]:
            fault = f"{months.label(cutoff)} leaves no training year before the validation years"
            raise InputError("forecast.start", fault, "Choose a later start, or fewer validation years")
        recipe = Recipe(
            name=variant.name,
            kind=kinds.portable(variant.kind),
            code=kinds.code_digest(variant.kind),
            leads=self.leads,
            cutoff=months.label(cutoff),
            window=variant.window,
            train=train,
            validation=validation,
            options=variant.options,
        )
        if not kinds.is_network(variant.kind):
            return [recipe]
        training, window = variant.training_within(self.training), variant.window or self.window
        seeds = range(training.seed, training.seed + (training.members or kinds.MEMBERS.get(variant.kind, 1)))
        members = [training.model_copy(update={"seed": seed, "members": 1}) for seed in seeds]
        return [recipe.model_copy(update={"training": member, "window": window}) for member in members]
