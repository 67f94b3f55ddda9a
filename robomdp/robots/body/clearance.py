"""How far the legs are from each other and from the torso.

Distances are between shapes that enclose the links, so the links themselves are further apart.
"""

from typing import NamedTuple

import numpy as np

from robomdp.errors import DataError
from robomdp.robots.body.bounding_shapes import bounding_shapes, leg_lengths_m
from robomdp.robots.body.kinematics import Body

# This fraction of a leg's length is mounted in the torso, and is left to the joint limits.
_MOUNTED_FRACTION = 0.4
_ALONG_CAPSULE = np.linspace(0, 1, 7)  # the points of a capsule's axis that the torso must avoid
_POSES_AT_ONCE = 1024  # few enough for the processor's cache
_SAMPLED_POSES = 32
_TINY_M2 = 1e-18


class Gap(NamedTuple):
    """The narrowest place in some poses."""

    distance_m: float  # negative if the parts overlap
    leg: str
    other_leg: str | None  # None for the torso
    pose: int  # the index among the flattened poses

    @property
    def parts(self) -> str:
        """The two parts in words."""
        if self.other_leg is None:
            return f"leg {self.leg} and the torso"
        return f"legs {self.leg} and {self.other_leg}"


class Clearance:
    """Distances between the parts of one body. They do not depend on its standing pose."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self.shapes = bounding_shapes(body)
        self._pairs = self._link_pairs()
        self._outer_links, self._outer_fractions = self._outer_points()

    def smallest(self, angles_rad: np.ndarray) -> Gap:
        """The smallest clearance in any of `angles_rad[..., joint]`, such as logged true angles."""
        gap = self.narrower_than(np.inf, angles_rad)
        if gap is None:
            raise DataError("There are no finite angles to measure. Log the channel true_angles.")
        return gap

    def narrower_than(self, distance_m: float, angles_rad: np.ndarray) -> Gap | None:
        """As `smallest`, or None if it is not below `distance_m`, which is quicker to find out."""
        poses_rad = angles_rad.reshape(-1, len(self._body.joint_names))
        gap = None
        for first in range(0, len(poses_rad), _POSES_AT_ONCE):
            chunk_rad = poses_rad[first : first + _POSES_AT_ONCE]
            ends_m = self._body.link_points(chunk_rad, self.shapes.capsule_ends_m)
            for measure in (self._to_torso, self._between_legs):
                found = measure(ends_m, distance_m)
                if found:
                    gap = found._replace(pose=first + found.pose)
                    distance_m = gap.distance_m
        return gap

    def _between_legs(self, ends_m: np.ndarray, below_m: float) -> Gap | None:
        """The narrowest gap between two legs, if it is narrower than `below_m`."""
        first, second = self._pairs
        radii_m = self.shapes.capsule_radii_m[first] + self.shapes.capsule_radii_m[second]
        # Boxes around all that each link sweeps rule out most pairs.
        low_m = ends_m.min(axis=(2, 3))
        high_m = ends_m.max(axis=(2, 3))
        apart_m = np.maximum(low_m[first] - high_m[second], low_m[second] - high_m[first])
        is_near = np.linalg.norm(apart_m.clip(0), axis=1) - radii_m < below_m
        if not is_near.any():
            return None
        first = first[is_near]
        second = second[is_near]
        distances_m = segment_distances_m(ends_m[first], ends_m[second]) - radii_m[is_near, None]
        pair, pose = np.unravel_index(distances_m.argmin(), distances_m.shape)
        distance_m = float(distances_m[pair, pose])
        gap = Gap(distance_m, self._leg(first[pair]), self._leg(second[pair]), int(pose))
        return gap if distance_m < below_m else None

    def _to_torso(self, ends_m: np.ndarray, below_m: float) -> Gap | None:
        """The narrowest gap between a leg and the torso, if it is narrower than `below_m`."""
        shapes = self.shapes
        links = self._outer_links
        fractions = self._outer_fractions[:, None, None]
        points_m = ends_m[links, :, 0] * (1 - fractions) + ends_m[links, :, 1] * fractions
        offsets_m = shapes.torso_offsets_m + shapes.capsule_radii_m[links, None]  # [point, face]
        # A box around all that each point sweeps rules out most points.
        least_m = points_m.min(axis=2) @ shapes.torso_normals.clip(min=0).T
        least_m += points_m.max(axis=2) @ shapes.torso_normals.clip(max=0).T
        is_near = (least_m - offsets_m).max(axis=1) < below_m
        if not is_near.any():
            return None
        outside_m = shapes.torso_normals @ points_m[is_near] - offsets_m[is_near, :, None]
        distances_m = outside_m.max(axis=1)
        point, pose = np.unravel_index(distances_m.argmin(), distances_m.shape)
        leg = self._leg(links[is_near][point])
        gap = Gap(float(distances_m[point, pose]), leg, None, int(pose))
        return gap if gap.distance_m < below_m else None

    def _leg(self, link: int) -> str:
        return self._body.leg_names[self._body.leg_of_joint[link]]

    def _link_pairs(self) -> np.ndarray:
        """`[2, pair]`: the links of different legs, but for hips too close for capsules to fit."""
        body = self._body
        first, second = np.nonzero(body.leg_of_joint[:, None] < body.leg_of_joint)
        hips_m = body.hips_m[body.leg_of_joint]
        # How far a capsule reaches from its joint, in whichever direction the link points.
        nearer_end_m = np.linalg.norm(self.shapes.capsule_ends_m, axis=1).min(axis=1)
        bulk_m = nearer_end_m + self.shapes.capsule_radii_m
        spacing_m = np.linalg.norm(hips_m[first] - hips_m[second], axis=1)
        are_hips = np.isin(first, body.first_joints) & np.isin(second, body.first_joints)
        are_packed = are_hips & (spacing_m < bulk_m[first] + bulk_m[second])
        return np.array([first, second])[:, ~are_packed]

    def _outer_points(self) -> tuple[np.ndarray, np.ndarray]:
        """The points beyond the legs' mounts: each one's link, and its place along the capsule."""
        body = self._body
        lengths_m = np.linalg.norm(body.link_ends_m, axis=1)
        before_m = np.cumsum(lengths_m) - lengths_m
        from_hip_m = before_m - before_m[body.first_joints][body.leg_of_joint]
        ends_m = self.shapes.capsule_ends_m
        points_m = ends_m[..., :1] * (1 - _ALONG_CAPSULE) + ends_m[..., 1:] * _ALONG_CAPSULE
        directions = body.link_ends_m / np.maximum(lengths_m, 1e-9)[:, None]
        along_leg_m = from_hip_m[:, None] + np.einsum("jx,jxp->jp", directions, points_m)
        mounted_m = _MOUNTED_FRACTION * leg_lengths_m(body)[body.leg_of_joint, None]
        is_outer = (along_leg_m >= mounted_m) & ~self._mostly_overlaps_torso(points_m)
        links, points = np.nonzero(is_outer)
        return links, _ALONG_CAPSULE[points]

    def _mostly_overlaps_torso(self, points_m: np.ndarray) -> np.ndarray:
        """`[joint, point]`. Such an overlap comes of a loose shape, and not of the robot."""
        body = self._body
        shapes = self.shapes
        size = _SAMPLED_POSES, len(body.joint_names)
        lower_rad, upper_rad = np.clip([body.lower_rad, body.upper_rad], -np.pi, np.pi)
        poses_rad = np.random.default_rng(0).uniform(lower_rad, upper_rad, size)
        placed_m = np.moveaxis(body.link_points(poses_rad, points_m), 1, -1)
        outside_m = (placed_m @ shapes.torso_normals.T - shapes.torso_offsets_m).max(axis=-1)
        return (outside_m < shapes.capsule_radii_m[:, None, None]).mean(axis=-1) > 0.5


def segment_distances_m(first_m: np.ndarray, second_m: np.ndarray) -> np.ndarray:
    """The distances between line segments, from two `[pair, 3, end, pose]` to `[pair, pose]`."""
    u = first_m[:, :, 1] - first_m[:, :, 0]
    v = second_m[:, :, 1] - second_m[:, :, 0]
    w = first_m[:, :, 0] - second_m[:, :, 0]
    uu = _dot(u, u) + _TINY_M2
    vv = _dot(v, v) + _TINY_M2
    uv = _dot(u, v)
    uw = _dot(u, w)
    vw = _dot(v, w)
    # Minimize |w + s u - t v| on the unit square: for whole lines, then over t, then over s.
    s = ((uv * vw - vv * uw) / np.maximum(uu * vv - uv**2, _TINY_M2**2)).clip(0, 1)
    t = ((uv * s + vw) / vv).clip(0, 1)
    s = ((uv * t - uw) / uu).clip(0, 1)
    between = w + s[:, None] * u - t[:, None] * v
    return np.sqrt(_dot(between, between))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("axp,axp->ap", first, second)
