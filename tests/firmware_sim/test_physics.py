"""The virtual robot's physics against the simulator's, both as fast as they can run."""

import re
from contextlib import closing

import numpy as np
import pytest

from firmware_sim.physics import Physics
from robomdp.config import load_config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import default_engine, open_simulator
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task
from tests.boards import rigid_servos


def config_with(motors=False, **simulation):
    servo = {} if motors else rigid_servos()
    return load_config({"extends": "servo2040", "servo": servo, "simulation": simulation})


def hold(physics, goals_rad, duration_s):
    physics.goals_rad = goals_rad
    for _ in range(round(duration_s / physics.step_s)):
        physics.advance()


def standing_physics(config):
    body = Body(config.body)
    physics = Physics(config, body, seed=0)
    physics.powered[:] = True
    for goals_rad in np.linspace(physics.goals_rad, body.stand_rad, 40):
        hold(physics, goals_rad, 0.02)
    hold(physics, body.stand_rad, 1)
    return physics, body


def simulated_walk(config):
    """The targets of every tick of a tripod walk, and how far the simulator goes on them."""
    task, ticks = Task(config), []
    with closing(open_simulator(default_engine(), config, task.body)) as simulator:
        move = simulator.move
        simulator.move = lambda targets: ticks.extend(targets[0]) or move(targets)
        world = LocalWorld(task, simulator)
        world.reset([0])
        rows = [world.step([action]) for action in 4 * list(world.description.gaits["tripod"])]
    return ticks, np.hypot(*rows[-1].channels["pose"][0, :2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "simulation",
    [{}, {"lag_scale": 5}, {"mass_scale": 8}, {"friction": 0.05}, {"motors": True}],
    ids=str,
)
def test_it_walks_as_far_as_the_simulator_does_under_the_same_conditions(simulation):
    """It walks 0.45 m as it is, and each of the changes costs 0.13 m or more."""
    config = config_with(**simulation)
    ticks, expected_m = simulated_walk(config)
    physics, _ = standing_physics(config)
    start = physics.pose.copy()
    for goals_rad in ticks:
        hold(physics, goals_rad, config.timing.tick_s)
    assert np.hypot(*(physics.pose - start)[:2]) == pytest.approx(expected_m, abs=0.06)


def test_a_servo_waits_out_the_latency_and_then_follows_its_scaled_lag():
    config = config_with(latency_s=0.1, lag_scale=4)
    physics, body = standing_physics(config)
    knee, lag_s = 1, 4 * config.servo.lag_s
    goals_rad = body.stand_rad.copy()
    goals_rad[knee] += 0.4  # which lifts the foot
    start_rad = physics.true_angles_rad[knee]
    hold(physics, goals_rad, 0.1)
    assert physics.true_angles_rad[knee] == pytest.approx(start_rad, abs=0.002)
    hold(physics, goals_rad, lag_s)
    assert physics.true_angles_rad[knee] - start_rad == pytest.approx(
        0.4 * (1 - 1 / np.e), abs=0.02
    )


def test_its_loads_are_the_torques_that_carry_its_weight():
    config = config_with()
    physics, body = standing_physics(config)
    masses_kg = re.findall(r'<mass value="([^"]+)"', config.body.urdf.read_text())
    weight_n = 9.81 * sum(map(float, masses_kg))
    knees = slice(1, None, 3)
    lever_arms_m = body.jacobian(body.stand_rad)[knees, 2]
    pushes_n = -physics.loads[knees] * config.servo.max_torque_nm / lever_arms_m
    assert (physics.loads[knees] < 0).all()  # a larger angle would raise the foot
    assert pushes_n.sum() == pytest.approx(weight_n, rel=0.05)


def test_with_the_motor_model_its_loads_are_the_motors_torques():
    """Each leg's three torques give the force on its foot."""
    config = load_config({"extends": "servo2040", "servo": {"dry_friction_nm": 0}})
    physics, body = standing_physics(config)
    jacobians_m = body.jacobian(physics.true_angles_rad).reshape(6, 3, 3)
    torques_nm = (physics.loads * config.servo.max_torque_nm).reshape(6, 3, 1)
    pushes_n = -np.linalg.solve(jacobians_m, torques_nm)[:, 2]
    # The knees hold neither the shins nor half of the thighs.
    assert pushes_n.sum() == pytest.approx(9.81 * (1.96 - 6 * (0.04 + 0.03)), rel=0.03)


@pytest.mark.slow
def test_dry_friction_holds_the_joints_of_a_robot_that_lies_limp():
    config = load_config("feetech")
    physics = Physics(config, Body(config.body), seed=0)
    hold(physics, physics.goals_rad, 1)
    before_rad = physics.true_angles_rad
    hold(physics, physics.goals_rad, 3)
    np.testing.assert_allclose(physics.true_angles_rad[::3], before_rad[::3], atol=0.005)


def test_its_sensors_do_not_see_its_zero_errors():
    physics, _ = standing_physics(config_with(zero_error_rad=0.08, angle_noise_rad=0))
    assert np.abs(physics.true_angles_rad).max() > 0.06
    np.testing.assert_allclose(physics.angles_rad, 0, atol=0.01)


def test_its_sensors_have_the_configs_noise():
    config = config_with(angle_noise_rad=0.01, velocity_noise_rad_s=2, tilt_noise_rad=0.03)
    physics, _ = standing_physics(config)
    errors = []
    for _ in range(200):
        physics.advance()
        angle_error = (physics.angles_rad - physics.true_angles_rad)[0]
        errors.append(
            [angle_error, physics.velocities_rad_s[0], physics.tilt_rad[0] - physics.pose[3]]
        )
    np.testing.assert_allclose(np.std(errors, axis=0), [0.01, 2, 0.03], rtol=0.2)
