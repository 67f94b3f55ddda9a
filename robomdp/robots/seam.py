"""The one interface between tasks and anything that moves."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class RobotInfo:
    name: str
    count: int  # robots stepped together; hardware is a batch of one
    real_time: bool  # hardware: it moves on the wall clock, in a room of limited size
    device: str | None = None  # hardware: its driver and serial number, such as "chica-E661"
    physics_from_config: bool = False  # a virtual device that was started from this config


@dataclass(frozen=True)
class Motion:
    """What was read at the end of each tick. A field that the robot cannot measure is None.

    Only the ticks in `read_ticks` count. At the others, hardware may give NaN.
    """

    angles_rad: np.ndarray | None = None  # [robot, tick, joint]
    velocities_rad_s: np.ndarray | None = None  # [robot, tick, joint]
    contacts: np.ndarray | None = None  # [robot, tick, foot], bool
    tilt_rad: np.ndarray | None = None  # [robot, tick, 2]: roll and pitch
    pose: np.ndarray | None = None  # [robot, tick, 6]: true x, y, z (m), roll, pitch, yaw (rad)
    targets_rad: np.ndarray | None = None  # as sent, where a calibration may have narrowed them
    # On hardware: the time since the end of the previous move or reset, waiting included.
    elapsed_s: float | None = None


def read_ticks(ticks: int, ticks_per_reading: int) -> range:
    """The ticks of a step at whose end the joints are read. The last is always among them."""
    return range((ticks - 1) % ticks_per_reading, ticks, ticks_per_reading)


class Robot(Protocol):
    """Joints and feet come in the order of `Body`. A fault raises `RobotError`."""

    info: RobotInfo

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Motion:
        """Bring the robots in `mask` to standing, and return one tick of readings for those.

        With `unless_stopped`, a fault that came since the last move is raised instead.
        """

    def move(self, targets_rad: np.ndarray) -> Motion:
        """Follow `targets_rad[robot, tick, joint]`, clamped to the joint limits."""

    def stop(self) -> None:
        """Come to a safe rest. Any thread may call this, also during a move."""

    def close(self) -> None:
        """Stop and let go of everything. Closing twice is harmless."""
