import pytest

from ice.core.errors import InputError
from ice.sources.run_table import read_run_table, read_run_tables
from ice.sources.weights import read_assessed_warming


def written(folder, header, rows):
    (folder / "t.csv").write_text("\n".join([header, *rows]))
    return folder / "t.csv"


def test_each_quantity_and_region_is_a_series(tmp_path):
    rows = ["A,ssp585,r1,NW,2050,1,10", "A,ssp585,r1,nw,2051,2,-9999", "A,ssp585,r1,SE,2050,3,30"]
    path = written(tmp_path, "model,experiment,member,Region,year,ru,smb", rows)
    found = {(one.name, one.region): one.values.ravel().tolist() for one in read_run_tables(path)}
    assert found == {("ru", "NW"): [1, 2], ("ru", "SE"): [3], ("smb", "NW"): [10], ("smb", "SE"): [30]}
    with pytest.raises(InputError, match="has 2 value columns"):
        read_run_table(path)


@pytest.mark.parametrize("code", ["-8888", "1e10"])
def test_an_unknown_code_is_refused_with_its_line(tmp_path, code):
    rows = [f"A,ssp585,r1,{2015 + n},{code if n == 7 else 300 + 3 * n}" for n in range(60)]
    with pytest.raises(InputError, match=f"line 9: melt '{code}' is far from all other values"):
        read_run_table(written(tmp_path, "model,experiment,member,year,melt", rows))


def test_one_warm_run_among_many_calm_ones_is_no_code(tmp_path):
    rows = [f"A,historical,r{member},{1900 + n},{300 + n % 7}" for member in range(30) for n in range(80)]
    rows += [f"A,ssp585,r1,{2015 + n},{300 + n**2}" for n in range(80)]
    assert read_run_table(written(tmp_path, "model,experiment,member,year,melt", rows)).max() == 300 + 79**2


def test_assessed_warming_is_averaged_over_the_period_and_must_span_it(tmp_path):
    rows = ["SSP5-8.5,2085,3,4,5", "SSP5-8.5,2095,4,5,7", "ssp126,2082,1,2,3"]
    path = written(tmp_path, "experiment,year,q05_k,best_k,q95_k", rows)
    assert read_assessed_warming(path, (2081, 2100)).T.to_dict("list") == {"ssp585": [3.5, 4.5, 6]}
    with pytest.raises(InputError, match="does not cover the years 2041-2060"):
        read_assessed_warming(path, (2041, 2060))
