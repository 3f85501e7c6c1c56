"""The paper's networks, with batches cut to the size of a CPU's cache."""

import torch
from torch import Tensor

from ice.seaice.nn.convlstm import ConvLSTM
from ice.seaice.nn.paper import PaperNetwork
from ice.seaice.nn.windows import Months

CACHED_BYTES = 12e6  # of input


class ChunkedPaperNetwork(PaperNetwork):
    """Takes a few windows at a time through all the convolutions. A GPU and a ConvLSTM take the whole batch."""

    def features(self, windows: Months) -> Tensor:
        like, plain = windows[0][0], super().features
        if like.is_cuda or isinstance(self.convolutions[0], ConvLSTM):
            return plain(windows)
        at_once = max(1, int(CACHED_BYTES / like.nbytes / self.window))
        return torch.cat([plain(windows[first : first + at_once]) for first in range(0, len(windows), at_once)])
