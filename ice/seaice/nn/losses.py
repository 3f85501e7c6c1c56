"""The losses of the paper's networks, one value for each example.

A target that is NaN is left out: the pole hole, a gap, a month outside the split.
"""

import torch
from torch import Tensor, nn

from ice.seaice.nn.paper import PaperNetwork
from ice.seaice.nn.windows import Months

EDGE_SOFTNESS = 3.0  # percentage points


class SoftExtent(nn.Module):
    """Extent in million km², with a sigmoid in place of the step at 15% so that it has a gradient.

    `edge(month, cell)` is 15% in scaled units, and `area(cell)` is in km².
    """

    edge: Tensor
    area: Tensor

    def __init__(self, edge: Tensor, area: Tensor, map_scale: float) -> None:
        super().__init__()
        self.register_buffer("edge", edge, persistent=False)
        self.register_buffer("area", area / 1e6, persistent=False)
        self.sharpness = map_scale / EDGE_SOFTNESS

    def forward(self, maps: Tensor, calendar: Tensor, known: Tensor) -> Tensor:
        ice = torch.sigmoid((maps - self.edge[calendar]) * self.sharpness)
        return (ice * known) @ self.area


class PaperLoss(nn.Module):
    """The masked RMSE of the map in percent (section 4.1), plus the weighted squared error of extent.

    That extent is the multi-task branch's, or the map's own if `soft_extent` is given. It is in million km².
    """

    capturable = True

    def __init__(
        self,
        network: PaperNetwork,
        map_scale: float,
        extent_scale: float,
        extent_weight: float = 1.0,
        soft_extent: SoftExtent | None = None,
    ) -> None:
        super().__init__()
        self.network, self.soft_extent = network, soft_extent
        self.map_scale, self.extent_scale, self.extent_weight = map_scale, extent_scale, extent_weight

    def forward(self, windows: Months, maps: Tensor, extents: Tensor, calendar: Tensor) -> Tensor:
        forecast, extent = self.network(windows)
        known = ~maps.isnan()
        loss = self.map_scale * (_mean_square(forecast - maps, known) + 1e-12).sqrt()  # the root has no slope at zero
        if extent is not None:
            error = (extent - extents) * self.extent_scale
            return loss + self.extent_weight * _mean_square(error, ~extents.isnan())
        if self.soft_extent is not None:
            error = self.soft_extent(forecast, calendar, known) - self.soft_extent(maps.nan_to_num(), calendar, known)
            return loss + self.extent_weight * _mean_square(error, known.any(-1))
        return loss


def _mean_square(error: Tensor, known: Tensor) -> Tensor:
    return error.where(known, 0).square().flatten(1).sum(1) / known.flatten(1).sum(1).clamp(min=1)
