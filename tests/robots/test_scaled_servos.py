"""The factors of [simulation] change the physics as the keys of [servo] do, and nothing else."""

from contextlib import closing

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_simulator
from robomdp.robots.sim.ranges import RangeSampler
from robomdp.task.task import Task


def angles_after_a_jump(engine, table, seeds=(0,)):
    config = robomdp.load_config(table)
    body = Body(config.body)
    with closing(open_simulator(engine, config, body, len(seeds))) as simulator:
        simulator.reset(np.array(seeds), np.ones(len(seeds), bool))
        targets_rad = np.tile(body.stand_rad + 0.3, (len(seeds), 8, 1))
        return simulator.move(targets_rad)["true_angles"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("base", ["hexapod", "servo2040"])
def test_factors_act_as_the_servo_keys_do(engine, base):
    scales = {"speed_scale": 1.25, "torque_scale": 0.25, "lag_scale": 2, "stiffness_scale": 0.5}
    servo = {"max_speed_rad_s": 7.5, "max_torque_nm": 0.5, "lag_s": 0.06}
    if base == "servo2040":
        scales |= {"rotor_inertia_scale": 2, "dry_friction_scale": 3, "backlash_scale": 2}
        servo |= {"rotor_inertia_kg_m2": 0.011, "dry_friction_nm": 0.09, "backlash_rad": 0.018}
        servo["stiffness_nm_rad"] = 5.5
    scaled = angles_after_a_jump(engine, {"extends": base, "simulation": scales})
    edited = angles_after_a_jump(engine, {"extends": base, "servo": servo})
    np.testing.assert_allclose(scaled, edited, atol=1e-9)
    assert np.abs(scaled - angles_after_a_jump(engine, base)).max() > 0.02


@pytest.mark.parametrize("base", ["hexapod", "servo2040"])
def test_each_robot_of_a_batch_draws_its_own_servos(base):
    table = {"extends": base, "simulation": {"speed_scale": [0.1, 1], "torque_scale": [0.5, 1]}}
    together = angles_after_a_jump("mujoco", table, seeds=(1, 2))
    np.testing.assert_allclose(together[1], angles_after_a_jump("mujoco", table, seeds=(2,))[0])
    assert np.abs(together[0] - together[1]).max() > 0.02


def test_one_joint_can_be_slow_and_another_off_its_zero():
    joints = {"left_front_hip": {"speed_scale": 0.1}, "left_rear_hip": {"zero_rad": 0.1}}
    table = {"simulation": {"joints": joints, "start_angle_rad": 0}}
    last_rad = angles_after_a_jump("mujoco", table)[0, -1]
    assert last_rad[0] == pytest.approx(0.6 * 0.16, abs=0.005)
    assert last_rad[6] - last_rad[3] == pytest.approx(0.1, abs=0.005)
    assert Task(robomdp.load_config(table)).meaning == Task(robomdp.load_config()).meaning


def test_an_unknown_joint_is_refused():
    with pytest.raises(ConfigError, match="left_front_hip"):
        angles_after_a_jump("mujoco", {"simulation": {"joints": {"left_front_hop": {}}}})


def test_correlated_ranges_stay_uniform_and_go_together():
    ranges = {"mass_scale": [1, 2], "torque_scale": [1, 3], "speed_scale": [1, 2]}
    table = ranges | {"correlations": {"mass_scale": {"torque_scale": -0.8}}}
    sampler = RangeSampler(robomdp.load_config({"simulation": table}).simulation)
    draws = [sampler.draw(np.random.default_rng(seed), seed) for seed in range(2000)]
    values = np.array([[draw[key] for draw in draws] for key in ranges])
    np.testing.assert_allclose(np.quantile(values[1], [0, 0.25, 1]), [1, 1.5, 3], atol=0.06)
    of_copula = 6 / np.pi * np.arcsin(-0.8 / 2)
    np.testing.assert_allclose(np.corrcoef(values)[0], [1, of_copula, 0], atol=0.05)


@pytest.mark.parametrize(
    ("correlations", "message"),
    [
        ({"mass": {"friction": 0.5}}, "mass_scale"),
        ({"friction": {"mass_scale": 1, "lag_scale": 1}}, "contradict"),
    ],
)
def test_impossible_correlations_are_refused(correlations, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.load_config({"simulation": {"correlations": correlations}})
