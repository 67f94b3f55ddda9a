"""All the sensors of a robot: from its own readings to what the config says is known."""

from collections.abc import Iterable

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.sensors import joints, odometry, posture
from robomdp.robots.sensors.sensor import Sensor

# Each comes after those whose channels it needs.
SENSORS: list[type[Sensor]] = [
    joints.CommandedAngles,
    joints.InterpolatedAngles,
    joints.DifferencedVelocities,
    joints.MeanVelocities,
    posture.EstimatedContacts,
    posture.Support,
    posture.Inclination,
    odometry.TrueMotion,
    odometry.Odometry,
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

    `channels` describes all that is known once its sensors have added to a robot's `offered`.
    """

    def __init__(
        self, config: Config, body: Body, count: int = 1, offered: Iterable[Channel] = ()
    ) -> None:
        standard = standard_channels(body)
        self.channels = {channel.name: channel for channel in (standard["targets"], *offered)}
        self._measured_keys = []
        for key, (name, _) in _SENSING_KEYS.items():
            if getattr(config.sensing, key) == "measured":
                self._measured_keys.append(key)
                self.channels.setdefault(name, standard[name])  # `reset` checks that it is there
            elif standard[name].source != "true":  # the truth stays, to judge estimates by
                self.channels.pop(name, None)
        self._sensors = []
        for kind in SENSORS:
            if kind.is_wanted(config) and self.channels.keys() >= set(kind.needs):
                sensor = kind(config, body, count, self.channels)
                self._sensors.append(sensor)
                self.channels |= {channel.name: channel for channel in sensor.channels}

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        """Complete the first readings of the robots in `mask`."""
        for key in self._measured_keys:
            name, remedy = _SENSING_KEYS[key]
            if name not in readings:
                raise ConfigError(
                    f'This robot cannot measure {key}. Set sensing.{key} = "{remedy}".'
                )
        for sensor in self._sensors:
            sensor.reset(readings, mask)

    def read(self, readings: Readings) -> None:
        """Complete the readings of a step."""
        for sensor in self._sensors:
            sensor.read(readings)
