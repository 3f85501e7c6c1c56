import os
import subprocess

import pytest
import yaml

from ice.core.config.resources import Resources
from ice.core.errors import InputError
from ice.hpc.ray.layout import Layout, Node, training_layout
from ice.hpc.slurm.script import batch_script
from ice.hpc.slurm.site import Site

AWKWARD = ["two words", "it's", 'say "hi"', "$(touch pwned)", "`touch pwned`", "a;touch pwned", "#1", "*"]


def site_from(folder, text):
    (folder / "site.yaml").write_text(text)
    return Site.load(folder / "site.yaml")


@pytest.mark.parametrize("text", AWKWARD)
def test_a_users_value_stays_text(tmp_path, text):
    site = site_from(tmp_path, yaml.safe_dump({"account": text, "interface": text, "scratch": text}))
    script = batch_script("a", ["sh", "-c", 'printf "%s\\n" "$0" "$ICE_INTERFACE" "$TMPDIR"', text], site)
    said = subprocess.run(["bash"], input=script, cwd=tmp_path, capture_output=True, text=True).stdout
    assert said.splitlines() == [text, text, str(tmp_path / text)]
    assert sorted(os.listdir(tmp_path)) == sorted(["site.yaml", text])  # noqa: PTH208


@pytest.mark.parametrize("key", ["account", "partition", "modules", "scratch", "interface", "login"])
def test_a_line_break_is_refused(tmp_path, key):
    with pytest.raises(InputError, match="line break"):
        batch_script("a", ["true"], site_from(tmp_path, f'{key}: "a\\ntouch pwned"'))


def test_a_profile_as_people_type_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "kim")
    site = site_from(tmp_path, "\ufeffAccount: 007\r\nscratch: /local/$WHO\r\nmodules: gcc/12\r\ngpu_partition: g\r\n")
    lines = batch_script("a", ["true"], site, Resources(time="2 days", memory="1.5 GB"), nodes=2, gpus=4).splitlines()
    wanted = ["--account=007", "--partition=g", "--time=48:00:00", "--mem=1536M", "--gres=gpu:4", "--nodes=2"]
    assert {*(f"#SBATCH {option}" for option in wanted), "module load gcc/12", "export TMPDIR=/local/kim"} <= set(lines)
    with pytest.raises(InputError, match=r"\$SLURM_NOTHING is not set"):
        site_from(tmp_path, "scratch: /local/$SLURM_NOTHING")


@pytest.mark.parametrize("time", ["36:00:00", "1-12", "1-12:00", "1-12:00:00", "36h", "1.5 days", "2160", "2160 MIN"])
def test_spellings_of_one_time(time):
    assert Resources(time=time).time == "36:00:00"


@pytest.mark.parametrize(
    ("nodes", "asked", "expected"),
    [
        ([Node(32, 4)] * 2, None, Layout(8, 8, True)),
        ([Node(32, 4)] * 2, 2, Layout(2, 32, True)),
        ([Node(8, 1), Node(8, 3)], None, Layout(4, 2, True)),
        ([Node(16), Node(12)], None, Layout(2, 12, False)),
        ([Node(4)] * 2, 3, Layout(3, 2, False)),
    ],
)
def test_workers_share_the_nodes(nodes, asked, expected):
    assert training_layout(nodes, asked) == expected
