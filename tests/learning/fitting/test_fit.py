import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, DataError, FileError, MismatchError
from robomdp.task.task import Task

STORED = Path(__file__).parents[2] / "stored" / "version_1"
ANGLES = {"log": {"channels": ["angles", "targets"]}}
SLOW = {"lag_scale": 2.5, "latency_s": 0.025, "speed_scale": 0.6, "friction": 0.4}


def record(folder, config, steps=60, robot="mujoco", policy="excite"):
    robomdp.run(policy, robot=robot, config=config, steps=steps, seed=0, log=folder)
    return folder


@pytest.mark.slow
def test_motors_on_the_other_engine_are_recovered_with_the_joint_that_stands_out(tmp_path):
    joints = {"left_rear_knee": {"speed_scale": 0.5, "lag_scale": 1.6}}
    real = {"extends": "feetech", "simulation": SLOW | {"joints": joints}} | ANGLES
    log = record(tmp_path / "log", real, robot="pybullet")
    result = robomdp.fit(log, "feetech", out=tmp_path / "fitted.toml")
    for key in ("lag_scale", "latency_s", "speed_scale"):
        low, high = result.values[key].interval
        assert low < SLOW[key] < high
        assert result.values[key].value == pytest.approx(SLOW[key], rel=0.2)
    assert result.errors_after["angles"] < result.errors_before["angles"] / 5
    assert result.odd_joint == "left_rear_knee"
    fitted = robomdp.load_config(result.config)
    assert fitted.simulation.latency_s == result.values["latency_s"].interval
    assert fitted.simulation.joints["left_rear_knee"].speed_scale == pytest.approx(0.5, rel=0.2)


@pytest.mark.slow
def test_foot_switches_alone_close_the_gap_and_states_keep_their_meaning(tmp_path):
    real = {"extends": "servo2040", "simulation": SLOW}
    result = robomdp.fit(record(tmp_path / "log", real), "servo2040", out=tmp_path / "fitted.toml")
    assert list(result.errors_after) == ["contacts"]  # neither commanded angles nor a true pose
    assert result.errors_after["contacts"] < result.errors_before["contacts"] / 3
    states = {
        name: np.array(robomdp.read_log(record(tmp_path / name, config))["next_state"].to_pylist())
        for name, config in {"real": real, "old": "servo2040", "new": result.config}.items()
    }
    np.testing.assert_array_equal(states["new"][:, :36], states["real"][:, :36])
    assert (
        Task(robomdp.load_config(result.config)).meaning == Task(robomdp.load_config(real)).meaning
    )


def test_what_standing_cannot_show_is_left_alone(tmp_path):
    with gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", log=tmp_path / "log") as env:
        env.reset(seed=0)
        for _ in range(40):
            env.step(0)
    result = robomdp.fit(tmp_path / "log", out=tmp_path / "fitted.toml")
    keys = {"lag_scale", "latency_s", "speed_scale", "friction"}
    assert [result.values[key].interval for key in keys] == [None] * len(keys)
    fitted = robomdp.load_config(result.config).simulation
    assert fitted.model_dump(include=keys) == robomdp.load_config().simulation.model_dump(
        include=keys
    )
    assert "excite" in result.notes[-1]


def test_a_log_of_format_1_confirms_the_config_that_made_it(tmp_path):
    result = robomdp.fit(STORED / "learned", "hexapod", out=tmp_path / "fitted.toml")
    assert set(result.errors_after) == {"angles", "velocities", "contacts", "tilt", "pose"}
    assert result.values["lag_scale"].value == pytest.approx(1, abs=0.15)
    assert result.values["latency_s"].value < 0.004


def test_a_log_that_was_imported_from_a_bag_is_fitted(tmp_path):
    log = record(tmp_path / "log", {"simulation": SLOW} | ANGLES, steps=45)
    robomdp.export(log, "mcap", tmp_path / "robot.mcap")
    imported = tmp_path / "imported"
    robomdp.import_bag(tmp_path / "robot.mcap", targets="/joint_targets/position", out=imported)
    result = robomdp.fit(imported, {"episode": {"max_steps": 7}}, out=tmp_path / "fitted.toml")
    for key in ("lag_scale", "latency_s", "speed_scale"):
        assert result.values[key].value == pytest.approx(SLOW[key], rel=0.1)
    assert robomdp.load_config(result.config).episode.max_steps == 7


def test_a_body_that_no_physics_explains_is_said_to_fit_badly(tmp_path):
    broken = {"simulation": {"disabled_legs": ["left_front", "right_rear"]}} | ANGLES
    log = record(tmp_path / "log", broken, steps=40)
    result = robomdp.fit(log, "hexapod", out=tmp_path / "fitted.toml")
    assert any("do not rely" in note for note in result.notes)


def test_unusable_input_is_refused_and_nothing_is_written(tmp_path):
    out = tmp_path / "fitted.toml"
    short = record(tmp_path / "short", "hexapod", steps=5)
    with pytest.raises(DataError, match="too few usable steps"):
        robomdp.fit(short, out=out)
    other = record(tmp_path / "other", {"simulation": SLOW}, steps=40)
    with pytest.raises(ConfigError, match="--config"):
        robomdp.fit(other, out=out)
    with pytest.raises(MismatchError, match="2 robots"):
        robomdp.fit([short, other], "hexapod", out=out)
    with pytest.raises(MismatchError, match="ticks of 0.02 s"):
        robomdp.fit(other, {"timing": {"tick_s": 0.01}}, out=out)
    with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), tmp_path / "pole") as env:
        env.reset(seed=0)
        env.step(0)
    with pytest.raises(DataError, match="CartPole"):
        robomdp.fit(tmp_path / "pole", "hexapod", out=out)
    assert not out.exists()
    out.write_text("# mine")
    with pytest.raises(FileError, match="exists"):
        robomdp.fit(other, "hexapod", out=out)
    with pytest.raises(FileError, match="extends"):
        robomdp.fit(other, out, out=out, force=True)
    assert out.read_text() == "# mine"


@pytest.mark.slow
def test_the_command_prints_the_values_and_writes_a_page_of_traces(tmp_path):
    record(tmp_path / "log", "hexapod", steps=40)
    line = [sys.executable, "-m", "robomdp", "fit", "log", "--out", "a.toml", "--json"]
    printed = json.loads(subprocess.run(line, cwd=tmp_path, capture_output=True).stdout)
    low, high = printed["values"]["lag_scale"]["interval"]
    assert low < 1 < high
    assert (tmp_path / printed["page"]).read_text().count("<img") == 4
