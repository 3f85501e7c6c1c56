"""Whatever befalls an output folder, the next run refuses with the cause or ends equal to a fresh one.

The tests find the paths and renames by watching a run, so a new output is covered without a word here. Of those that
are alike, such as the stamps, a cube's files or the forecasters' hindcasts, they try one. ICE_EVERY_PATH=1 tries all.
"""

import itertools
import os
import re
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import matplotlib.figure
import pandas as pd
import pytest

from ice.core.errors import InputError
from ice.core.runs import Run
from ice.melt.settings import MeltSettings
from ice.seaice.settings import SeaIceSettings
from ice.stages import melt, seaice
from ice.synthetic.cmip import Model
from ice.synthetic.seaice import generate_record

EVERY_PATH = bool(os.environ.get("ICE_EVERY_PATH"))
CACHES = ("fits/", "parts/")  # may keep what other settings needed


@dataclass
class Job:
    run: object
    settings: object
    other_settings: object  # with other data, and one more forecaster or predictor
    names: list[str]

    def __post_init__(self):
        self.output = self.settings.output
        self.fresh, self.other = self.output.with_name("fresh"), self.output.with_name("other")
        self.run(self.other_settings)
        self.output.rename(self.other)
        self.run(self.settings)
        self.output.rename(self.fresh)

    def start_from(self, state):
        shutil.rmtree(self.output, ignore_errors=True)
        shutil.copytree(state, self.output) if state else self.output.mkdir()

    def kind(self, name):
        """What paths that are written by the same code have in common."""
        name = re.sub(r"[0-9a-f]{24,}", "", name)  # a draft or a fingerprint
        if EVERY_PATH:
            return name
        name = re.sub(r"(\.zarr|-files|\.ice/stamps|\.ice/journal|\.ice/aside)/.*", r"\1/", name)
        return re.sub(rf"\d+|\b({'|'.join(self.names)})\b|Generated[^/]*(?=\.)", "", name)

    def one_of_each_kind(self, names):
        return list({self.kind(name): name for name in names}.values())

    def check_equals_fresh(self, what, apart_from=()):
        found, expected = results(self.output), results(self.fresh)
        names = {*expected, *(name for name in found if not name.startswith(CACHES))} - set(apart_from)
        assert not [name for name in sorted(names) if found.get(name) != expected.get(name)], f"differ after {what}"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def results(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith((".ice/", "ice.log"))}


def seaice_job(folder):
    record = generate_record((2001, 2005), coarsen=16)
    record.to_netcdf(folder / "siconc.nc")
    record.assign(siconc=record.siconc.copy(data=record.siconc * 0.9)).to_netcdf(folder / "other.nc")
    pd.DataFrame({"date": record.time, "nao": pd.RangeIndex(60) % 7 - 3}).to_csv(folder / "nao.csv", index=False)
    split = {"train": [2001, 2003], "validation": [2004, 2004], "test": [2005, 2005]}
    shared = {"output": folder / "out", "workers": 1, "split": split}
    data = {"concentration": folder / "siconc.nc", "predictors": folder / "nao.csv"}
    settings = SeaIceSettings(**shared, data=data, forecasters=["persistence"])
    other_data = {"concentration": folder / "other.nc"}
    other = SeaIceSettings(**shared, data=other_data, forecasters=["persistence", "trend"])
    return Job(seaice.run, settings, other, list(other.scored))


def melt_job(folder):
    model = Model("Generated", rows=6)
    runs = [Run(model.name, experiment, "r1i1p1f1") for experiment in ("historical", "ssp585")]
    for run in runs:
        for variable in ("tas", "prsn"):
            model.write(folder, run, variable)
    target = model.target(runs)
    target.to_csv(folder / "melt.csv", index=False)
    target.assign(**{target.columns[-1]: target.iloc[:, -1] * 2}).to_csv(folder / "other.csv", index=False)

    def settings(table, predictors):
        return MeltSettings(
            output=folder / "out",
            workers=1,
            training={"fields": folder / "CMIP6", "target": folder / table, "networks": 1, "penalties": [0.01]},
            ensemble={"fields": folder / "CMIP6"},
            report={"compare": folder / table, "warming_baseline": [1979, 1998]},
            predictors=predictors,
        )

    return Job(melt.run, settings("melt.csv", ["tas"]), settings("other.csv", ["tas", "prsn"]), ["tas", "prsn"])


@pytest.fixture(scope="module", params=[seaice_job, melt_job], ids=["seaice", "melt"])
def job(request, tmp_path_factory):
    """Figures are built but not rendered, which would be most of a tiny run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matplotlib.figure.Figure, "savefig", lambda figure, file, **options: file.write(b"a figure"))
        yield request.param(tmp_path_factory.mktemp("job"))


def test_a_foreign_file_at_any_path_is_refused_before_any_work(job):
    paths = [str(path.relative_to(job.fresh)) for path in sorted(job.fresh.rglob("*"))]
    for name in (name for name in paths if not name.startswith(".ice")):
        job.start_from(None)
        (job.output / name).parent.mkdir(parents=True, exist_ok=True)
        (job.output / name).write_text("mine")
        with pytest.raises(InputError, match="was not written by ice") as refusal:
            job.run(job.settings)
        assert (job.output / name).is_relative_to(refusal.value.where)
        assert contents(job.output) == {name: b"mine"}
        assert not (job.output / ".ice").exists()


def test_other_settings_leave_nothing_behind_but_the_users_files(job):
    job.start_from(job.other)
    folders = [path for path in job.output.glob("**") if ".ice" not in path.parts]
    planted = [str((folder / "notes.txt").relative_to(job.output)) for folder in folders]
    for name in planted:
        (job.output / name).write_text("mine")
    job.run(job.settings)
    assert [name for name in planted if not (job.output / name).exists()] == []
    job.check_equals_fresh("other settings", apart_from=planted)


def test_a_second_run_writes_no_result(job):
    job.start_from(job.fresh)
    before = {name: (job.output / name).stat().st_mtime_ns for name in results(job.output) if "/" in name}
    job.run(job.settings)
    assert [name for name, time in before.items() if (job.output / name).stat().st_mtime_ns != time] == []


def invert_a_byte(path):
    """The size and the time stay as they were."""
    data, stat = bytearray(path.read_bytes() or b"\0"), path.stat()
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:9])


def test_damage_to_any_file_is_mended(job):
    damages = itertools.cycle([Path.unlink, invert_a_byte, cut_short])
    for name, damage in zip(job.one_of_each_kind(contents(job.fresh)), damages, strict=False):
        job.start_from(job.fresh)
        damage(job.output / name)
        try:
            job.run(job.settings)
        except InputError as refusal:
            has_lost_its_stamp = damage is Path.unlink and name.startswith((".ice/stamps/", ".ice/job"))
            if not (has_lost_its_stamp and "was not written by ice" in refusal.fault):
                raise
        else:
            job.check_equals_fresh(f"{damage.__name__} {name}")


class Killed(BaseException):
    pass


def kill_at_the_next_rename(job, tried):
    """Runs the job, and leaves its folder as it was just before the first rename that is not among those `tried`."""
    state, lock, rename = job.output.with_name("killed"), threading.Lock(), os.replace

    def rename_unless_killed(source, target):
        with lock:
            name = os.path.relpath(target, job.output)
            if not (state.exists() or name.startswith("..") or job.kind(name) in tried):
                tried.add(job.kind(name))
                with suppress(shutil.Error):  # another thread's draft has gone
                    shutil.copytree(job.output, state)
            if state.exists() and threading.current_thread() is threading.main_thread():
                raise Killed
            rename(source, target)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(os, "replace", rename_unless_killed)
        patch.setattr(os, "rename", rename_unless_killed)
        job.run(job.settings)
    if not state.exists():
        return False
    shutil.rmtree(job.output)  # a killed process tidies nothing up
    state.rename(job.output)
    return True


@pytest.mark.parametrize("over_old_results", [False, True])
def test_a_job_that_is_killed_at_each_rename_in_turn_ends_as_one_that_is_not(job, over_old_results):
    job.start_from(job.other if over_old_results else None)
    tried = set()
    while kill_at_the_next_rename(job, tried):
        pass
    assert {"report.html", "report-files"} <= tried
    job.check_equals_fresh(f"{len(tried)} kills")
    print(f"{len(tried)} kills")
