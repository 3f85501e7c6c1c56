from pathlib import Path

import pytest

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
