"""Whether the legs can make every move between two steps, without touching each other."""

from dataclasses import dataclass

import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.body.clearance import Clearance, Gap
from robomdp.robots.body.kinematics import Body
from robomdp.task.step_table import StepTable
from robomdp.task.steps import StepActions

REACH_TOLERANCE_M = 1e-3
_MOVES_AT_ONCE = 128  # few enough for the processor's cache
_REMEDY = (
    "Shorten steps.forward_m, left_m, turn_rad or lift_m, change the stance in body.legs, or let "
    "`robomdp tune` choose them."
)


@dataclass(frozen=True)
class MoveCheck:
    """The worst that happens in some moves. A move is the previous action and the next."""

    gap: Gap
    gap_move: tuple[int, int]
    shortfall_m: float  # how far a foot stays from its path
    shortfall_leg: str
    shortfall_move: tuple[int, int]
    to_limits_rad: np.ndarray  # [joint]: how near it comes to a limit


def all_moves(table: StepTable) -> np.ndarray:
    """`[move, 2]`: every pair of actions, with those that have the same paths given once."""
    return _moves_between(table, np.ones(len(table.strides), bool))


def extreme_moves(table: StepTable) -> np.ndarray:
    """The moves between the corners of the strides' convex hull.

    The feet's paths are nearly linear in both strides, so they go farthest in these moves.
    """
    # A corner is the farthest stride in some direction. The offsets keep clear of ties.
    azimuths, elevations = np.meshgrid(np.arange(0.01, 6.28, 0.1), np.arange(-1.52, 1.57, 0.1))
    level = np.cos(elevations)
    directions = np.array([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])
    extents = np.einsum("ax,xd->da", table.levels, directions.reshape(3, -1))
    corners = table.levels[np.flatnonzero(np.bincount(extents.argmax(axis=1)))]
    is_corner = (table.levels[:, None] == corners).all(axis=2).any(axis=1)
    return _moves_between(table, is_corner)


def longest_moves(table: StepTable) -> np.ndarray:
    """The few moves between the longest strides along each axis, for a first look."""
    return _moves_between(table, np.abs(table.levels).max(axis=1) == table.levels.max())


def fault_moves(actions: StepActions) -> np.ndarray:
    """A cycle of each fault gait at its longest strides, and the way from standing and back."""
    table = actions.fault_table
    moves = [np.empty((0, 2), int)]
    if table:
        is_longest = np.abs(table.levels).max(axis=1) == table.levels.max()
        for row in np.flatnonzero(is_longest & (table.parts == 0)):
            cycle = table.cycle(table.gaits[row], table.levels[row])
            moves.append(np.column_stack([np.roll(cycle, 1), cycle]))
            moves.append(np.array([(StepTable.STAND, cycle[0]), (cycle[-1], StepTable.STAND)]))
    return np.vstack(moves)


def _moves_between(table: StepTable, is_chosen: np.ndarray) -> np.ndarray:
    """The moves among standing and the chosen actions, which must include each one's opposite."""
    steps = np.flatnonzero(is_chosen & (table.swinging >= 0))
    # A stride of one group leaves the feet where the opposite stride of the other group does.
    starts = [StepTable.STAND, *steps[table.swinging[steps] == 0]]
    to_steps = np.stack(np.meshgrid(starts, steps, indexing="ij"), axis=-1).reshape(-1, 2)
    to_stand = np.column_stack([steps, np.full_like(steps, StepTable.STAND)])
    return np.vstack([to_steps, to_stand])


def check_moves(
    actions: StepActions,
    body: Body,
    clearance: Clearance,
    moves: np.ndarray,
    wide_enough_m: float = np.inf,
) -> MoveCheck:
    """Follow the feet's paths in `moves[move, 2]` with ideal servos.

    To save time, gaps wider than `wide_enough_m` are measured only in the standing pose.
    """
    gap = clearance.smallest(body.stand_rad)
    gap_move = shortfall_move = (StepTable.STAND, StepTable.STAND)
    shortfall_m = 0.0
    shortfall_leg = 0
    to_limits_rad = np.full(len(body.joint_names), np.inf)
    # Sideways steps need a joint that moves the foot sideways.
    is_steered = body.steered | bool(actions.table.longest_strides[1])
    for first in range(0, len(moves), _MOVES_AT_ONCE):
        chunk = moves[first : first + _MOVES_AT_ONCE]
        feet_m = actions.feet_m(*chunk.T)
        angles_rad = body.reach_quickly(feet_m)  # [move, tick, joint]

        errors_m = np.abs((body.feet(angles_rad) - feet_m) * is_steered)
        if errors_m.max() > shortfall_m:
            shortfall_m = float(errors_m.max())
            move, _, leg, _ = np.unravel_index(errors_m.argmax(), errors_m.shape)
            shortfall_leg = int(leg)
            shortfall_move = tuple(chunk[move].tolist())

        narrower = clearance.narrower_than(min(gap.distance_m, wide_enough_m), angles_rad)
        if narrower:
            gap = narrower
            gap_move = tuple(chunk[gap.pose // feet_m.shape[1]].tolist())
        to_limits_rad = np.minimum(to_limits_rad, body.to_limits_rad(angles_rad))
    return MoveCheck(
        gap, gap_move, shortfall_m, body.leg_names[shortfall_leg], shortfall_move, to_limits_rad
    )


def require_possible_moves(actions: StepActions, body: Body) -> None:
    """Refuse steps that a leg cannot reach, or in which it would hit another leg or the torso."""
    if actions.table.longest_strides[1] and not body.steered.all():
        leg = body.leg_names[body.steered.all(axis=1).argmin()]
        raise ConfigError(
            f"Leg {leg} has too few joints to step sideways. Set steps.left_m = 0, or let "
            "`robomdp tune` choose the steps."
        )
    moves = np.vstack([extreme_moves(actions.table), fault_moves(actions)])
    check = check_moves(actions, body, Clearance(body), moves, 0)
    if check.shortfall_m > REACH_TOLERANCE_M:
        raise ConfigError(
            f"[steps]: leg {check.shortfall_leg} falls {check.shortfall_m:.3f} m short of its path "
            f"{_move_text(actions, check.shortfall_move)}. {_REMEDY}"
        )
    if check.gap.distance_m < 0:
        raise ConfigError(
            f"[steps]: {check.gap.parts} would collide {_move_text(actions, check.gap_move)}, "
            f"overlapping by {-check.gap.distance_m:.3f} m. {_REMEDY}"
        )


def _move_text(actions: StepActions, move: tuple[int, int]) -> str:
    previous, action = move
    if previous == action == StepTable.STAND:
        return "while standing"
    return f"when '{actions.names[action]}' follows '{actions.names[previous]}'"
