"""Where the torso and the joints were at each tick, from whichever channels a step has."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.transforms import rotation
from robomdp.robots.channels import ROLL_AND_PITCH, YAW
from robomdp.robots.planar import PlanarPose
from robomdp.robots.servo import ServoModel
from robomdp.runtime.commands import best_velocities
from robomdp.task.actions import FEET, ActionSet, build_actions

TRUE_CHANNELS = ("true_pose", "true_angles")  # a simulator in this process has them at each tick
ON_FLOOR = [0, 1, YAW]  # the part of a pose that is x, y and the heading
_TILT_ENTRIES = ("torso_roll", "torso_pitch")


class StepPoses(NamedTuple):
    """At the end of each tick of one step."""

    torso: np.ndarray  # [tick, 6]: x, y, z, roll, pitch and yaw
    angles_rad: np.ndarray  # [tick, joint]


def known_places(rows: Transitions) -> np.ndarray:
    """`[row, 3]`: x, y and the heading after each step, or NaN where only odometry tells."""
    if "pose" in rows.channels:
        return rows.channels["pose"][:, ON_FLOOR]
    return rows.channels.get("tracked_pose", np.full((len(rows), 3), np.nan))


def displacements(rows: Transitions, header: Header) -> np.ndarray:
    """`[row, 3]`: m forward, m to the left and rad to the left."""
    return np.nan_to_num(best_velocities(rows, header)) * (header.meaning.period_s or 0)


def floor_path(known: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """`[step + 1, 3]`: x, y and the heading at an episode's start, and after each of its steps.

    A robot that its tracker has lost stays where it was last seen. With no known place at all,
    the displacements `moves` are added up from the origin.
    """
    is_known = np.isfinite(known).all(axis=1)
    if is_known.any():
        first = is_known.argmax()
        latest = np.maximum.accumulate(np.where(is_known, np.arange(len(known)), first))
        start = PlanarPose.from_array(known[first]).after(-moves[first])
        return np.vstack([start.as_array(), known[latest]])
    headings_rad = np.cumsum(moves[:, 2], dtype=float)
    shifts_m = (moves[:, 0] + 1j * moves[:, 1]) * np.exp(1j * (headings_rad - moves[:, 2] / 2))
    points_m = np.cumsum(shifts_m)
    return np.vstack([np.zeros(3), np.column_stack([points_m.real, points_m.imag, headings_rad])])


class PoseBuilder:
    """Uses what was recorded at each tick, and fills in the rest between the ends of a step."""

    def __init__(self, header: Header, config: Config, body: Body | None = None) -> None:
        self.header = header
        self.config = config
        self.body = body or Body(config.body)
        ticks = config.timing.ticks_per_step
        self._progress = np.arange(1, ticks + 1)[:, None] / ticks
        self._servos = config.servo.per_joint(self.body.joint_names)
        names = header.meaning.state_names
        self._tilt_entries = [names.index(name) for name in _TILT_ENTRIES if name in names]

    def poses(self, row: Transitions, before: Transitions | None, ends: np.ndarray) -> StepPoses:
        """`before` is the episode's step before, and `ends[2, 3]` are from its `floor_path`."""
        angles_rad = self._angles_rad(row, before)
        if "true_pose" in row.channels:
            return StepPoses(row.channels["true_pose"][0], angles_rad)
        start, end = ends.copy()
        end[2] = start[2] + (end[2] - start[2] + np.pi) % (2 * np.pi) - np.pi
        torso = np.zeros((len(angles_rad), 6))
        if "pose" in row.channels:
            first = (row if before is None else before).channels["pose"][0]
            torso = self._between(first, row.channels["pose"][0])
        else:
            torso[:, ROLL_AND_PITCH] = self._tilt_rad(row)
            ups = np.array(
                [rotation(roll, pitch, 0)[2] for roll, pitch in torso[:, ROLL_AND_PITCH]]
            )
            torso[:, 2] = -np.einsum("tfk,tk->tf", self.body.feet(angles_rad), ups).min(axis=1)
        torso[:, ON_FLOOR] = self._between(start, end)
        return StepPoses(torso, angles_rad)

    def _angles_rad(self, row: Transitions, before: Transitions | None) -> np.ndarray:
        for name in ("true_angles", "angles"):
            if name in row.channels and np.isfinite(row.channels[name]).all():
                return row.channels[name][0]
        joints = len(self.body.joint_names)  # a state begins with their angles
        start_rad = row.state[0, :joints]
        end_rad = row.next_state[0, :joints]
        targets_rad = self._targets_rad(row, before)
        if targets_rad is None:
            return self._between(start_rad, end_rad)
        # A foot may rise and land within one step, so a straight line would hide the swing.
        servos = ServoModel(self._servos, self.config.timing.tick_s, start_rad[None])
        followed_rad = servos.follow(targets_rad[None])[0]
        return followed_rad + self._progress * (end_rad - followed_rad[-1])

    def _targets_rad(self, row: Transitions, before: Transitions | None) -> np.ndarray | None:
        if "targets" in row.channels:
            return row.channels["targets"][0]
        if self._actions is None or (before is None and row.step[0] > 0):
            return None
        previous = self._actions.standing[None] if before is None else before.action
        return self._actions.targets(previous, row.action)[0]

    @cached_property
    def _actions(self) -> ActionSet | None:
        """None if the logged actions cannot be made again, as after a change of the URDF."""
        meaning = self.header.meaning
        try:
            actions = build_actions(meaning.details.get("action set", FEET), self.config, self.body)
        except ConfigError:
            return None
        return actions if actions.names == meaning.action_names else None

    def _tilt_rad(self, row: Transitions) -> np.ndarray | float:
        if "tilt" in row.channels:
            return np.nan_to_num(row.channels["tilt"][0])
        if len(self._tilt_entries) < len(_TILT_ENTRIES):
            return 0.0
        entries = self._tilt_entries
        return self._between(row.state[0, entries], row.next_state[0, entries])

    def _between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return start + self._progress * (end - start)


class StepFollower:
    """Follows one robot's steps as they come, of which some may be missing."""

    def __init__(self, builder: PoseBuilder) -> None:
        self._builder = builder
        self.row: Transitions | None = None
        self.before: Transitions | None = None  # None after a reset or a gap
        self.ends = np.zeros((2, 3))
        self.is_new_episode = True

    def add(self, row: Transitions) -> None:
        latest = self.row
        self.is_new_episode = latest is None or latest.episode[0] != row.episode[0]
        is_next = latest is not None and latest.step[0] + 1 == row.step[0]
        self.before = latest if is_next and not self.is_new_episode else None
        self.row = row
        known = known_places(row)
        moves = displacements(row, self._builder.header)
        start = np.zeros(3) if self.is_new_episode else self.ends[1]
        if not np.isfinite(known).all():
            self.ends = np.array([start, PlanarPose.from_array(start).after(moves[0]).as_array()])
        elif self.before is None:
            self.ends = floor_path(known, moves)
        else:
            self.ends = np.array([start, known[0]])

    def poses(self) -> StepPoses:
        """Those of the latest step."""
        assert self.row is not None
        return self._builder.poses(self.row, self.before, self.ends)
