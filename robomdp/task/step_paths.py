"""The paths of the feet during a step. The formulas are in docs/methods/steps.md.

A group of legs moves as one rigid frame. Its *placement* is that frame's offset from standing: m
forward, m to the left and rad to the left.
"""

import numpy as np

from robomdp.config import Config
from robomdp.config.steps import StepsConfig
from robomdp.robots.body.kinematics import Body

NO_GROUP = -1  # in place of the swinging group, where no foot leaves the floor


def group_of_leg(config: Config, body: Body) -> np.ndarray:
    """0 or 1 for each leg."""
    _, second = config.actions.groups.values()
    return np.isin(body.leg_names, second).astype(int)


def end_placements(strides: np.ndarray, swinging: np.ndarray) -> np.ndarray:
    """`[..., group, 3]` after steps with `strides[..., 3]`: the group that swung is ahead."""
    halves = np.where(np.asarray(swinging)[..., None] == np.arange(2), 0.5, -0.5)
    return halves[..., None] * strides[..., None, :]


def placed_feet(stand_feet_m: np.ndarray, groups: np.ndarray, placements: np.ndarray) -> np.ndarray:
    """`[..., leg, 3]` on the floor, from each leg's group and `placements[..., group, 3]`."""
    forward_m, left_m, turn_rad = np.moveaxis(placements[..., groups, :], -1, 0)
    x_m, y_m, z_m = stand_feet_m.T
    cosine = np.cos(turn_rad)
    sine = np.sin(turn_rad)
    return np.stack(
        [
            cosine * x_m - sine * y_m + forward_m,
            sine * x_m + cosine * y_m + left_m,
            np.broadcast_to(z_m, turn_rad.shape),
        ],
        axis=-1,
    )


def foot_paths(
    stand_feet_m: np.ndarray,
    groups: np.ndarray,
    steps: StepsConfig,
    ticks: int,
    start: np.ndarray,
    end: np.ndarray,
    swinging: np.ndarray,
) -> np.ndarray:
    """Where the feet are at the end of each tick, as `[move, tick, leg, 3]`.

    `start` and `end` are placements `[move, group, 3]`, and `swinging[move]` is a group. While its
    feet are down, the swinging group moves with the other, so that no foot slides.
    """
    progress = np.arange(1, ticks + 1) / ticks
    air_share = 2 * (1 - steps.duty)
    swing = np.clip((progress - 0.5) / air_share + 0.5, 0, 1)
    is_swinging = swinging[:, None] == np.arange(2)  # [move, group]
    change = end - start
    push = np.where(is_swinging[..., None], change[:, ::-1], change)
    placements = (
        start[:, None]
        + progress[:, None, None] * push[:, None]
        + swing[:, None, None] * (change - push)[:, None]
    )
    feet_m = placed_feet(stand_feet_m, groups, placements)
    heights_m = steps.lift_m * np.sin(np.pi * swing)
    feet_m[..., 2] += heights_m[:, None] * is_swinging[:, None, groups]
    return feet_m
