"""What a sensor provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.interface import RobotInfo


class Sensor(ABC):
    """Adds channels to a robot's readings, from a device of its own or from other channels.

    It is attached if the config wants it, and the robot and earlier sensors offer what it needs.
    A channel that it gives under an earlier channel's name replaces that one.

    Sensors are also made just to learn their channels, so `__init__` must not touch a device.
    `open` does that, and a fault of the device raises `RobotError`.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    unless: ClassVar[tuple[str, ...]] = ()  # it is not attached to a robot that offers one of these
    channels: tuple[Channel, ...]

    @abstractmethod
    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        """Prepare for `count` robots, and set `channels`. `offered` has the channels so far."""

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return True

    def open(self, robot: RobotInfo) -> None:  # noqa: B027
        """Connect to its device, if it has one. This comes before the first reset."""

    def close(self) -> None:  # noqa: B027
        """Release what `open` has taken. The robot is at rest by now."""

    def before_reset(self, is_unattended: bool) -> None:  # noqa: B027
        """Raise `RobotError` if hardware must not get up. If unattended, no person asked for it."""

    def before_move(self) -> None:  # noqa: B027
        """Raise `RobotError` if hardware must not take its next step."""

    def reset(self, readings: Readings, mask: np.ndarray) -> None:  # noqa: B027
        """Start an episode on the robots in `mask`, given one tick of their readings.

        Add the channels that the state holds, and any that later sensors need now.
        """

    @abstractmethod
    def read(self, readings: Readings) -> None:
        """Add its channels to a step's readings."""


def is_standing(readings: Readings) -> bool:
    """Whether the joints' targets stayed as they were throughout the step."""
    return bool(np.ptp(readings["targets"], axis=1).max() < 1e-6)


class LastTick:
    """Remembers a channel's value at the end of the previous step."""

    def __init__(self, count: int, components: int, dtype: type = float) -> None:
        self.values: np.ndarray = np.zeros((count, 1, components), dtype)

    def prepend_to(self, ticks: np.ndarray) -> np.ndarray:
        """Return `[robot, 1 + tick, component]`, and remember the last of these ticks."""
        joined = np.concatenate((self.values, ticks), axis=1)
        self.values = ticks[:, -1:].copy()
        return joined
