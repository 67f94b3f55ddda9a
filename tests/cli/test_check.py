import inspect
import json

import pyarrow.csv
import pytest
from typer.testing import CliRunner

from robomdp.cli.app import app
from robomdp.cli.check import check
from robomdp.cli.estimate import estimate
from robomdp.errors import ConfigError
from tests.analysis.check.walks import cued
from tests.estimation.logs import cart, write


def test_check_takes_every_flag_that_describes_the_data():
    theirs, ours = (set(inspect.signature(command).parameters) for command in (estimate, check))
    assert theirs - ours <= {"out", "update", "ray"}


def test_the_verdict_comes_first_and_the_page_is_written(printed, tmp_path):
    (tmp_path / "log.csv").write_text("mood\n" + "calm\ncalm\nwild\nwild\n" * 50)
    text = printed("check", "log.csv", "--state", "mood", "--html", "page.html")
    assert text.startswith("FAIL. Do not trust this model.")
    assert "keep 1 step of history" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_text_fits_the_terminal_and_no_range_is_broken(printed, tmp_path, monkeypatch):
    write(tmp_path / "log", cart())
    for columns in (50, 55, 60):
        monkeypatch.setenv("COLUMNS", str(columns))
        lines = printed("check", "log", "--discount", 0.5).splitlines()
        assert max(map(len, lines)) <= columns
        assert not [line for line in lines if line != line.rstrip("<≤≥")]


def test_a_page_never_replaces_data(printed, tmp_path):
    (tmp_path / "log.csv").write_text("state\n0\n1\n")
    with pytest.raises(ConfigError, match="is not a page"):
        printed("check", "log.csv", "--html", "log.csv")
    assert (tmp_path / "log.csv").read_text() == "state\n0\n1\n"


@pytest.mark.parametrize(
    ("recipe", "words"),
    [("discount = 0.9", "Unknown key 'discount'.* as flags"), ("features = 3", "features is 3")],
)
def test_a_recipe_holds_only_what_describes_the_data(printed, tmp_path, recipe, words):
    (tmp_path / "mine.toml").write_text(recipe)
    with pytest.raises(ConfigError, match=words):
        printed("check", "log.csv", "--recipe", "mine.toml", "--feature", "f=code.py:f")


def test_an_export_takes_its_format_from_the_suffix_and_names_its_recipe(printed, tmp_path):
    write(tmp_path / "log", cart())
    assert "my log.parquet.toml" in printed("export", "log", "--out", "my log.parquet")
    (tmp_path / "my log.parquet.toml").rename("moved.toml")
    flags = ["--recipe", "moved.toml", "--discount", 0.5, "--json"]
    found = json.loads(printed("check", "my log.parquet", *flags))
    assert (found["transitions"], found["value"]["discount"]) == (400, 0.5)
    with pytest.raises(ConfigError, match="names no format"):
        printed("export", "log", "--out", "data")


@pytest.mark.slow
def test_confounding_is_in_the_text_the_json_and_the_page_until_it_is_ignored(printed, tmp_path):
    pyarrow.csv.write_csv(pyarrow.table(cued()), tmp_path / "log.csv")
    flags = ["log.csv", "--discount", 0.9]
    text = printed("check", *flags, "--html", "page.html")
    assert text.startswith("FAIL.")
    assert "Confounding: fail" in text
    assert "add cue to the state" in (tmp_path / "page.html").read_text(encoding="utf-8")
    found = json.loads(printed("check", *flags, "--json"))
    assert (found["verdict"], found["confounding"]["columns"]) == ("fail", ["cue"])
    assert printed("check", *flags, "--ignore", "cue").startswith("PASS.")


def test_require_sets_the_exit_status(printed, tmp_path):
    (tmp_path / "bad.csv").write_text("state\n" + "0\n0\n1\n1\n" * 50)
    (tmp_path / "good.csv").write_text("state\n" + "0\n1\n" * 100)
    assert printed("check", "good.csv", "--require", "pass").startswith("PASS.")
    result = CliRunner().invoke(app, ["check", "bad.csv", "--require", "qualified"])
    assert (result.exit_code, result.stdout[:5]) == (3, "FAIL.")
    with pytest.raises(ConfigError, match="Unknown verdict 'good'"):
        printed("check", "good.csv", "--require", "good")


@pytest.mark.slow
def test_a_policys_value_is_in_the_text_and_the_page(printed, tmp_path):
    (tmp_path / "log.csv").write_text("state,action,reward\n" + "0,0,0\n0,1,1\n" * 100)
    (tmp_path / "mine.csv").write_text("state,action,probability\n0,0,0.75\n0,1,0.25\n")
    text = printed(
        "check", "log.csv", "--policy", "mine.csv", "--discount", 0.9, "--html", "p.html"
    )
    assert "2.5, with a 95% interval" in text
    assert "100% of the policy" in (tmp_path / "p.html").read_text(encoding="utf-8")
