"""The chains of joints that hang from a torso, and where each one ends."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from robomdp.onboarding.parts import Part, moved, unit
from robomdp.robots.body.transforms import cross_matrix
from robomdp.robots.body.urdf import Joint

_BALL_SHARE = 0.04  # of the last link's length, as the radius of a foot that has none
_GUESSED_SHARE = 1.6  # of the link before it, as the length of a last link that shows none


@dataclass(frozen=True)
class Foot:
    """A ball, in the frame of the last part."""

    centre_m: np.ndarray
    radius_m: float
    source: str  # ball, shape, mass, guess or given


@dataclass(frozen=True)
class Limb:
    joints: tuple[Joint, ...]  # from the torso outward
    parts: tuple[Part, ...]
    foot: Foot

    @classmethod
    def of(cls, joint: Joint, part: Part, foot_m: np.ndarray | None) -> Self:
        joints, parts = [joint], [part]
        while parts[-1].children:
            ((joint, part),) = parts[-1].children
            joints.append(joint)
            parts.append(part)
        foot = _find_foot(joints, part) if foot_m is None else _ball(foot_m, "given")
        return cls(tuple(joints), tuple(parts), foot)

    @property
    def hip_m(self) -> np.ndarray:
        return self.joints[0].origin[:3, 3]

    @cached_property
    def lengths_m(self) -> np.ndarray:
        """From each joint to the next, or to the foot."""
        ends_m = [*(joint.origin[:3, 3] for joint in self.joints[1:]), self.foot.centre_m]
        return np.linalg.norm(ends_m, axis=1)

    @property
    def limits_rad(self) -> np.ndarray:
        """`[2, joint]`"""
        return np.array([_range_rad(joint) for joint in self.joints]).T

    @property
    def neutral_rad(self) -> np.ndarray:
        """Zero, unless that is near a limit or past it: then the middle of the range."""
        lower, upper = self.limits_rad
        middle = (lower + upper) / 2
        return np.where(np.abs(middle) < 0.35 * (upper - lower), 0, middle)

    def poses(self, angles_rad: np.ndarray) -> np.ndarray:
        """From `[..., joint]` to each part's `[..., joint, 4, 4]` in the torso's frame."""
        pose, poses = np.eye(4), []
        for joint, angle in zip(self.joints, np.moveaxis(angles_rad, -1, 0), strict=True):
            k, angle = np.pad(cross_matrix(joint.axis), (0, 1)), angle[..., None, None]
            pose = (
                pose @ joint.origin @ (np.eye(4) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k)
            )
            poses.append(pose)
        return np.stack(poses, axis=-3)

    def foot_at(self, angles_rad: np.ndarray) -> np.ndarray:
        return moved(self.poses(angles_rad)[-1], self.foot.centre_m)

    def axes_at(self, angles_rad: np.ndarray) -> np.ndarray:
        turns = self.poses(angles_rad)[:, :3, :3]
        return np.einsum("jab,jb->ja", turns, [joint.axis for joint in self.joints])

    def placed(self, pose: np.ndarray) -> Self:
        hip = replace(self.joints[0], origin=pose @ self.joints[0].origin)
        return replace(self, joints=(hip, *self.joints[1:]))


def has_limits(joint: Joint) -> bool:
    """No leg can turn a full circle without hitting itself."""
    lower, upper = joint.limits_rad
    return 0.01 < upper - lower < 6.2


def _range_rad(joint: Joint) -> tuple[float, float]:
    """Where the file has only a placeholder, a joint may go once around."""
    lower, upper = joint.limits_rad
    return (lower, upper) if 0.01 < upper - lower < 6.4 else (-np.pi, np.pi)


def turns(joint: Joint) -> bool:
    return joint.kind in ("revolute", "continuous")


def split(robot: Part, ignored: set[str]) -> Part:
    """The torso, with chains of two or more joints as its children. All else is welded."""
    tree = robot.welded(lambda joint: turns(joint) and joint.name not in ignored)
    names = {joint.name for chain in _chains(tree)[0] for joint in chain}
    return tree.welded(lambda joint: joint.name in names)


def _chains(part: Part) -> tuple[list[list[Joint]], bool]:
    """The limbs below a part, or else its longest chain, and whether limbs branch off down there.

    A joint above such a branching is a spine or a neck, and belongs to no limb.
    """
    limbs, own = [], []
    for joint, child in part.children:
        chains, branches = _chains(child)
        if branches:
            limbs += chains
        else:
            own.append([joint, *chains[0]])
    long = [chain for chain in own if len(chain) > 1]
    if limbs or len(long) > 1:
        return limbs + long, True
    return [max(own, key=len, default=[])], False


def _find_foot(joints: list[Joint], part: Part) -> Foot:
    """The end of the last part, as told by its shapes and frames, or else by its mass."""
    axis, before_m = joints[-1].axis, joints[-1].origin[:3, 3]

    def radius(points_m: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.cross(points_m, axis), axis=-1)

    solids = [shape for shape in part.shapes if shape.collides]
    points_m = np.vstack([part.frames_m, *(shape.points_m for shape in solids)])
    if radius(points_m).max() < 0.5 * radius(part.points_m).max():  # only its looks go that far
        points_m = part.points_m
    length_m, least_m = radius(points_m).max(), 0.15 * np.linalg.norm(before_m)
    if length_m > least_m:
        for ball in sorted(solids, key=lambda shape: -radius(shape.pose[:3, 3])):
            centre_m = ball.pose[:3, 3]
            if ball.kind == "sphere" and radius(centre_m) + ball.size[0] > 0.9 * length_m:
                return Foot(centre_m, ball.size[0], "ball")
        return _ball(points_m[radius(points_m) > 0.94 * length_m].mean(axis=0), "shape")
    if radius(part.lump.centre_m) > least_m:
        return _ball(2 * part.lump.centre_m, "mass")
    # Links of one leg tend to lie along the same axis of their own frames: onward, or downward.
    along = np.eye(3)[np.abs(before_m * (1 - np.abs(axis))).argmax()]
    to_torso = np.linalg.multi_dot([np.eye(3), *(joint.origin[:3, :3] for joint in joints)])
    onward = unit(before_m) @ joints[-1].origin[:3, :3] - 0.9 * to_torso[2]
    direction = along * (np.sign(along @ onward) or 1)
    return _ball(direction * _GUESSED_SHARE * np.linalg.norm(before_m), "guess")


def _ball(tip_m: np.ndarray, source: str) -> Foot:
    return Foot(tip_m * (1 - _BALL_SHARE), _BALL_SHARE * float(np.linalg.norm(tip_m)), source)
