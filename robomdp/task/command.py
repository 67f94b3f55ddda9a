"""What comes with an action: the command, and a policy's belief. Neither changes the dynamics."""

from collections.abc import Sequence

from robomdp.channels import Channel
from robomdp.estimation.bank.conditions import condition_names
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


def belief_channels(legs: Sequence[str]) -> dict[str, Channel]:
    """Each condition's probability, and the index of the named one. NaN with no bank."""
    return {
        "belief": Channel("belief", "probability", condition_names(legs), "estimated", False),
        "condition": Channel("condition", "index", ("condition",), "estimated", per_tick=False),
    }
