"""Simple shapes that enclose a body's links: a capsule for each leg link, a prism for the torso."""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np

from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.meshes import load_points
from robomdp.robots.body.parts import TORSO, rigid_parts
from robomdp.robots.body.transforms import transform_points
from robomdp.robots.body.urdf import Geometry, Urdf

_CUBE_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_SIDES = 16
_SIDE_ANGLES_RAD = np.arange(_SIDES) * 2 * np.pi / _SIDES
_CIRCLE = np.column_stack([np.cos(_SIDE_ANGLES_RAD), np.sin(_SIDE_ANGLES_RAD), np.zeros(_SIDES)])
_UP = np.array([0.0, 0.0, 1.0])
_BARE_LINK_RADIUS = 0.03  # of a link with no shape, as a fraction of its leg's length


@dataclass(frozen=True)
class BoundingShapes:
    """Each capsule is in the frame of its link, and the prism in the torso's frame."""

    capsule_ends_m: np.ndarray  # [joint, 3, end]
    capsule_radii_m: np.ndarray  # [joint]
    # A point p is inside the prism if `torso_normals @ p <= torso_offsets_m` for every face.
    torso_normals: np.ndarray  # [face, 3]
    torso_offsets_m: np.ndarray  # [face], of which the bottom is the last

    @property
    def torso_depth_m(self) -> float:
        """How far the torso's underside is below its origin."""
        return float(self.torso_offsets_m[-1])


def leg_lengths_m(body: Body) -> np.ndarray:
    """The length of each leg, along its links from the first joint to the foot."""
    return np.add.reduceat(np.linalg.norm(body.link_ends_m, axis=1), body.first_joints)


def bounding_shapes(body: Body) -> BoundingShapes:
    """Enclose each link's collision shapes, and also its visual shapes if those leave it bare."""
    parts = _RigidParts(body)
    bare_radii_m = _BARE_LINK_RADIUS * leg_lengths_m(body)[body.leg_of_joint]
    ends_m = []
    radii_m = []
    for joint, link_end_m in enumerate(body.link_ends_m):
        link_m = np.array([np.zeros(3), link_end_m])
        points_m = parts.points_m(joint, link_m)
        if _covers(points_m, link_m):
            capsule_m, radius_m = enclosing_capsule(points_m)
        else:
            capsule_m, radius_m = enclosing_capsule(np.vstack([points_m, link_m]))
            radius_m = max(radius_m, bare_radii_m[joint])
        ends_m.append(capsule_m.T)
        radii_m.append(radius_m)

    hips_m = body.hips_m
    torso_m = parts.points_m(TORSO, hips_m)
    if not _covers(torso_m, hips_m):
        torso_m = np.vstack([torso_m, hips_m])
    normals = np.vstack([_CIRCLE, _UP, -_UP])
    offsets_m = (normals @ torso_m.T).max(axis=1)
    return BoundingShapes(np.array(ends_m), np.array(radii_m), normals, offsets_m)


def enclosing_capsule(points_m: np.ndarray) -> tuple[np.ndarray, float]:
    """The `[end, 3]` and the radius of a capsule around the points, along their principal axis."""
    centred_m = points_m - points_m.mean(axis=0)
    _, axes = np.linalg.eigh(centred_m.T @ centred_m)  # in columns, and the longest is the last
    coordinates_m = axes.T @ points_m.T
    middle_m = (coordinates_m.min(axis=1) + coordinates_m.max(axis=1)) / 2
    across_m2 = ((coordinates_m[:2] - middle_m[:2, None]) ** 2).sum(axis=0)
    # The round ends reach this far along the axis, at each point's distance from it.
    cap_m = np.sqrt(across_m2.max() - across_m2)
    along_m = coordinates_m[2]
    ends_m = np.tile(middle_m, (2, 1))
    ends_m[:, 2] = (along_m + cap_m).min(), (along_m - cap_m).max()
    return ends_m @ axes.T, float(np.sqrt(across_m2.max()))


class _RigidParts:
    """The URDF's shapes, by the joint that turns them. Joints outside the legs count as fixed."""

    def __init__(self, body: Body) -> None:
        urdf = Urdf(body.urdf)
        self._mesh_points = cache(lambda name: load_points(urdf.mesh_path(name)))
        self._parts = rigid_parts(urdf, body)

    def points_m(self, part: int, joints_m: np.ndarray) -> np.ndarray:
        """`[point, 3]` on the part's surface. `joints_m` are points that the part connects."""
        points_m = self._surface_m(part, collides=True)
        if _covers(points_m, joints_m):
            return points_m
        return np.vstack([points_m, self._surface_m(part, collides=False)])

    def _surface_m(self, part: int, collides: bool) -> np.ndarray:
        surfaces_m = [
            transform_points(pose, self._outline_m(shape))
            for pose, shape in self._parts[part].shapes
            if shape.collides == collides
        ]
        return np.vstack([np.empty((0, 3)), *surfaces_m])

    def _outline_m(self, shape: Geometry) -> np.ndarray:
        """Points whose convex hull is the shape, or very nearly so if it is round."""
        if shape.kind == "mesh":
            return self._mesh_points(shape.mesh_name) * shape.size
        if shape.kind == "box":
            return _CUBE_CORNERS * shape.size
        radius_m = shape.size[0]
        half_length_m = 0 if shape.kind == "sphere" else shape.size[1] / 2
        end = _CIRCLE
        if shape.kind != "cylinder":
            end = np.vstack([np.roll(_CIRCLE, shift, axis=1) for shift in range(3)])
        return np.vstack([radius_m * end + side * half_length_m * _UP for side in (-1, 1)])


def _covers(points_m: np.ndarray, joints_m: np.ndarray) -> bool:
    """Whether shapes span half as much as their part. Often only a foot has a collision shape."""
    if not len(points_m):
        return False
    return bool(np.ptp(points_m, axis=0).max() >= np.ptp(joints_m, axis=0).max() / 2)
