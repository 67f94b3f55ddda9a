"""The command: a velocity that the reward asks for. It is no part of the state or the dynamics."""

from robomdp.channels import Channel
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
