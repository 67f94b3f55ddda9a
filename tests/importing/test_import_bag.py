"""A robot's bag becomes a log."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError, DataError, MismatchError
from robomdp.importing import recorded_robot
from robomdp.robots.body.kinematics import Body
from tests.bags import Bag

BODY = Body(robomdp.load_config("hexapod").body)


def angles_at(time_ms):
    return BODY.stand_rad + 0.1 * np.sin(time_ms / 300 + np.arange(18))


def walk(path, times_ms=range(0, 1010, 10), scale=1, roll_at=lambda time_ms: 0.1):
    """The joints are 40 ms behind their targets, and the torso moves forward at 0.2 m/s."""
    bag = Bag("ros1")
    random = np.random.default_rng(0)
    for time_ms in times_ms:
        angles = dict(zip(BODY.joint_names, scale * angles_at(time_ms - 40), strict=True))
        bag.joints(
            "/joint_states", time_ms, {n: angles[n] for n in random.permutation(list(angles))}
        )
        bag.array("/commands", time_ms, angles_at(time_ms))
        position = bag.make("geometry_msgs/Point", 0.0002 * time_ms, 0, 0.1)
        rotation = Rotation.from_euler("x", roll_at(time_ms)).as_quat()
        pose = bag.make(
            "geometry_msgs/Pose", position, bag.make("geometry_msgs/Quaternion", *rotation)
        )
        bag.add("/mocap", time_ms, bag.make("geometry_msgs/PoseStamped", bag.header(time_ms), pose))
    return bag.write(path)


def column(table, name):
    return np.array(table[name].to_pylist())


def test_the_log_has_each_ticks_targets_and_angles_in_the_configs_order(tmp_path):
    result = robomdp.import_bag(
        walk(tmp_path / "a"), targets="/commands/data", pose="/mocap", out="log"
    )
    assert (result.transitions, result.episodes) == (5, 1)
    assert "names no joints" in result.notes[-1]
    table = robomdp.read_log("log")
    tick_starts_ms = np.arange(0, 1000, 20).reshape(5, 10, 1)
    assert column(table, "targets") == pytest.approx(angles_at(tick_starts_ms), abs=1e-6)
    assert column(table, "angles") == pytest.approx(angles_at(tick_starts_ms + 20 - 40), abs=1e-6)
    assert column(table, "tilt")[..., 0] == pytest.approx(0.1)
    assert column(table, "speed_m_s") == pytest.approx(0.2, rel=1e-3)
    assert column(table, "truncated").tolist() == [False] * 4 + [True]


def test_slow_readings_hold_and_tell_when_they_were_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded_robot, "_STEPS_PER_BLOCK", 2)
    robomdp.import_bag(walk(tmp_path / "a", range(0, 1001, 50)), targets="/commands", out="log")
    table = robomdp.read_log("log")
    read_at_ms = np.arange(20, 1001, 20).reshape(5, 10, 1) // 50 * 50
    assert column(table, "angles") == pytest.approx(angles_at(read_at_ms - 40), abs=1e-6)
    times_s = column(table, "reading_time")[..., 0]
    assert times_s[~np.isnan(times_s)] == pytest.approx([0.05, 0.1, 0.15, 0.2] * 5)


def test_a_gap_or_a_fall_ends_an_episode_and_a_second_import_adds_nothing(tmp_path):
    times_ms = [*range(0, 410, 10), *range(3000, 4210, 10)]
    path = walk(tmp_path / "a", times_ms, roll_at=lambda time_ms: 3.0 * (time_ms > 3500))
    for _ in range(2):
        robomdp.import_bag(path, targets="/commands/data", imu="/mocap", out="log")
    table = robomdp.read_log("log")
    assert table["step"].to_pylist() == [0, 1, 0, 1, 2]
    assert table["terminated"].to_pylist() == [False] * 4 + [True]


@pytest.mark.parametrize("config", ["feetech", "omni"])
def test_the_command_takes_real_and_tuned_configs_and_opens_no_device(tmp_path, config):
    words = ["import", str(walk(tmp_path / "a")), "--config", config, "--targets", "/commands"]
    done = CliRunner().invoke(app, [*words, "--out", "log", "--json"], catch_exceptions=False)
    assert json.loads(done.stdout)["transitions"] == len(robomdp.read_log("log")) > 0


def test_what_does_not_fit_the_config_is_refused_and_leaves_no_log(tmp_path):
    path = walk(tmp_path / "a")
    with pytest.raises(ConfigError, match=r"(?s)--targets.*/commands/data \(18\) +100 Hz"):
        robomdp.import_bag(path, out="log")
    with pytest.raises(MismatchError, match=f"joint '{BODY.joint_names[0]}'"):
        robomdp.import_bag(path, targets="/mocap/pose", out="log")
    with pytest.raises(DataError, match="must hold one orientation or rotation"):
        robomdp.import_bag(path, targets="/commands/data", imu="/commands", out="log")
    with pytest.raises(DataError, match="Give angles in radians"):
        robomdp.import_bag(walk(tmp_path / "b", scale=57.3), targets="/commands/data", out="log")
    with pytest.raises(DataError, match="for a whole step of 0.2 s"):
        robomdp.import_bag(
            walk(tmp_path / "c", range(0, 90, 10)), targets="/commands/data", out="log"
        )
    with pytest.raises(robomdp.RobomdpError, match="no log"):
        robomdp.read_log("log")
