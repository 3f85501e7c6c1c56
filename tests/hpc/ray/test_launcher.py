import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ice.hpc.ray.launcher import cluster

pytestmark = pytest.mark.ray


def test_ray_needs_the_token_listens_on_loopback_and_leaves_nothing(tmp_path):
    import grpc
    import ray

    environment = dict(os.environ)
    with cluster(2, tmp_path / "logs"):
        token = Path(os.environ["RAY_AUTH_TOKEN_PATH"])
        secret, started = token.read_bytes(), psutil.Process().children(recursive=True)
        assert token.stat().st_mode & 0o777 == 0o600
        listening = [link for one in started for link in one.net_connections() if link.status == "LISTEN"]
        assert {link.laddr.ip.removeprefix("::ffff:") for link in listening} <= {"127.0.0.1", "::1"}

        with grpc.insecure_channel(ray.get_runtime_context().gcs_address) as channel:
            ask = channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")
            assert ask(b"", metadata=[("authorization", f"Bearer {secret.decode()}")], timeout=30)
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                ask(b"", timeout=30)

    assert not psutil.wait_procs(started, timeout=60)[1]
    assert not token.parent.exists()
    assert {name: os.environ.get(name) for name in environment} == environment
    logs = [path for path in (tmp_path / "logs").rglob("*") if path.is_file()]
    assert logs
    assert not any(secret in path.read_bytes() for path in logs)


def test_a_killed_job_takes_its_ray_along_and_leaves_another_running():
    import ray

    code = "from ice.hpc.ray.launcher import cluster\nwith cluster(2):\n print(flush=True); input()"
    with (
        cluster(2),
        subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other,
    ):
        other.stdout.readline()
        theirs = psutil.Process(other.pid).children(recursive=True)
        assert "raylet" in {process.name() for process in theirs}
        other.kill()
        assert all(process.status() == "zombie" for process in psutil.wait_procs(theirs, timeout=60)[1])
        assert ray.get(ray.remote(lambda: 7).remote()) == 7
