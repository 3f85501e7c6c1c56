"""`ice seaice STAGE SETTINGS [key=value ...]`"""

from pathlib import Path
from typing import TYPE_CHECKING

from ice.cli.common import Overrides, SettingsFile, new_app, show_table
from ice.cli.outlook import outlook

if TYPE_CHECKING:
    import pandas as pd

    from ice.seaice.settings import SeaIceSettings

app = new_app("Forecast Arctic or Antarctic sea ice.")


@app.command()
def prepare(file: SettingsFile, overrides: Overrides = None) -> None:
    """Build the cube from the input files."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    print(f"The cube is {seaice.prepare(settings)}")


@app.command()
def explore(file: SettingsFile, overrides: Overrides = None) -> None:
    """Draw the climatology, a year's anomalies and the predictors' correlations."""
    settings = _load(file, overrides)
    from ice.stages import seaice

    print(f"The page is {seaice.explore(settings)}")


@app.command()
def train(file: SettingsFile, overrides: Overrides = None) -> None:
    """Fit the forecasters and the baselines, for the test years and for the forecast."""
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
    """Forecast the months after the record ends, or after forecast.start."""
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


app.command()(outlook)


def show_scores(scores: "pd.DataFrame") -> None:
    from ice.seaice.verification.scores import score_summary

    show_table(score_summary(scores).assign(**scores.filter(["data"]).iloc[0]), "Errors on the test years", 3)


def _show_forecasts(paths: list[Path]) -> None:
    import xarray as xr

    for path in paths:
        with xr.open_dataset(path) as data:
            table = data.drop_dims(["x", "y", "bound"], errors="ignore").to_dataframe()
            extents = ", ".join(f"{time:%Y-%m} {value:.2f}" for time, value in table.extent.items())
            print(f"{data.title}, in {path}\n  Extent in million km²: {extents}")
            for time, row in table[table.index.month == 9].iterrows():
                interval = (
                    f" (90% interval {row.extent_low:.2f} to {row.extent_high:.2f})" if "extent_low" in row else ""
                )
                print(
                    f"  September {time.year} mean extent: {row.extent:.2f} million km²{interval}, "
                    f"on the definition of {data.extent_source}, from data to {data.last_day_of_data}"
                )


def _load(file: Path, overrides: list[str] | None) -> "SeaIceSettings":
    from ice.seaice.settings import SeaIceSettings

    return SeaIceSettings.load(file, overrides or [])
