import gzip

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from ice.core.errors import InputError
from ice.sources.run_table import read_run_table

CLEAN = """model,experiment,member,year,melt_gt
A-1,historical,r1,1990,410.5
A-1,ssp585,r1,2090,1300.25
B,historical,r2,1990,390
"""


def read(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return read_run_table(folder / "t.csv")


def test_a_clean_table(tmp_path):
    table = read(tmp_path, CLEAN)
    assert table.name == "melt_gt"
    assert table.experiment.values.tolist() == ["historical", "ssp585", "historical"]
    np.testing.assert_array_equal(table, [[410.5, np.nan], [np.nan, 1300.25], [390, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("melt_gt", "Melt Gt").replace("390", "\uff13\uff19\uff10"),
        CLEAN.replace("\n", ",checked\n"),
        CLEAN.replace(",", " , "),
        "Melt, by year\n\n" + CLEAN.replace("\nB", "\n,,,,\n\nB"),
        CLEAN.replace("model,experiment", "Model,EXPERIMENT").replace("ssp585", "SSP5-8.5"),
        CLEAN.replace("\n", ",\n").replace("A-1,ssp", "a-1,ssp"),
        CLEAN + "B,historical,r2,1990,390\nB,historical,r2,2090,-9999\nC,historical,r1,1990,NA\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    xr.testing.assert_identical(read(tmp_path, text), read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("390", "lots"), "line 4: melt_gt 'lots' is not a plain number"),
        (CLEAN.replace("1300.25", '"1,300"'), "line 3: melt_gt '1,300' may have a thousands separator"),
        (CLEAN.replace("1300.25", "1300,25"), "line 3 has 6 values for 5 columns"),
        (CLEAN + "B,historical,r2,1990,391\n", "line 5: year '1990' is there twice"),
        (CLEAN.replace("year", "yr"), "has no header with the columns"),
        (
            CLEAN.replace("melt_gt", "melt_gt,more").replace("5\n", "5,1\n").replace("390", "1,1"),
            "2 value columns",
        ),
        (CLEAN.replace("melt_gt", "melt_gt,").replace("1300.25", "1300,25"), "line 3 has 6 values"),
        (CLEAN + "B,hist", "line 5 has 2 values"),
        (CLEAN + '"B' + CLEAN * 2000, "field larger than field limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:12] + bytes(9) + data[21:]])
def test_a_damaged_gzip_file_is_named(tmp_path, damage):
    (tmp_path / "melt.csv.gz").write_bytes(damage(gzip.compress(CLEAN.encode())))
    with pytest.raises(InputError, match=r"melt\.csv\.gz: cannot be read as a CSV table"):
        read_run_table(tmp_path / "melt.csv.gz")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    values=st.lists(st.integers(0, 300_000).map(lambda n: n / 100), min_size=1, max_size=6),
    form=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("|", ".")]),
    order=st.permutations(range(5)),
    above=st.sampled_from(["", "\ufeff", "Melt; by year, in Gt\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_any_mix_of_spellings_gives_the_values_back(tmp_path_factory, values, form, order, above, case, end):
    rows = [list(map(case, ["model", "experiment", "member", "year", "melt"]))]
    rows += [
        ["A", case("ssp585"), "r1", str(2015 + n), f"{value:.2f}".replace(".", form[1])]
        for n, value in enumerate(values)
    ]
    text = above + "".join(form[0].join(row[place] for place in order) + end for row in rows)
    table = read(tmp_path_factory.mktemp("table"), text)
    assert (table.name, table.experiment.item(), table[0].values.tolist()) == ("melt", "ssp585", values)
