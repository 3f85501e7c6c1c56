"""The `ice` command: arguments and printing. Heavy imports wait until a command needs them."""

import enum
import signal
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from ice import __version__
from ice.cli import melt, seaice
from ice.cli.common import Overrides, SettingsFile, new_app
from ice.cli.terminal import showing_log
from ice.core.errors import InputError
from ice.core.runtime.machine import keep_to_allocation
from ice.core.runtime.signals import on_stop
from ice.hpc.slurm import requeue_after
from ice.hpc.slurm.allocation import settle_environment

app = new_app("Polar sea-ice forecasts and Greenland melt projections.")
app.add_typer(seaice.app, name="seaice")
app.add_typer(melt.app, name="melt")


class Start(enum.StrEnum):
    seaice = enum.auto()
    melt = enum.auto()
    job = enum.auto()
    site = enum.auto()
    sbatch = enum.auto()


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
def init(kind: Start) -> None:
    """Print a starting point: settings, a job file, a site's profile or a batch script."""
    from ice.stages.starting_points import starting_point

    print(starting_point(kind), end="")


@app.command()
def fetch(file: SettingsFile, overrides: Overrides = None) -> None:
    """Download the inputs that a settings file names."""
    from ice.stages.fetch import fetch
    from ice.stages.pipeline import load_settings

    for folder, count in fetch(load_settings(file, overrides or [])).items():
        print(f"{count} new in {folder}")


@app.command()
def submit(
    job: Annotated[Path, typer.Argument(help="A job file, or the name of one in jobs/.")],
    site: Annotated[Path, typer.Option(help="A site's profile, or the name of one in slurm/.")],
    overrides: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check all, print the scripts and send nothing.")] = False,
) -> None:
    """Send a pipeline to Slurm, as a chain of jobs."""
    import shlex

    from ice.stages.submit import Submission

    submission = Submission.of(job, site, overrides or [])
    if dry_run:
        print("\n".join(submission.scripts.values()), end="")
        return
    for stage, number in submission.send().items():
        print(f"{stage:10} job {number}")
    print(f"The frozen settings, the scripts and their logs are in {submission.folder}")
    print(f"Watch with: ice status {shlex.quote(str(submission.settings.output))}")


@app.command()
def status(output: Annotated[Path, typer.Argument(help="An output folder.")]) -> None:
    """Show each stage's progress and failures, and how to reach the dashboard."""
    from ice.stages.status import status

    print(status(output))


def main() -> None:
    keep_to_allocation()
    settle_environment()
    try:
        with showing_log(), on_stop() as caught:
            try:
                app(prog_name="ice")
            except BaseException as error:  # a library may have turned the interrupt into an error of its own
                if not caught or (isinstance(error, SystemExit) and not error.code):
                    raise
                _stop(caught[0])
    except InputError as error:
        _refuse(error)
    except OSError as error:
        if not error.strerror:
            raise
        remedy = "Check free space and permissions, then run again"
        _refuse(InputError(error.filename or "output", error.strerror, remedy))


def _stop(number: int) -> NoReturn:
    print(f"Stopped by {signal.Signals(number).name}. The same command resumes.", file=sys.stderr)
    requeue_after(number)
    sys.exit(128 + number)


def _refuse(error: InputError) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
