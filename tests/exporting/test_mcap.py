"""An MCAP export, read back by the libraries of Foxglove."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

import robomdp

CONFIG = {"log": {"channels": ["targets", "angles"]}, "episode": {"max_steps": 6}}


def messages_in(path):
    by_topic = defaultdict(list)
    with open(path, "rb") as file:  # noqa: PTH123
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        summary = reader.get_summary()
        assert reader.get_header().profile == "ros2"
        for schema, channel, record, message in reader.iter_decoded_messages():
            # PlotJuggler skips a channel with no schema, and picks its parser by this encoding.
            assert (schema.encoding, channel.message_encoding) == ("ros2msg", "cdr")
            by_topic[channel.topic].append((record.log_time / 1e9, message))
    assert summary.statistics.message_count == sum(map(len, by_topic.values()))
    return by_topic


def test_the_messages_hold_the_logs_numbers_at_their_times():
    robomdp.run("tripod", robot="mujoco", config=CONFIG, steps=6, seed=0, log="log")
    robomdp.export("log", "mcap", "a.mcap")
    table = robomdp.read_log("log")
    messages = messages_in("a.mcap")
    times_s, joints = zip(*messages["/joint_states"], strict=True)
    assert times_s == pytest.approx(np.arange(61) * 0.02)
    angles = np.array(table["angles"].to_pylist()).reshape(60, 18)
    assert np.array([message.position for message in joints[1:]]) == pytest.approx(angles)
    assert joints[0].name[0].startswith("left_front")
    assert [item.reward for _, item in messages["/step"][1:]] == table["reward"].to_pylist()
    assert [item.index for _, item in messages["/action"][:-1]] == table["action"].to_pylist()
    transform = messages["/tf"][-1][1].transforms[0].transform
    quaternion = [getattr(transform.rotation, axis) for axis in "xyzw"]
    pose = table["pose"].to_pylist()[-1]
    assert transform.translation.x == pytest.approx(pose[0])
    assert Rotation.from_quat(quaternion).as_euler("xyz") == pytest.approx(pose[3:], abs=1e-6)


def test_interleaved_episodes_are_estimated_as_their_log_is():
    env = robomdp.HexapodVectorEnv(
        3, robot="mujoco", config={"episode": {"max_steps": 6}}, log="log"
    )
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(16):
        env.step(env.action_space.sample())
    env.close()
    robomdp.export("log", "mcap", "a.mcap")
    from_log, from_export = robomdp.estimate("log"), robomdp.estimate("a.mcap")
    assert from_export.n_episodes == from_log.n_episodes
    assert sorted(from_export.N.data) == sorted(from_log.N.data)
    total_rewards = [(model.R * model.visits).sum() for model in (from_log, from_export)]
    assert total_rewards[0] == pytest.approx(total_rewards[1])


def test_any_environments_log_is_exported_with_its_endings():
    with robomdp.LogTransitions(gymnasium.make("FrozenLake-v1"), "log") as env:
        env.action_space.seed(0)
        for seed in range(20):
            env.reset(seed=seed)
            while not any(env.step(env.action_space.sample())[2:4]):
                pass
    robomdp.export("log", "mcap", "a.mcap")
    assert sum(item.terminated for _, item in messages_in("a.mcap")["/step"]) == 20
    assert sorted(robomdp.estimate("a.mcap").N.data) == sorted(robomdp.estimate("log").N.data)
