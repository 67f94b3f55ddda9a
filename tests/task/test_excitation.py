import numpy as np
import pytest

import robomdp
from robomdp.robots.interface import RobotInfo
from robomdp.runtime.limits.speed_cap import speed_cap
from robomdp.task.task import Task

TUNED_HARDWARE = {"extends": "servo2040", "steps": robomdp.load_config("omni").steps.model_dump()}


@pytest.mark.parametrize("config", ["servo2040", "chica", "omni"])
def test_the_walk_stays_level_and_comes_back(config, tmp_path):
    robomdp.run("excite", robot="mujoco", config=config, steps=48, seed=0, log=tmp_path)
    poses = np.array(robomdp.read_log(tmp_path)["pose"].to_pylist())
    distances_m = np.hypot(*poses[:, :2].T)
    assert 0.2 < distances_m.max() < 0.7
    assert distances_m[-1] < 0.15
    assert np.abs(poses[:, 3:5]).max() < 0.05


def test_no_foot_leaves_the_range_of_the_tripod_and_three_are_always_down():
    poses_m = Task(robomdp.load_config(), "excite").actions.poses_m
    assert np.abs(poses_m).max(axis=(0, 1)) == pytest.approx([0.03, 0, 0.03])
    assert ((poses_m[..., 2] == 0).sum(axis=1) >= 3).all()


def test_on_a_tuned_robot_it_keeps_within_the_cap_on_speed():
    task = Task(robomdp.load_config(TUNED_HARDWARE), "excite")
    cap = speed_cap(task, task.describe(RobotInfo("virtual", 1, is_hardware=True)))
    for step in range(49):
        previous = np.array([(step - 1) % 48 if step else -1])
        assert cap.applied(previous, np.array([step % 48])) == step % 48
