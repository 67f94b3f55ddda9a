"""States and actions as points in one space, where nearness means similar outcomes."""

from dataclasses import dataclass

import numpy as np

from robomdp.learning.online.kinematic_features import Footwork
from robomdp.task.description import Description

_POSE_FIRST = 15  # how many times the rest of the state the pose weighs, at least, in making cells


@dataclass(frozen=True)
class Points:
    """State-action pairs."""

    coordinates: np.ndarray  # [point, coordinate]: the state's entries, then the action's
    mirrored: np.ndarray | None
    clues: np.ndarray  # [point, clue]: what footwork says of the step, and last a prior model

    @property
    def expected(self) -> np.ndarray:
        return self.clues[:, -1]

    @property
    def sides(self) -> list[np.ndarray]:
        return [self.coordinates] + ([] if self.mirrored is None else [self.mirrored])

    def __getitem__(self, rows: np.ndarray) -> "Points":
        mirrored = None if self.mirrored is None else self.mirrored[rows]
        return Points(self.coordinates[rows], mirrored, self.clues[rows])


class Space:
    """An action's coordinates are where it sends the feet.

    Coordinates come in kinds that share a scale and a weight: the present joint angles, other
    state entries by unit, the feet's heights, and their places over the floor. Scaled one by one,
    a joint that only ever trembles would count as much as one that swings. The joints of `limp`
    feet are kinds of their own, or their flopping would use up the cells.
    """

    def __init__(
        self, description: Description, symmetry: bool, limp: tuple[int, ...] = ()
    ) -> None:
        feet = len(description.header.foot_names)
        self.limp, self.footwork = limp, Footwork(description.kinematics, limp)
        poses_m = self.footwork.offsets_m
        self.mirror = description.mirror if symmetry and not limp else None
        self.actions = poses_m.reshape(len(poses_m), -1)  # [action, coordinate]
        self.mirrored_actions = self.actions
        if self.mirror:
            self.mirrored_actions = self.mirror.poses(poses_m).reshape(self.actions.shape)
        self.state_size = len(description.entries)
        kinds = [entry.unit or f"feature {entry.name}" for entry in description.entries]
        joints = len(description.kinematics.stand_rad)
        kinds[:joints] = ["pose"] * joints
        names = description.meaning.state_names
        for joint in self.footwork.limp_joints:
            kinds[joint] = "limp angle"
            if (velocity := names[joint].removesuffix("angle") + "velocity") in names:
                kinds[names.index(velocity)] = "limp velocity"
        kinds += ["foot place", "foot place", "foot height"] * feet
        self.kind = np.unique(kinds, return_inverse=True)[1]  # [coordinate]
        self._pose = self.kind[kinds.index("pose")]
        self.n_kinds = int(self.kind.max()) + 1
        # Where the legs are and where they go decide the most, until the data says otherwise.
        is_place = np.isin(kinds, ["pose", "foot place", "foot height"])
        self.usual_weights = np.ones(self.n_kinds)
        self.usual_weights[self.kind] = np.where(is_place, 0.3, 0.03)

    def points(self, states: np.ndarray, actions: np.ndarray, expected: np.ndarray) -> Points:
        mirrored = None
        if self.mirror:
            mirrored = np.hstack([self.mirror.states(states), self.mirrored_actions[actions]])
        clues = np.column_stack([self.footwork.clues(states, actions), expected])
        return Points(np.hstack([states, self.actions[actions]]), mirrored, clues)

    def spreads(self, states: np.ndarray) -> np.ndarray:
        """The total variance of each kind, or 1 where there is none."""
        variances = np.r_[states.var(axis=0, dtype=float), self.actions.var(axis=0)]
        totals = np.bincount(self.kind, variances)
        return np.where(totals > 1e-12, totals, 1.0)

    def cell_scale(self, spreads: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A length for each state entry, from the weights that the kinds have for the reward.

        The pose comes first: a cell that mixed two would let a plan move feet at no cost.
        """
        kinds = self.kind[: self.state_size]
        pose, others = self._pose, np.setdiff1d(kinds, self._pose)
        shares = weights / max(weights[pose], _POSE_FIRST * weights[others].sum())
        shares[pose] = 1
        return np.sqrt(spreads / shares)[kinds]


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    middle = those.mean(axis=0)  # far from the origin, the products below would lose digits
    these, those = these - middle, those - middle
    squares = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    return np.maximum(squares, 0)


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Pick up to `count` distinct rows, each as far as can be from those picked before."""
    points = points - points.mean(axis=0)
    norms = (points**2).sum(axis=1)
    picked, gaps = [0], np.full(len(points), np.inf)
    while len(picked) < count:
        gaps = np.minimum(gaps, norms + norms[picked[-1]] - 2 * points @ points[picked[-1]])
        if gaps.max() < 1e-9:
            break
        picked.append(int(gaps.argmax()))
    return np.array(picked)
