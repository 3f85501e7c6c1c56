import numpy as np
import pytest
import torch

from ice.seaice.nn.kernels import accelerated
from ice.seaice.nn.losses import PaperLoss, SoftExtent
from ice.seaice.nn.paper import Shape, build_network
from ice.seaice.nn.windows import Windows, cached_months, usable_starts


@pytest.mark.parametrize("name", ["cnn", "multitask_cnn", "multitask_convlstm"])
def test_forecasts_made_together_equal_those_made_alone(name):
    torch.manual_seed(0)
    network, months = build_network(name, Shape(3, 32, 20, 2, 2, 5), seed=0), torch.randn(30, 32, 20, 2)
    network.map.reset_parameters()
    starts = [*range(2, 16), 20, 21, 25, 26]
    together = np.array([cells for cells, _ in accelerated(network).forecasts(months.__getitem__, starts)])
    alone = torch.cat([network(months[None, start - 2 : start + 1])[0] for start in starts]).detach()
    assert alone.std(0).min() > 1e-3
    np.testing.assert_allclose(together, alone, atol=1e-5)


MULTI_TASK = [
    (128, 8, 5, 5),
    (32, 128, 5, 5),
    (256, 23 * 14 * 32),
    (67_928, 256),
    (128, 256),
    (32, 128),
    (8, 32),
    (1, 8),
]


@pytest.mark.parametrize(
    ("name", "window", "expected"),
    [
        ("cnn", 1, [(128, 10, 5, 5), (32, 128, 5, 5), (8, 32, 5, 5), (256, 105 * 69 * 8), (67_928, 256)]),
        (
            "convlstm",
            12,
            [(64, 26, 5, 5), (128, 16, 5, 5), (32, 128, 5, 5), (256, 112 * 76 * 32), (512, 256), (67_928, 512)],
        ),
        ("multitask_cnn", 1, [(8, 10, 5, 5), *MULTI_TASK]),
        ("multitask_convlstm", 12, [(32, 18, 5, 5), *MULTI_TASK]),
    ],
)
def test_the_layers_are_the_papers(name, window, expected):
    with torch.device("meta"):
        network = build_network(name, Shape(window, 448, 304, 10, 1, 67_928), seed=0)
    assert [tuple(value.shape) for key, value in network.named_parameters() if "weight" in key] == expected


@pytest.mark.parametrize("name", ["cnn", "convlstm", "multitask_cnn", "multitask_convlstm"])
def test_the_input_reaches_the_last_layer_from_the_start(name):
    """PyTorch's own first weights pass on a twentieth as much, and some seeds then learn only the mean."""
    torch.manual_seed(0)
    network, roots = build_network(name, Shape(2, 64, 48, 1, 1, 5), seed=0), []
    network.map.register_forward_pre_hook(lambda _, inputs: roots.append(inputs[0]))
    network(torch.randn(16, 2, 1, 1, 1).expand(-1, -1, 64, 48, 1))
    assert roots[0].std(0).mean() > (0.005 if "lstm" in name else 0.1)


def test_a_dense_layer_that_has_switched_off_still_learns():
    network = build_network("multitask_cnn", Shape(1, 16, 20, 1, 1, 3), seed=0)
    dense = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
    for layer in dense:
        layer.reset_parameters()
        torch.nn.init.constant_(layer.bias, -100)
    network(torch.ones(1, 1, 16, 20, 1))[1].sum().backward()
    assert all(layer.bias.grad.all() for layer in dense if layer is not network.map)


def test_the_loss_leaves_out_what_was_not_observed():
    network = build_network("multitask_cnn", Shape(1, 16, 20, 1, 1, 3), seed=0)  # it starts by forecasting zero
    maps, extents = torch.tensor([[[3.0, torch.nan, -4]], [[1, 1, 1]]]), torch.tensor([[2.0], [torch.nan]])
    losses = PaperLoss(network, 10, 0.5)(torch.randn(2, 1, 16, 20, 1), maps, extents, torch.zeros(2, 1).long())
    assert losses.tolist() == pytest.approx([10 * 12.5**0.5 + 1, 10])
    losses.sum().backward()
    assert (network.map.bias.grad.isfinite() & (network.map.bias.grad != 0)).all()


def test_the_extent_loss_has_a_gradient_towards_the_observed_extent():
    network = build_network("extent_loss_cnn", Shape(1, 16, 20, 1, 1, 2), seed=0)
    soft = SoftExtent(torch.zeros(12, 2), torch.tensor([1e6, 3e6]), 10)  # so the forecast lies on the edge
    batch = torch.randn(1, 1, 16, 20, 1), torch.full((1, 1, 2), 9.0), torch.zeros(1, 1), torch.zeros(1, 1).long()
    extent_term = PaperLoss(network, 10, 1, 0.5, soft)(*batch) - PaperLoss(network, 10, 1)(*batch)
    assert extent_term.item() == pytest.approx(0.5 * (2 - 4) ** 2)
    extent_term.backward()
    assert network.map.bias.grad.tolist() == pytest.approx([-2 * 2.5 / 3, -2 * 7.5 / 3])


def test_windows_skip_gaps_and_never_read_a_target_outside_their_split():
    observed, allowed = set(range(12)) - {5}, {3, 4, 6, 7, 8, 9}
    starts = usable_starts(observed, allowed, window=3, leads=2)
    assert starts == [2, 3, 4, 8]
    readers = [
        (lambda month: np.full((2, 3, 1), month), torch.float32),
        (lambda month: np.array([month, -month, 1]), torch.float32),
    ]
    windows, maps, extents, _ = Windows(
        *cached_months(readers, 0, torch.device("cpu"), 100), starts, allowed, 3, 2
    ).read([2, 3], 0)
    assert [[month[0, 0, 0] for month in window] for window in windows] == [[2, 3, 4], [6, 7, 8]]
    np.testing.assert_array_equal(maps[..., 0], [[np.nan, 6], [9, np.nan]])
    np.testing.assert_array_equal(extents, [[np.nan, -6], [-9, np.nan]])


def test_the_cache_of_months_keeps_to_its_size():
    (read,) = cached_months([(lambda month: np.zeros(100), torch.float32)], 0, torch.device("cpu"), 1300)
    for month in range(50):
        read(month)
    assert read.cache_info().currsize == 3
