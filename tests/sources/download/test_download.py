"""Every server here is on loopback."""

import hashlib
import json
import socket
from unittest import mock

import pandas as pd
import pytest
import xarray as xr

from ice.core.errors import InputError
from ice.core.grids.polar import SOUTH
from ice.core.runs import Run
from ice.sources.download.http import Downloader
from ice.sources.download.nsidc import Addresses, fetch_concentration, fetch_index
from ice.synthetic.cmip import Model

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
    ("fault", "tries"), [((200, b"<html>"), 2), ((200, CONTENT[:9], len(CONTENT)), 4), ((403, b""), 1)]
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
        "September 2018 mean extent: 2.50 million km² (90% interval 2.50 to 2.50), "
        "on the definition of the Sea Ice Index, from data to 2018-08-03" in printed
    )
    assert xr.load_dataset(tmp_path / "out/forecasts/persistence-2018-08.nc").siconc.max() == 33

    server.asked.clear()
    assert ice("fetch", settings)[1].count("0 new") == 2
    assert not [path for path, _ in server.asked if path.endswith(".nc")]
    (tmp_path / "maps/nt_201501_f17_v1.1_n.bin").touch()
    assert "maps" not in ice("fetch", settings)[1]


def test_southern_days_come_beside_the_months(server, tmp_path, write_cdr, ice):
    published = {
        "v6/south/monthly": ["2009-12", "2018-05"],
        "v6/south/daily/2009": ["2009-12-31"],
        "v6/south/daily/2010": ["2010-01-01"],
        "v6/south/daily/2018": ["2018-05-31", "2018-06-01"],
        "nrt/south/2018": ["2018-05-30", "2018-06-01", "2018-06-02"],
    }
    for folder, dates in published.items():
        for date in dates:
            name = f"sic_pss25_{date.replace('-', '')}_{'am2_icdr_v04' if 'nrt' in folder else 'F17_v06'}r00.nc"
            write_cdr(server.root / folder / name, date, hemisphere=SOUTH)
    settings = tmp_path / "s.yaml"
    settings.write_text(
        "output: out\ndata: {concentration: maps}\n"
        f"fetch: {{final_url: '{server.url}/v6/{{hemisphere}}/monthly', recent_url: '{server.url}/nrt/{{hemisphere}}'}}"
    )

    def new_files(*overrides):
        server.asked.clear()
        assert ice("fetch", settings, *overrides)[0] == 0
        return [path.partition("pss25_")[2].removesuffix("r00.nc") for path, _ in server.asked if path.endswith(".nc")]

    first = new_files("data.hemisphere=South", "fetch.daily_years=0")
    assert first == ["200912_F17_v06", "201805_F17_v06", "20180602_am2_icdr_v04", "20180601_F17_v06"]
    assert new_files() == ["20180531_F17_v06"]  # the files now tell the hemisphere
    assert new_files("split={train: [1979, 2012], validation: 2013, test: 2014}") == ["20100101_F17_v06"]
    assert new_files("fetch.daily_years=[1978, 9999]") == ["20091231_F17_v06"]

    server.asked.clear()
    for override, named in {
        "data.hemisphere=north": "data.hemisphere",
        "data.volume=piomas.txt": "piomas.txt",
        "data.daily_index=N_days.csv": "N_days.csv",
    }.items():
        addresses = f"fetch.volume_url={server.url}/none", f"fetch.daily_index_url={server.url}/none"
        status, _, error = ice("fetch", settings, override, *addresses)
        assert status == 2
        assert all(part in error for part in (named, "sic_pss25_", "is of the Antarctic", "is of the Arctic"))
    assert not server.asked


def test_a_dead_mirror_is_asked_once(server, tmp_path):
    (server.root / "a").write_bytes(CONTENT)
    with socket.socket() as unused, Downloader() as downloader:
        unused.bind(("127.0.0.1", 0))  # it does not listen, so it refuses
        mirrors = [f"http://127.0.0.1:{unused.getsockname()[1]}/a", f"{server.url}/a"]
        with mock.patch.object(downloader, "get", wraps=downloader.get) as get:
            for name in "abc":
                assert downloader.fetch(mirrors, tmp_path / name, is_content)
    assert [call.args[0] for call in get.call_args_list] == [mirrors[0], *mirrors[1:] * 3]


def test_a_new_version_is_not_appended_to_the_old(server, tmp_path, write_cdr):
    def fetch():
        addresses = Addresses(*(f"{server.url}/{name}" for name in ("final", "daily", "recent")))
        return fetch_concentration(addresses, tmp_path / "maps", range(2016 * 12))

    write_cdr(tmp_path / "maps/sic_psn25_201501_F17_v05r00.nc", "2015-01")
    write_cdr(server.root / "final/sic_psn25_201501_F17_v05r01.nc", "2015-01")
    assert [fetch(), fetch()] == [1, 0]  # a revision is fetched
    write_cdr(server.root / "final/sic_psn25_201502_F17_v06r00.nc", "2015-02")
    with pytest.raises(InputError, match=r"is G02202 v6, but .* is G02202 v5"):
        fetch()
    assert len(list((tmp_path / "maps").iterdir())) == 2

    (server.root / "N_01_extent_v4.0.csv").touch()
    (tmp_path / "N_01_extent_v3.0.csv").touch()
    with pytest.raises(InputError, match="another version of the Sea Ice Index"):
        fetch_index(server.url, tmp_path)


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
