"""A body's looks, as triangle meshes in the frames of its rigid parts."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from robomdp.robots.body.meshes import load_triangles
from robomdp.robots.body.parts import RigidPart
from robomdp.robots.body.transforms import transform_points
from robomdp.robots.body.urdf import Geometry, Urdf

_GREY = (0.62, 0.66, 0.7)
_SIDES = 16
_HALF_CIRCLE_RAD = np.linspace(-np.pi / 2, np.pi / 2, 10)

Triangles = tuple[np.ndarray, np.ndarray]  # vertices [vertex, 3] and faces [face, 3]


class ColouredMesh(NamedTuple):
    vertices_m: np.ndarray
    faces: np.ndarray
    rgb: tuple[float, ...]  # from 0 to 1


class PartMeshes:
    """A part is drawn by its visual shapes or, if none can be read, by its collision shapes."""

    def __init__(self, urdf: Urdf) -> None:
        self._load = cache(lambda name: load_triangles(urdf.mesh_path(name)))
        self.unreadable: set[str] = set()  # the names of mesh files

    def of(self, part: RigidPart) -> list[ColouredMesh]:
        """One mesh for each colour."""
        return list(self._merged(part, collides=False)) or list(self._merged(part, collides=True))

    def _merged(self, part: RigidPart, collides: bool) -> Iterator[ColouredMesh]:
        by_colour: dict[tuple[float, ...], list[Triangles]] = defaultdict(list)
        for pose, shape in part.shapes:
            if shape.collides == collides:
                vertices_m, faces = self._triangles(shape)
                if len(faces):
                    rgb = tuple(np.clip((shape.rgba or _GREY)[:3], 0, 1).tolist())
                    by_colour[rgb].append((transform_points(pose, vertices_m), faces))
        for rgb, meshes in by_colour.items():
            offsets = np.cumsum([0, *(len(vertices_m) for vertices_m, _ in meshes)])
            faces = np.vstack(
                [mesh[1] + offset for mesh, offset in zip(meshes, offsets, strict=False)]
            )
            yield ColouredMesh(np.nan_to_num(np.vstack([mesh[0] for mesh in meshes])), faces, rgb)

    def _triangles(self, shape: Geometry) -> Triangles:
        if shape.kind != "mesh":
            return solid(shape.kind, shape.size)
        vertices, faces = self._load(shape.mesh_name)
        if not len(faces):
            self.unreadable.add(shape.mesh_name)
        return vertices * shape.size, faces


def solid(kind: str, size: tuple[float, ...]) -> Triangles:
    """One of URDF's simple shapes. Made here, since importing trimesh would delay the page."""
    if kind == "box":
        corner = np.sqrt(0.5)
        vertices, faces = _revolved(np.array([0, corner, corner, 0]), np.repeat([-0.5, 0.5], 2), 4)
        return vertices * size, faces
    radius_m = size[0]
    half_length_m = 0 if kind == "sphere" else size[1] / 2
    if kind == "cylinder":
        heights_m = np.repeat([-half_length_m, half_length_m], 2)
        return _revolved(np.array([0, radius_m, radius_m, 0]), heights_m, _SIDES)
    heights_m = radius_m * np.sin(_HALF_CIRCLE_RAD) + half_length_m * np.sign(_HALF_CIRCLE_RAD)
    return _revolved(radius_m * np.cos(_HALF_CIRCLE_RAD), heights_m, _SIDES)


def _revolved(radii: np.ndarray, heights: np.ndarray, sides: int) -> Triangles:
    """An outline, from the bottom up, turned about the z axis."""
    angles_rad = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    x = np.outer(radii, np.cos(angles_rad))
    y = np.outer(radii, np.sin(angles_rad))
    return surface(np.stack(np.broadcast_arrays(x, y, heights[:, None]), axis=-1))


def ribbons(starts_m: np.ndarray, ends_m: np.ndarray, width_m: float) -> Triangles:
    """Flat strips between `[line, 3]` points. Without a GPU they draw far faster than lines do."""
    across = np.cross((0, 0, 1), ends_m - starts_m)
    across *= width_m / 2 / np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-9)
    corners_m = np.stack(
        [starts_m - across, ends_m - across, ends_m + across, starts_m + across], 1
    )
    faces = 4 * np.arange(len(corners_m))[:, None] + np.array([0, 1, 2, 0, 2, 3])
    return corners_m.reshape(-1, 3).astype(np.float32), faces.reshape(-1, 3).astype(np.uint32)


def surface(points: np.ndarray) -> Triangles:
    """Two triangles for each square of `points[row, column, 3]`."""
    rows, columns, _ = points.shape
    corners = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    faces = corners + np.array([0, 1, columns + 1, 0, columns + 1, columns])
    return points.reshape(-1, 3), faces.reshape(-1, 3)
