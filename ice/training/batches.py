"""Deal each global batch out among the ranks, and read ahead of the training step."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from ice.training.group import Group

READ_AHEAD = 2  # batches


class Examples(Protocol):
    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Any, ...]:
        """The model's arguments for these examples, on its device.

        Anything random must depend only on the index and the epoch.
        """


@dataclass(frozen=True)
class Share:
    """One rank's part of a global batch."""

    arguments: tuple[Any, ...]
    counts: bool  # False for a stand-in: a rank with no example must still join the gradient exchange
    batch_size: int  # over all ranks


def shuffled(count: int, pair_gap: int, seed: list[int]) -> np.ndarray:
    """All indices in a random order. With a `pair_gap`, they come in pairs that are so far apart."""
    random = np.random.default_rng(seed)
    if not pair_gap:
        return random.permutation(count)
    pairs = np.arange(count - count % (2 * pair_gap)).reshape(-1, 2, pair_gap).swapaxes(1, 2).reshape(-1, 2)
    order = np.append(random.permutation(pairs), np.arange(pairs.size, count))
    return (order + random.integers(count)) % count  # other pairs in each epoch


def global_batches(order: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [order[first : first + batch_size] for first in range(0, len(order), batch_size)]


def _keep_to_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call sets its number, so it has to come first
    torch.set_num_threads(1)


def shares(examples: Examples, batches: Iterable[np.ndarray], group: Group, epoch: int = 0) -> Iterator[Share]:
    """This rank's share of each batch, read by a background thread."""

    def read(batch: np.ndarray) -> Share:
        mine = np.array_split(batch, group.world_size)[group.rank].tolist()
        return Share(examples.read(mine or batch[:1].tolist(), epoch), bool(mine), len(batch))

    pending: deque[Future[Share]] = deque()
    with ThreadPoolExecutor(1) as reader:
        # A second team of threads would take the cores from the step. Each thread keeps its own number.
        threads = torch.get_num_threads()
        reader.submit(_keep_to_one_thread).result()
        torch.set_num_threads(threads)
        for batch in batches:
            pending.append(reader.submit(read, batch))
            if len(pending) > READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
