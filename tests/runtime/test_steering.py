"""What the robot's side does about an operator's input, here and behind a real socket."""

import time
from contextlib import closing
from itertools import cycle, islice

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.runtime.limits.steering import input_lifetime_s
from robomdp.service.client.connection import Connection
from robomdp.service.v1 import robomdp_pb2 as pb
from tests.pretend import PORT, pretend_hardware, tuned_hardware
from tests.reading import read_log

LIMIT_M = 0.15
ROOM = tuned_hardware(max_distance_m=LIMIT_M)
STAND = 0
FORWARD = (0.1, 0.0, 0.0)


@pytest.fixture(autouse=True)
def robots(monkeypatch):
    return pretend_hardware(monkeypatch)


@pytest.fixture(params=["local", "served"])
def robot(request, serve, tmp_path):
    return PORT if request.param == "local" else serve(PORT, ROOM, tmp_path / "server").url


@pytest.fixture
def world(robot):
    with open_world(robot, ROOM) as world:
        world.is_steered = True
        world.reset([0])
        yield world


def step_with_input(world, action, age_s=0.0):
    world.last_input_s = time.monotonic() - age_s
    return world.step([action])


def steer(world, steps, sign=1):
    table = world.description.steps
    actions = [table.nearest(np.array([sign, 0, 0]), group) for group in (0, 1)]
    return [step_with_input(world, action) for action in islice(cycle(actions), steps)]


def test_without_fresh_input_the_action_is_stand_and_the_command_zero(world):
    walk = world.description.steps.nearest(np.array([1, 0, 0]), 0)
    too_old_s = 1 - 2 * world.description.step_s
    world.set_commands(FORWARD)
    assert world.step([walk]).action[0] == STAND
    for age_s, action, command in [(0, walk, FORWARD), (too_old_s, STAND, (0, 0, 0))] * 2:
        world.set_commands(FORWARD)
        row = step_with_input(world, walk, age_s)
        assert row.action[0] == action
        assert tuple(row.channels["command"][0]) == command


def test_a_programs_commands_do_not_expire(world):
    world.is_steered = False
    world.reset([0])
    world.set_commands(FORWARD)
    row = step_with_input(world, world.description.gaits["tripod"][0], age_s=60)
    assert row.action[0] != STAND
    assert tuple(row.channels["command"][0]) == FORWARD


@pytest.mark.parametrize("ticks", [2, 7, 13, 20])
def test_the_last_walking_step_and_the_step_to_standing_fit_in_a_second(ticks):
    with open_world("mujoco", {"extends": "omni", "timing": {"ticks_per_step": ticks}}) as world:
        assert 0 < input_lifetime_s(world.description) < 1 - 2 * 0.02 * ticks


@pytest.mark.parametrize(
    ("config", "actions", "message"),
    [
        ("hexapod", "feet", "robomdp tune"),
        ("omni", "joints", "joints cannot be steered"),
        ({"extends": "omni", "timing": {"ticks_per_step": 21}}, "feet", "ticks_per_step"),
    ],
)
def test_a_task_that_could_not_stand_in_time_is_not_steered(config, actions, message):
    with open_world("mujoco", config, actions) as world:
        world.is_steered = True
        with pytest.raises(ConfigError, match=message):
            world.reset([0])


def test_an_operator_passes_the_distance_limit_and_a_program_must_then_ask(world, robots):
    rows = steer(world, 24)
    assert robots[0].distance_m > 1.5 * LIMIT_M
    assert not any(row.truncated[0] for row in rows)
    world.reset([0])
    steer(world, 24, sign=-1)
    assert robots[0].distance_m < LIMIT_M / 2
    world.is_steered = False
    for request in (world.retrace, lambda: world.reset([0])):
        with pytest.raises(RobotError, match=r"steered.*brought_back"):
            request()
    world.reset([0], brought_back=True)
    assert not world.step([STAND]).truncated[0]


def test_a_program_has_only_the_distance_that_an_operator_has_left(serve, robots):
    url = serve(PORT, ROOM).url
    with open_world(url) as world:
        world.is_steered = True
        world.reset([0])
        steer(world, 3)
    robomdp.run("tripod", robot=url)
    assert robots[0].distance_m < LIMIT_M + 0.02


@pytest.mark.slow
def test_a_client_that_keeps_stepping_on_old_input_is_made_to_stand(serve, tmp_path):
    server = serve("mujoco", "omni", tmp_path / "log")
    with robomdp.Client(server.url) as client:
        description = client.describe()
    walk = description.gaits["tripod"][0]
    with closing(Connection(server.url)) as connection, closing(connection.start_control()) as call:

        def ask(**request):
            call.send(pb.ControlRequest(**request))
            return next(call)

        def step(**fields):
            return ask(step=pb.Step(actions=[walk], commands=FORWARD, **fields)).stepped.actions

        ask(reset=pb.Reset(steered=True))
        assert step(input_time_s=0) == []
        time.sleep(1 - 2 * description.step_s)
        assert step() == step() == [STAND]
        time.sleep(1 - 2 * description.step_s)  # as if the next request were held up on its way
        assert step(input_time_s=0.01) == [STAND]
        assert step(input_time_s=1e9) == []
        time.sleep(1 - 2 * description.step_s)  # so a time in the future counts only as now
        assert step() == [STAND]
        assert "input_time_s is nan" in ask(step=pb.Step(input_time_s=np.nan)).error.message
        call.send(None)
        assert list(iter(lambda: next(call, None), None)) == []
    log = read_log(tmp_path / "log")
    assert log.action.tolist() == [walk, STAND, STAND, STAND, walk, STAND]
    assert log.channels["command"].any(axis=1).tolist() == (log.action != STAND).tolist()
