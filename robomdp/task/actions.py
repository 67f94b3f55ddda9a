"""From actions to a servo target for every tick of the step."""

import itertools
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from robomdp.config import Config
from robomdp.config.schema import PositionConfig
from robomdp.errors import ConfigError, unknown
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.transforms import rotation
from robomdp.task.excitation import EXCITE, ExcitationActions, tuned_excitation
from robomdp.task.gaits import GAITS, STRIDE, PoseTable, build_gait
from robomdp.task.step_checks import require_possible_moves
from robomdp.task.steps import StepActions

FEET = "feet"
JOINTS = "joints"
ACTION_SETS = (FEET, JOINTS, *GAITS, EXCITE)
_REACH_TOLERANCE_M = 1e-3


class ActionSet(Protocol):
    name: str
    names: tuple[str, ...]
    gaits: dict[str, tuple[int, ...]]  # the gaits that these actions can walk, as cycles
    standing: np.ndarray  # counts as the previous action at the start of an episode

    def targets(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Ramp from the previous actions to these, giving `[robot, tick, joint]` in rad."""


class JointActions:
    """Continuous: an action is a target angle for every joint."""

    def __init__(self, body: Body, ticks: int) -> None:
        self.name = JOINTS
        self.names = tuple(f"{joint}_target" for joint in body.joint_names)
        self.gaits: dict[str, tuple[int, ...]] = {}
        self.standing = body.stand_rad.astype(np.float32)
        self._progress = _progress(ticks)[:, None]

    def targets(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return previous[:, None] + (actions - previous)[:, None] * self._progress


class FootActions:
    """Finite: an action sends each foot to one of a few positions, in a straight line."""

    def __init__(
        self,
        name: str,
        names: list[str],
        table: PoseTable,
        body: Body,
        ticks: int,
        gaits: Mapping[str, PoseTable],
    ) -> None:
        self.name = name
        self.names = tuple(names)
        self.standing = np.array(-1, np.int32)
        self.poses_m = table.poses_m
        cycles = {gait: self._cycle(steps.poses_m) for gait, steps in gaits.items()}
        self.gaits = {gait: cycle for gait, cycle in cycles.items() if cycle}
        # Standing is the last position and the last action, which index -1 picks.
        endpoints_m = np.concatenate([table.positions_m, np.zeros_like(table.positions_m[:1])])
        choices = np.vstack([table.choices, np.full_like(table.choices[0], -1)])
        start = endpoints_m[:, None, None]
        stop = endpoints_m[None, :, None]
        lines = start + (stop - start) * _progress(ticks)[:, None, None]
        self._ramps_rad = body.reach(body.stand_feet_m + lines)  # [from, to, tick, joint]
        self._choices = choices[:, body.leg_of_joint]  # [action, joint]
        self._joints = np.arange(len(body.joint_names))

    def targets(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        ramps = self._ramps_rad[self._choices[previous], self._choices[actions], :, self._joints]
        return ramps.transpose(0, 2, 1)

    def _cycle(self, poses_m: np.ndarray) -> tuple[int, ...] | None:
        matches = np.array([np.isclose(self.poses_m, pose).all(axis=(1, 2)) for pose in poses_m])
        return tuple(matches.argmax(axis=1).tolist()) if matches.any(axis=1).all() else None


def build_actions(
    wanted: str, config: Config, body: Body
) -> JointActions | FootActions | StepActions | ExcitationActions:
    """Build `feet` (the config's actions), `joints`, or actions that can walk a named gait.

    A gait that the config's actions cannot express, as when it moves one leg of a group alone,
    gets a set of its own: one action for each step of its cycle.
    """
    ticks = config.timing.ticks_per_step
    if wanted not in ACTION_SETS:
        raise ConfigError(unknown("action set", wanted, ACTION_SETS))
    if wanted == JOINTS:
        return JointActions(body, ticks)
    if config.steps and wanted == EXCITE:
        return tuned_excitation(config, body)
    if config.steps:
        if wanted not in (FEET, "tripod"):
            raise ConfigError(
                f"A config with [steps] has no {wanted} gait, since two groups of legs take turns. "
                "Use tripod, or a config that is not tuned."
            )
        steps = StepActions(FEET, config, body)
        require_possible_moves(steps, body)
        return steps
    positions = {name: _offsets(name, p, body) for name, p in config.actions.positions.items()}
    has_stride = set(STRIDE) <= set(positions)
    gaits = {name: build_gait(name, positions, body.stand_feet_m) for name in GAITS if has_stride}
    feet = FootActions(FEET, *_combinations(config, body, positions), body, ticks, gaits)
    if wanted == FEET or wanted in feet.gaits:
        return feet
    if not has_stride:
        raise ConfigError(f"The {wanted} gait needs {', '.join(STRIDE)} in actions.positions.")
    if wanted == EXCITE:
        front_m, back_m, front_up_m, _ = (positions[name] for name in STRIDE)
        return ExcitationActions(config, body, front_m, back_m, front_up_m - front_m)
    names = [f"{wanted}_{step}" for step in range(len(gaits[wanted].choices))]
    return FootActions(wanted, names, gaits[wanted], body, ticks, gaits)


def _combinations(
    config: Config, body: Body, positions: dict[str, np.ndarray]
) -> tuple[list[str], PoseTable]:
    """Every way to give each group a position. A leg in no group keeps standing."""
    groups = config.actions.groups
    labels = list(positions)
    combinations = list(itertools.product(range(len(labels)), repeat=len(groups)))
    names = [
        " ".join(f"{group}:{labels[position]}" for group, position in zip(groups, row, strict=True))
        for row in combinations
    ]
    choices = np.zeros((len(combinations), len(body.leg_names)), int)
    grouped = np.zeros((len(body.leg_names), 1))
    for column, legs in zip(np.array(combinations).T, groups.values(), strict=True):
        members = np.isin(body.leg_names, legs)
        choices[:, members] = column[:, None]
        grouped[members] = 1
    return names, PoseTable(np.array(list(positions.values())) * grouped, choices)


def _offsets(name: str, position: PositionConfig, body: Body) -> np.ndarray:
    """How far from standing each foot is in this position, as `[leg, 3]`."""
    stand = body.stand_feet_m
    turned = stand @ rotation(0, 0, position.turn_rad).T
    feet = turned + np.array([position.forward_m, position.left_m, position.up_m])
    is_steered = body.steered | bool(position.left_m)
    errors_m = np.linalg.norm((body.feet(body.reach(feet)) - feet) * is_steered, axis=1)
    if errors_m.max() > _REACH_TOLERANCE_M:
        raise ConfigError(
            f"Leg {body.leg_names[errors_m.argmax()]} falls {errors_m.max():.3f} m short of "
            f"actions.positions.{name}. Move the position closer to standing (units are m and rad)."
        )
    return feet - stand


def _progress(ticks: int) -> np.ndarray:
    return np.arange(1, ticks + 1) / ticks
