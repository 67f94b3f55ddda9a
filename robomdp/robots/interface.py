"""The one interface between tasks and anything that moves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from robomdp.channels import Channel, Readings


class Camera(Protocol):
    def read(self) -> np.ndarray:
        """Wait for the next frame, and return its grey levels as `[row, column]`."""

    def close(self) -> None: ...


class EmulatedSensors(Protocol):
    """What a virtual robot has in place of the devices that its config names."""

    @property
    def imu_port(self) -> str: ...

    def open_camera(self) -> Camera: ...

    def open_motion_capture(self) -> Callable[[], object]:
        """It takes the place of `tracker.function`."""


@dataclass(frozen=True)
class RobotInfo:
    name: str
    count: int  # robots stepped together; hardware is a batch of one
    is_hardware: bool  # it moves on the wall clock, in a room of limited size
    channels: tuple[Channel, ...] = ()  # what its readings hold
    device: str | None = None  # hardware: its driver and serial number, such as "chica-E661"
    physics_from_config: bool = False  # a virtual device that was started from this config
    emulated: EmulatedSensors | None = field(default=None, compare=False)


def read_ticks(ticks: int, ticks_per_reading: int) -> range:
    """The ticks of a step at whose end the joints are read. The last is always among them."""
    return range((ticks - 1) % ticks_per_reading, ticks, ticks_per_reading)


class Robot(Protocol):
    """Joints and feet come in the order of `Body`. A fault raises `RobotError`.

    Readings hold the channels of `info`. At a tick that is not in `read_ticks`, hardware may give
    NaN. Hardware adds "duration_s", the time since the end of the previous move or reset.
    """

    info: RobotInfo

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Readings:
        """Bring the robots in `mask` to standing, and return one tick of readings for those.

        With `unless_stopped`, raise any fault since the last move instead of recovering.
        """

    def move(self, targets_rad: np.ndarray) -> Readings:
        """Follow `targets_rad[robot, tick, joint]`, clamped to the joint limits."""

    def stop(self) -> None:
        """Come to a safe rest. Any thread may call this, also during a move."""

    def close(self) -> None:
        """Stop, and release the port or the engine. Closing twice is harmless."""


@runtime_checkable
class LegReleaser(Protocol):
    """A robot that can walk on with one leg switched off."""

    def release_leg(self, leg: int) -> None:
        """Take the power off this leg until the robot next stops. A second leg is a fault."""
