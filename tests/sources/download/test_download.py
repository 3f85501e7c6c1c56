"""Every server here is on loopback."""

import hashlib
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.sources.download.cds import fetch_era5
from ice.sources.download.http import Downloader
from ice.synthetic.cmip import Model
from ice.synthetic.era5 import generate_era5

CONTENT = bytes(range(256)) * 1000


def is_content(path):
    if path.read_bytes() != CONTENT:
        raise InputError(path, "is not the data", "")


def test_a_download_survives_errors_and_resumes(server, tmp_path):
    (server.root / "a").write_bytes(CONTENT)
    server.faults = [(503, b"busy"), (200, b"<html>log in</html>"), (200, CONTENT[:150_000], len(CONTENT))]
    assert Downloader().fetch(f"{server.url}/a", tmp_path / "data/a", is_content)
    assert server.asked[-1] == ("/a", f"bytes={2 * 2**16}-")
    assert [path.read_bytes() for path in (tmp_path / "data").iterdir()] == [CONTENT]


@pytest.mark.parametrize(
    ("fault", "tries"), [((200, b"<html>"), 4), ((200, CONTENT[:9], len(CONTENT)), 4), ((403, b""), 1)]
)
def test_a_failed_download_leaves_no_data(server, tmp_path, fault, tries):
    (server.root / "a").write_bytes(CONTENT)
    server.faults = [fault] * 9
    with pytest.raises(InputError, match="could not be fetched"):
        Downloader().fetch(f"{server.url}/a", tmp_path / "data/a", is_content)
    assert len(server.asked) == tries
    assert not list((tmp_path / "data").glob("[!.]*"))


def test_fetch_and_run_take_a_new_user_to_a_forecast(server, tmp_path, write_cdr, ice):
    final = pd.period_range("2015-01", "2018-06", freq="M")
    for month in final:
        write_cdr(server.root / f"final/sic_psn25_{month.strftime('%Y%m')}_F17_v06r00.nc", str(month), 50 + month.month)
    for day in pd.date_range("2018-06-29", "2018-08-03"):
        write_cdr(server.root / f"recent/2018/sic_psn25_{day:%Y%m%d}_am2_icdr_v04r00.nc", f"{day:%Y-%m-%d}", 33)
    (server.root / "index").mkdir()
    for month in range(1, 13):
        rows = "".join(f"{year}, {month}, X, N, 2.5, 2\n" for year in range(2015, 2019))
        (server.root / f"index/N_{month:02d}_extent_v4.0.csv").write_text(
            "year, mo,source_dataset, region, extent, area\n" + rows
        )
    urls = ", ".join(f"{name}_url: '{server.url}/{name}'" for name in ("final", "recent", "index"))
    settings = tmp_path / "s.yaml"
    settings.write_text(
        f"output: out\ndata: {{concentration: maps, extent_index: index}}\nfetch: {{{urls}}}\nleads: 2\n"
        "split: {train: 2015, validation: 2016, test: 2017}\nforecasters: persistence\n"
    )
    assert ice("fetch", settings)[:2] == (0, f"{42 + 34} new in {tmp_path / 'maps'}\n12 new in {tmp_path / 'index'}\n")
    status, printed, _ = ice("seaice", "run", settings)
    assert status == 0
    assert (
        "September 2018 mean extent: 2.50 million km², "
        "on the definition of the Sea Ice Index, from data to the end of 2018-07" in printed
    )
    assert xr.load_dataset(tmp_path / "out/forecasts/persistence-2018-08.nc").siconc.max() == 33

    server.asked.clear()
    assert ice("fetch", settings)[1].count("0 new") == 2
    assert not [path for path, _ in server.asked if path.endswith(".nc")]
    (tmp_path / "maps/nt_201501_f17_v1.1_n.bin").touch()
    assert "maps" not in ice("fetch", settings)[1]


def test_era5_is_asked_for_only_where_it_is_missing(server, tmp_path, monkeypatch):
    pytest.importorskip("cdsapi")
    monkeypatch.setenv("CDSAPI_URL", server.url)
    monkeypatch.setenv("CDSAPI_KEY", "1:test")
    requests = []

    def respond(path, body):
        requests.append(request := json.loads(body))
        times = np.array([f"{request['year'][0]}-{month}" for month in request["month"]], "datetime64[ns]")
        with zipfile.ZipFile(server.root / "result.zip", "w") as archive:
            archive.writestr("data_stream-moda.nc", bytes(generate_era5(times, 10).to_netcdf(engine="netcdf4")))
        size = (server.root / "result.zip").stat().st_size
        return json.dumps(
            {
                "state": "completed",
                "location": f"{server.url}/result.zip",
                "content_length": size,
                "content_type": "zip",
            }
        ).encode()

    server.respond = respond
    assert fetch_era5(tmp_path / "era5", range(2000 * 12 + 10, 2001 * 12 + 1)) == 3
    assert fetch_era5(tmp_path / "era5", range(2000 * 12 + 10, 2001 * 12 + 2)) == 1
    assert [(*request["year"], *request["month"]) for request in requests] == [
        ("2000", "11", "12"),
        ("2001", "01"),
        ("2001", "02"),
    ]
    assert len(list((tmp_path / "era5").iterdir())) == 3


def test_cmip6_comes_as_a_tree_that_the_inventory_reads(server, tmp_path, monkeypatch, ice):
    monkeypatch.setenv("HOME", str(tmp_path))  # intake-esgf keeps its settings and its cache there
    esgf = pytest.importorskip("intake_esgf")
    documents = []
    for run in (Run(model, experiment, "r1i1p1f1") for model in "AB" for experiment in ("historical", "ssp585")):
        path = Model(run.model, rows=6).write(server.root, run, "tas")
        facets = dict(zip(("source_id", "experiment_id", "member_id"), run, strict=True))
        facets |= {
            "mip_era": "CMIP6",
            "project": "CMIP6",
            "activity_drs": "CMIP",
            "institution_id": "G",
            "table_id": "Amon",
            "variable_id": "tas",
            "grid_label": "gn",
            "version": "20200101",
            "data_node": "node",
        }
        name = f"CMIP6.CMIP.G.{'.'.join(run)}.Amon.tas.gn.v20200101|node"
        addresses = [
            f"{server.url}/{place}|application/netcdf|HTTPServer"
            for place in ("gone.nc", path.relative_to(server.root))
        ]
        template = "%(root)s/%(mip_era)s/%(source_id)s/%(experiment_id)s/%(variable_id)s/%(version)s"
        about = {
            "checksum_type": "SHA256",
            "checksum": hashlib.sha256(path.read_bytes()).hexdigest(),
            "directory_format_template_": template,
        }
        documents.append(
            {key: [value] for key, value in (facets | about).items()}
            | {"id": name, "dataset_id": name, "title": path.name, "size": 1, "url": addresses}
        )

    def respond(path, _):
        found = [one for one in documents if "type=File" not in path or one["id"].partition("|")[0] in path]
        return json.dumps({"response": {"numFound": len(found), "start": 0, "docs": found}}).encode()

    class LocalCatalogue(esgf.ESGFCatalog):
        def __init__(self):
            super().__init__()
            self.indices = [esgf.core.SolrESGFIndex()]
            self.indices[0].url = server.url

    server.respond = respond
    monkeypatch.setattr(esgf, "ESGFCatalog", LocalCatalogue)
    (tmp_path / "s.yaml").write_text("output: out\nworkers: 1\npredictors: tas\nensemble: {fields: archive, models: a}")
    assert ice("fetch", tmp_path / "s.yaml")[:2] == (0, f"2 new in {tmp_path / 'archive'}\n")
    assert ice("fetch", tmp_path / "s.yaml")[1].startswith("0 new")
    assert "2 of 2 data sets are usable" in ice("melt", "inventory", tmp_path / "s.yaml")[1]
