"""The `ice` command: arguments and printing. Heavy imports wait until a command needs them."""

import enum
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from ice import __version__
from ice.cli import melt, seaice
from ice.cli.common import Overrides, SettingsFile, new_app
from ice.core.errors import InputError

app = new_app("Arctic sea-ice forecasts and Greenland melt projections.")
app.add_typer(seaice.app, name="seaice")
app.add_typer(melt.app, name="melt")


class Job(enum.StrEnum):
    seaice = enum.auto()
    melt = enum.auto()


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(__version__)
        raise typer.Exit


@app.command()
def demo(output: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("ice-demo")) -> None:
    """Run both jobs on generated data, through two Ray workers."""
    from ice.stages.demo import demo

    output = output.expanduser().absolute()
    scores, summary = demo(output)
    seaice.show_scores(scores)
    melt.show_summary(summary)
    print("These results come from generated data, and say nothing about the real climate.")
    print(f"Open {output / 'seaice/report.html'} and {output / 'melt/report.html'}")


@app.command()
def init(job: Job) -> None:
    """Print a commented settings file."""
    from ice.core.template import settings_template
    from ice.melt.settings import MeltSettings
    from ice.seaice.settings import SeaIceSettings

    print(settings_template(SeaIceSettings if job is Job.seaice else MeltSettings), end="")


@app.command()
def fetch(file: SettingsFile, overrides: Overrides = None) -> None:
    """Download the inputs that a settings file names."""
    from ice.core.settings import read_tree
    from ice.melt.settings import MeltSettings
    from ice.seaice.settings import SeaIceSettings
    from ice.stages.fetch import fetch

    kind = MeltSettings if "ensemble" in read_tree(file) else SeaIceSettings
    for folder, count in fetch(kind.load(file, overrides or [])).items():
        print(f"{count} new in {folder}")


def main() -> None:
    logger = logging.getLogger("ice")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="ice")
    except InputError as error:
        _refuse(error)
    except OSError as error:
        if not error.strerror:
            raise
        _refuse(
            InputError(error.filename or "output", error.strerror, "Check free space and permissions, then run again")
        )


def _refuse(error: InputError) -> None:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
