"""All the sensors of a robot: from its own readings to what the config says is known."""

from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors import imu, joints, legs, load, odometry, posture
from robomdp.robots.sensors.sensor import Sensor
from robomdp.robots.sensors.tracking import tracker

# Each comes after those whose channels it needs.
SENSORS: list[type[Sensor]] = [
    joints.CommandedAngles,
    joints.InterpolatedAngles,
    joints.DifferencedVelocities,
    joints.MeanVelocities,
    posture.EstimatedContacts,
    load.FootLoads,
    load.LoadContacts,
    load.CarriedWeight,
    posture.Support,
    imu.Imu,
    posture.Inclination,
    odometry.TrueMotion,
    odometry.Odometry,
    tracker.Tracker,
    legs.ContactShares,
    legs.LegFollowing,
    legs.ErrorReports,
]
# For each key of [sensing]: the channel that measures it, and its value on a robot that has none.
_SENSING_KEYS = {
    "angles": ("angles", "commanded"),
    "velocities": ("velocities", "estimated"),
    "contacts": ("contacts", "estimated"),
    "orientation": ("tilt", "absent"),
    "speed": ("true_pose", "estimated"),
}


class SensorSuite:
    """Keeps what the config calls measured, models the rest, and drops what it calls absent.

    `channels` has the channels that the robot `offered`, and those that the sensors add.
    """

    def __init__(
        self, config: Config, body: Body, count: int = 1, offered: Iterable[Channel] = ()
    ) -> None:
        config.servo.per_joint(body.joint_names)  # on any robot, refuse tables that match no joint
        standard = standard_channels(body)
        self.channels = {channel.name: channel for channel in (standard["targets"], *offered)}
        own_channels = set(self.channels)
        self._needed_from_robot = {}  # for each such channel, its key of [sensing]
        for key, (name, _) in _SENSING_KEYS.items():
            if key == "speed" and config.tracker:  # which a robot with no true pose uses
                continue
            if getattr(config.sensing, key) == "measured":
                self._needed_from_robot[name] = key
                self.channels.setdefault(name, standard[name])  # `reset` checks that it is there
            elif standard[name].source != "true":  # the truth stays, to judge estimates by
                self.channels.pop(name, None)
        self._sensors = []
        for kind in SENSORS:
            fits = self.channels.keys() >= set(kind.needs) and own_channels.isdisjoint(kind.unless)
            if fits and kind.is_wanted(config):
                sensor = kind(config, body, count, self.channels)
                self._sensors.append(sensor)
                for channel in sensor.channels:
                    self.channels[channel.name] = channel
                    if channel.name not in kind.needs:  # as an IMU gives the tilt
                        self._needed_from_robot.pop(channel.name, None)
        self._opened = ExitStack()

    def open(self, robot: RobotInfo) -> None:
        """Open the sensors' devices. If one fails, the earlier ones are closed again."""
        with ExitStack() as stack:
            for sensor in self._sensors:
                sensor.open(robot)
                stack.callback(sensor.close)
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    def before_reset(self, is_unattended: bool) -> None:
        for sensor in self._sensors:
            sensor.before_reset(is_unattended)

    def before_move(self) -> None:
        for sensor in self._sensors:
            sensor.before_move()

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        """Complete the first readings of the robots in `mask`."""
        for name, key in self._needed_from_robot.items():
            if name not in readings:
                _, remedy = _SENSING_KEYS[key]
                raise ConfigError(
                    f'This robot cannot measure {key}. Set sensing.{key} = "{remedy}".'
                )
        for sensor in self._sensors:
            sensor.reset(readings, mask)

    def read(self, readings: Readings) -> None:
        """Complete the readings of a step."""
        for sensor in self._sensors:
            sensor.read(readings)
