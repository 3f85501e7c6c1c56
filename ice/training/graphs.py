"""Replay a training step as a CUDA graph.

A small network's kernels take less time to run than Python takes to launch them. A graph launches them all at once.
"""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

PLAIN_CALLS = 2  # before capture, so that the optimiser has its state, kernels are compiled and cuDNN has chosen


class Replayed:
    """Calls a function of CUDA tensors through a graph, one for each set of the arguments' shapes.

    The function's Python code stops running once it is captured. So it must launch the same kernels at every call,
    and never wait for the GPU. Its result is overwritten by the next call.
    """

    def __init__(self, function: Callable[..., Tensor], device: torch.device) -> None:
        self._function = function
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured
        self._calls: Counter[tuple[torch.Size, ...]] = Counter()
        self._captured: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def __call__(self, *arguments: Tensor) -> Tensor:
        shapes = tuple(argument.shape for argument in arguments)
        self._calls[shapes] += 1
        if self._calls[shapes] <= PLAIN_CALLS:
            return self._call_plainly(arguments)
        if shapes not in self._captured:
            self._captured[shapes] = self._capture(arguments)
        graph, inputs, result = self._captured[shapes]
        for fixed, argument in zip(inputs, arguments, strict=True):
            fixed.copy_(argument)
        graph.replay()
        return result

    def _call_plainly(self, arguments: tuple[Tensor, ...]) -> Tensor:
        """Run the function on the stream of the capture, for which libraries then set up their workspaces."""
        callers = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(callers)
        with torch.cuda.stream(self._stream):
            result = self._function(*(argument.clone() for argument in arguments))  # laid out as in the capture
        callers.wait_stream(self._stream)
        return result

    def _capture(self, arguments: tuple[Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        graph = torch.cuda.CUDAGraph()
        inputs = [argument.clone() for argument in arguments]
        # Another thread goes on reading batches meanwhile.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            result = self._function(*inputs)
        return graph, inputs, result
