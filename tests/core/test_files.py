import pytest

from ice.core.errors import InputError
from ice.core.files import find_files
from ice.core.store import Store, signatures


def test_files_folders_globs_and_links(tmp_path):
    root = tmp_path / "data [1]"
    (root / "deep").mkdir(parents=True)
    for name in ("a.bin", "deep/b.BIN", "notes.txt", "._a.bin"):
        (root / name).touch()
    (root / "deep/loop").symlink_to(root)
    assert find_files([root, root / "a.bin"], (".bin",)) == [root / "a.bin", root / "deep/b.BIN"]
    assert find_files([root / "*.bin"], (".bin",)) == [root / "a.bin"]
    with pytest.raises(InputError, match="no such file"):
        find_files([root / "*.nc"], (".nc",))


@pytest.mark.parametrize("entry", [".", "out", "**/*.nc"])
def test_a_search_leaves_out_results_and_keeps_the_data_beside_them(tmp_path, entry):
    store = Store(tmp_path / "out")
    for name in ("projections.nc", "hindcasts/trend.nc"):
        with store.writing(name, "inputs") as draft:
            draft.touch()
    own = [store.path("hindcasts/theirs.nc"), store.path("tas.nc")]
    for path in own:
        path.touch()
    assert find_files([tmp_path / entry], (".nc",)) == own
    assert store.path("hindcasts/trend.nc") in find_files([store.path("hindcasts/*.nc")], (".nc",))


def test_a_zarr_store_is_one_input_whose_signature_follows_its_chunks(tmp_path):
    (tmp_path / "run/tas").mkdir(parents=True)
    (tmp_path / "run/.zgroup").touch()
    for entry in (tmp_path, tmp_path / "run", tmp_path / "r*"):
        assert find_files([entry], (".nc",), stores=True) == [tmp_path / "run"]
    before = signatures([tmp_path / "run"])
    (tmp_path / "run/tas/0.0.0").write_bytes(b"chunk")
    assert signatures([tmp_path / "run"]) != before
