import inspect
import json
import shlex

from robomdp.cli.check import check
from robomdp.cli.estimate import estimate
from tests.estimation.logs import cart, write


def test_check_takes_every_flag_that_describes_the_data():
    theirs, ours = (set(inspect.signature(command).parameters) for command in (estimate, check))
    assert theirs - ours <= {"out", "update", "ray"}


def test_the_verdict_comes_first_and_the_page_is_written(command, tmp_path):
    (tmp_path / "log.csv").write_text("mood\n" + "calm\ncalm\nwild\nwild\n" * 50)
    done = command("check", "log.csv", "--state", "mood", "--html", "page.html")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("FAIL. Do not trust this model.")
    assert "keep 1 step of history" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_page_never_replaces_data(command, tmp_path):
    (tmp_path / "log.csv").write_text("state\n0\n1\n")
    done = command("check", "log.csv", "--html", "log.csv")
    assert (done.returncode, "is not a page" in done.stderr) == (1, True)
    assert (tmp_path / "log.csv").read_text() == "state\n0\n1\n"


def test_export_prints_the_flags_that_read_it_back(command, tmp_path):
    write(tmp_path / "log", cart())
    printed = command("export", "log", "--to", "parquet", "--out", "my log.parquet").stdout
    source_and_recipe = shlex.split(printed.split("robomdp estimate")[1])[:3]
    found = json.loads(command("check", *source_and_recipe, "--discount", 0.5, "--json").stdout)
    assert (found["transitions"], found["value"]["discount"]) == (400, 0.5)
