"""A real robot's steps are kept unless the caller says otherwise."""

import json
from pathlib import Path

import gymnasium
import pytest
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError
from robomdp.logs.reader import log_paths
from tests.boards import eventually
from tests.pretend import PORT, pretend_hardware
from tests.reading import read_log

HARDWARE = {"robot": PORT, "config": "servo2040"}
RUN = ["run", "--robot", PORT, "--config", "servo2040", "--steps", "2"]


@pytest.fixture(autouse=True)
def _hardware(monkeypatch):
    pretend_hardware(monkeypatch)


def test_each_run_on_hardware_gets_a_folder_and_names_it(caplog):
    for steps, policy in enumerate(["tripod", "wave"], start=1):  # which could not share one
        summary = robomdp.run(policy, steps=steps, **HARDWARE)
        assert Path(summary.log).parent == Path("runs/hardware")
        assert len(read_log(summary.log)) == steps
        assert f"Logging to {summary.log}" in caplog.text


def test_environments_on_hardware_are_logged():
    with gymnasium.make("robomdp/Hexapod-v0", **HARDWARE) as env:
        env.reset()
        env.step(3)
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 1, **HARDWARE)
    envs.reset()
    envs.step([5])
    envs.close()
    assert [read_log(log).action.tolist() for log in (env.unwrapped.log, envs.log)] == [[3], [5]]


def test_a_run_with_no_step_leaves_no_folder():
    gymnasium.make("robomdp/Hexapod-v0", **HARDWARE).close()
    assert not list(Path("runs/hardware").iterdir())


def test_a_real_robots_step_does_not_wait_for_the_usual_flush(monkeypatch):
    monkeypatch.setattr("robomdp.runtime.world.FLUSH_PERIOD_S", 3600)
    with gymnasium.make("robomdp/Hexapod-v0", **HARDWARE) as env:
        env.reset()
        env.step(3)
        eventually(lambda: log_paths(env.unwrapped.log))
        assert read_log(env.unwrapped.log).action.tolist() == [3]


def test_the_command_prints_the_folder():
    text = CliRunner().invoke(app, RUN).stdout
    (folder,) = Path("runs/hardware").iterdir()
    assert text.splitlines()[-1].split() == ["Log", str(folder)]
    assert len(read_log(json.loads(CliRunner().invoke(app, [*RUN, "--json"]).stdout)["log"])) == 2


def test_simulators_and_those_who_opt_out_leave_nothing():
    assert robomdp.run(robot="mujoco", steps=1).log is None
    assert robomdp.run(steps=1, log=False, **HARDWARE).log is None
    gymnasium.make("robomdp/Hexapod-v0", log=False, **HARDWARE).close()
    assert CliRunner().invoke(app, [*RUN, "--no-log"]).exit_code == 0
    assert "contradict" in str(CliRunner().invoke(app, [*RUN, "--no-log", "--log", "a"]).exception)
    with pytest.raises(ConfigError, match="log is True"):
        robomdp.run(log=True, **HARDWARE)
    assert not list(Path().iterdir())
