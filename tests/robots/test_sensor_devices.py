"""A sensor with a device of its own, beside a real robot."""

import numpy as np
import pytest

import robomdp
from robomdp.channels import Channel
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.channels import standard_channels
from robomdp.robots.sensors import suite
from robomdp.robots.sensors.sensor import Sensor
from tests.pretend import PORT, PretendRobot, pretend_hardware
from tests.reading import read_log

CONFIG = {"extends": "servo2040", "sensing": {"orientation": "measured"}}


@pytest.fixture
def robots(monkeypatch):
    """They measure no tilt."""
    move = PretendRobot.move

    def move_without_tilt(robot, targets_rad):
        readings = move(robot, targets_rad)
        del readings["tilt"]
        return readings

    monkeypatch.setattr(PretendRobot, "move", move_without_tilt)
    monkeypatch.setattr(PretendRobot, "close", PretendRobot.stop)
    return pretend_hardware(monkeypatch)


@pytest.fixture
def imu(monkeypatch, robots):
    class Imu(Sensor):
        events = []  # noqa: RUF012
        error = None

        def __init__(self, config, body, count, offered):
            temperature = Channel("temperature", "K", ("temperature",), "measured", per_tick=False)
            self.channels = (standard_channels(body)["tilt"], temperature)

        def open(self, robot):
            self.events.append(f"opened beside {robot.name}")

        def close(self):
            self.events.append("closed too early" if robots[0].is_up else "closed")

        def reset(self, readings, mask):
            self.read(readings)

        def read(self, readings):
            if self.error:
                raise self.error
            readings["tilt"] = np.full((*readings["angles"].shape[:2], 2), 0.125)
            readings["temperature"] = np.array([[300.0]])

    monkeypatch.setattr(suite, "SENSORS", [Imu, *suite.SENSORS])
    return Imu


def test_it_is_opened_once_fills_the_state_and_is_logged_by_default(imu, tmp_path):
    robomdp.run("tripod", robot=PORT, config=CONFIG, steps=3, log=tmp_path)
    assert imu.events == [f"opened beside {PORT}", "closed"]
    rows = read_log(tmp_path)
    assert (rows.next_state[:, -2:] == 0.125).all()
    assert rows.channels["temperature"].tolist() == [[300]] * 3


def test_its_fault_lowers_the_robot(imu, robots):
    with open_world(PORT, CONFIG) as world:
        world.reset([0])
        imu.error = RobotError("The IMU is unplugged.")
        with pytest.raises(RobotError, match="unplugged"):
            world.step([6])
        assert not robots[0].is_up
        with pytest.raises(RobotError, match="unplugged"):
            world.reset([0])
        assert not robots[0].is_up


def test_steps_that_are_interrupted_while_it_is_read_count_toward_the_distance_limit(imu):
    with open_world(PORT, CONFIG | {"hardware": {"max_distance_m": 0.01}}) as world:
        world.reset([0])
        imu.error = KeyboardInterrupt()
        with pytest.raises(KeyboardInterrupt):
            world.step([world.description.meaning.action_names.index("a:back_down b:back_down")])
        assert world.at_distance_limit


def test_without_it_the_config_is_refused_and_the_robot_lowered(robots):
    with open_world(PORT, CONFIG) as world:
        with pytest.raises(ConfigError, match="cannot measure orientation"):
            world.reset([0])
        assert not robots[0].is_up
