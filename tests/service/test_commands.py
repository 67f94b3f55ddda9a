"""Steering through the service, for clients with and without a policy of their own."""

import tracemalloc
from contextlib import closing

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.runtime.actor import Actor
from robomdp.service.client.connection import Connection
from robomdp.service.server import memory
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.task import steps as step_actions
from robomdp.task.task import Task
from tests.pretend import PORT, pretend_hardware, tuned_hardware
from tests.reading import read_log

COMMAND = (0.1, -0.05, 0.2)


def replies_to(url, *requests):
    with closing(Connection(url)) as connection, connection.translating_errors():
        messages = (pb.ControlRequest(**request) for request in requests)
        return list(connection.call("Control", messages))


def test_a_rollout_follows_a_command_as_a_local_run_does(serve):
    with robomdp.Client(serve("mujoco", "omni").url) as client:
        served = client.rollout(command=COMMAND, steps=20, seed=0)
        with pytest.raises(ConfigError, match="follows no commands"):
            client.rollout("random", command=COMMAND)
        with pytest.raises(ConfigError, match="three numbers"):
            client.rollout(command=(1, 2))
    assert served == robomdp.run(robot="mujoco", command=COMMAND, steps=20, seed=0)
    assert np.sign(served.velocity).tolist() == [1, -1, 1]


def test_a_command_for_an_untuned_server_is_refused(serve):
    client = robomdp.Client(serve("mujoco").url)
    with client, pytest.raises(ConfigError, match="robomdp tune"):
        client.rollout(command=COMMAND)


def test_the_description_lists_each_step_and_whether_it_is_allowed(serve, monkeypatch):
    pretend_hardware(monkeypatch)
    (reply,) = replies_to(serve(PORT, tuned_hardware(max_speed_m_s=0.3)).url, {"open": {}})
    description = reply.opened.description
    steps = dict(zip(description.action_names, description.steps, strict=True))
    assert description.max_speed_m_s == 0.3
    assert steps["stand"] == pb.StepAction(allowed=True)
    slow = pb.StepAction(forward_m=0.04, swinging_group=0, allowed=True)
    assert steps["a:forward+2 left+0 turn+0"] == slow
    assert steps["b:forward+0 left-4 turn+0"] == pb.StepAction(left_m=-0.06, swinging_group=1)


def test_the_policy_of_open_chooses_for_steps_without_actions(serve, tmp_path):
    local = robomdp.run(robot="mujoco", command=COMMAND, steps=8, seed=0, log=tmp_path / "local")
    expected = read_log(tmp_path / "local")
    _, _, *stepped, own = replies_to(
        serve("mujoco", "omni").url,
        {"open": {"policy_name": "tripod", "robots": 2}},
        {"reset": {"seeds": [expected.seed[0], 1]}},
        {"step": {"commands": [*COMMAND, 0, 0, 0]}},
        *[{"step": {}}] * (local.steps - 1),
        {"step": {"actions": [1, 2]}},
    )
    assert [reply.stepped.actions for reply in stepped] == [[a, 0] for a in expected.action]
    assert [reply.stepped.rewards[0] for reply in stepped] == expected.reward.tolist()
    assert own.stepped.rewards
    assert not own.stepped.actions


@pytest.mark.parametrize(
    ("policy", "message"),
    [({"policy_name": "mine.py:act"}, "mine.py:act"), ({"policy_file": b"text"}, "policy")],
)
def test_a_bad_policy_in_open_is_refused(serve, policy, message):
    with pytest.raises(robomdp.RobomdpError, match=message):
        replies_to(serve("mujoco", "omni").url, {"open": policy})


def test_the_charges_cover_the_cache_of_moves_and_a_policy():
    config = robomdp.load_config("omni")
    actions = Task(config).actions
    moves = np.arange(1, 65)
    with open_world("mujoco", config) as world:
        description = world.description
    Actor("tripod", description)  # so that imports do not count
    tracemalloc.start()
    try:
        actions.targets(moves, moves[::-1])
        cache_bytes = tracemalloc.get_traced_memory()[0]
        actor = Actor("tripod", description)
        actor_bytes = tracemalloc.get_traced_memory()[0] - cache_bytes
    finally:
        tracemalloc.stop()
    assert actor.follows_commands
    assert cache_bytes / len(moves) * step_actions.CACHED_MOVES <= memory.move_bytes(config)
    assert actor_bytes <= memory.policy_bytes(description, file_bytes=0)
