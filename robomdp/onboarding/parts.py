"""A robot as a tree of rigid parts."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from robomdp.robots.body.urdf import Joint

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))  # of a unit cube


@dataclass(frozen=True)
class Shape:
    kind: str  # box, cylinder, sphere or mesh
    size: tuple[float, ...]  # its sides, its radius and length, its radius, or its scale
    pose: np.ndarray  # 4 x 4
    collides: bool  # or else it is only seen
    rgba: tuple[float, ...] | None = None
    mesh: Path | None = None
    vertices: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # before scaling

    @property
    def points_m(self) -> np.ndarray:
        """Points of its surface that show how far it extends."""
        if self.kind == "box":
            points = _CORNERS * self.size
        elif self.kind == "cylinder":
            points = _CORNERS * (2**0.5 * self.size[0], 2**0.5 * self.size[0], self.size[1])
        elif self.kind == "sphere":
            points = np.vstack([np.eye(3), -np.eye(3)]) * self.size[0]
        else:
            points = self.vertices * self.size
        return moved(self.pose, points)


@dataclass(frozen=True)
class Lump:
    """The mass of one link."""

    mass_kg: float
    centre_m: np.ndarray
    inertia_kg_m2: np.ndarray  # 3 x 3, about its centre


@dataclass(frozen=True)
class Part:
    """Links that move as one. Everything is in the frame of the first."""

    name: str
    shapes: tuple[Shape, ...]
    lumps: tuple[Lump, ...]
    frames_m: np.ndarray  # the origins of its links
    children: tuple[tuple[Joint, Self], ...] = ()

    @property
    def points_m(self) -> np.ndarray:
        joints_m = [joint.origin[:3, 3] for joint, _ in self.children]
        return np.vstack([self.frames_m, *joints_m, *(shape.points_m for shape in self.shapes)])

    @property
    def lump(self) -> Lump:
        """All of its lumps as one, by the parallel axis theorem."""
        mass_kg = sum(lump.mass_kg for lump in self.lumps)
        centre_m = sum((lump.mass_kg / mass_kg * lump.centre_m for lump in self.lumps), np.zeros(3))
        inertia = np.zeros((3, 3))
        for lump in self.lumps:
            arm = lump.centre_m - centre_m
            inertia += lump.inertia_kg_m2 + lump.mass_kg * (
                arm @ arm * np.eye(3) - np.outer(arm, arm)
            )
        return Lump(mass_kg, centre_m, inertia)

    def joints(self) -> Iterator[Joint]:
        for joint, child in self.children:
            yield joint
            yield from child.joints()

    def placed(self, pose: np.ndarray) -> Self:
        """The same part, told in a frame in which its own has this pose."""
        turn = pose[:3, :3]
        return replace(
            self,
            shapes=tuple(replace(shape, pose=pose @ shape.pose) for shape in self.shapes),
            lumps=tuple(
                Lump(lump.mass_kg, moved(pose, lump.centre_m), turn @ lump.inertia_kg_m2 @ turn.T)
                for lump in self.lumps
            ),
            frames_m=moved(pose, self.frames_m),
            children=tuple((replace(j, origin=pose @ j.origin), c) for j, c in self.children),
        )

    def welded(self, turns: Callable[[Joint], bool]) -> Self:
        """The tree with only the joints that turn. The others are held at zero."""
        pieces, children = [self], []
        for joint, child in self.children:
            if turns(joint):
                children.append((joint, child.welded(turns)))
            else:
                pieces.append(child.welded(turns).placed(joint.origin))
                children += pieces[-1].children
        return replace(
            self,
            shapes=tuple(shape for piece in pieces for shape in piece.shapes),
            lumps=tuple(lump for piece in pieces for lump in piece.lumps),
            frames_m=np.vstack([piece.frames_m for piece in pieces]),
            children=tuple(children),
        )


def moved(pose: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    return points_m @ pose[:3, :3].T + pose[:3, 3]


def shifted(place_m: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, 3] = place_m
    return pose


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)
