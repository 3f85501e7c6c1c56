"""Let one job at a time own an output folder, on file systems whose locks do not reach other nodes too.

A lock on `.ice/lock` keeps out the jobs of the same node. GPFS, and Lustre as it is often mounted, carry it no further,
so the owner also keeps a lease under `.ice/leases/`, and renews it every second.
"""

import fcntl
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import filelock
import psutil
import pydantic

from ice.core.errors import InputError
from ice.core.store import Store

LOCK_SECONDS = 1  # outlasts the look that `ice status` takes
RENEW_SECONDS = 1.0
LEASE_SECONDS = 90.0  # without a renewal, after which a job on another node counts as dead


class Owner(pydantic.BaseModel):
    """The process that holds a lease."""

    node: str
    namespace: int  # of process numbers, which containers on one node do not share
    pid: int
    job: str | None
    restarts: str | None

    @classmethod
    def this_process(cls) -> Self:
        processes = Path("/proc/self/ns/pid")
        return cls(
            node=socket.gethostname(),
            namespace=processes.stat().st_ino if processes.exists() else 0,
            pid=os.getpid(),
            job=os.environ.get("SLURM_JOB_ID"),
            restarts=os.environ.get("SLURM_RESTART_COUNT"),
        )

    def is_known_dead(self) -> bool:
        """Say whether the process has certainly ended: it ran on this node, or its Slurm job was requeued as ours."""
        ours = self.this_process()
        if (self.node, self.namespace) != (ours.node, ours.namespace):
            return self.job is not None and self.job == ours.job and self.restarts != ours.restarts
        try:
            return self.pid == ours.pid or psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


@contextmanager
def owned(store: Store) -> Iterator[bool]:
    """Own the folder within the block, or refuse. Yields False if this thread owned it already."""
    with ExitStack() as stack:
        try:
            (store.private / "leases").mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(store.private / "lock", timeout=LOCK_SECONDS, is_singleton=True)
            stack.enter_context(lock)
            is_outermost = lock.lock_counter == 1
            if is_outermost:
                ours = stack.enter_context(_lease(store))  # before the look, so that two newcomers see each other
                for lease in set(_leases(store)) - {ours}:
                    _outlast(lease, ours, store)
        except filelock.Timeout:
            raise _in_use(store) from None
        except OSError as error:
            raise InputError(store.root, f"cannot be written ({error.strerror})", "Choose another output") from error
        yield is_outermost


def is_in_use(store: Store) -> bool:
    """Say whether a job owns the folder. It needs no right to write, so anyone who can read the folder can ask."""
    try:
        with suppress(FileNotFoundError), (store.private / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    recent = [lease for lease in _leases(store) if time.time() - _renewed(lease) < LEASE_SECONDS]
    return not all(map(_is_known_dead, recent))


@contextmanager
def _lease(store: Store) -> Iterator[Path]:
    path, ended = store.private / "leases" / uuid.uuid4().hex, threading.Event()
    record = Owner.this_process().model_dump_json().encode()

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(OSError):  # the work itself will report a failing disk
                os.utime(path)

    renewer = threading.Thread(target=renew, name="lease", daemon=True)
    try:
        path.write_bytes(record)
        renewer.start()
        yield path
    finally:
        ended.set()
        path.unlink(missing_ok=True)


def _outlast(lease: Path, ours: Path, store: Store) -> None:
    """Remove another's lease once it has lapsed, or refuse if it is renewed.

    Its age is measured against our own lease, since the nodes' clocks may differ from the file server's.
    """
    renewed, deadline = _renewed(lease), time.monotonic() + LEASE_SECONDS
    while not _is_known_dead(lease) and _renewed(ours) - renewed < LEASE_SECONDS and time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 4)
        if not (latest := _renewed(lease)):  # its job has ended
            break
        if latest != renewed:
            raise _in_use(store)
    lease.unlink(missing_ok=True)


def _leases(store: Store) -> list[Path]:
    return list((store.private / "leases").glob("*"))


def _renewed(lease: Path) -> float:
    """Return the time of a lease's last renewal, or 0 if it is gone. Opening it makes NFS ask its server."""
    with suppress(FileNotFoundError), lease.open() as file:
        return os.fstat(file.fileno()).st_mtime
    return 0


def _is_known_dead(lease: Path) -> bool:
    with suppress(FileNotFoundError, pydantic.ValidationError):  # its owner may be writing it now
        return Owner.model_validate_json(lease.read_bytes()).is_known_dead()
    return False


def _in_use(store: Store) -> InputError:
    return InputError(store.root, "is in use by another ice job", "Wait, or choose another output")
