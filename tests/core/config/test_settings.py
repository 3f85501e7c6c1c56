import re

import pytest

from ice.core.config.template import settings_template
from ice.core.errors import InputError
from ice.seaice.settings import Forecast, SeaIceSettings
from ice.stages.starting_points import DOCUMENTS

CLEAN = "output: out\ndata:\n  concentration: maps\ntraining:\n  learning_rate: 0.002\n"


def load(folder, text, *overrides):
    (folder / "s.yaml").write_bytes(text.encode())
    return SeaIceSettings.load(folder / "s.yaml", overrides)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("output", "Output").replace("data", "DATA"),
        CLEAN.replace("0.002", "2e-3"),
        CLEAN.replace(" ", "\xa0").replace("maps", "maps\xa0#\xa0mine"),
        CLEAN + "leads:\nwindow: null\n",
        "---\n# mine\n" + CLEAN.replace("maps", "[maps]"),
    ],
)
def test_spellings_of_one_file_agree(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize("name", ["12:00:00", "no", "010", "1e3", "my\xa0run"])
def test_a_name_that_yaml_would_convert_stays_a_name(tmp_path, name):
    assert load(tmp_path, CLEAN.replace("out\n", f"{name}\n")).output == tmp_path / name


def test_paths_are_relative_to_where_they_were_typed(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    settings = load(tmp_path, CLEAN, "output=my run #2", "data.extent_index=[~/a, b]", "training.epochs=3")
    assert settings.output == tmp_path / "elsewhere/my run #2"
    assert settings.data.concentration == [tmp_path / "maps"]
    assert settings.data.extent_index == [tmp_path / "home/a", tmp_path / "elsewhere/b"]
    assert (settings.training.epochs, settings.training.learning_rate) == (3, 0.002)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("worker: 2", "unknown key 'worker' (did you mean 'workers'?)"),
        ("  epocs: 2", "training: unknown key 'epocs' (did you mean 'epochs'?)"),
        ("output: again", "line 6: 'output' is given twice"),
        ("leads: two", "leads: input should be a valid integer"),
        ("forecasters: [persistance]", "'persistance' (did you mean 'persistence'?)"),
        ("split: {train: [1979, 2009], validation: [2009, 2012], test: 2013}", "overlaps validation"),
        ("split: {train: 1990-2000, validation: 2001-2002, test: 1980-1989}", "comes after test"),
        ("split: {train: [2000, 1990], validation: 2001, test: 2002}", "2000, is after the last"),
        ("leads: " + "[" * 5000, "nested more than 16 deep"),
        ("#" * 300_000, "is larger than"),
        ("\tleads: 1", "line 6"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(tmp_path, extra, message):
    with pytest.raises(InputError) as error:
        load(tmp_path, CLEAN + extra)
    assert message in str(error.value)
    assert str(tmp_path / "s.yaml") in str(error.value)


@pytest.mark.parametrize("kind", DOCUMENTS.values())
def test_the_template_loads_and_its_comments_hold_the_defaults(tmp_path, kind):
    text = settings_template(kind)
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "b.yaml").write_text(re.sub(r"# (?=[a-z_0-9]+: )", "", text))
    assert (tmp_path / "b.yaml").read_text() != text
    assert kind.load(tmp_path / "a.yaml").model_dump() == kind.load(tmp_path / "b.yaml").model_dump()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((day, "2017-06-19") for day in ("2017-06-19", "20170619", "19/06/2017", "6/19/2017", "19 Jun 2017")),
        *((month, "2016-02-29") for month in ("2016-02", "2016/2", "February 2016", "02/2016")),
    ],
)
def test_a_start_may_be_spelled_in_any_way_that_has_one_meaning(typed, meant):
    assert str(Forecast(start=typed).start) == meant


@pytest.mark.parametrize(
    ("typed", "fault"),
    [("05/06/2017", "two meanings"), ("19/06/17", "no date"), ("2017", "no date"), ("2017-13", "no date")],
)
def test_a_doubtful_start_is_refused(typed, fault):
    with pytest.raises(ValueError, match=fault):
        Forecast(start=typed)
