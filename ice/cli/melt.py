"""`ice melt STAGE SETTINGS [key=value ...]`"""

from pathlib import Path
from typing import TYPE_CHECKING

from ice.cli.common import Overrides, SettingsFile, new_app, show_table
from ice.core.runtime.imports import import_for_good

if TYPE_CHECKING:
    import pandas as pd

    from ice.melt.settings import MeltSettings

app = new_app("Project Greenland's melt, mass loss and sea-level contribution over a CMIP ensemble.")

MOST_NAMED = 20


@app.command()
def inventory(file: SettingsFile, overrides: Overrides = None) -> None:
    """List the runs that can be used, and why the others cannot."""
    settings = _load(file, overrides)
    from ice.melt.archive.inventory import left_out, overview
    from ice.stages import melt

    table = melt.inventory(settings)
    usable = (table.status == "ok").sum()
    if usable:
        print(f"\nUsable runs\n{overview(table).to_string()}\n")
    _finish(
        f"{usable} of {len(table)} data sets are usable: see {settings.output / 'inventory.csv'}",
        left_out(table),
    )


@app.command()
def train(file: SettingsFile, overrides: Overrides = None) -> None:
    """Fit and validate the networks."""
    settings = _load(file, overrides)
    from ice.stages import melt

    show_table(melt.train(settings), "Error on held-out data, Gt/yr")
    print(f"The networks are in {settings.output / 'models'}")


@app.command()
def project(file: SettingsFile, overrides: Overrides = None) -> None:
    """Apply the networks to every run."""
    settings = _load(file, overrides)
    from ice.melt.archive.inventory import left_out
    from ice.stages import melt

    table = melt.project(settings)
    runs = table[table.status == "ok"].groupby(["model", "experiment", "member"]).ngroups
    _finish(f"{runs} runs are projected in {settings.output / 'projections.nc'}", left_out(table))


@app.command()
def report(file: SettingsFile, overrides: Overrides = None) -> None:
    """Write the tables and the page from the stored projections."""
    settings = _load(file, overrides)
    from ice.stages import melt

    _show_report(settings, *melt.report(settings))


@app.command()
def run(file: SettingsFile, overrides: Overrides = None) -> None:
    """Do every stage that is not up to date."""
    settings = _load(file, overrides)
    from ice.stages import melt

    _show_report(settings, *melt.run(settings))


def show_summary(summary: "pd.DataFrame") -> None:
    from ice.melt.quantities import Quantity

    for quantity, own in summary.groupby("quantity", sort=False):
        shown = own.filter(
            ["region", "experiment", "period", "mean", "model_sd", "models", "runs", "global_tas", "data"]
        )
        words = Quantity.named(str(quantity)).words
        show_table(shown, f"Greenland's {words} in Gt/yr: the baseline's level, then each scenario's change", 1)


def _show_report(settings: "MeltSettings", summary: "pd.DataFrame", left_out: "pd.DataFrame") -> None:
    from ice.stages.melt.report import stored_headline

    show_summary(summary)
    print(stored_headline(settings))
    _finish(f"The report is {settings.output / 'report.html'}", left_out, "the report")


def _finish(line: str, left_out: "pd.DataFrame", reasons: str = "inventory.csv") -> None:
    """The last line is the one that people read in a batch log, so it says what is missing."""
    from ice.melt.archive.inventory import item_names

    names = item_names(left_out)
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    missing = f"; {len(names)} left out, for the reasons in {reasons}: {', '.join(names[:MOST_NAMED])}{more}"
    print(line + (missing if names else ""))


def _load(file: Path, overrides: list[str] | None) -> "MeltSettings":
    from ice.melt.settings import MeltSettings

    settings = MeltSettings.load(file, overrides or [])
    import_for_good("ice.stages.melt")  # only now, so that a mistake in the settings is told at once
    return settings
