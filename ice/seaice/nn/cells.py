"""Examples for the networks that work cell by cell: a sample of scattered cells, drawn once from each start."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ice.seaice.nn.crops import Sources

CELLS_AN_EXAMPLE = 256
CELLS_A_START = 16 * CELLS_AN_EXAMPLE


class Cells:
    """Holds each case's arguments of a loss. The first has `CELLS_A_START` along its last axis.

    An example is some of a case's cells, and each epoch takes the next ones.
    """

    def __init__(self, cases: Iterable[Sequence[Tensor]]) -> None:
        self._cases = [(torch.stack(cells.split(CELLS_AN_EXAMPLE, -1)), *others) for cells, *others in cases]

    def __len__(self) -> int:
        return len(self._cases)

    def read(self, indices: Sequence[int], epoch: int) -> tuple[Tensor, ...]:
        cases = (self._cases[index] for index in indices)
        examples = [(parts[epoch % len(parts)], *others) for parts, *others in cases]
        return tuple(map(torch.stack, zip(*examples, strict=True)))


def monthly_cells(
    sources: Sources, starts: Sequence[int], allowed: Collection[int], activity: np.ndarray, seed: int
) -> Cells:
    """Draw examples for `CorrectionLoss`, with each cell's chance in `activity(y, x)`."""
    drawn = np.random.default_rng(seed).choice(activity.size, (len(starts), CELLS_A_START), p=activity.ravel())

    def case(start: int, cells: np.ndarray) -> tuple[Tensor, Tensor]:
        maps = sources.cache.whole([sources.example(start, allowed)])[0].flatten(1)
        return maps[:, None, torch.from_numpy(cells)], torch.tensor(start % 12, device=maps.device)

    return Cells(map(case, starts, drawn))
