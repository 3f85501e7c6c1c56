"""How the ranks of a data-parallel training find each other: through a Ray actor, behind Ray's token.

PyTorch's TCP store listens on every interface without authentication and asks the DNS server for its clients' names.
Its file store needs `flock`, which some parallel file systems honour only within a node.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
import torch

from ice.training.group import DataParallel, Group, Rank

POLL_SECONDS = 0.05


class ActorStore(torch.distributed.Store):
    """A key-value store for PyTorch's process groups, whose keys the run's dispatcher holds."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def set(self, key: str, value: str | bytes) -> None:
        ray.get(self._dispatcher.set_key.remote(key, value.encode() if isinstance(value, str) else value))

    def get(self, key: str) -> bytes:
        """Wait for the key. If the rank that should set it has died, Ray Train ends this one."""
        while (value := ray.get(self._dispatcher.get_key.remote(key))) is None:
            time.sleep(POLL_SECONDS)
        return value

    def add(self, key: str, value: int) -> int:
        return ray.get(self._dispatcher.add_to_key.remote(key, value))

    def wait(self, keys: list[str], timeout: object = None) -> None:
        for key in keys:
            self.get(key)

    def check(self, keys: list[str]) -> bool:
        return None not in ray.get([self._dispatcher.get_key.remote(key) for key in keys])


@contextmanager
def joined(rank: Rank, store: torch.distributed.Store, library: str) -> Iterator[Group]:
    """Join the other ranks in a DDP group that communicates through `library`, gloo or nccl."""
    torch.distributed.init_process_group(library, store=store, rank=rank.rank, world_size=rank.world_size)
    yield DataParallel(**vars(rank))
    torch.distributed.destroy_process_group()
