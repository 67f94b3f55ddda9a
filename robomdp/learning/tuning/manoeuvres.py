"""The sequences of steps on which a gait is judged."""

import numpy as np

from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.simulation import Walk
from robomdp.task.step_table import StepTable

FORWARD = "walking forward"
BACKWARD = "walking backward"
SIDEWAYS = "walking sideways"
TURNING = "turning"
CHANGING = "changing direction"
# The stride that each steady manoeuvre repeats, in units of the longest strides.
_DIRECTIONS = {FORWARD: (1, 0, 0), BACKWARD: (-1, 0, 0), SIDEWAYS: (0, 1, 0), TURNING: (0, 0, 1)}
# The manoeuvres that each key of `[steps]` sets the pace of.
BY_STRIDE = {"forward_m": (FORWARD, BACKWARD), "left_m": (SIDEWAYS,), "turn_rad": (TURNING,)}
_LONG_STRIDE = 0.75  # of the longest


def manoeuvres_of(gait: Gait) -> list[str]:
    """Those that the gait has steps for."""
    steady = [
        name for key, names in BY_STRIDE.items() if getattr(gait.steps, key) for name in names
    ]
    return [*steady, CHANGING]


def plan_walk(gait: Gait, manoeuvre: str, cycles: int, seed: int) -> Walk:
    """Start from standing. The seed chooses the first group, the side, and any random strides."""
    table = gait.actions.table
    random = np.random.default_rng(seed)
    groups = (random.integers(2) + np.arange(2 * cycles)) % 2
    if manoeuvre == CHANGING:
        levels = table.levels[table.swinging == 0]
        sizes = np.hypot(levels[:, 0], levels[:, 1]) + np.abs(levels[:, 2])
        long_levels = levels[sizes >= _LONG_STRIDE * gait.steps.levels]
        shares = random.choice(long_levels, len(groups)) / gait.steps.levels
    else:
        side = random.choice([-1, 1])
        shares = np.tile(np.multiply(_DIRECTIONS[manoeuvre], (1, side, side)), (len(groups), 1))
    actions = list(map(table.nearest, shares * table.longest_strides, groups))
    feet_m = gait.actions.feet_m(np.array([StepTable.STAND, *actions[:-1]]), np.array(actions))
    targets_rad = gait.body.reach_quickly(np.concatenate(feet_m))
    return Walk(gait.body.stand_rad, targets_rad, 2 * gait.ticks)
