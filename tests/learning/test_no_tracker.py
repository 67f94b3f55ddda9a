"""With only leg odometry, learning must not trade a walk for a gait that only looks fast."""

from dataclasses import replace

import numpy as np
import pytest

import robomdp
from robomdp.learning.steering.motion import MotionEstimator
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions
from robomdp.robots.interface import RobotInfo
from robomdp.task.task import Task
from tests.learning.running import learn

# On this robot, odometry gives 0.2 m/s for swapping the tripods on the spot, which goes backward.
LATE = {"extends": "servo2040", "simulation": {"lag_scale": 2.8, "latency_s": 0.025}}
SLIPPERY = {
    "extends": "servo2040",
    "servo": {"max_torque_nm": 1.0},
    "simulation": {"lag_scale": 2.5, "mass_scale": 1.4, "friction": 0.3},
}


def true_speed(policy, config):
    return robomdp.run(policy, robot="mujoco", config=config, steps=60, seed=1).speed


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("prior"), 300, config="servo2040")


@pytest.mark.slow
@pytest.mark.parametrize("config", [LATE, SLIPPERY], ids=["late", "slippery"])
def test_the_robot_is_no_slower_after_learning_from_a_prior(config, prior, tmp_path):
    learned = learn(tmp_path, 200, config=config, prior=prior.model, trial_steps=50)
    assert true_speed(learned.policy, config) >= 0.97 * true_speed(prior.policy, config)
    assert learned.keeps_prior
    assert any("robomdp fit" in note for note in learned.notes)
    estimated = replace(learned.trial, speed_source="estimated")
    assert learned.motion_text(estimated).endswith("(estimated)")


@pytest.mark.slow
def test_a_prior_that_walks_the_wrong_way_is_given_up(prior, tmp_path):
    backward = {"extends": "servo2040", "reward": {"forward": -1.0}}
    learned = learn(tmp_path, 150, config=backward, prior=prior.model)
    assert not learned.keeps_prior
    assert true_speed(learned.policy, backward) < -0.1


@pytest.mark.slow
def test_with_no_prior_late_feet_do_not_teach_it_to_walk_backward(tmp_path):
    learned = learn(tmp_path, 300, config=LATE)
    assert true_speed(learned.policy, LATE) > 0.75 * true_speed("tripod", LATE)


@pytest.mark.parametrize("angles", ["commanded", "measured"])
def test_steps_change_by_odometry_only_if_it_rests_on_measured_angles(angles, tmp_path):
    sound = {"extends": "omni", "sensing": {"angles": angles, "speed": "estimated"}}
    before = learn(tmp_path / "sound", 50, config=sound).model.motion
    slow = sound | {"simulation": {"lag_scale": 4}}
    robomdp.run("tripod", robot="mujoco", config=slow, steps=30, seed=0, log=tmp_path / "slow")
    rows = Transitions.join(list(open_log(tmp_path / "slow")[0]))
    description = Task(robomdp.load_config(slow)).describe(RobotInfo("robot", 1, False))
    estimator = MotionEstimator(description, True, before)
    pair = rows.action[-2], rows.action[-1], 0
    blind, _ = estimator.estimate(replace(rows, channels={"command": rows.channels["command"]}))
    seeing, _ = estimator.estimate(rows)
    assert seeing.velocities[pair] < 0.85 * before.velocities[pair]
    if angles == "commanded":
        np.testing.assert_array_equal(blind.velocities, before.velocities)
    else:
        assert blind.velocities[pair] < 0.9 * before.velocities[pair]
