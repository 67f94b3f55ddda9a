"""Limbs: the chains of joints that hang from the torso, and the foot at the end of each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from robomdp.onboarding.parts import Part
from robomdp.robots.body.transforms import cross_matrix, normalized, transform_points
from robomdp.robots.body.urdf import Joint

_FOOT_RADIUS_RATIO = 0.04  # a foot with no sphere gets this radius, over the last link's length
_GUESSED_LENGTH_RATIO = 1.6  # a last link with no shape gets this length, over the previous link's

# What showed where a foot is. "given" means the user.
FootEvidence = Literal["sphere", "shape", "mass", "guess", "given"]


@dataclass(frozen=True)
class Foot:
    """A sphere, in the frame of the limb's last part."""

    centre_m: np.ndarray
    radius_m: float
    evidence: FootEvidence


@dataclass(frozen=True)
class Limb:
    joints: tuple[Joint, ...]  # from the torso outward
    parts: tuple[Part, ...]  # the part that each joint turns
    foot: Foot

    @classmethod
    def from_chain(cls, joint: Joint, part: Part, foot_m: np.ndarray | None) -> Self:
        """The limb that starts with this joint and part. `foot_m` is its tip, if that is known."""
        joints = [joint]
        parts = [part]
        while part.children:
            ((joint, part),) = part.children
            joints.append(joint)
            parts.append(part)
        foot = _find_foot(joints, part) if foot_m is None else _foot_at_tip(foot_m, "given")
        return cls(tuple(joints), tuple(parts), foot)

    @property
    def hip_m(self) -> np.ndarray:
        """The position of the first joint in the torso's frame."""
        return self.joints[0].origin[:3, 3]

    @property
    def link_ends_m(self) -> list[np.ndarray]:
        """Where each part ends, in its own frame: at the next joint, or at the foot."""
        return [*(joint.origin[:3, 3] for joint in self.joints[1:]), self.foot.centre_m]

    @cached_property
    def lengths_m(self) -> np.ndarray:
        """The distance from each joint to the next joint, or to the foot."""
        return np.linalg.norm(self.link_ends_m, axis=1)

    @property
    def length_m(self) -> float:
        return self.lengths_m.sum()

    @property
    def limits_rad(self) -> np.ndarray:
        """`[2, joint]`: the lower and the upper limits."""
        return np.array([_range_rad(joint) for joint in self.joints]).T

    @property
    def neutral_rad(self) -> np.ndarray:
        """Zero for each joint, or the middle of its range if zero is near a limit or past it."""
        lower, upper = self.limits_rad
        middle = (lower + upper) / 2
        return np.where(np.abs(middle) < 0.35 * (upper - lower), 0, middle)

    def poses(self, angles_rad: np.ndarray) -> np.ndarray:
        """From `[..., joint]` to each part's pose `[..., joint, 4, 4]` in the torso's frame."""
        pose = np.eye(4)
        poses = []
        for index, joint in enumerate(self.joints):
            angle = angles_rad[..., index, None, None]
            k = np.pad(cross_matrix(joint.axis), (0, 1))
            rotation = np.eye(4) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k  # Rodrigues
            pose = pose @ joint.origin @ rotation
            poses.append(pose)
        return np.stack(poses, axis=-3)

    def foot_at(self, angles_rad: np.ndarray) -> np.ndarray:
        """The position of the foot in the torso's frame, in m."""
        return transform_points(self.poses(angles_rad)[-1], self.foot.centre_m)

    def axes_at(self, angles_rad: np.ndarray) -> np.ndarray:
        """`[joint, 3]`: the joints' axes in the torso's frame."""
        rotations = self.poses(angles_rad)[:, :3, :3]
        return np.einsum("jab,jb->ja", rotations, [joint.axis for joint in self.joints])

    def transformed(self, pose: np.ndarray) -> Self:
        """The same limb on a torso with a new frame. `pose` is the old frame's pose in the new."""
        hip, *others = self.joints
        return replace(self, joints=(replace(hip, origin=pose @ hip.origin), *others))


def has_real_limits(joint: Joint) -> bool:
    """No leg can turn a full circle without hitting itself, so such limits are placeholders."""
    lower, upper = joint.limits_rad
    return 0.01 < upper - lower < 6.2


def _range_rad(joint: Joint) -> tuple[float, float]:
    """The file's limits, or one full turn if they span nothing or more than that."""
    lower, upper = joint.limits_rad
    return (lower, upper) if 0.01 < upper - lower < 6.4 else (-np.pi, np.pi)


def torso_with_limbs(robot: Part, ignored: set[str]) -> Part:
    """The torso, with chains of joints as its children. All other joints are fixed."""

    def is_movable(joint: Joint) -> bool:
        return joint.kind in ("revolute", "continuous") and joint.name not in ignored

    tree = robot.with_only_joints(is_movable)
    chains, _ = _find_chains(tree)
    names = {joint.name for chain in chains for joint in chain}
    return tree.with_only_joints(lambda joint: joint.name in names)


def _find_chains(part: Part) -> tuple[list[list[Joint]], bool]:
    """The chains of joints below a part, and whether the tree branches into limbs there.

    If it branches, the chains are the limbs, each of two or more joints. A joint above a branch is
    a spine or a neck, and belongs to no limb. If it does not branch, only the longest chain is
    returned.
    """
    deeper_limbs = []
    own_chains = []
    for joint, child in part.children:
        chains, branches = _find_chains(child)
        if branches:
            deeper_limbs += chains
        else:
            own_chains.append([joint, *chains[0]])
    own_limbs = [chain for chain in own_chains if len(chain) > 1]
    if deeper_limbs or len(own_limbs) > 1:
        return deeper_limbs + own_limbs, True
    return [max(own_chains, key=len, default=[])], False


def _find_foot(joints: list[Joint], part: Part) -> Foot:
    """Find the end of the last part from its shapes and link origins, or else from its mass."""
    last_joint = joints[-1]

    def distance_from_axis(points_m: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.cross(points_m, last_joint.axis), axis=-1)

    collisions = [shape for shape in part.shapes if shape.collides]
    points_m = np.vstack([part.link_origins_m, *(shape.points_m for shape in collisions)])
    if distance_from_axis(points_m).max() < 0.5 * distance_from_axis(part.points_m).max():
        points_m = part.points_m  # only its visual shapes reach the end
    length_m = distance_from_axis(points_m).max()
    min_length_m = 0.15 * np.linalg.norm(last_joint.origin[:3, 3])
    if length_m > min_length_m:
        spheres = [shape for shape in collisions if shape.kind == "sphere"]
        for sphere in sorted(spheres, key=lambda shape: -distance_from_axis(shape.pose[:3, 3])):
            centre_m = sphere.pose[:3, 3]
            (radius_m,) = sphere.size
            if distance_from_axis(centre_m) + radius_m > 0.9 * length_m:
                return Foot(centre_m, radius_m, "sphere")
        farthest_m = points_m[distance_from_axis(points_m) > 0.94 * length_m]
        return _foot_at_tip(farthest_m.mean(axis=0), "shape")
    if distance_from_axis(part.inertial.centre_m) > min_length_m:
        return _foot_at_tip(2 * part.inertial.centre_m, "mass")
    return _foot_at_tip(_guess_tip_m(joints), "guess")


def _guess_tip_m(joints: list[Joint]) -> np.ndarray:
    """The links of one leg usually lie along the same coordinate axis of their own frames.

    Of that axis's two directions, take the one that continues the previous link or points down.
    """
    last_joint = joints[-1]
    previous_link_m = last_joint.origin[:3, 3]
    across_joint_m = previous_link_m * (1 - np.abs(last_joint.axis))
    axis = np.eye(3)[np.abs(across_joint_m).argmax()]
    _, _, up = np.linalg.multi_dot([np.eye(3), *(joint.origin[:3, :3] for joint in joints)])
    onward = normalized(previous_link_m) @ last_joint.origin[:3, :3]
    direction = axis * (np.sign(axis @ (onward - 0.9 * up)) or 1)
    return direction * _GUESSED_LENGTH_RATIO * np.linalg.norm(previous_link_m)


def _foot_at_tip(tip_m: np.ndarray, evidence: FootEvidence) -> Foot:
    """A sphere whose far side touches the tip."""
    radius_m = _FOOT_RADIUS_RATIO * float(np.linalg.norm(tip_m))
    return Foot(tip_m * (1 - _FOOT_RADIUS_RATIO), radius_m, evidence)
