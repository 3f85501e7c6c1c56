"""Examples for the networks that work cell by cell: a sample of scattered cells, drawn once from each start."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ice.seaice.nn.cache import MapReader
from ice.seaice.nn.cellwise import surroundings
from ice.seaice.nn.correction import WINDOW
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


@dataclass(frozen=True)
class CellSources:
    """The readers of the maps that `CellWise` sees: those `shared` with the U-Net, and its own."""

    shared: Sources
    spread: MapReader
    latitude: MapReader
    spacing: float  # of the grid, in metres

    def inputs(self, start: int, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Read the arguments of `CellWise` in `cells` of the flattened grid. The maps are (1, plane, 1, cell)."""
        shared = self.shared.planes(start)
        own = [*((self.spread, start + lead) for lead in range(self.shared.leads + 1)), (self.latitude, 0)]
        maps = self.shared.cache.whole([shared + own])[0]
        ocean = maps[shared.index((self.shared.ocean, 0)), None].float()
        around = surroundings(maps[:WINDOW].float(), maps[WINDOW : 2 * WINDOW].float(), ocean, self.spacing)
        picked = torch.cat([_picked(maps, cells), _picked(around, cells).to(maps.dtype)])
        return picked[None], torch.tensor([start % 12], device=maps.device)

    def examples(self, starts: Sequence[int], allowed: Collection[int], activity: np.ndarray, seed: int) -> Cells:
        """Draw examples for `CorrectionLoss`, with each cell's chance in `activity(y, x)`."""
        drawn = np.random.default_rng(seed).choice(activity.size, (len(starts), CELLS_A_START), p=activity.ravel())

        def case(start: int, cells: Tensor) -> tuple[Tensor, Tensor]:
            maps, calendar = self.inputs(start, cells)
            targets = self.shared.cache.whole([self.shared.targets_of(start, allowed)])[0]
            return torch.cat([maps[0], _picked(targets, cells)]), calendar[0]

        return Cells(map(case, starts, torch.from_numpy(drawn)))


def _picked(maps: Tensor, cells: Tensor) -> Tensor:
    return maps.flatten(1).index_select(1, cells.to(maps.device))[:, None]
