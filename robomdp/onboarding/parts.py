"""A robot as a tree of rigid parts. A part is one link, or several links that move as one."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from robomdp.robots.body.transforms import transform_points
from robomdp.robots.body.urdf import Geometry, Inertial, Joint

_UNIT_CUBE_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Shape(Geometry):
    """A geometry in metres, with its mesh loaded. Capsules are treated as cylinders."""

    mesh: Path | None = None
    vertices: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # before scaling

    @property
    def points_m(self) -> np.ndarray:
        """`[point, 3]`: points on its surface that show how far it extends."""
        if self.kind == "box":
            points = _UNIT_CUBE_CORNERS * self.size
        elif self.kind == "cylinder":
            radius, length = self.size
            side = 2**0.5 * radius  # of the square inscribed in its cross-section
            points = _UNIT_CUBE_CORNERS * (side, side, length)
        elif self.kind == "sphere":
            (radius,) = self.size
            points = np.vstack([np.eye(3), -np.eye(3)]) * radius
        else:
            points = self.vertices * self.size
        return transform_points(self.pose, points)


@dataclass(frozen=True)
class Part:
    """Links that move as one. Everything is expressed in the frame of the first link."""

    name: str
    shapes: tuple[Shape, ...]
    inertials: tuple[Inertial, ...]
    link_origins_m: np.ndarray  # [link, 3]
    children: tuple[tuple[Joint, Self], ...] = ()

    @property
    def points_m(self) -> np.ndarray:
        """`[point, 3]`: the origins of its links and joints, and the points of its shapes."""
        joints_m = [joint.origin[:3, 3] for joint, _ in self.children]
        shapes_m = [shape.points_m for shape in self.shapes]
        return np.vstack([self.link_origins_m, *joints_m, *shapes_m])

    @property
    def inertial(self) -> Inertial:
        """All of its inertials combined, by the parallel axis theorem."""
        mass_kg = sum(link.mass_kg for link in self.inertials)
        centre_m = np.zeros(3)
        for link in self.inertials:
            centre_m += link.mass_kg / mass_kg * link.centre_m
        inertia = np.zeros((3, 3))
        for link in self.inertials:
            offset = link.centre_m - centre_m
            shift = offset @ offset * np.eye(3) - np.outer(offset, offset)
            inertia += link.inertia_kg_m2 + link.mass_kg * shift
        return Inertial(mass_kg, centre_m, inertia)

    def joints(self) -> Iterator[Joint]:
        """Every joint below this part, depth first."""
        for joint, child in self.children:
            yield joint
            yield from child.joints()

    def transformed(self, pose: np.ndarray) -> Self:
        """The same part, expressed in another frame. `pose` is its own frame's pose in that one."""
        rotation = pose[:3, :3]
        inertials = tuple(
            Inertial(
                link.mass_kg,
                transform_points(pose, link.centre_m),
                rotation @ link.inertia_kg_m2 @ rotation.T,
            )
            for link in self.inertials
        )
        children = tuple(
            (replace(joint, origin=pose @ joint.origin), child) for joint, child in self.children
        )
        return replace(
            self,
            shapes=tuple(replace(shape, pose=pose @ shape.pose) for shape in self.shapes),
            inertials=inertials,
            link_origins_m=transform_points(pose, self.link_origins_m),
            children=children,
        )

    def with_only_joints(self, keep: Callable[[Joint], bool]) -> Self:
        """The tree with every other joint fixed at zero, and the parts that it joins merged."""
        pieces = [self]
        children = []
        for joint, child in self.children:
            reduced = child.with_only_joints(keep)
            if keep(joint):
                children.append((joint, reduced))
            else:
                piece = reduced.transformed(joint.origin)
                pieces.append(piece)
                children += piece.children
        return replace(
            self,
            shapes=tuple(shape for piece in pieces for shape in piece.shapes),
            inertials=tuple(inertial for piece in pieces for inertial in piece.inertials),
            link_origins_m=np.vstack([piece.link_origins_m for piece in pieces]),
            children=tuple(children),
        )
