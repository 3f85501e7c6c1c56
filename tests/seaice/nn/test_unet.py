import numpy as np
import pytest
import torch

from ice.seaice.nn.cache import MapCache
from ice.seaice.nn.cells import CellSources
from ice.seaice.nn.cellwise import SURROUNDINGS, CellWise, surroundings
from ice.seaice.nn.crops import CROP, Crops, Sources
from ice.seaice.nn.unet import UNet

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
GRID = (CROP + 14, CROP + 5)
PLACE = np.random.default_rng(0).integers(64, size=GRID) / 256  # these fractions are exact in float16


def sources(device="cpu", cache_bytes=1e9):
    def siconc(month):
        return PLACE + month / 64

    def normals(month):
        return PLACE + month / 128

    cache = MapCache(GRID, torch.device(device), 200, cache_bytes)
    return Sources(siconc, normals, lambda month: PLACE, lambda month: 1.0, [lambda month: month], siconc, 2, cache)


def test_the_untrained_unet_is_damped_persistence_and_crops_line_up():
    maps, calendar = Crops(sources(), [14], {15, 16}, np.ones(GRID), seed=0).read([0, 1], epoch=3)
    inputs, targets = maps[:, :-2], maps[:, -2:]
    assert targets.shape == (2, 2, CROP, CROP)
    damping = torch.arange(24.0).reshape(12, 2) / 24  # the start is a March, so the targets are rows 3 and 4
    forecast, _ = UNet(damping, 1, torch.float32)(inputs, calendar)
    expected = torch.tensor([-15 + 6 / 24 * 14, -16 + 9 / 24 * 14]) / 128
    torch.testing.assert_close(forecast - targets, expected[:, None, None].expand_as(targets))


def test_a_crop_depends_only_on_its_index_and_epoch_and_never_holds_a_target_outside_its_split():
    def crops(cache_bytes):
        return Crops(sources(cache_bytes=cache_bytes), [14, 20, 40], {15, 21, 22, 42}, np.ones(GRID), seed=0)

    together, calendar = crops(1e9).read(range(6), epoch=1)
    forgetful = crops(0)
    torch.testing.assert_close(torch.cat([forgetful.read([i], 1)[0] for i in range(6)]), together, equal_nan=True)
    assert not torch.equal(forgetful.read(range(6), epoch=2)[0][:, 0], together[:, 0])
    assert calendar.tolist() == [2, 8, 4] * 2
    assert together[:3, -2:, 0, 0].isnan().tolist() == [[False, True], [False, False], [True, False]]
    assert together[:3, -4:-2, 0, 0].tolist() == [[13, 14], [19, 20], [39, 40]]  # the predictor's latest months


def test_crops_are_drawn_where_the_ice_varies_and_mirrored_both_ways():
    activity = np.zeros(GRID)
    activity[-1, 0] = 1
    crops = Crops(sources(), [14] * 4, {15, 16}, activity, seed=0)
    drawn = {crop.numpy().tobytes() for crop in crops.read(range(len(crops)), 0)[0][:, 11].float()}
    corner = (PLACE + 14 / 64)[-CROP:, :CROP].astype(np.float32)
    assert drawn == {corner[::y, ::x].tobytes() for y in (1, -1) for x in (1, -1)}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("as_a_gpu_does", [False, True])
def test_the_cache_cuts_mirrored_rectangles_up_to_the_edges(device, as_a_gpu_does, monkeypatch):
    if as_a_gpu_does:
        monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    given = sources(device)
    rows, columns = np.array([[2, 1, 0], [5, 6, 7]]), np.array([[0, 1], [GRID[1] - 1, GRID[1] - 2]])
    cut = given.cache.cut([[(given.siconc, 3)], [(given.normals, 4)]], rows, columns).cpu()
    np.testing.assert_array_equal(cut[0, 0], given.siconc(3)[np.ix_(rows[0], columns[0])])
    np.testing.assert_array_equal(cut[1, 0], given.normals(4)[np.ix_(rows[1], columns[1])])


def test_the_cache_keeps_to_its_size_and_drops_the_map_unused_for_longest():
    reads = []

    def read(month):
        reads.append(month)
        return month

    cache = MapCache((2, 5), torch.device("cpu"), count=99, cpu_bytes=65)  # three maps
    months = [1, 2, 3, 1, 4, 1, 2]
    assert [cache.whole([[(read, month)]])[0, 0, 1, 4] for month in months] == months
    assert reads == [1, 2, 3, 4, 2]


def test_the_surroundings_are_means_over_water_alone():
    ocean = torch.ones(1, 40, 41)
    ocean[..., :10] = 0
    normals = torch.rand(12, 40, 41, generator=torch.Generator().manual_seed(0)) * ocean
    siconc = (normals + torch.arange(12.0)[:, None, None] / 100) * ocean
    maps = surroundings(siconc, normals, ocean, spacing=25_000)
    assert len(maps) == SURROUNDINGS
    anomalies = torch.tensor([8 * 0.10, 8 * 0.11, 12 * 0.09, 12 * 0.10, 12 * 0.11, 20 * 0.055])
    torch.testing.assert_close(maps[:6, :, 10:], anomalies[:, None, None].expand(-1, 40, 31), atol=1e-4, rtol=0)
    for water, cells in zip(maps[-2:], (2, 6), strict=True):  # the coast is straight, so this is a normal distribution
        expected = torch.erf((torch.arange(41) - 9.5) / cells / 2**0.5).expand(40, -1)
        torch.testing.assert_close(water, expected, atol=0.015, rtol=0)


def test_the_untrained_cellwise_network_is_damped_persistence_and_its_cells_line_up():
    given = CellSources(sources(), lambda month: PLACE, lambda month: 0.5, spacing=25_000)
    examples = given.examples([14], {15}, np.full(GRID, 1 / PLACE.size), seed=0)
    maps, calendar = examples.read([0], epoch=1)
    assert not torch.equal(maps[:, 0], examples.read([0], epoch=2)[0][:, 0])
    forecast, _ = CellWise(torch.full((12, 2), 0.25), 1, torch.float32)(maps[:, :-2], calendar)
    torch.testing.assert_close(forecast[:, 0] - maps[:, -2], torch.full_like(forecast[:, 0], (-15 + 14 / 4) / 128))
    assert maps[:, -1].isnan().all()
