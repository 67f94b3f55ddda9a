"""Channels, commands and packed steps, over a real socket."""

from contextlib import closing

import grpc
import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.logs.reader import open_log
from robomdp.service import limits, messages
from robomdp.service.server import control as server_control
from robomdp.service.server import disk_space
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from tests.pretend import PORT, pretend_hardware
from tests.reading import assert_same_trajectory, read_log

COMMANDED = {"reward": {"velocity_error": 1.0}, "episode": {"command": [0.1, 0, 0]}}
RESET = pb.ControlRequest(reset=pb.Reset(seeds=[0]))


@pytest.fixture(scope="module")
def all_channels():
    with open_world("mujoco", COMMANDED) as world:
        return COMMANDED | {"log": {"channels": list(world.task.channels(world.robot.info))}}


def control(url, *requests):
    """The replies that a client in another language would get."""
    with grpc.insecure_channel(url.removeprefix("grpc://")) as channel:
        return list(rpc.RobotStub(channel).Control(iter(requests)))


def step(action, commands=()):
    return pb.ControlRequest(step=pb.Step(actions=[action], commands=commands))


def walk(robot, config, count, log, actions="feet"):
    """Log a few steps, with a new command for each robot at each step if the task takes one."""
    random = np.random.default_rng(0)
    with open_world(robot, config, actions, count) as world:
        world.log_to(log)
        world.reset(range(count))
        stand_rad = [world.description.kinematics.stand_rad] * count
        for _ in range(3):
            if "command" in [channel.name for channel in world.description.channels]:
                world.set_commands(random.uniform(-0.2, 0.2, (count, 3)))
            world.step(random.integers(16, size=count) if actions == "feet" else stand_rad)
    return read_log(log)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "actions"), [(1, "feet"), (3, "feet"), (2, "joints")])
def test_local_client_and_server_logs_hold_the_same_channels(
    serve, all_channels, tmp_path, count, actions
):
    url = serve("mujoco", all_channels, tmp_path / "server").url
    local = walk("mujoco", all_channels, count, tmp_path / "local", actions)
    remote = walk(url, all_channels, count, tmp_path / "client", actions)
    served = read_log(tmp_path / "server" / ("" if actions == "feet" else actions))
    assert set(remote.channels) == set(all_channels["log"]["channels"])
    assert_same_trajectory(remote, local)
    np.testing.assert_equal(remote.columns(), served.columns())
    types = [{name: a.dtype for name, a in rows.columns().items()} for rows in (remote, local)]
    assert types[0] == types[1]


def test_a_clients_log_of_hardware_equals_the_servers(serve, tmp_path, monkeypatch):
    pretend_hardware(monkeypatch)
    remote = walk(serve(PORT, "servo2040", tmp_path / "server").url, None, 1, tmp_path / "client")
    assert {"targets", "angles"} <= set(remote.channels)
    np.testing.assert_equal(remote.columns(), read_log(tmp_path / "server").columns())


def test_plain_and_packed_replies_can_be_read_as_the_proto_file_says(serve, all_channels):
    url = serve("mujoco", all_channels).url
    opened, _, plain = control(url, pb.ControlRequest(open=pb.Open()), RESET, step(6))
    *_, packed = control(url, pb.ControlRequest(open=pb.Open(packed=True)), RESET, step(6))
    description, plain = opened.opened.description, plain.stepped
    channels = {**plain.channels, "contacts": plain.contacts}
    channels["pose"] = np.array(plain.poses, "<f8").tobytes()
    groups = {
        "float64": [*plain.rewards, *plain.durations_s, *plain.speeds_m_s, *plain.reward_terms],
        "float32": list(plain.states),
        "bool": [*plain.terminated, *plain.truncated, *plain.late],
    }
    for channel in description.channels:
        values = np.frombuffer(channels[channel.name], channel.dtype)
        ticks = description.ticks_per_step if channel.per_tick else 1
        assert len(values) == ticks * len(channel.components)
        groups[channel.dtype] += values.tolist()
    expected = b"".join(np.array(values, dtype).tobytes() for dtype, values in groups.items())
    assert packed.stepped == pb.Stepped(packed=expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        None,
        {"sensing": {"contacts": "estimated"}},
        {"sensing": {"contacts": "absent"}, "reward": {"few_feet": 0}},
    ],
)
def test_a_server_of_version_0_1_gives_the_same_log(serve, tmp_path, monkeypatch, config):
    write_description, write_reply = messages.write_description, server_control._write_reply

    def describe_without_channels(description):
        message = write_description(description)
        message.log_header_json = description.header.model_dump_json(exclude={"channels"})
        for field in ("channels", "speed_source", "turning_source"):
            message.ClearField(field)
        return message

    monkeypatch.setattr(messages, "write_description", describe_without_channels)
    monkeypatch.setattr(server_control, "_write_reply", lambda *step: write_reply(*step[:2], None))
    remote = walk(serve("mujoco", config).url, config, 2, tmp_path / "client")
    assert_same_trajectory(remote, walk("mujoco", config, 2, tmp_path / "local"))
    assert open_log(tmp_path / "client")[0].header == open_log(tmp_path / "local")[0].header


def test_an_environments_command_reaches_the_servers_reward(serve):
    rewards = []
    for robot in ("mujoco", serve("mujoco", COMMANDED).url):
        with gymnasium.make("robomdp/Hexapod-v0", robot=robot, config=COMMANDED) as env:
            for command in ((0.5, 0, 0), None):
                env.reset(seed=0, options={"command": command})
                rewards.append(env.step(6)[1])
    assert rewards[2:] == rewards[:2]
    assert rewards[0] != rewards[1]


def test_a_command_holds_until_the_next_and_a_refused_step_does_not_change_it(serve):
    requests = [
        (step(0), "", [0.1, 0, 0]),
        (step(0, [0.2, 0, 0.3]), "", [0.2, 0, 0.3]),
        (step(0, [0.2, 0]), "ConfigError", []),
        (step(0, [0.2] * 6), "ConfigError", []),
        (step(0, [np.nan, 0, 0]), "ConfigError", []),
        (step(0, [1e9, 0, 0]), "ConfigError", []),
        (step(99, [0.4, 0, 0]), "ActionError", []),
        (RESET, "", []),
        (step(0), "", [0.2, 0, 0.3]),
    ]
    _, *replies = control(serve("mujoco", COMMANDED).url, RESET, *(row[0] for row in requests))
    for reply, (_, error, command) in zip(replies, requests, strict=True):
        assert reply.error.type == error
        assert np.frombuffer(reply.stepped.channels.get("command", b"")).tolist() == command


def test_a_task_without_commands_refuses_one(serve):
    url = serve("mujoco").url
    assert "takes no command" in control(url, RESET, step(0, [0.1, 0, 0]))[1].error.message
    with open_world(url) as world, pytest.raises(ConfigError, match="takes no command"):
        world.set_commands([0.1, 0, 0])


@pytest.mark.slow
def test_the_largest_batch_may_send_replies_past_grpcs_default_limit(serve, all_channels):
    config = all_channels | {"timing": {"ticks_per_step": 50}}
    count = limits.MAX_ROBOTS_PER_WORLD
    with open_world(serve("mujoco", config).url, None, "joints", count) as world:
        world.reset(range(count))
        world.set_commands(np.zeros((count, 3)))
        row = world.step([world.description.kinematics.stand_rad] * count)
    assert sum(array.nbytes for array in row.channels.values()) > 4 << 20


def test_channels_count_against_the_memory_budget(all_channels):
    with closing(ServedWorlds("mujoco")) as plain:
        memory_gib = 2 * plain.memory_bytes(256) / 2**30
    with (
        closing(ServedWorlds("mujoco", all_channels)) as worlds,
        Server(worlds, "127.0.0.1:0", None, None, memory_gib) as server,
        pytest.raises(ConfigError, match="fewer robots"),
    ):
        open_world(server.url, count=256)


def test_a_full_queue_of_channels_is_written_before_more_steps_are_taken(
    serve, all_channels, tmp_path, monkeypatch
):
    monkeypatch.setattr("robomdp.runtime.world.FLUSH_PERIOD_S", 3600)
    monkeypatch.setattr(disk_space, "MAX_QUEUED_CHANNEL_BYTES", 1)
    with open_world(serve("mujoco", all_channels, tmp_path).url) as world:
        world.reset([0])
        for _ in range(3):
            world.step([0])
        assert len(read_log(tmp_path)) == 2


@pytest.mark.slow
def test_a_rollout_logs_the_channels_too(serve, all_channels, tmp_path):
    with robomdp.Client(serve("mujoco", all_channels, tmp_path / "server").url) as client:
        client.rollout(steps=5, seed=0)
    robomdp.run(robot="mujoco", config=all_channels, steps=5, seed=0, log=tmp_path / "local")
    assert_same_trajectory(read_log(tmp_path / "server"), read_log(tmp_path / "local"))
