"""A legged body and its kinematics. Positions are in the torso's frame: x forward, y left, z up."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from robomdp.config.schema import BodyConfig, LegConfig
from robomdp.errors import ConfigError
from robomdp.robots.body.transforms import cross_matrix
from robomdp.robots.body.urdf import Joint, Urdf

_NEWTON_STEPS = 30
_QUICK_NEWTON_STEPS = 12
_QUICK_TOLERANCE_M = 2e-5
_DAMPING_M2 = 1e-6  # keeps the step finite when a leg is fully stretched


class Body:
    """Joints are numbered leg by leg, from the torso outward."""

    def __init__(self, config: BodyConfig) -> None:
        tree = Urdf(config.urdf)
        legs = [_movable_chain(name, leg, tree) for name, leg in config.legs.items()]
        joints = [joint for chain, _ in legs for joint in chain]
        self.urdf = config.urdf
        self.leg_names = tuple(config.legs)
        self.joint_names = tuple(joint.name for joint in joints)
        if len(set(self.joint_names)) < len(joints):
            raise ConfigError("body.legs: two legs share a joint. Give each leg its own last link.")
        self.leg_of_joint = np.repeat(np.arange(len(legs)), [len(chain) for chain, _ in legs])
        self.first_joints = np.searchsorted(self.leg_of_joint, range(len(legs)))
        self.last_joints = np.append(self.first_joints[1:], len(joints)) - 1
        self._depth = np.arange(len(joints)) - self.first_joints[self.leg_of_joint]  # in its leg
        self.lower_rad, self.upper_rad = np.array([joint.limits_rad for joint in joints]).T
        self.stand_rad = np.concatenate([leg.stand_rad for leg in config.legs.values()])
        for joint, angle in zip(joints, self.stand_rad, strict=True):
            if not joint.limits_rad[0] <= angle <= joint.limits_rad[1]:
                raise ConfigError(
                    f"body.legs: stand_rad puts {joint.name} at {angle}. Keep it within its "
                    f"limits, {joint.limits_rad[0]} to {joint.limits_rad[1]}."
                )
        # `[leg, 3]`: the axes along which a foot can be steered. Two joints cannot steer it in y.
        self.steered = np.array([(True, len(chain) > 2, True) for chain, _ in legs])
        # `[joint, 3]`: the next joint or the foot, in the frame of the link that a joint turns.
        self.link_ends_m = np.vstack(
            [[*(joint.origin[:3, 3] for joint in chain[1:]), tip] for chain, tip in legs]
        )
        self._prepare_levels(legs)
        self.hips_m = np.array([chain[0].origin[:3, 3] for chain, _ in legs])
        self.stand_feet_m = self.feet(self.stand_rad)

    def _prepare_levels(self, legs: list[tuple[list[Joint], np.ndarray]]) -> None:
        """Stack the legs' joints by depth, so that one product turns a joint of every leg.

        By Rodrigues' formula a joint maps p to t + (A + B sin q + C cos q) p. Short legs are
        padded with the identity.
        """
        shape = (max(len(chain) for chain, _ in legs), len(legs))
        self._joint_at = np.zeros(shape, int)
        self._translations = np.zeros((*shape, 3, 1))
        self._rodrigues_matrices = np.tile(np.eye(9, 3), (*shape, 1, 1))
        for leg, (chain, _) in enumerate(legs):
            for level, joint in enumerate(chain):
                rotation = joint.origin[:3, :3]
                cross = cross_matrix(joint.axis)
                b = rotation @ cross
                c = -rotation @ cross @ cross
                a = rotation - c
                self._joint_at[level, leg] = self.joint_names.index(joint.name)
                self._translations[level, leg, :, 0] = joint.origin[:3, 3]
                self._rodrigues_matrices[level, leg] = np.vstack([a, b, c])
        tips_m = np.array([tip for _, tip in legs])
        self._tip_terms = self._rodrigues_terms(-1, tips_m[..., None])

    def _rodrigues_terms(self, level: int, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """t + A p, B p and C p, for `points[leg, 3, pose]`."""
        abc = self._rodrigues_matrices[level] @ points
        return self._translations[level] + abc[:, :3], abc[:, 3:6], abc[:, 6:]

    def standing_at(self, stand_rad: np.ndarray) -> Self:
        """The same body with another standing pose."""
        body = copy.copy(self)
        body.stand_rad = stand_rad
        body.stand_feet_m = self.feet(stand_rad)
        return body

    def clamp(self, angles_rad: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(angles_rad, self.lower_rad), self.upper_rad)

    def to_limits_rad(self, angles_rad: np.ndarray) -> np.ndarray:
        """`[joint]`: how near each joint comes to a limit in `angles_rad[..., joint]`."""
        poses_rad = angles_rad.reshape(-1, len(self.joint_names))
        return np.minimum(poses_rad - self.lower_rad, self.upper_rad - poses_rad).min(axis=0)

    def feet(self, angles_rad: np.ndarray) -> np.ndarray:
        """Forward kinematics: from `[..., joint]` to `[..., leg, 3]` in m.

        The targets of finite actions follow from this, and pybullet amplifies a change in their
        last bit. So another order of operations would change the trajectory of every seed.
        """
        by_joint = angles_rad.reshape(-1, len(self.joint_names)).T
        angles = by_joint.take(self._joint_at, axis=0)[:, :, None]  # [level, leg, 1, pose]
        sines = np.sin(angles).astype(float, copy=False)
        cosines = np.cos(angles).astype(float, copy=False)
        constant, along_sine, along_cosine = self._tip_terms
        for level in reversed(range(len(angles))):
            points = sines[level] * along_sine
            points += constant
            points += cosines[level] * along_cosine
            if level:
                constant, along_sine, along_cosine = self._rodrigues_terms(level - 1, points)
        return points.transpose(2, 0, 1).reshape(*angles_rad.shape[:-1], -1, 3)

    def link_points(self, angles_rad: np.ndarray, points_m: np.ndarray) -> np.ndarray:
        """Where points on the links are, as `[joint, 3, point, pose]` in m.

        Args:
            angles_rad: `[pose, joint]`.
            points_m: `[joint, 3, point]`, in the frame of the link that each joint turns.
        """
        levels, legs = self._joint_at.shape
        angles = angles_rad.T[self._joint_at][:, :, None, None]  # [level, leg, 1, 1, pose]
        outer_m = np.empty((legs, 3, 0, len(angles_rad)))
        for level in reversed(range(levels)):
            own_m = points_m[self._joint_at[level], ..., None].repeat(len(angles_rad), axis=-1)
            outer_m = np.concatenate([own_m, outer_m], axis=2)
            terms = self._rodrigues_terms(level, outer_m.reshape(legs, 3, -1))
            constant, along_sine, along_cosine = (term.reshape(outer_m.shape) for term in terms)
            outer_m = constant + np.sin(angles[level]) * along_sine
            outer_m += np.cos(angles[level]) * along_cosine
        by_level_m = outer_m.reshape(legs, 3, levels, -1, len(angles_rad))
        return by_level_m[self.leg_of_joint, :, self._depth]

    def jacobian(self, angles_rad: np.ndarray) -> np.ndarray:
        """How each joint moves its own foot: from `[..., joint]` to `[..., joint, 3]` in m/rad."""
        depth = self._depth
        deltas = 1e-5 * (depth == np.arange(depth.max() + 1)[:, None])  # one joint of every leg
        angles = angles_rad[..., None, :]
        slopes = (self.feet(angles + deltas) - self.feet(angles - deltas)) / 2e-5
        return slopes[..., depth, self.leg_of_joint, :]

    def reach(self, feet_m: np.ndarray, start_rad: np.ndarray | None = None) -> np.ndarray:
        """Inverse kinematics: the angles within limits that come nearest to `[..., leg, 3]`.

        Damped least squares starts from standing, or `start_rad`, so knees stay bent the same way.
        """
        start_rad = self.stand_rad if start_rad is None else start_rad
        angles = np.broadcast_to(start_rad, (*feet_m.shape[:-2], len(self.stand_rad)))
        for _ in range(_NEWTON_STEPS):
            error_m = (feet_m - self.feet(angles)) * self.steered
            if np.abs(error_m).max() < 1e-7:
                break
            slopes = self.jacobian(angles) * self.steered[self.leg_of_joint]
            gram = np.add.reduceat(
                slopes[..., None] * slopes[..., None, :], self.first_joints, axis=-3
            )
            multipliers = np.linalg.solve(gram + _DAMPING_M2 * np.eye(3), error_m[..., None])[
                ..., 0
            ]
            step = (slopes * multipliers[..., self.leg_of_joint, :]).sum(axis=-1)
            angles = self.clamp(angles + step.clip(-0.3, 0.3))
        return angles

    def reach_quickly(self, feet_m: np.ndarray) -> np.ndarray:
        """As `reach`, to 0.02 mm, and several times as fast on hundreds of poses.

        `reach` cannot work this way, since the trajectory of every seed depends on its rounding.
        """
        legs = len(self.leg_names)
        goals_m = np.ascontiguousarray(feet_m.reshape(-1, legs, 3).transpose(1, 2, 0), np.float32)
        steered = self.steered[..., None].astype(np.float32)
        lower, upper, stand = (
            values[self._joint_at][..., None].astype(np.float32)
            for values in (self.lower_rad, self.upper_rad, self.stand_rad)
        )
        angles = stand.repeat(goals_m.shape[-1], axis=-1)  # [level, leg, pose]
        for _ in range(_QUICK_NEWTON_STEPS):
            reached_m, slopes = self._feet_and_slopes(angles)
            error_m = (goals_m - reached_m) * steered
            if np.abs(error_m).max() < _QUICK_TOLERANCE_M:
                break
            slopes *= steered[:, :, None]
            gram = np.einsum("lxjp,lyjp->xylp", slopes, slopes)
            gram[range(3), range(3)] += _DAMPING_M2
            multipliers = _solve_symmetric(gram, error_m.swapaxes(0, 1))
            step = np.einsum("lxjp,xlp->jlp", slopes, multipliers)
            angles = (angles + step.clip(-0.3, 0.3)).clip(lower, upper)
        by_joint = angles[self._depth, self.leg_of_joint]
        return by_joint.T.reshape(*feet_m.shape[:-2], -1).astype(float)

    def _feet_and_slopes(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From `[level, leg, pose]` to feet `[leg, 3, pose]` and slopes `[leg, 3, level, pose]`."""
        sines = np.sin(angles)[:, :, None, None]
        cosines = np.cos(angles)[:, :, None, None]
        # Each level turns the foot, which comes first, and the slopes of the levels beyond it.
        vectors = self.link_ends_m[self.last_joints, :, None, None].astype(angles.dtype)
        for level in reversed(range(len(angles))):
            matrices = self._rodrigues_matrices[level].astype(angles.dtype)
            abc = matrices @ vectors.reshape(len(vectors), 3, -1)
            a, b, c = abc.reshape(len(vectors), 3, *vectors.shape[1:]).swapaxes(0, 1)
            turned = a + sines[level] * b + cosines[level] * c
            turned[:, :, 0] += self._translations[level]
            slope = cosines[level] * b[:, :, :1] - sines[level] * c[:, :, :1]
            vectors = np.concatenate([turned[:, :, :1], slope, turned[:, :, 1:]], axis=2)
        return vectors[:, :, 0], vectors[:, :, 1:]


def _solve_symmetric(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve positive definite `[3, 3, ...]` for `[3, ...]`. NumPy's solver is slow at this size."""
    (a, b, c), (_, d, e), (_, _, f) = matrices
    x, y, z = right
    b_a = b / a
    c_a = c / a
    d = d - b_a * b
    e = e - b_a * c
    y = y - b_a * x
    e_d = e / d
    z = (z - c_a * x - e_d * y) / (f - c_a * c - e_d * e)
    y = y / d - e_d * z
    return np.array([x / a - b_a * y - c_a * z, y, z])


def _movable_chain(name: str, leg: LegConfig, tree: Urdf) -> tuple[list[Joint], np.ndarray]:
    """A leg's turning joints with fixed ones folded in, and its foot in the last one's frame."""
    joints = []
    offset = np.eye(4)
    for joint in tree.chain(leg.link):
        offset = offset @ joint.origin
        if joint.kind in ("revolute", "continuous"):
            joints.append(replace(joint, origin=offset))
            offset = np.eye(4)
        elif joint.kind != "fixed":
            raise ConfigError(f"Joint {joint.name} is {joint.kind}. Make it revolute or fixed.")
    if not joints or len(joints) != len(leg.stand_rad):
        raise ConfigError(
            f"body.legs.{name} has {len(joints)} joints and {len(leg.stand_rad)} angles in "
            "stand_rad. Name the leg's last link, and give one angle for each joint."
        )
    return joints, (offset @ [*leg.foot_m, 1])[:3]
