"""From a URDF file, as people and CAD exporters write them, to a tree of parts in metres."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from robomdp.errors import ConfigError, unknown
from robomdp.onboarding.diagnostics import Diagnostics, first_few
from robomdp.onboarding.parts import Part, Shape
from robomdp.onboarding.ros.packages import PackageFinder
from robomdp.onboarding.ros.xacro_import import expand_xacro
from robomdp.robots.body.meshes import is_drawable, load_vertices
from robomdp.robots.body.urdf import (
    MAX_DEPTH,
    Geometry,
    Inertial,
    Joint,
    UnexpandedXacroError,
    Urdf,
)

_MAX_SPAN_M = 10  # no walking robot is larger, so a file that says so is in millimetres
_MAX_MESH_SPANS = 30  # a mesh this many times as large as the robot is in millimetres
_PLAIN_ASCII = re.compile(rb"<[\t\n -~]*")  # text that both engines are sure to read
_MAX_LINE_BYTES = 8000  # pybullet breaks a line of over 8 kB in two


def open_urdf(
    path: Path, packages: PackageFinder, xacro_args: Mapping[str, str], diagnostics: Diagnostics
) -> Urdf:
    """The file as a URDF. A xacro template is expanded, whatever its name ends with."""
    try:
        urdf = Urdf(path)
        urdf.require_no_xacro()
    except UnexpandedXacroError:
        return _expanded_urdf(path, packages, xacro_args, diagnostics)
    if xacro_args:
        raise ConfigError(f"{path} is a plain URDF, which has no arguments. Leave out --arg.")
    return urdf


def _expanded_urdf(
    path: Path, packages: PackageFinder, xacro_args: Mapping[str, str], diagnostics: Diagnostics
) -> Urdf:
    data, names = expand_xacro(packages, xacro_args)
    for name in xacro_args:
        if name not in names:
            raise ConfigError(f"{path}: {unknown('xacro argument', name, names)}")
    urdf = Urdf(path, data)
    if not urdf.link_names:
        raise ConfigError(
            f"{path} expands to no link, so it may only define macros. "
            "Give the file that includes it."
        )
    diagnostics.needs_repaired_urdf = True
    defaulted = [name for name in names if name not in xacro_args]
    if defaulted:
        diagnostics.add_assumption(
            f"These xacro arguments have their defaults: {first_few(defaulted)}. "
            "To set one, give --arg NAME=VALUE."
        )
    return urdf


def read_robot(urdf: Urdf, packages: PackageFinder, diagnostics: Diagnostics) -> Part:
    """The root link as a part, with one part below it for each other link."""
    if not _PLAIN_ASCII.fullmatch(urdf.data.replace(b"\r\n", b"\n")):
        diagnostics.needs_repaired_urdf = True
    if max(map(len, urdf.data.split(b"\n"))) > _MAX_LINE_BYTES:
        diagnostics.needs_repaired_urdf = True
    if urdf.robot.findall("link/contact") or urdf.robot.findall("joint/dynamics"):
        diagnostics.add_repair(
            "The config's servos and feet take the place of <dynamics> and <contact>."
        )
    return _PartTreeBuilder(urdf, packages, diagnostics).build()


class _PartTreeBuilder:
    def __init__(self, urdf: Urdf, packages: PackageFinder, diagnostics: Diagnostics) -> None:
        self._urdf = urdf
        self._packages = packages
        self._diagnostics = diagnostics
        self._joints_by_parent = urdf.joints_by_parent()
        self._vertices_by_mesh: dict[str, np.ndarray] = {}
        self._meshes_in_mm: list[str] = []
        self._root = self._find_root()
        span = self._span(self._root, depth=0)
        is_in_mm = span > _MAX_SPAN_M
        if is_in_mm:
            diagnostics.add_repair(
                f"Lengths are taken to be millimetres, since one limb spans {span:.0f}."
            )
        self._unit_m = 0.001 if is_in_mm else 1.0  # the file's unit of length
        self._span_m = span / 1000 if is_in_mm else span

    def build(self) -> Part:
        root = self._part(self._root)
        missing = [name for name, vertices in self._vertices_by_mesh.items() if not len(vertices)]
        if missing:
            self._diagnostics.add_repair(
                f"These meshes are missing or unreadable, and left out: {first_few(missing)}."
            )
        if self._meshes_in_mm:
            self._diagnostics.add_repair(
                f"These meshes are in millimetres: {first_few(self._meshes_in_mm)}."
            )
        return root

    def _find_root(self) -> str:
        children = {joint.child for joint in self._urdf.joints}
        parentless = [name for name in self._urdf.link_names if name not in children]
        roots = [name for name in parentless if self._joints_by_parent[name]] or parentless[:1]
        if len(roots) != 1:
            raise self._urdf.invalid(
                f"it needs one root link, and has {first_few(roots) or 'none'}"
            )
        unconnected = [name for name in parentless if name not in roots]
        if unconnected:
            self._diagnostics.add_repair(
                f"These links have no joint, and are left out: {first_few(unconnected)}."
            )
        return roots[0]

    def _span(self, link: str, depth: int) -> float:
        """The length of the longest chain of joints below this link, in the file's unit."""
        if depth > MAX_DEPTH:
            raise ConfigError(f"{self._urdf.path} chains more links than the limit of {MAX_DEPTH}.")
        lengths = (
            float(np.linalg.norm(joint.origin[:3, 3])) + self._span(joint.child, depth + 1)
            for joint in self._joints_by_parent[link]
        )
        return max(lengths, default=0)

    def _part(self, name: str) -> Part:
        link = self._urdf.link(name)
        shapes = tuple(filter(None, map(self._shape, link.shapes)))
        inertials = tuple(self._inertial(each) for each in link.inertials if each.mass_kg > 0)
        # pybullet would give a link without mass 1 kg, or fix it to the world.
        if link.has_unknown_shapes or not inertials:
            self._diagnostics.needs_repaired_urdf = True
        children = tuple(
            (self._joint(joint), self._part(joint.child)) for joint in self._joints_by_parent[name]
        )
        return Part(name, shapes, inertials, np.zeros((1, 3)), children)

    def _joint(self, joint: Joint) -> Joint:
        # A joint that follows another has no servo, so it must not count as revolute.
        kind = "mimic" if joint.is_mimic else joint.kind
        return replace(joint, kind=kind, origin=self._in_metres(joint.origin))

    def _inertial(self, inertial: Inertial) -> Inertial:
        centre_m = inertial.centre_m * self._unit_m
        return Inertial(inertial.mass_kg, centre_m, inertial.inertia_kg_m2 * self._unit_m**2)

    def _shape(self, geometry: Geometry) -> Shape | None:
        """None if the shape has no size, or is a mesh that cannot be read."""
        shape = Shape(
            kind="cylinder" if geometry.kind == "capsule" else geometry.kind,
            size=tuple(self._unit_m * np.array(geometry.size)),
            pose=self._in_metres(geometry.pose),
            collides=geometry.collides,
            rgba=geometry.rgba,
        )
        if shape.kind == "mesh":
            return self._with_mesh(shape, geometry.mesh_name)
        if min(shape.size) <= 0:
            self._diagnostics.needs_repaired_urdf = True
            return None
        return shape

    def _with_mesh(self, shape: Shape, name: str) -> Shape | None:
        path = self._packages.file(name) or self._urdf.mesh_path(name)
        if name not in self._vertices_by_mesh:
            self._vertices_by_mesh[name] = load_vertices(path)
        vertices = self._vertices_by_mesh[name]
        if path is None or not len(vertices):
            return None
        scale = np.array(shape.size)
        extent_m = np.ptp(vertices * scale, axis=0).max()
        if self._span_m > 0 and extent_m > _MAX_MESH_SPANS * self._span_m:
            self._meshes_in_mm.append(name)
            scale = scale / 1000
        is_where_named = path == self._urdf.path.absolute().parent / name
        if not (is_where_named and is_drawable(path)):
            self._diagnostics.needs_repaired_urdf = True
        return replace(shape, size=tuple(scale), mesh=path, vertices=vertices)

    def _in_metres(self, pose: np.ndarray) -> np.ndarray:
        pose = pose.copy()
        pose[:3, 3] *= self._unit_m
        return pose
