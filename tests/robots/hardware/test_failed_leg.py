"""What virtual hardware does when a policy names a fault. The beliefs are given by hand."""

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.runtime.observers import condition_in

pytestmark = pytest.mark.slow
FRONT = slice(0, 3)  # the joints of left_front
each_board = pytest.mark.parametrize("board", ["servo2040", "feetech", "dynamixel-x"])


def virtual_world(board, **hardware):
    own = robomdp.load_config(board).model_dump(mode="json", include={"hardware", "sensing"})
    own["hardware"] |= {"max_silence_s": 2, **hardware}
    return open_world("virtual", {"extends": "omni-faults", "reward": {"tilt": 0.0}, **own})


def step(world, condition, action=0):
    names = world.description.conditions
    return world.step([action], beliefs=np.eye(len(names))[[names.index(condition)]])


def powered(world):
    return world.robot.device.snapshot().powered


@pytest.mark.parametrize(
    ("condition", "message"),
    [("left_front locked", "found left_front locked.*on_fault"), ("unknown", "learn --prior")],
)
def test_by_default_it_stands_logs_the_condition_and_lies_down(condition, message):
    with virtual_world("servo2040") as world:
        world.reset([0])
        step(world, "sound", action=1)
        row = step(world, condition, action=2)
        assert (row.action[0], condition_in(row, world.description)) == (0, condition)
        assert not powered(world).any()
        with pytest.raises(RobotError, match=message):
            step(world, condition)
        with pytest.raises(RobotError, match=message):
            world.reset([0], unless_stopped=True)


def test_a_step_that_spares_a_leg_stops_it_even_with_no_belief():
    with virtual_world("servo2040") as world:
        world.reset([0])
        world.step(world.description.fault_steps.cycle(0, (1, 0, 0))[:1])
        assert "a step spared left_front" in world.stop_message


@each_board
def test_walking_on_releases_that_leg_alone_keeps_the_cap_and_stops_for_a_second(board):
    with virtual_world(board, on_fault="walk") as world:
        description = world.description
        world.reset([0])
        for action in description.fault_steps.cycle(0, (3, 0, 0)):
            (taken,) = step(world, "left_front locked", action).action
            assert description.meaning.action_names[taken].startswith("without left_front")
            assert 0 < description.strides[taken, 0] / description.step_s <= 0.2
        assert not powered(world)[FRONT].any()
        assert powered(world).sum() == 15
        with pytest.raises(RobotError, match="another is released already"):
            step(world, "right_rear limp")
        assert not powered(world).any()


@pytest.mark.parametrize("board", ["feetech", "dynamixel-x"])
def test_a_servos_error_reaches_the_state_and_stops_a_policy_that_ignores_it(board):
    with virtual_world(board, on_fault="walk") as world:
        world.reset([0])
        world.robot.device.inject("stall")
        (state,) = step(world, "sound").next_state
        names = world.description.meaning.state_names
        (entry,) = [n for n, value in zip(names, state, strict=True) if "report" in n and value]
        leg = entry.removesuffix("_error_report")
        step(world, f"{leg} locked")
        assert powered(world).sum() == 15
        assert world.stop_message is None

    with virtual_world(board, on_fault="walk") as world:
        world.reset([0])
        world.robot.device.inject("stall")
        step(world, "sound")
        step(world, "sound")
        assert f"a servo of {leg} reports an error" in world.stop_message


def test_too_much_current_stops_a_robot_that_may_walk_on():
    with virtual_world("servo2040", on_fault="walk") as world:
        world.reset([0])
        world.robot.device.inject("stall")
        with pytest.raises(RobotError, match="current"):
            [step(world, "left_front locked") for _ in range(30)]


@pytest.mark.parametrize("board", ["servo2040", "feetech"])
def test_a_leg_that_the_config_releases_is_never_powered(board):
    with virtual_world(board, released_legs=["left_front"]) as world:
        world.reset([0])
        assert powered(world).tolist() == [False] * 3 + [True] * 15


def test_a_driver_that_cannot_release_a_leg_refuses_to_walk_on():
    with pytest.raises(ConfigError, match="chica cannot release one leg"):
        virtual_world("chica", on_fault="walk")
