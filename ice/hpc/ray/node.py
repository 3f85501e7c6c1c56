"""The supervisor of Ray on one node: `python -m ice.hpc.ray.node`, started by the launcher, directly or through srun.

It reads its orders as lines of JSON on standard input, which keeps the token out of arguments, and answers
on standard output. When its input closes, as it does however the launcher ends, it stops the processes that
it started and no others, keeps their logs, and removes their folder.
"""

import getpass
import json
import os
import select
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ice.core.errors import InputError
from ice.core.runtime.machine import (
    PYTHON,
    allocated_cpus,
    allocated_gpus,
    available_cpus,
    available_memory,
    in_allocation,
)
from ice.core.runtime.signals import die_with_parent
from ice.hpc.network import LOOPBACK, own_endpoint
from ice.hpc.slurm.allocation import settle_environment

LONGEST_TEMP_FOLDER = 36  # bytes: a socket's path may have 107, and Ray adds up to 71
OBJECT_STORE_BYTES = 2**28  # tasks exchange paths, not data
COPY_SECONDS = 20  # between copies of the logs, so that a node that is lost leaves most of them

SWITCHES = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
}
_FREE_PORTS = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
_HEAD = ["--head", "--port=0", "--include-dashboard=true", "--dashboard-port=0"]


@dataclass(frozen=True)
class Orders:
    token: str
    head: str | None  # the name of the head's node, or None if this is the only one
    launcher: int  # its process id, on the head's node
    fewest_cpus: int  # outside an allocation, workers may outnumber the cores
    logs: str | None


def node_name() -> str:
    return os.environ["SLURMD_NODENAME"] if in_allocation() else socket.gethostname()


def supervise(orders: Orders) -> None:
    """Run Ray on this node until the launcher has gone."""
    settle_environment()
    is_head = orders.head in (None, node_name())
    if is_head:  # Slurm warns a pre-empted job's steps, and not its batch script
        signal.signal(signal.SIGTERM, lambda *_: _pass_on(orders.launcher))
    address = LOOPBACK if orders.head is None else own_endpoint().address
    joining = _HEAD if is_head else [f"--address={_heard()['address']}"]
    with _private_folder(orders.token) as folder:
        try:
            with _ray([*joining, f"--node-ip-address={address}", *_resources(orders)], folder, orders) as ray:
                _watch(ray, folder, orders, is_head)
        finally:
            _copy_logs(folder, orders)


def _watch(ray: subprocess.Popen, folder: Path, orders: Orders, is_head: bool) -> None:
    """Say when Ray is up, and return when it is no longer wanted."""
    started, copied = folder / "ray_current_cluster", time.monotonic()
    is_up = False
    while ray.poll() is None:
        if select.select([0], [], [], 1 if is_up else 0.05)[0] and not os.read(0, 4096):
            return
        if not is_up and (is_up := started.exists() and bool(started.read_text())):
            _say(head=is_head, address=started.read_text(), folder=str(folder))
        if time.monotonic() - copied > COPY_SECONDS:
            _copy_logs(folder, orders)
            copied = time.monotonic()
    last = (folder / "start.log").read_text(errors="replace").strip().rpartition("\n")[2]
    raise InputError(node_name(), f"Ray ended ({last})", "See ray-logs in the output folder")


def _resources(orders: Orders) -> list[str]:
    cpus = allocated_cpus() or max(available_cpus(), orders.fewest_cpus)
    gpus = [f"--num-gpus={allocated_gpus()}"] if allocated_gpus() else []  # else Ray counts those that it may see
    return [f"--num-cpus={cpus}", *gpus, f"--memory={available_memory()}", f"--node-name={node_name()}"]


@contextmanager
def _ray(options: list[str], folder: Path, orders: Orders) -> Iterator[subprocess.Popen]:
    """`ray start`, in a session of its own, by which its descendants are known. `ray stop` would kill by name."""
    environment = {name: value for name, value in os.environ.items() if name not in ("RAY_ADDRESS", "RAY_AUTH_TOKEN")}
    environment.pop("OMP_NUM_THREADS", None)  # Ray sets it for each task
    # Compiled kernels outlive the job, in the place where PyTorch would keep them.
    environment.setdefault("TORCHINDUCTOR_CACHE_DIR", f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}")
    environment |= SWITCHES | {
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN_PATH": str(folder / "token"),
        # With 0, Ray listens on loopback and asks no DNS server for its address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(orders.head is not None)),
        "RAY_START_HOOK": "ice.hpc.ray.node.without_client_server",
        "RAY_worker_niceness": "0",  # or any other process takes a core from one rank, and all wait for it
        "DASHBOARD_METRIC_PORT": "0",
        "AUTOSCALER_METRIC_PORT": "0",
    }
    command = [*PYTHON, "ray.scripts.scripts", "start", "--block", *options, *_FREE_PORTS]
    command += [f"--temp-dir={folder}", f"--object-store-memory={OBJECT_STORE_BYTES}", "--include-log-monitor=false"]
    with (folder / "start.log").open("w") as log:
        ray = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
            preexec_fn=_follow_supervisor,
        )
    try:
        yield ray
    finally:
        while members := [one for one in psutil.process_iter() if _lives_in(one, ray.pid)]:
            for process in members:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.02)
        ray.wait()


def without_client_server(parameters: Any, _is_head: bool) -> None:
    """Switch off Ray's client server, whose port two jobs on a node would both take. `ray start` has no option."""
    parameters.ray_client_server_port = None


def _follow_supervisor() -> None:
    """Ray dies with its supervisor. It does not hear SIGTERM, which would end the workers before they have saved."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    die_with_parent()


def _lives_in(process: psutil.Process, session: int) -> bool:
    with suppress(OSError, psutil.Error):
        return os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE
    return False


def _pass_on(launcher: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(launcher, signal.SIGTERM)


@contextmanager
def _private_folder(token: str) -> Iterator[Path]:
    fits = len(os.fsencode(tempfile.gettempdir())) + len("/ice-12345678") <= LONGEST_TEMP_FOLDER
    with tempfile.TemporaryDirectory(prefix="ice-", dir=None if fits else "/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "token").touch(mode=0o600)
        (folder / "token").write_text(token)
        # Ray calls cloud metadata addresses unless this file is in its home folder.
        (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        yield folder


def _copy_logs(folder: Path, orders: Orders) -> None:
    """Copy Ray's logs that have grown to the output folder. Failing to is no reason to stop the job."""

    def copy(source: str, target: str) -> None:
        if Path(source).stat().st_size > (Path(target).stat().st_size if Path(target).exists() else 0):
            shutil.copyfile(source, target)

    if orders.logs:
        kept = Path(orders.logs, node_name())
        with suppress(OSError):
            kept.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / "start.log", kept / "start.log")
            shutil.copytree(folder / "session_latest" / "logs", kept, copy_function=copy, dirs_exist_ok=True)


def _heard() -> dict[str, Any]:
    with open(0, "rb", buffering=0, closefd=False) as launcher:  # unbuffered, for `_watch` reads on from here
        return json.loads(launcher.readline() or sys.exit())


def _say(**message: object) -> None:
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(message).encode() + b"\n")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        supervise(Orders(**_heard()))
    except InputError as error:
        _say(error=error.args)
