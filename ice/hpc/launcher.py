"""The one place where Ray is started: on loopback, behind a token, and calling no other host."""

import logging
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ice.core.machine import available_cpus

log = logging.getLogger(__name__)

LONGEST_TEMP_FOLDER = 36  # bytes: a socket's path may have 107, and Ray adds up to 71
OBJECT_STORE_BYTES = 2**28  # tasks exchange paths, not data

_SWITCHES = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback, and ask no DNS server for our address
    "RAY_TRAIN_V2_ENABLED": "1",
    "GLOO_SOCKET_IFNAME": "lo" if os.uname().sysname == "Linux" else "lo0",
    "NCCL_SOCKET_IFNAME": "lo",
}


@contextmanager
def cluster(workers: int, logs: Path | None = None) -> Iterator[None]:
    """Run a one-node Ray with room for `workers`, unless this process is connected to a Ray already.

    Its processes are children of this one and end with it, even if it is killed. No other is touched.
    Ray's own logs are copied to `logs` at the end.
    """
    with _environment(_SWITCHES):
        import ray

        if ray.is_initialized():
            yield
            return
        with _private_folder() as folder, _environment({"RAY_AUTH_TOKEN_PATH": str(_new_token(folder))}):
            try:
                log.info("Starting Ray for %d workers", workers)
                _start(folder, max(workers, available_cpus()))
                yield
            finally:
                ray.shutdown()
                if logs and (folder / "session_latest").exists():
                    shutil.rmtree(logs, ignore_errors=True)
                    shutil.copytree(folder / "session_latest" / "logs", logs)


def _start(folder: Path, cpus: int) -> None:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # Ray reads both once in a process, which may have imported or started it before.
    ray_constants.ENABLE_RAY_CLUSTER = False
    AuthenticationTokenLoader.instance().reset_cache()

    # Ray calls cloud metadata addresses unless this file is in its home folder.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    with _environment({"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            address="local",
            num_cpus=cpus,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=str(folder),
        )


def _new_token(folder: Path) -> Path:
    path = folder / "token"
    path.touch(mode=0o600)
    path.write_text(secrets.token_hex(32))
    return path


@contextmanager
def _private_folder() -> Iterator[Path]:
    fits = len(os.fsencode(tempfile.gettempdir())) + len("/ice-12345678") <= LONGEST_TEMP_FOLDER
    with tempfile.TemporaryDirectory(prefix="ice-", dir=None if fits else "/tmp", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
