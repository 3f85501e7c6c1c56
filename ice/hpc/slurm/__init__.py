"""Slurm's commands: submit, ask, cancel and requeue."""

import logging
import os
import re
import signal
import subprocess
from collections.abc import Iterable

from ice.core.errors import InputError
from ice.core.runtime.machine import in_allocation

log = logging.getLogger(__name__)

REQUEUES = 5  # unless the site says otherwise
_OF_THIS_JOB = re.compile(
    r"SLURM_(MEM_|CPU|GPU|JOB|STEP|TASK|TRES_|NTASKS|NPROCS|NNODES|NODE|RESTART_)|SLURMD_|\w+_VISIBLE_DEVICES$"
)


def call(*command: str, script: str | None = None, about: object = "Slurm") -> str:
    """Run one of Slurm's commands, and return what it prints."""
    try:
        done = subprocess.run(
            command, input=script or "", env=_environment(), capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise InputError(command[0], "is not installed here", "Run this on a login node of a Slurm cluster") from None
    if done.returncode:
        said = "; ".join(line.rpartition("error: ")[2] for line in done.stderr.strip().splitlines())
        raise InputError(about, f"{command[0]} refused it ({said})", "Check the resources and the site's profile")
    return done.stdout


def _environment() -> dict[str, str]:
    """Leave out what describes the job that this process runs in, such as a notebook's: a new job would inherit it."""
    environment = dict(os.environ)
    if cluster := environment.get("SBATCH_CLUSTERS"):  # only sbatch reads this one, and every command the other
        environment["SLURM_CLUSTERS"] = cluster
    if "SLURM_JOB_ID" not in environment:
        return environment
    return {name: value for name, value in environment.items() if not _OF_THIS_JOB.match(name)}


def node_count() -> int:
    """The nodes of the allocation that this process runs in, or 1."""
    return int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) if in_allocation() else 1


def field(name: str, *subject: str) -> str:
    """One value from `scontrol show`, or nothing."""
    found = re.search(rf"(?:^|\s){name}=(\S+)", call("scontrol", "show", *subject))
    return found[1] if found else ""


def queued(jobs: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The state and its reason, for those of the user's `jobs` that Slurm has not finished with."""
    rows = (line.split(" ", 2) for line in call("squeue", "--me", "--noheader", "--format=%i %T %r").splitlines())
    wanted = set(jobs)
    return {row[0]: (row[1], row[2]) for row in rows if row[0] in wanted}  # a line may also name the cluster


def requeue_after(stop: int) -> None:
    """Put this job back in the queue if the signal `stop` came from its time limit or from pre-emption."""
    if not in_allocation() or stop == signal.SIGINT:
        return
    job = os.environ["SLURM_JOB_ID"]
    if field("JobState", "job", job) != "RUNNING":  # cancelled, or requeued by Slurm itself
        return
    if stop == signal.SIGTERM and field("PreemptTime", "job", job) in ("", "None"):
        return
    done, most = int(os.environ.get("SLURM_RESTART_COUNT", 0)), int(os.environ.get("ICE_REQUEUES", REQUEUES))
    if done >= most:
        log.error("Job %s has been requeued %d times, which is the cap. Submit it again to go on", job, done)
        return
    log.info("Requeuing job %s (%d of at most %d times)", job, done + 1, most)
    call("scontrol", "requeue", job, about=f"job {job}")
