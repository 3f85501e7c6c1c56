"""The worker group under Horovod, which runs inside the same Ray Train workers as DDP does."""

import importlib.util
import os
import socketserver
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ice.core.errors import InputError

if TYPE_CHECKING:
    import torch

    from ice.training.group import Group, Rank

_REMEDY = "Build it with `tools/build-horovod PYTHON` from ice's source, or use the default, ddp"


def check_installed() -> None:
    if not importlib.util.find_spec("horovod"):
        raise InputError("training.backend", "is horovod, which is not installed", _REMEDY)


@contextmanager
def joined(rank: "Rank", store: "torch.distributed.Store", address: str) -> Iterator["Group"]:
    """Join the other ranks. Each counts as a host of its own, since Ray has already dealt out the GPUs."""
    import horovod.torch as hvd
    import torch

    from ice.training.group import Averaging

    if not hasattr(hvd, "init"):  # Horovod hides the failure to load its library
        raise InputError("training.backend", "is horovod, which was built for another PyTorch", _REMEDY)
    with ExitStack() as stack:
        if rank.rank == 0:
            store.set("horovod", f"{address}:{stack.enter_context(_rendezvous(address))}")
        host, _, port = store.get("horovod").decode().partition(":")
        places = {"RANK": rank.rank, "SIZE": rank.world_size, "CROSS_RANK": rank.rank, "CROSS_SIZE": rank.world_size}
        alone = {"HOSTNAME": f"rank{rank.rank}", "LOCAL_RANK": 0, "LOCAL_SIZE": 1}
        gloo = {"CONTROLLER": "gloo", "CPU_OPERATIONS": "gloo", "GLOO_RENDEZVOUS_ADDR": host}
        limits = {"GLOO_RENDEZVOUS_PORT": port, "GLOO_TIMEOUT_SECONDS": 600}
        os.environ.update({f"HOROVOD_{name}": str(value) for name, value in (places | alone | gloo | limits).items()})
        hvd.init()
        group = Averaging(**vars(rank), add_up=lambda tensors: hvd.grouped_allreduce_(tensors, op=hvd.Sum))
        group.sum(torch.zeros(1))  # every rank has finished with the rendezvous
    yield group
    hvd.shutdown()


@contextmanager
def _rendezvous(address: str) -> Iterator[int]:
    """Serve Horovod's rendezvous and yield its port. It has no authentication, so it listens at one address only."""
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    class Server(RendezvousHTTPServer):
        request_queue_size = 1024
        server_bind = socketserver.TCPServer.server_bind  # an HTTP server would ask the DNS for its own name

    with Server((address, 0), RendezvousHandler, verbose=False) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
