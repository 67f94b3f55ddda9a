"""Channels, and what a new sensor, term or observer takes."""

from pathlib import Path

import numpy as np
import pytest

import robomdp
from robomdp.channels import Channel
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions
from robomdp.robots.sensors import suite
from robomdp.robots.sensors.sensor import Sensor
from robomdp.runtime.observers import Observer
from robomdp.terms import observations, rewards
from robomdp.terms.observations import ObservationTerm
from robomdp.terms.reward_term import RewardTerm
from tests.reading import read_log

STORED = Path(__file__).parent.parent / "stored" / "version_1"


class Altimeter(Sensor):
    needs = ("true_pose",)

    def __init__(self, config, body, count, offered):
        self.channels = (Channel("height", "m", ("torso_height",), "true", bounds=((0, 1),)),)

    def reset(self, readings, mask):
        self.read(readings)

    def read(self, readings):
        readings["height"] = readings["true_pose"][..., 2:3]


@pytest.fixture
def altimeter(monkeypatch):
    monkeypatch.setattr(suite, "SENSORS", [*suite.SENSORS, Altimeter])


def appended(registry, item):
    """Other modules hold the same list, so it is changed in place."""
    registry.append(item)
    try:
        yield
    finally:
        registry.remove(item)


@pytest.fixture
def height_term():
    term = RewardTerm("height", "m", ("height",), lambda readings: readings["height"][:, -1, 0])
    yield from appended(rewards.REWARD_TERMS, term)


@pytest.fixture
def height_in_state():
    yield from appended(observations.OBSERVATION_TERMS, ObservationTerm("height"))


def test_a_new_sensor_reaches_the_log_and_the_wire(altimeter, serve, tmp_path):
    url = serve("mujoco", {"log": {"channels": ["height"]}}).url
    robomdp.run("tripod", robot=url, steps=4, seed=0, log=tmp_path)
    channels = read_log(tmp_path).channels
    assert channels["height"].shape == (4, 10, 1)
    np.testing.assert_allclose(channels["height"][:, -1, 0], channels["pose"][:, 2], rtol=1e-6)


def test_a_new_reward_term_takes_its_weight_from_the_config(altimeter, height_term, tmp_path):
    for name, reward in {"plain": {}, "tall": {"height": 2}}.items():
        config = {"reward": reward}
        robomdp.run("tripod", robot="mujoco", config=config, steps=4, seed=0, log=tmp_path / name)
    plain, tall = read_log(tmp_path / "plain"), read_log(tmp_path / "tall")
    np.testing.assert_allclose(tall.reward - plain.reward, 2 * plain.channels["pose"][:, 2])


def test_a_new_observation_term_extends_the_state(altimeter, height_in_state):
    with open_world("mujoco") as world:
        world.reset([0])
        row = world.step([6])
    assert world.description.meaning.state_names[-1] == "torso_height"
    assert row.next_state[0, -1] == pytest.approx(row.channels["pose"][0, 2])


def test_the_last_tick_of_each_logged_channel_is_the_next_state(tmp_path):
    names = ["angles", "velocities", "contacts", "tilt"]
    config = {"log": {"channels": names}}
    robomdp.run(robot="mujoco", config=config, steps=250, seed=0, log=tmp_path)
    rows = read_log(tmp_path)
    last_ticks = np.hstack([rows.channels[name][:, -1] for name in names])
    np.testing.assert_array_equal(last_ticks, rows.next_state)


def test_every_channel_has_the_shape_and_type_that_the_header_gives(tmp_path):
    with open_world("mujoco") as world:
        names = list(world.task.channels(world.robot.info))
    robomdp.run(robot="mujoco", config={"log": {"channels": names}}, steps=3, log=tmp_path)
    rows, described = read_log(tmp_path), open_log(tmp_path)[0].header.channels
    assert [channel.name for channel in described] == names
    for channel in described:
        assert rows.channels[channel.name].shape == (3, *channel.shape(ticks=10))
        assert rows.channels[channel.name].dtype == channel.dtype


def test_an_unknown_channel_is_refused_by_name():
    with pytest.raises(ConfigError, match=r"log.channels.*'angels'.*angles"):
        robomdp.run(robot="mujoco", config={"log": {"channels": ["angels"]}})


def test_what_an_observer_asks_for_stays_out_of_the_log(tmp_path):
    class Curious(Observer):
        needs = ("targets",)

        def on_step(self, rows):
            seen.append(rows.channels["targets"])

    seen = []
    with open_world("mujoco") as world:
        world.log_to(tmp_path)
        world.reset([0])
        world.step([6])
        with world.observed_by(Curious()):
            world.step([9])
    assert [targets.shape for targets in seen] == [(1, 10, 18)]
    assert read_log(tmp_path).channels.keys() == {"contacts", "pose"}


@pytest.mark.parametrize(
    ("speed", "turning_source"), [("measured", "true"), ("estimated", "estimated")]
)
def test_a_speeds_source_is_that_of_its_channel(speed, turning_source):
    summary = robomdp.run(robot="mujoco", config={"sensing": {"speed": speed}}, steps=1)
    assert (summary.speed_source, summary.turning_source) == ("true", turning_source)


def test_a_seed_gives_the_steps_that_the_first_release_logged():
    """Only a few steps, since rounding differs between machines and contacts amplify it."""
    [file] = open_log(STORED / "learned" / "log")
    stored = Transitions.join(list(file))[:3]
    with open_world(file.header.robot) as world:
        world.reset([stored.seed[0]])
        again = Transitions.join([world.step([action]) for action in stored.action])
    np.testing.assert_allclose(again.next_state, stored.next_state, atol=1e-4)
    np.testing.assert_allclose(again.reward_terms, stored.reward_terms, atol=1e-4)


@pytest.fixture
def voltage_term():
    term = RewardTerm("voltage", "V", ("voltage",), lambda readings: readings["voltage"][:, -1, 0])
    yield from appended(rewards.REWARD_TERMS, term)


@pytest.mark.slow
def test_a_reward_term_may_need_a_channel_that_only_some_robots_have(voltage_term):
    config = {"extends": "servo2040", "reward": {"voltage": 1}}
    with open_world("virtual", config) as world:
        world.reset([0])
        assert world.step([6]).reward[0] > 3
    with pytest.raises(ConfigError, match="mujoco has no channel 'voltage'.*reward.voltage = 0"):
        open_world("mujoco", config)
    with open_world("mujoco", config | {"reward": {"voltage": 0}}) as world:
        assert "voltage" not in world.description.header.term_names


def test_a_real_robots_config_runs_in_a_simulator_without_the_channels_that_it_lacks(tmp_path):
    log = {"channels": ["voltage", "targets"]}
    robomdp.run(robot="mujoco", config={"extends": "servo2040", "log": log}, steps=1, log=tmp_path)
    assert read_log(tmp_path).channels.keys() == {"targets", "contacts", "pose"}
    with pytest.raises(ConfigError, match="mujoco has no channel 'voltage'"):
        open_world("mujoco", {"log": log})
