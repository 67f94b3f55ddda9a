"""The command: a velocity that the reward asks for. It is no part of the state or the dynamics."""

import numpy as np

from robomdp.channels import Channel
from robomdp.errors import ConfigError
from robomdp.robots.sensors.odometry import PLANAR_MIRROR, VELOCITY_COMPONENTS

COMMAND = Channel(
    "command",
    "m/s, rad/s",
    VELOCITY_COMPONENTS,
    "commanded",
    per_tick=False,
    dtype="float64",
    mirror=PLANAR_MIRROR,
)
_LARGEST_SPEED = 1000.0  # m/s or rad/s


def checked_commands(commands: object, count: int) -> np.ndarray:
    """`[robot, 3]`, from one command for all robots or one for each."""
    remedy = "Give three numbers: m/s forward, m/s to the left and rad/s to the left."
    if count > 1:
        remedy += f" Or give {count} such rows, one for each robot."
    try:
        given = np.array(commands, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ConfigError(f"The command {commands!r} is not numeric. {remedy}") from error
    if given.shape not in ((3,), (count, 3)):
        raise ConfigError(f"The command is {commands!r}. {remedy}")
    if not (np.abs(given) <= _LARGEST_SPEED).all():  # also catches NaN
        limits = f"Each must be from {-_LARGEST_SPEED:g} to {_LARGEST_SPEED:g}."
        raise ConfigError(f"The command is {commands!r}. {remedy} {limits}")
    return np.broadcast_to(given, (count, 3))
