"""The one place where Ray is started or joined. A Ray of ours is behind a token, and calls no other host."""

import dataclasses
import datetime
import json
import logging
import os
import secrets
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ice.core.errors import InputError
from ice.core.runtime.machine import PYTHON
from ice.core.runtime.signals import keeping_handlers
from ice.hpc import slurm
from ice.hpc.network import LOOPBACK
from ice.hpc.ray.node import SWITCHES, Orders, node_name
from ice.hpc.slurm.allocation import settle_environment

log = logging.getLogger(__name__)

START_SECONDS, STOP_SECONDS, CONNECT_SECONDS = 300, 25, 10

_SUPERVISOR = [*PYTHON, "ice.hpc.ray.node"]
# One task with the whole of each node's share, in a step that outlives the loss of a node.
_SRUN = "srun --ntasks-per-node=1 --whole --overlap --cpu-bind=none --mpi=none --export=ALL --quiet"
_SURVIVE = "--no-kill --kill-on-bad-exit=0 --wait=0"
_TASK_SHAPE = ("_CPUS_PER_TASK", "_TRES_PER_TASK", "SLURM_LABELIO")  # of the job, which srun would take for the step
_DRIVER_SWITCHES = {
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    "RAY_TRAIN_V2_ENABLED": "1",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "1",  # the dashboard then lists each run and its workers
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process that watches for a cloud's notices
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",  # a run ends, and a report returns, only at such a check
    "RAY_TRAIN_METRICS_ENABLED": "0",  # its timings for Prometheus
}


@dataclasses.dataclass(frozen=True)
class Dashboard:
    node: str
    port: int  # on that node's loopback
    token: str | None  # the file that holds it
    login: str | None  # the host through which the node is reached


def dashboard() -> Dashboard | None:
    """Say how to reach the dashboard of the Ray that this process is connected to, if it has one."""
    if not is_connected() or not (url := sys.modules["ray._private.worker"].get_dashboard_url()):
        return None
    login = os.environ.get("ICE_LOGIN") or os.environ.get("SLURM_SUBMIT_HOST")
    return Dashboard(node_name(), int(url.rpartition(":")[2]), os.environ.get("RAY_AUTH_TOKEN_PATH"), login)


def is_connected() -> bool:
    return getattr(sys.modules.get("ray"), "is_initialized", bool)()


def is_one_machine(address: str | None) -> bool:
    """Whether `cluster` would run on this node alone."""
    return not address and slurm.node_count() == 1 and not is_connected()


@contextmanager
def cluster(workers: int | None = None, logs: Path | None = None, address: str | None = None) -> Iterator[None]:
    """Connect this process to Ray, unless it is connected already.

    That Ray is the one at `address`, or else a new one: on every node of the Slurm allocation, or on this
    machine with room for `workers`. A new one ends with this process, however that ends, and leaves its logs
    in a folder under `logs`.
    """
    if is_connected():
        yield
    elif address:
        _check_reachable(address)
        with _connected(address):
            log.info("Joined Ray at %s", address)
            yield
    else:
        with _started(workers or 1, logs) as (address, folder):
            token = folder / "token"
            with (
                _environment(SWITCHES | {"RAY_AUTH_TOKEN": None, "RAY_AUTH_TOKEN_PATH": str(token)}),
                _connected(address, _temp_dir=str(folder)) as url,
            ):
                log.info("Ray's dashboard is http://%s, and its token is %s", url, token)
                yield


@contextmanager
def _started(workers: int, logs: Path | None) -> Iterator[tuple[str, Path]]:
    """Start a supervisor on each node. Yields the head's address and its private folder."""
    settle_environment()
    nodes = slurm.node_count()
    log.info("Starting Ray%s", f" on {nodes} nodes" if nodes > 1 else "")
    kept = str(logs / f"{datetime.datetime.now():%Y%m%d-%H%M%S}") if logs else None
    orders = Orders(secrets.token_hex(32), node_name() if nodes > 1 else None, os.getpid(), workers, kept)
    srun = [*_SRUN.split(), *_SURVIVE.split(), f"--nodes={nodes}", f"--ntasks={nodes}"] if nodes > 1 else []
    environment = {name: value for name, value in os.environ.items() if not name.endswith(_TASK_SHAPE)}
    supervisors = subprocess.Popen(  # in a session of its own, so that Ctrl-C reaches this process alone
        [*srun, *_SUPERVISOR], 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
    )
    assert supervisors.stdin
    try:
        deadline = time.monotonic() + START_SECONDS
        _tell(supervisors, dataclasses.asdict(orders))
        import ray  # noqa: F401  # while the head starts

        head = _answer(supervisors, deadline)
        _tell(supervisors, head)
        for _ in range(nodes - 1):
            _answer(supervisors, deadline)
        yield head["address"], Path(head["folder"])
    finally:
        supervisors.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # srun may wait for a node that is lost
            supervisors.wait(STOP_SECONDS)
        supervisors.terminate()


def _tell(supervisors: subprocess.Popen, message: Mapping[str, Any]) -> None:
    assert supervisors.stdin
    with suppress(BrokenPipeError):  # `_answer` says so
        supervisors.stdin.write(json.dumps(message).encode() + b"\n")


def _answer(supervisors: subprocess.Popen, deadline: float) -> dict[str, Any]:
    assert supervisors.stdout
    while time.monotonic() < deadline:
        has_news = select.select([supervisors.stdout], [], [], 1)[0]
        if not has_news and supervisors.poll() is None:
            continue
        if not (line := has_news and supervisors.stdout.readline()):
            raise InputError("Ray", "could not be started", "See the messages above")
        if line.startswith(b"{"):  # a site's prolog may print too
            if "error" in (answer := json.loads(line)):
                raise InputError(*answer["error"])
            return answer
    remedy = "Set interface in the site's profile, or ICE_INTERFACE, to the network that joins the nodes"
    raise InputError("Ray", f"did not start on every node in {START_SECONDS} s", remedy)


def _check_reachable(address: str) -> None:
    """Refuse an address at which nothing answers, where Ray would try for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), CONNECT_SECONDS).close()
    except OSError as error:
        fault = f"nothing answers at {address} ({error.strerror or error})"
        raise InputError("ray_address", fault, "Give the address that `ray start --head` printed") from None


@contextmanager
def _connected(address: str, **options: Any) -> Iterator[str]:
    """Connect to the Ray at `address` for the block, and yield its dashboard's address."""
    with _environment(_DRIVER_SWITCHES):
        import ray
        from ray._private import ray_constants, worker
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

        # Ray reads both once in a process. Told of a loopback address, it would ask a DNS server for a better one.
        ray_constants.ENABLE_RAY_CLUSTER = address.rpartition(":")[0] not in (LOOPBACK, "localhost")
        AuthenticationTokenLoader.instance().reset_cache()
        worker._worker_logs_enabled = False  # the nodes' complaints are in their logs, and ours say what matters
        try:
            with keeping_handlers():
                context = ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
        except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
            remedy = "Run ice on one of its nodes, with the same version of Ray and its token in RAY_AUTH_TOKEN_PATH"
            raise InputError(f"Ray at {address}", f"cannot be joined ({str(error).splitlines()[0]})", remedy) from None
        try:
            yield context.dashboard_url or ""
        finally:
            with keeping_handlers():
                ray.shutdown()


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables for the block. None removes one."""

    def apply(changes: Mapping[str, str | None]) -> None:
        for name, value in changes.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    before = {name: os.environ.get(name) for name in values}
    apply(values)
    try:
        yield
    finally:
        apply(before)
