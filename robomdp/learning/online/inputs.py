"""The regression's inputs: state-action pairs as points, where near points have similar rewards."""

from dataclasses import dataclass

import numpy as np

from robomdp.learning.online.kinematic_features import KinematicFeatures
from robomdp.task.description import Description

# In making cells, the joint angles weigh at least this many times the rest of the state.
_POSE_PRIORITY = 15
# Where the legs are and where they go matter most, until the data shows otherwise.
_POSITION_WEIGHT = 0.3
_OTHER_WEIGHT = 0.03


@dataclass(frozen=True)
class InputPoints:
    """State-action pairs."""

    coordinates: np.ndarray  # [point, coordinate]: the state's entries, then the action's
    mirrored: np.ndarray | None  # the coordinates of their mirror images
    features: np.ndarray  # [point, feature]: the kinematic features, then the prior's reward

    @property
    def prior_reward(self) -> np.ndarray:
        return self.features[:, -1]

    @property
    def images(self) -> list[np.ndarray]:
        """The coordinates, followed by the mirrored ones if there are any."""
        return [self.coordinates] + ([] if self.mirrored is None else [self.mirrored])

    def __getitem__(self, rows: np.ndarray) -> "InputPoints":
        mirrored = None if self.mirrored is None else self.mirrored[rows]
        return InputPoints(self.coordinates[rows], mirrored, self.features[rows])


class InputSpace:
    """Gives coordinates to states and actions. An action's coordinates are its foot targets.

    Coordinates form groups that share a scale and a weight: the present joint angles, other state
    entries by unit, the feet's heights, and their horizontal positions. If each were scaled by
    itself, a joint that only trembles would count as much as one that swings. The joints of `limp`
    feet form groups of their own, or their loose motion would use up the cells.
    """

    def __init__(
        self, description: Description, symmetry: bool, limp: tuple[int, ...] = ()
    ) -> None:
        self.limp = limp
        self.kinematics = KinematicFeatures(description.kinematics, limp)
        self.mirror = description.mirror if symmetry and not limp else None
        offsets_m = self.kinematics.offsets_m
        self.actions = offsets_m.reshape(len(offsets_m), -1)  # [action, coordinate]
        self.mirrored_actions = self.actions
        if self.mirror:
            self.mirrored_actions = self.mirror.poses(offsets_m).reshape(self.actions.shape)
        self.state_size = len(description.entries)

        names = _group_names(description, self.kinematics.limp_joints)
        _, self.group = np.unique(names, return_inverse=True)  # [coordinate]
        self._pose_group = self.group[names.index("pose")]
        self.n_groups = int(self.group.max()) + 1
        is_position = np.isin(names, ["pose", "foot place", "foot height"])
        self.default_weights = np.ones(self.n_groups)
        self.default_weights[self.group] = np.where(is_position, _POSITION_WEIGHT, _OTHER_WEIGHT)

    def points(
        self, states: np.ndarray, actions: np.ndarray, prior_reward: np.ndarray
    ) -> InputPoints:
        mirrored = None
        if self.mirror:
            mirrored = np.hstack([self.mirror.states(states), self.mirrored_actions[actions]])
        features = np.column_stack([self.kinematics.features(states, actions), prior_reward])
        return InputPoints(np.hstack([states, self.actions[actions]]), mirrored, features)

    def group_variances(self, states: np.ndarray) -> np.ndarray:
        """The total variance of each group, or 1 where there is none."""
        variances = np.r_[states.var(axis=0, dtype=float), self.actions.var(axis=0)]
        totals = np.bincount(self.group, variances)
        return np.where(totals > 1e-12, totals, 1.0)

    def cell_scale(self, variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A length scale for each state entry, from the groups' weights in the regression.

        The pose dominates: a cell that mixed two poses would let a plan move feet at no cost.
        """
        groups = self.group[: self.state_size]
        others = np.setdiff1d(groups, self._pose_group)
        pose_weight = max(weights[self._pose_group], _POSE_PRIORITY * weights[others].sum())
        relative_weights = weights / pose_weight
        relative_weights[self._pose_group] = 1
        return np.sqrt(variances / relative_weights)[groups]


def _group_names(description: Description, limp_joints: np.ndarray) -> list[str]:
    """The name of each coordinate's group."""
    groups = [entry.unit or f"feature {entry.name}" for entry in description.entries]
    n_joints = len(description.kinematics.stand_rad)
    groups[:n_joints] = ["pose"] * n_joints
    state_names = description.meaning.state_names
    for joint in limp_joints:
        groups[joint] = "limp angle"
        velocity = state_names[joint].removesuffix("angle") + "velocity"
        if velocity in state_names:
            groups[state_names.index(velocity)] = "limp velocity"
    return groups + ["foot place", "foot place", "foot height"] * len(description.header.foot_names)


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """`[these, those]`, by one matrix product."""
    middle = those.mean(axis=0)  # far from the origin, the products below would lose digits
    these = these - middle
    those = those - middle
    squares = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    return np.maximum(squares, 0)


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Pick up to `count` distinct rows, each as far as can be from those picked before."""
    points = points - points.mean(axis=0)
    norms = (points**2).sum(axis=1)
    picked = [0]
    to_nearest = np.full(len(points), np.inf)  # squared distances to the picked rows
    while len(picked) < count:
        latest = picked[-1]
        to_nearest = np.minimum(to_nearest, norms + norms[latest] - 2 * points @ points[latest])
        if to_nearest.max() < 1e-9:
            break
        picked.append(int(to_nearest.argmax()))
    return np.array(picked)
