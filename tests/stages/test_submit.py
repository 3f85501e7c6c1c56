"""What `ice submit` does before it calls Slurm. tests/cluster has the rest."""

import importlib.util

import pytest

from ice.stages.submit import Submission


@pytest.fixture
def job(seaice_file):
    folder = seaice_file().parent
    (folder / "site.yaml").write_text("account: polar\n")

    def write(text):
        (folder / "job.yaml").write_text(f"settings: settings.yaml\n{text}\n")
        return folder / "job.yaml", "--site", folder / "site.yaml"

    return write


def test_a_dry_run_prints_the_chain_in_order_and_writes_nothing(job, ice):
    arguments = job("stages:\n  Train: {gpus: 2, time: 12:00:00, memory: 8 GB}\n  prepare:")
    status, said, _ = ice("submit", *arguments, "--dry-run")
    assert status == 0
    assert [line.split()[-2] for line in said.splitlines() if line.startswith("exec")] == ["prepare", "train"]
    assert "#SBATCH --time=12:00:00\n#SBATCH --gres=gpu:2\n" in said
    assert not (arguments[0].parent / "out").exists()


def test_a_path_in_a_job_file_is_relative_to_it(job):
    path, _, site = job("changes: [output=elsewhere, training.epochs=7]\nstages: {run: }")
    settings = Submission.of(path, site, ["training.epochs=9"]).settings
    assert (settings.output, settings.training.epochs) == (path.parent / "elsewhere", 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stages: {trian: }", "has no stage 'trian'"),
        ("stages: {train: {cpu: 2}}", "did you mean 'cpus'"),
        ("stages: {train: , train: }", "given twice"),
        ("stages: {train: {time: 12:00}}", "could be hours or minutes"),
        ("stages: {train: {time: 2min}}", "would be stopped at once"),
        ("stages: {train: {memory: 32}}", "with its unit"),
        ("stages: {forecast: {nodes: 2}}", "this stage runs on one"),
        ("stages: {train: {gpus: 1}}\nchanges: [workers=2]", "the number of GPUs is 1"),
        ("stages: {train: }\nchanges: [training.epocs=2]", "did you mean 'epochs'"),
        ("stages: {train: }\nchanges: [split=null]", "'split' is missing"),
        ("stages: {prepare: }\nchanges: [data.era5=typo]", "typo: no such file"),
        ("stages: {train: }\nchanges: [training.backend=horovod]", "tools/build-horovod"),
    ],
)
def test_mistakes_fail_on_the_login_node(job, ice, monkeypatch, text, message):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *more: name != "horovod" and find(name, *more))
    status, _, error = ice("submit", *job(text), "--dry-run")
    assert status == 2
    assert message in error
