"""Zarr stores, files of several members and catalogues give the same runs as plain files."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.runtime.forks import in_forks
from ice.melt.archive.datasets import Maps
from tests.stages.melt.fields.issued import FUTURE, SPANS, summers_of, warmer


@pytest.mark.filterwarnings("ignore:.*(onsolidated metadata|does not have a Zarr V3 spec)")
def test_zarr_stores_in_pangeos_tree(archive, issued):
    for run in SPANS:
        archive.put(issued[run], f"CMIP6/{'/'.join(run)}/Amon/tas/gn/v20190101")
        archive.put(warmer(issued[run]), f"CMIP6/{'/'.join(run)}/Amon/tas/gn/v20180101")
    found = archive.check()
    # Zarr reads in threads of its own, which a fork does not inherit.
    last = dict(in_forks(lambda dataset: next(Maps(dataset).summers([2100]))[1], {"future": found[FUTURE]}))
    np.testing.assert_allclose(last["future"], summers_of(issued[FUTURE])[-1], atol=1e-4)


@pytest.mark.parametrize("name", ["{}.nc", "tas_Amon_M_{}_r1i1p1f1_gn.nc"])
def test_each_member_along_member_id_is_a_run(archive, issued, name):
    for run in SPANS:
        tas = xr.concat(
            [warmer(issued[run]).tas, issued[run].tas], pd.Index(["r2i1p1f1", run.member], name="member_id")
        )
        archive.put(
            issued[run].assign(tas=tas.expand_dims(dcpp_init_year=[np.nan], axis=1)), name.format(run.experiment)
        )
    found = archive.read()
    assert len(found) == 4
    for member, offset in (("r1i1p1f1", 0), ("r2i1p1f1", 1)):
        _, values = next(Maps(found[FUTURE._replace(member=member)]).summers([2015]))
        np.testing.assert_allclose(values, summers_of(issued[FUTURE])[0] + offset, atol=1e-4)


def test_a_catalogue_of_the_cloud_is_refused(archive, tmp_path):
    (tmp_path / "pangeo.csv").write_text("variable_id,zstore\npr,gs://bucket/pr")
    with pytest.raises(InputError, match="lists no local file"):
        archive.read(tmp_path / "pangeo.csv")


def test_a_catalogue_keeps_only_the_rows_that_may_be_read(archive, tmp_path):
    rows = [f"M;{run.experiment};r1i1p1f1;day;tas;absent{n}.nc" for run in SPANS for n in range(50)]
    rows += [
        f"M;{run.experiment};r1i1p1f1;Amon;tas;{path}" for run, path in zip(SPANS, archive.put_issued(), strict=True)
    ]
    rows += [f"M;historical;r1i1p1f1;Omon;tos;absent{n}.nc" for n in range(50)]
    lines = ["A title", "Source_ID;experiment_id;member_id;table_id;variable_id;uri", "", *rows]
    (tmp_path / "site.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (tmp_path / "site.json").write_text(json.dumps({"catalog_file": "site.csv.gz", "assets": {"column_name": "uri"}}))
    archive.check(location=tmp_path / "site.json")
    assert (len(archive.fields.entries), archive.fields.ignored) == (2, {"tos": 50})
