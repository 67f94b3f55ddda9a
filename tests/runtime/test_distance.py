"""The distance limit through every interface, on a simulator that passes for a real robot."""

from itertools import cycle, islice

import gymnasium
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, EpisodeError, RobotError, ServiceError
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.service.v1 import robomdp_pb2 as pb
from tests.pretend import PORT, PretendRobot, pretend_hardware

LIMIT_M = 0.4
STRIDE_M = 0.07  # the longest step of the bundled actions
ROOM = {"extends": "servo2040", "hardware": {"max_distance_m": LIMIT_M}}


@pytest.fixture(autouse=True)
def robots(monkeypatch):
    return pretend_hardware(monkeypatch)


@pytest.fixture(params=["local", "served"])
def env(request, serve):
    robot = PORT if request.param == "local" else serve(PORT, ROOM).url
    with gymnasium.make("robomdp/Hexapod-v0", robot=robot, config=ROOM) as env:
        yield env


def walk(env):
    """The tripod gait to the end of the episode. Returns the last info."""
    for action in cycle(env.unwrapped.description.gaits["tripod"]):
        *_, terminated, truncated, info = env.step(action)
        assert not terminated
        if truncated:
            break
        assert not info["at_distance_limit"]
    return info


def test_an_episode_is_truncated_at_the_limit_until_the_robot_is_brought_back(env, robots):
    env.reset()
    assert walk(env)["at_distance_limit"]
    assert LIMIT_M - 2 * STRIDE_M < robots[0].distance_m < LIMIT_M + 0.02
    with pytest.raises(EpisodeError):
        env.step(0)
    for _ in range(2):
        with pytest.raises(RobotError, match=r'max_distance_m.*"brought_back": True.*"retrace"'):
            env.reset()
    assert not robots[0].is_up
    robots[0].carry_back()
    env.reset(options={"brought_back": True})
    assert walk(env)["at_distance_limit"]
    assert LIMIT_M - 2 * STRIDE_M < robots[0].distance_m < LIMIT_M + 0.02


def test_the_option_retrace_walks_back_at_the_limit_even_after_a_refusal(env, robots):
    env.reset(options={"retrace": True})
    walk(env)
    with pytest.raises(RobotError):
        env.reset()
    env.reset(options={"retrace": True})
    assert robots[0].distance_m < STRIDE_M
    assert walk(env)["at_distance_limit"]


def test_a_stop_neither_lifts_the_limit_nor_passes_for_a_way_back(env):
    env.reset()
    walk(env)
    env.unwrapped.world.stop()
    for options in ({"retrace": True}, None, {"retrace": True}):
        with pytest.raises(RobotError, match=r"cannot retrace.*brought_back"):
            env.reset(options=options)


def test_a_robot_that_has_fallen_does_not_retrace(robots, monkeypatch):
    with open_world(PORT, ROOM) as world:
        world.reset([0])
        move = robots[0].move
        in_the_air = np.zeros((1, world.description.ticks_per_step, 6), bool)
        monkeypatch.setattr(robots[0], "move", lambda path: move(path) | {"contacts": in_the_air})
        assert world.step([6]).terminated[0]
        monkeypatch.setattr(robots[0], "move", lambda _: pytest.fail("it moved"))
        world.retrace()


@pytest.mark.parametrize("stuck", [1, 2, 6])
def test_foot_switches_that_are_stuck_closed_do_not_lift_the_limit(env, robots, monkeypatch, stuck):
    move, is_stuck = robots[0].move, np.arange(6) < stuck

    def move_with_stuck_switches(targets_rad):
        readings = move(targets_rad)
        return readings | {"contacts": readings["contacts"] | is_stuck}

    monkeypatch.setattr(robots[0], "move", move_with_stuck_switches)
    env.reset()
    assert walk(env)["at_distance_limit"]
    assert robots[0].distance_m < LIMIT_M + 0.02


def test_only_true_says_that_the_robot_was_brought_back(env):
    with pytest.raises(ConfigError, match="brought_back is 'no'"):
        env.reset(options={"brought_back": "no"})


def test_a_vector_environment_returns_its_last_step_and_does_not_reset_itself():
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 1, robot=PORT, config=ROOM)
    envs.reset()
    for action in islice(cycle(envs.description.gaits["tripod"]), 50):
        states, _, _, truncated, info = envs.step([action])
        if truncated[0]:
            break
    assert info["final_info"]["at_distance_limit"].tolist() == [True]
    assert (info["final_obs"][0] == states[0]).all()
    for request in (lambda: envs.step([0]), envs.reset):
        with pytest.raises(RobotError, match="brought_back"):
            request()
    envs.reset(options={"brought_back": True})
    assert not envs.step([0])[3][0]
    envs.close()


@pytest.mark.slow
def test_the_limit_outlives_clients_and_rollouts(serve, robots):
    url = serve(PORT, ROOM).url
    with robomdp.Client(url) as client:
        with pytest.raises(RobotError, match="--brought-back"):  # noqa: PT012
            for _ in range(10):
                robomdp.run("tripod", robot=url, steps=4)
                client.rollout("tripod", steps=4)
        assert LIMIT_M - 2 * STRIDE_M < robots[0].distance_m < LIMIT_M + STRIDE_M
        with pytest.raises(RobotError, match="--brought-back"):
            client.rollout("tripod", retrace=True)
        requests = [pb.ControlRequest(retrace=pb.Empty()), pb.ControlRequest(reset=pb.Reset())]
        replies = client._connection.call("Control", iter(requests))
        assert [reply.error.type for reply in replies] == ["RobotError"] * 2
        robots[0].carry_back()
        steps = client.rollout("tripod", brought_back=True).steps
        robots[0].carry_back()
        assert abs(robomdp.run("tripod", robot=url, brought_back=True).steps - steps) <= 1


def test_brought_back_holds_for_the_first_episode_only():
    with pytest.raises(RobotError, match="max_distance_m"):
        robomdp.run("tripod", robot=PORT, config=ROOM, episodes=2, brought_back=True)


def test_brought_back_does_not_undo_a_stop_that_came_before_the_run():
    with open_world(PORT, ROOM) as world:
        world.stop("the cat")
        loop = EpisodeLoop(world, brought_back=True)
        with pytest.raises(RobotError, match="the cat"):
            next(loop.run(Actor("tripod", world.description), [0]))


def test_a_server_from_before_the_limit_is_refused(serve, monkeypatch):
    monkeypatch.setattr("robomdp.runtime.local_world.LocalWorld.at_distance_limit", None)
    with pytest.raises(ServiceError, match="Upgrade robomdp there"):
        open_world(serve(PORT, ROOM).url)


def test_steps_that_fail_at_their_end_count_too(robots, monkeypatch):
    move = PretendRobot.move

    def move_and_fail(robot, targets_rad):
        move(robot, targets_rad)
        raise RobotError("No answer.")

    with open_world(PORT, ROOM) as world:
        *first, last = world.description.gaits["tripod"]
        for _ in range(20):
            if world.at_distance_limit:
                break
            world.reset([0])
            for action in first:
                if not world.at_distance_limit:
                    world.step([action])
            with monkeypatch.context() as patch, pytest.raises((RobotError, EpisodeError)):  # noqa: PT012
                patch.setattr(PretendRobot, "move", move_and_fail)
                world.step([last])
        assert world.at_distance_limit
        assert robots[0].distance_m < LIMIT_M + STRIDE_M


@pytest.mark.slow
@settings(max_examples=8)
@given(actions=st.lists(st.integers(0, 15), min_size=1, max_size=4), stops=st.booleans())
@example(actions=[13, 6], stops=False)  # these travel only as the robot stands up
@example(actions=[14, 8], stops=True)
def test_no_loop_of_short_episodes_gets_far_past_the_limit(actions, stops):
    with open_world(PORT, ROOM) as world:
        for _ in range(30):
            if world.at_distance_limit:
                break
            world.reset([0])
            for action in actions:
                row = world.step([action])
                if row.truncated[0] or row.terminated[0]:
                    break
            if stops:
                world.stop()
        assert world.robot.distance_m < LIMIT_M + 2 * STRIDE_M
