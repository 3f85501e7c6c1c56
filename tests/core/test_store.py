import json
import os
import shutil
from pathlib import Path

import pytest

from ice.core import manifest, outputs
from ice.core.errors import InputError
from ice.core.store import FORMAT, Store, check_format


def write(store, made_from, text, fail=False):
    with store.writing("models/a", made_from) as draft:
        draft.mkdir()
        (draft / "weights").write_text(text)
        if fail:
            raise RuntimeError


def test_a_failed_write_keeps_the_old_result(tmp_path):
    store = Store(tmp_path)
    write(store, "one", "old")
    with pytest.raises(RuntimeError):
        write(store, "two", "new", fail=True)
    assert store.has("models/a", "one")
    assert (tmp_path / "models/a/weights").read_text() == "old"
    write(store, "two", "new")
    assert store.has("models/a", "two")
    assert (tmp_path / "models/a/weights").read_text() == "new"


def test_a_stop_between_the_renames_is_mended(tmp_path, monkeypatch):
    store, rename = Store(tmp_path), Path.replace
    write(store, "one", "old")

    def stop_before_the_new_folder_moves_in(self, target):
        if target == tmp_path / "models/a":
            raise KeyboardInterrupt
        return rename(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop_before_the_new_folder_moves_in)
        with pytest.raises(KeyboardInterrupt):
            write(store, "two", "new")
    store.recover()
    assert (tmp_path / "models/a/weights").read_text() == "old"
    assert not store.has("models/a", "two")


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=f"format version {FORMAT + 1}"):
        check_format({"ice_format": FORMAT + 1}, tmp_path)


def test_a_result_that_was_copied_over_ours_does_not_pass_as_ours(tmp_path):
    ours, theirs = Store(tmp_path / "ours"), Store(tmp_path / "theirs")
    write(ours, "to 2006", "early")
    write(theirs, "to 2008", "later")
    shutil.copytree(theirs.path("models/a"), ours.path("models/a"), dirs_exist_ok=True)
    assert ours.fingerprint_of("models/a") is None
    ours.keep_only("models", [])
    assert ours.path("models/a/weights").read_text() == "later"


def test_a_new_method_makes_a_result_outdated(tmp_path, monkeypatch):
    store = Store(tmp_path)
    write(store, "one", "old")
    checkpoints = store.checkpoints("models/a", "one")
    assert not store.is_outdated("models/a")
    monkeypatch.setitem(outputs.RESULTS["seaice"], "models/{name}", (99,))
    assert store.is_outdated("models/a")
    assert not store.has("models/a", "one")
    assert store.checkpoints("models/a", "one") != checkpoints


def test_a_result_of_the_first_release_may_be_replaced_but_its_folder_is_never_swept(tmp_path):
    store = Store(tmp_path)
    write(store, "one", "old")
    stamp = {"ice_format": 1, "ice_version": "1", "fingerprint": "one", "bytes": None}
    (store.private / "stamps/models/a.json").write_text(json.dumps(stamp))
    assert (store.is_outdated("models/a"), store.is_damaged("models/a")) == (True, False)
    store.keep_only("models", [])
    assert store.path("models/a/weights").read_text() == "old"
    write(store, "one", "new")
    assert store.has("models/a", "one")


def test_what_takes_the_name_of_a_deleted_result_is_not_ours(tmp_path):
    store = Store(tmp_path)
    write(store, "one", "ours")
    shutil.rmtree(store.path("models/a"))
    store.recover()
    store.path("models/a").mkdir()
    with pytest.raises(InputError, match="was not written by ice"):
        write(store, "one", "ours")


def test_a_large_result_is_read_only_when_its_times_have_changed(tmp_path, monkeypatch):
    write(Store(tmp_path / "first"), "one", "weights")
    copy = Store(shutil.copytree(tmp_path / "first", tmp_path / "copy"))
    os.utime(copy.path("models/a/weights"), (1, 1))
    read, digest = [], manifest._digest
    monkeypatch.setattr(manifest, "ALWAYS_READ_BYTES", 0)
    monkeypatch.setattr(manifest, "_digest", lambda file: read.append(file) or digest(file))
    assert copy.has("models/a", "one")
    assert copy.has("models/a", "one")
    assert len(read) == 1
    copy.path("models/a/weights").write_text("WEIGHTS")
    assert not copy.has("models/a", "one")


def test_a_users_file_stays_in_a_results_folder_and_out_of_its_copies(tmp_path):
    store = Store(tmp_path / "out")
    write(store, "one", "old")
    store.path("models/a/notes.txt").write_text("mine")
    write(store, "two", "new")
    store.copy("models/a", tmp_path / "copy")
    assert manifest.files_in(tmp_path / "copy") == ["weights"]
    store.discard("models/a")
    assert manifest.files_in(store.path("models")) == ["a/notes.txt"]
