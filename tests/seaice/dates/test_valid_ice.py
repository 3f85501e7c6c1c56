import numpy as np
import pytest
import xarray as xr

from ice.core import months
from ice.core.grids.polar import NORTH
from ice.seaice.forecast_files import issued_forecast
from ice.seaice.models.baselines import Persistence
from ice.seaice.outlook.fields import chance_of_ice, outlook_fields
from ice.seaice.recipe import Recipe
from ice.seaice.valid_ice import ValidIce

PACK, HOLE = np.s_[:12, :20], np.s_[5:7, 5:8]
LAKE, FJORD, CUT_BY_THE_BORDER = np.s_[20:24, 26:30], np.s_[3, 21:24], np.s_[35:, 30:]
COAST_BY_THE_PACK, FAR_COAST, FLOE = np.s_[12:14, 19], np.s_[20:, 19], np.s_[30, 5]


def one_map():
    """The sea is west of column 20, and the whole coast reads 30%."""
    siconc = np.full((40, 36), np.nan)
    siconc[:, :20], siconc[:, 19] = 0, 30
    siconc[PACK], siconc[FLOE], siconc[HOLE] = 90, 16, np.nan
    siconc[LAKE] = siconc[FJORD] = siconc[CUT_BY_THE_BORDER] = 98
    return siconc


@pytest.fixture(scope="module")
def record(record_of):
    maps = np.stack([one_map()] * 72)
    maps[24 + 1, 20:, 15:20] = 80  # February 2003 froze the far coast
    hole = np.zeros(maps.shape[1:], bool)
    hole[HOLE] = True
    return record_of(("2001-01", maps), hole=hole)


def issued(record, start):
    recipe = Recipe(
        name="p", kind="persistence", leads=2, cutoff="2001-12", train=(2001, 2001), validation=(2001, 2001)
    )
    forecaster = Persistence.fit(recipe, record.until(months.number(2001, 12)))
    return issued_forecast(forecaster, record, start), forecaster.forecast(record, start)


def test_a_forecast_loses_its_lake_and_false_coast_and_keeps_all_other_ice(record):
    forecast, _ = issued(record, months.number(2005, 12))
    january, february = forecast.siconc.to_numpy()
    assert np.isnan(january[LAKE]).all()
    assert (january[FAR_COAST] == 0).all()
    assert (february[FAR_COAST] == 30).all()  # it has frozen in a February
    for cells, value in ((PACK, 90), (FJORD, 98), (CUT_BY_THE_BORDER, 98), (COAST_BY_THE_PACK, 30), (FLOE, 16)):
        assert (january[cells] == value).all()

    kinds = np.array(forecast.surface_type.flag_meanings.split())[forecast.surface_type[0]]
    found = [set(kinds[cells].flat) for cells in (LAKE, FAR_COAST, HOLE, FJORD)]
    assert found == [{"lake"}, {"coast_cleared_of_false_ice"}, {"filled_pole_hole"}, {"sea"}]


def test_a_freeze_after_the_start_does_not_count(record):
    forecast, _ = issued(record, months.number(2002, 12))
    assert (forecast.siconc[1].to_numpy()[FAR_COAST] == 0).all()


def test_the_cleared_ice_is_not_taken_from_the_extent_again(record):
    forecast, plain = issued(record, months.number(2005, 12))
    np.testing.assert_array_equal(forecast.extent, plain.extent)
    covered = forecast.cell_area.where(forecast.siconc >= 15).sum(("y", "x")) / 1e6
    np.testing.assert_allclose(covered + forecast.extent_offset, plain.extent)
    cleared = forecast.cell_area[LAKE].sum() + forecast.cell_area[15:, 19].sum()  # the coast beyond the pack's reach
    assert forecast.extent_offset[0] == pytest.approx(float(cleared) / 1e6)


def test_the_outlooks_chance_is_cleared_likewise(record):
    past, september = record.until(months.number(2006, 6)), months.number(2006, 9)
    extent = float(past.read("extent", past.last))
    fields, chance = outlook_fields(past, september, extent), chance_of_ice(past, september, extent)
    probability = fields.probability.to_numpy()
    assert chance[FAR_COAST].min() > 0.9
    assert (probability[FAR_COAST] == 0).all()
    assert np.isnan(probability[LAKE]).all()
    assert fields.ice_free_date_status[LAKE].max() == fields.ice_free_date_status.encoding["_FillValue"]
    np.testing.assert_array_equal(probability[PACK], chance[PACK].astype(np.float32))


def test_the_real_masks_agree(real_data, record_of):
    """From one map alone, the rule finds NSIDC's lakes and leaves hardly any ice outside its valid-ice mask."""
    folder = real_data / "seaice"
    codes = np.fromfile(next(folder.glob("nsidc0051/nt_201209_*")), np.uint8)[300:].reshape(NORTH.shape)
    siconc = np.where(codes <= 250, codes * 0.4, np.nan)
    record = record_of(("2012-09", siconc[None]), hole=codes == 251, corner=(0, 0))
    valid = ValidIce(record)
    regions = np.fromfile(folder / "ancillary/RegionMask_NH_ps25km_304x448_2021.bin", np.uint8).reshape(NORTH.shape)
    assert valid.lakes[regions == 32].all()
    assert valid.lakes[regions != 32].sum() < 15

    mask = xr.load_dataset(folder / "ancillary/NIC_valid_ice_mask.N25km.09.1972-2007.nc").valid_ice_flag.to_numpy()
    cleaned = valid.cleaned(siconc, valid.false_coast(record.last, siconc))
    before, after = ((one[mask != 1] >= 15).sum() for one in (siconc, cleaned))
    assert before > 300
    assert after < 15
