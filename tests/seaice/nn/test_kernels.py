import copy
import os
import subprocess
import sys

import pytest
import torch
from torch.nn.functional import conv2d

from ice.seaice.nn.convlstm import ConvLSTM
from ice.seaice.nn.kernels import FastPooledConv2d, FusedConvLSTM, accelerated
from ice.seaice.nn.kernels.blocks import Blocks, convolved
from ice.seaice.nn.paper import LAYOUTS, PaperNetwork, PooledConv2d, Shape
from ice.seaice.nn.windows import stacked, windows_ending

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def plain_equations(layer, windows):
    """Equations 4.2 to 4.6, with a convolution for each term."""
    channels = windows.shape[-1]
    weights, biases = layer.gates.weight.chunk(4), layer.gates.bias.chunk(4)
    w_ci, w_cf, w_co = (0, 0, 0) if layer.peepholes is None else layer.peepholes[..., None, None]
    h = c = windows.new_zeros(len(windows), layer.filters, *windows.shape[2:4])
    for x in windows.permute(1, 0, 4, 2, 3):
        i, f, g, o = (
            conv2d(x, w[:, :channels], b, padding="same") + conv2d(h, w[:, channels:], padding="same")
            for w, b in zip(weights, biases, strict=True)
        )
        c = torch.sigmoid(f + w_cf * c) * c + torch.sigmoid(i + w_ci * c) * torch.tanh(g)
        h = torch.sigmoid(o + w_co * c) * torch.tanh(c)
    return h


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("fuse_from", "grid", "peephole"), [(0, (12, 8), False), (10**9, (11, 7), False), (10**9, (10, 6), True)]
)
def test_both_forms_of_the_convlstm_match_the_plain_equations(device, fuse_from, grid, peephole, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    monkeypatch.setattr(FusedConvLSTM, "fuse_from", fuse_from)
    layer = ConvLSTM(3, 8, 5, peephole).to(device)
    if peephole:
        torch.nn.init.normal_(layer.peepholes)
    months = torch.randn(9, *grid, 3, device=device, requires_grad=True)
    direction = torch.randn(3, 8, *grid, device=device)

    def output_and_gradients(forward):
        each = list(months)
        hidden = forward([each[first : first + 4] for first in (0, 2, 5)])  # the windows share some months
        return [hidden, *torch.autograd.grad(hidden, [months, *layer.parameters()], direction)]

    expected = output_and_gradients(lambda windows: plain_equations(layer, stacked(windows)))
    torch.testing.assert_close(output_and_gradients(layer), expected, rtol=1e-4, atol=2e-5)
    torch.testing.assert_close(output_and_gradients(accelerated(layer)), expected, rtol=1e-4, atol=2e-5)


def test_the_bfloat16_convlstm_is_within_its_rounding(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(FusedConvLSTM, "fuse_from", 0)
    layer, windows, direction = ConvLSTM(3, 8, 5), 4 * torch.randn(2, 5, 12, 8, 3), torch.randn(2, 8, 12, 8)
    with torch.autocast("cpu", torch.bfloat16):
        fast = accelerated(layer)(windows.bfloat16()).float()
    results = (
        [one, *torch.autograd.grad(one, layer.parameters(), direction)]
        for one in (fast, plain_equations(layer, windows))
    )
    assert all((ours - plain).norm() < 0.02 * plain.norm() for ours, plain in zip(*results, strict=True))


@pytest.mark.parametrize("blocks", [Blocks(1, 1), Blocks(1, 2), Blocks(2, 1), Blocks(2, 2)])
def test_a_convolution_of_blocks_equals_the_plain_one(blocks):
    torch.manual_seed(0)
    maps, weight, bias = torch.randn(2, 6, 10, 3), torch.randn(12, 3, 5, 5), torch.randn(12)
    packed = convolved(blocks.packed(maps), blocks.kernel(weight, parts=4), blocks.each(bias, parts=4))
    ours = torch.cat([blocks.unpacked(part) for part in packed.chunk(4, -1)], -1)
    expected = conv2d(maps.permute(0, 3, 1, 2), weight, bias, padding=2).permute(0, 2, 3, 1)
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("channels", "filters", "padding"), [(3, 8, 2), (8, 12, 0)])
def test_the_gradient_from_the_pooled_cells_alone_is_the_plain_one(channels, filters, padding, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(FastPooledConv2d, "sparse_from", 0)
    layer, maps = PooledConv2d(channels, filters, 5, padding, 4), torch.randn(3, channels, 23, 14, requires_grad=True)
    plain = layer(maps)
    ours = accelerated(layer)(maps)
    assert "Sparse" in ours.grad_fn.name()
    direction = torch.randn_like(plain)
    results = ([one, *torch.autograd.grad(one, [maps, *layer.parameters()], direction)] for one in (ours, plain))
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-5)


def test_the_layers_run_with_no_compiler(tmp_path):
    code = """
import logging, torch
from ice.seaice.nn.kernels import FastPooledConv2d, FusedConvLSTM
logging.basicConfig(level=logging.INFO)
FusedConvLSTM.fuse_from = FastPooledConv2d.sparse_from = 0
FastPooledConv2d(8, 8, 5, 2, 4)(FusedConvLSTM(1, 8, 5)(torch.ones(1, 2, 6, 6, 1))).sum().backward()
"""
    bare = os.environ | {"CXX": str(tmp_path / "absent"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=bare, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "unfused" in result.stderr


@pytest.mark.parametrize("name", ["cnn", "convlstm", "multitask_cnn", "multitask_convlstm"])
def test_an_accelerated_network_has_the_plain_ones_weights_forecasts_and_gradients(name, monkeypatch):
    monkeypatch.setattr("ice.seaice.nn.kernels.paper.CACHED_BYTES", 2 * 3 * 32 * 20 * 2 * 4)  # two windows at a time
    torch.manual_seed(0)
    plain = PaperNetwork(LAYOUTS[name], Shape(3, 32, 20, 2, 2, 5))
    plain.map.reset_parameters()
    fast, windows = accelerated(copy.deepcopy(plain)), torch.randn(5, 3, 32, 20, 2)
    assert type(fast.convolutions[0]) is not type(plain.convolutions[0])
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())
    results = []
    for network, months in ((plain, windows), (fast, [list(window) for window in windows])):
        maps, _ = network(months)
        results.append([maps, *torch.autograd.grad(maps.square().sum(), network.convolutions.parameters())])
    assert all((ours - theirs).norm() < 1e-4 * theirs.norm() for theirs, ours in zip(*results, strict=True))


def test_the_layout_for_a_gpu_gives_the_plain_results(monkeypatch):
    """A CPU can run it too: square blocks, a whole batch at once, and the bias added with the gates."""
    torch.manual_seed(0)
    plain = PaperNetwork(LAYOUTS["multitask_convlstm"], Shape(3, 32, 32, 2, 2, 5))
    plain.map.reset_parameters()
    months, results = torch.randn(6, 32, 32, 2), []
    for network in (plain, accelerated(copy.deepcopy(plain))):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "is_cuda", network is not plain)
            maps, _ = network(windows_ending(months.__getitem__, [2, 5], 3))
        results.append([maps, *torch.autograd.grad(maps.square().sum(), network.convolutions.parameters())])
    assert all((ours - theirs).norm() < 1e-4 * theirs.norm() for theirs, ours in zip(*results, strict=True))


def test_a_users_own_form_of_a_layer_is_left_alone():
    class Own(ConvLSTM):
        pass

    assert type(accelerated(torch.nn.Sequential(Own(1, 8, 5)))[0]) is Own
