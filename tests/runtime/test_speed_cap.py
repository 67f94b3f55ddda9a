"""The speed cap through every interface, on a simulator that passes for a real robot."""

import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.task.task import Task
from tests.pretend import PORT, pretend_hardware, tuned_hardware
from tests.reading import assert_same_trajectory, read_log

CAP_M_S = 0.2
CAPPED = tuned_hardware(max_speed_m_s=CAP_M_S, max_distance_m=100.0)


@pytest.fixture(autouse=True)
def robots(monkeypatch):
    return pretend_hardware(monkeypatch)


def fastest_cycle(steps):
    return [steps.strides[:, 0].argmax(), len(steps.strides) - 1 - steps.strides[::-1, 0].argmax()]


@pytest.mark.parametrize("is_served", [False, True])
def test_the_fastest_actions_are_replaced_and_logged_as_taken(serve, robots, tmp_path, is_served):
    robot = serve(PORT, CAPPED, tmp_path / "server").url if is_served else PORT
    with open_world(robot, CAPPED) as world:
        world.log_to(tmp_path / "client")
        steps = world.description.steps
        asked = [*fastest_cycle(steps) * 8, steps.STAND]
        world.reset([0])
        for action in asked:
            world.step([action], np.array([0.5]))
    log = read_log(tmp_path / "client")
    strides_m = steps.strides[log.action[:-1]]
    assert (strides_m[:, 0] <= CAP_M_S * steps.step_s).all()
    assert not strides_m[:, 1:].any()
    assert (steps.swinging[log.action] == steps.swinging[asked]).all()
    np.testing.assert_equal(log.action_probability, [np.nan] * 16 + [0.5])
    assert 0.3 * CAP_M_S < robots[0].distance_m / (16 * steps.step_s) <= CAP_M_S
    if is_served:
        assert_same_trajectory(log, read_log(tmp_path / "server"))


def test_a_simulator_is_not_capped():
    with open_world("mujoco", CAPPED) as world:
        world.reset([0])
        action = fastest_cycle(world.description.steps)[0]
        assert world.step([action]).action[0] == action


def test_exploration_keeps_to_the_cap(tmp_path):
    robomdp.run("random", robot=PORT, config=CAPPED, steps=30, seed=0, log=tmp_path)
    with open_world(PORT, CAPPED) as world:
        steps = world.description.steps
    forward_m, left_m, turn_rad = steps.strides[read_log(tmp_path).action].T
    feet_m = np.hypot(forward_m, left_m) + np.abs(turn_rad) * steps.radius_m
    assert 0 < feet_m.max() <= CAP_M_S * steps.step_s + 1e-9


def test_an_environment_tells_the_action_and_scales_the_command():
    with gymnasium.make("robomdp/Hexapod-v0", robot=PORT, config=CAPPED) as env:
        world = env.unwrapped.world
        steps = world.description.steps
        np.testing.assert_allclose(world.commands, [[CAP_M_S, 0, 0]])
        env.reset(options={"command": (-3, 4, 0)})
        np.testing.assert_allclose(world.commands, [[-0.6 * CAP_M_S, 0.8 * CAP_M_S, 0]])
        action = fastest_cycle(steps)[0]
        assert steps.allowed[env.step(action)[-1]["action"]]
        assert not steps.allowed[action]


@pytest.mark.parametrize("is_served", [False, True])
def test_joint_targets_that_would_push_the_body_too_fast_are_shortened(serve, robots, is_served):
    body = Task(robomdp.load_config(CAPPED)).body
    robot = serve(PORT, CAPPED).url if is_served else PORT
    with open_world(robot, CAPPED, "joints") as world:
        allowed_m = CAP_M_S * world.description.step_s

        def push(distance_m):
            world.reset([0])
            targets_rad = body.reach(body.stand_feet_m - (distance_m, 0, 0))
            (taken_rad,) = world.step([targets_rad]).action
            return (body.stand_feet_m - body.feet(taken_rad))[:, 0].mean()

        assert 0.5 * allowed_m < push(1.8 * allowed_m) <= allowed_m
        assert push(0.8 * allowed_m) == pytest.approx(0.8 * allowed_m, rel=0.01)


@pytest.mark.parametrize("levels", [(3, 0, 1), (-2, 1, -1), (0, 3, 1)])
def test_steps_that_replace_a_fast_one_average_to_its_direction(levels):
    with open_world(PORT, CAPPED) as world:
        steps = world.description.steps
        stride = steps.longest_strides * levels / steps.levels.max()
        cycle = np.flatnonzero((steps.levels == levels).all(axis=1))
        world.reset([0])
        taken = [world.step([action]).action.item() for action in np.tile(cycle, 15)]
    assert steps.allowed[taken].all()
    assert not steps.allowed[cycle].any()
    np.testing.assert_array_equal(steps.swinging[taken], np.tile(steps.swinging[cycle], 15))
    made, asked = steps.strides[taken].mean(axis=0) * steps.weights, stride * steps.weights
    assert made @ asked / np.linalg.norm(made) / np.linalg.norm(asked) > 0.995


def test_only_the_tripod_walks_on_steps():
    with pytest.raises(ConfigError, match="has no wave gait"):
        robomdp.run("wave", robot=PORT, config=CAPPED, steps=14)
