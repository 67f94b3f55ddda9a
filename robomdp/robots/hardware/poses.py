"""The rest pose, and smooth paths between poses."""

import math

import numpy as np

from robomdp.robots.body.kinematics import Body

_NEWTON_STEPS = 30


def rest_pose(body: Body, crouch: float, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The standing pose, lowered by the share `crouch`. Feet slide only if the limits force it."""
    feet_m = body.stand_feet_m * [1, 1, 1 - crouch]
    return _at_height(body, feet_m, body.reach(feet_m).clip(lower, upper), lower, upper)


def collapsed_pose(body: Body, last_rad: np.ndarray, rest_rad: np.ndarray) -> np.ndarray:
    """Where the joints probably lie after going limp: the body has sunk between its feet."""
    feet_m = body.feet(last_rad)
    feet_m[:, 2] = body.feet(rest_rad)[:, 2]
    return _at_height(body, feet_m, body.reach(feet_m, last_rad), body.lower_rad, body.upper_rad)


def _at_height(
    body: Body, feet_m: np.ndarray, angles: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """The least change of `angles`, within limits, that puts each foot at its height."""
    for _ in range(_NEWTON_STEPS):
        slopes = body.jacobian(angles)[:, 2]  # of each foot's height, by joint
        errors_m = feet_m[:, 2] - body.feet(angles)[:, 2]
        gains = errors_m / (np.add.reduceat(slopes**2, body.first_joints) + 1e-6)
        changes = (slopes * gains[body.leg_of_joint]).clip(-0.1, 0.1)
        angles = (angles + changes).clip(lower, upper)
    return angles


def ramp(start: np.ndarray, end: np.ndarray, max_move_a_tick: float) -> np.ndarray:
    """`[tick, joint]`: all joints ease out of `start` and into `end` together."""
    ticks = max(1, math.ceil(1.5 * np.abs(end - start).max() / max_move_a_tick))
    progress = np.arange(1, ticks + 1)[:, None] / ticks
    # The top speed of this curve is 1.5 times its mean speed, hence the 1.5 above.
    return start + (end - start) * progress**2 * (3 - 2 * progress)
