import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from ice.seaice.convlstm import ConvLSTM
from ice.seaice.networks import MultiTaskLoss, Shape, build_network
from ice.seaice.windows import Months, Windows, usable_starts

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def plain_equations(layer, windows):
    """Equations 4.2 to 4.6, with a convolution for each term."""
    channels = windows.shape[-1]
    weights, biases = layer.gates.weight.chunk(4), layer.gates.bias.chunk(4)
    h = c = windows.new_zeros(len(windows), layer.filters, *windows.shape[2:4])
    for x in windows.permute(1, 0, 4, 2, 3):
        i, f, g, o = (
            conv2d(x, w[:, :channels], b, padding="same") + conv2d(h, w[:, channels:], padding="same")
            for w, b in zip(weights, biases, strict=True)
        )
        c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
        h = torch.sigmoid(o) * torch.tanh(c)
    return h


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fuse_from", [0, 10**9], ids=["compiled", "uncompiled"])
def test_the_fused_convlstm_matches_the_plain_equations(device, fuse_from, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    layer = ConvLSTM(3, 8, 5, fuse_from=fuse_from).to(device)
    windows = torch.randn(2, 5, 11, 7, 3, device=device, requires_grad=True)
    direction = torch.randn(2, 8, 11, 7, device=device)
    results = []
    for hidden in (layer(windows), plain_equations(layer, windows)):
        results.append([hidden, *torch.autograd.grad(hidden, [windows, *layer.parameters()], direction)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def test_the_convlstm_runs_with_no_compiler(tmp_path):
    code = """
import logging, torch
from ice.seaice.convlstm import ConvLSTM
logging.basicConfig(level=logging.INFO)
ConvLSTM(1, 8, 5, fuse_from=0)(torch.ones(1, 2, 6, 6, 1)).sum().backward()
"""
    bare = os.environ | {"CXX": str(tmp_path / "absent"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=bare, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "unfused" in result.stderr


def test_the_layers_are_the_papers():
    with torch.device("meta"):
        network = build_network("multitask_cnn", Shape(1, 448, 304, 10, 1, 67_928), seed=0)
    shapes = [tuple(value.shape) for name, value in network.named_parameters() if "weight" in name]
    root = [(8, 10, 5, 5), (128, 8, 5, 5), (32, 128, 5, 5), (256, 23 * 14 * 32)]
    assert shapes == [*root, (67_928, 256), (128, 256), (32, 128), (8, 32), (1, 8)]


def test_the_loss_leaves_out_what_was_not_observed():
    network = build_network("multitask_cnn", Shape(1, 16, 20, 1, 1, 3), seed=0)  # it starts by forecasting zero
    maps, extents = torch.tensor([[[3.0, torch.nan, -4]], [[1, 1, 1]]]), torch.tensor([[2.0], [torch.nan]])
    losses = MultiTaskLoss(network, 10, 0.5)(torch.randn(2, 1, 16, 20, 1), maps, extents)
    assert losses.tolist() == pytest.approx([10 * 12.5**0.5 + 1, 10])
    losses.sum().backward()
    assert (network.map.bias.grad.isfinite() & (network.map.bias.grad != 0)).all()


def test_windows_skip_gaps_and_never_read_a_target_outside_their_split():
    observed, targets = set(range(12)) - {5}, {3, 4, 6, 7, 8, 9}
    starts = usable_starts(observed, targets, window=3, leads=2)
    assert starts == [2, 3, 4, 8]
    months = Months(
        lambda month: np.full((2, 3, 1), month, np.float32),
        lambda month: (np.full(4, month), -month),
        Shape(3, 2, 3, 1, 2, 4),
        torch.device("cpu"),
        torch.float32,
    )
    windows, maps, extents = Windows(months, starts, targets).read([2, 3])
    assert windows[:, :, 0, 0, 0].tolist() == [[2, 3, 4], [6, 7, 8]]
    np.testing.assert_array_equal(maps[..., 0], [[np.nan, 6], [9, np.nan]])
    np.testing.assert_array_equal(extents, [[np.nan, -6], [-9, np.nan]])
