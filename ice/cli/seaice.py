"""`ice seaice STAGE SETTINGS [key=value ...]`"""

from pathlib import Path
from typing import TYPE_CHECKING

from ice.cli.common import Overrides, SettingsFile, new_app, show_table

if TYPE_CHECKING:
    import pandas as pd

    from ice.seaice.settings import SeaIceSettings

app = new_app("Forecast Arctic sea ice.")


@app.command()
def prepare(file: SettingsFile, overrides: Overrides = None) -> None:
    """Build the cube from the input files."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    print(f"The cube is {seaice.prepare(settings)}")


@app.command()
def train(file: SettingsFile, overrides: Overrides = None) -> None:
    """Fit the forecasters and the baselines."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    folders = seaice.train(settings)
    print(f"{len(folders)} models are in {folders[0].parent}")


@app.command()
def evaluate(file: SettingsFile, overrides: Overrides = None) -> None:
    """Hindcast and score the test years."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    show_scores(seaice.evaluate(settings))
    print(f"The report is {settings.output / 'report.html'}")


@app.command()
def forecast(file: SettingsFile, overrides: Overrides = None) -> None:
    """Forecast the months after the record ends."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    _show_forecasts(seaice.forecast(settings))


@app.command()
def run(file: SettingsFile, overrides: Overrides = None) -> None:
    """Do every stage that is not up to date."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    scores, forecasts = seaice.run(settings)
    show_scores(scores)
    _show_forecasts(forecasts)
    print(f"The report is {settings.output / 'report.html'}")


def show_scores(scores: "pd.DataFrame") -> None:
    from ice.seaice.verify import score_summary

    show_table(score_summary(scores).assign(**scores.filter(["data"]).iloc[0]), "Errors on the test years")


def _show_forecasts(paths: list[Path]) -> None:
    import xarray as xr

    for path in paths:
        with xr.open_dataset(path) as data:
            extents = ", ".join(f"{time:%Y-%m} {value:.2f}" for time, value in data.extent.to_series().items())
            print(f"{data.title}: extent {extents} million km², in {path}")


def _load(file: Path, overrides: list[str] | None) -> "SeaIceSettings":
    from ice.seaice.settings import SeaIceSettings

    return SeaIceSettings.load(file, overrides or [])
