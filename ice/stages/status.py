"""`ice status`: what the journal, the folder's lock and Slurm's queue say about an output folder."""

import datetime
import getpass
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ice.core.errors import InputError
from ice.core.store import Store
from ice.hpc import slurm
from ice.hpc.ray.launcher import Dashboard
from ice.stages.workspace import REPORT
from ice.stages.workspace.journal import OTHER_STAGES, RUN, STAGES, Entry, entries, now, unfinished_jobs
from ice.stages.workspace.ownership import is_in_use

LOCAL_PORT = 8265
_SECOND = datetime.timedelta(seconds=1)


def status(output: str | Path) -> str:
    """Each stage's state, progress and failures, and how to reach the dashboard. It changes nothing."""
    store = Store(Path(output).expanduser().absolute())
    if (kind := store.job or "") not in STAGES:
        raise InputError(output, "is not an output folder of ice", "Name the folder that the settings call output")
    journal, in_use, queue = entries(store), is_in_use(store), None
    if jobs := unfinished_jobs(journal):
        with suppress(InputError):  # Slurm may be out of reach from here
            queue = slurm.queued(jobs)
    lines = [f"ice {kind} in {store.root}"]
    for stage in (*[RUN] * (RUN in journal), *STAGES[kind], *(one for one in OTHER_STAGES if one in journal)):
        lines += _describe(journal[stage], in_use, queue) if stage in journal else [f"{stage:10} not run"]
    if store.path(REPORT).exists():
        lines.append(f"The report is {store.path(REPORT)}")
    return "\n".join(lines)


def _describe(entry: Entry, in_use: bool, queue: dict[str, tuple[str, str]] | None) -> Iterator[str]:
    in_slurm, reason = (queue or {}).get(entry.job or "", ("", ""))
    state: str = entry.state
    if state == "running" and not in_use:
        state = "killed"
    if in_slurm == "PENDING":
        state = f"{'queued' if state == 'queued' else 'requeued'} ({reason})"
    elif state == "queued" and queue is not None:
        state = "starting" if in_slurm else "never started: it was cancelled, or its script or an earlier stage failed"
    took = (now() if state == "running" else entry.updated) - entry.since
    when = "submitted" if entry.state == "queued" else f"{datetime.timedelta(seconds=took // _SECOND)} from"
    yield f"{entry.stage:10} {state}, {when} {entry.since:%Y-%m-%d %H:%M}" + (f", job {entry.job}" if entry.job else "")

    details = [*entry.progress.values()]
    if earlier := entry.failure_count - len(entry.failures):
        details.append(f"{earlier} earlier warnings are in ice.log")
    details += [*entry.failures, *([f"Error: {entry.error}"] if entry.error else [])]
    if entry.log and state != "done" and Path(entry.log).exists():
        details.append(f"Its log is {entry.log}")
    if entry.dashboard and state == "running":
        details += _way_to(entry.dashboard)
    yield from (f"{'':11}{line}" for line in details)


def _way_to(dashboard: Dashboard) -> list[str]:
    user = getpass.getuser()
    ssh = ["ssh", "-J", f"{user}@{dashboard.login}"] if dashboard.login else ["ssh"]
    node, tunnel = f"{user}@{dashboard.node}", f"{LOCAL_PORT}:127.0.0.1:{dashboard.port}"
    lines = [
        f"The dashboard is http://127.0.0.1:{dashboard.port} on {dashboard.node}. From your own machine:",
        f"  {shlex.join([*ssh, '-N', '-L', tunnel, node])}    # then open http://127.0.0.1:{LOCAL_PORT}",
    ]
    if dashboard.token:
        lines.append(f"Its token is in {dashboard.token} on that node:")
        lines.append(f"  {shlex.join([*ssh, node, 'cat', shlex.quote(dashboard.token)])}")
    return lines
