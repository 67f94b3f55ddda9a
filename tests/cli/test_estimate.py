import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from robomdp import load_model
from robomdp.cli.app import app
from robomdp.errors import ConfigError

SWING = "Time;angle;speed;torque\n" + "".join(
    f"{row / 100};{row / 7};{row % 5 - 2.5};{row % 3 - 0.5}\n" for row in range(101)
)
FLAGS = ["--state", "angle,speed", "--action", "torque", "--wrap", "angle", "--period", "0.05"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "swing.csv").write_text(SWING)


def run(*arguments):
    command = ["estimate", "swing.csv", "--out", "model.npz", "--json", *arguments]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def test_flags_and_a_recipe_say_the_same(tmp_path):
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/pay.py").write_text("def pay(s, a, n): return -abs(n['speed'])")
    (tmp_path / "recipes/swing.toml").write_text(
        'state = ["angle", "speed"]\naction = "torque"\nwrap = ["angle"]\nperiod = 0.1\n'
        'reward = "pay.py:pay"\n[bins]\nangle = 4\nspeed = [-1, 1]\ntorque = {width = 0.5}'
    )
    bins = ["--bins", "angle=4,speed=-1,1", "--bins", "torque=width:0.5"]
    result = run(*FLAGS, *bins, "--reward", "recipes/pay.py:pay")
    assert result == run("--recipe", "recipes/swing.toml", "--period", "0.05")
    assert (result["transitions"], result["edges"]["speed"]) == (20, [-1, 1])
    assert load_model("model.npz").R.min() == -2.5


def test_update_adds_to_a_model_the_files_that_it_has_not_read(tmp_path):
    run(*FLAGS, "--bins", "auto")
    (tmp_path / "more.csv").write_text(SWING.replace("-2.5", "-2.4"))
    result = run("more.csv", "--update", "model.npz")
    assert result["transitions"] == 40
    assert result["left_out"]["files that were counted already"] == 1


def test_out_never_replaces_data(tmp_path):
    with pytest.raises(ConfigError, match="not a model"):
        run(*FLAGS, "--bins", "3", "--out", "swing.csv")
    assert (tmp_path / "swing.csv").read_text() == SWING
    (tmp_path / "cut.npz").write_bytes(b"PK the first half of a policy")
    with pytest.raises(ConfigError, match="not a model"):
        run(*FLAGS, "--bins", "3", "--out", "cut.npz")


def test_a_model_is_not_saved_under_the_name_of_a_table():
    with pytest.raises(ConfigError, match="no table.*robomdp export"):
        run(*FLAGS, "--bins", "3", "--out", "model.csv")


def test_bins_that_cannot_be_read_are_refused_by_name():
    with pytest.raises(ConfigError, match="The bins of 'speed' are 'many'"):
        run(*FLAGS, "--bins", "speed=many")


@pytest.mark.slow
def test_a_small_csv_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "robomdp", "estimate", "swing.csv"]
    done = subprocess.run(
        [*command, *FLAGS, "--bins", "3", "--out", "model.npz"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "20 in 1 episode" in done.stdout
    assert not loaded & {"numba", "pandas", "duckdb", "matplotlib", "scipy.special", "pybullet"}
