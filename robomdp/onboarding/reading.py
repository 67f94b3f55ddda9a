"""From a URDF file, as people and CAD exporters write them, to a tree of parts in metres."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from robomdp.errors import ConfigError
from robomdp.onboarding.notes import Notes, some
from robomdp.onboarding.parts import Lump, Part, Shape
from robomdp.robots.body.meshes import find_mesh, is_drawable
from robomdp.robots.body.urdf import Joint, numbers, read_joint, read_origin

MAX_FILE_BYTES, MAX_MESH_BYTES = 10_000_000, 100_000_000
MAX_LINKS, MAX_DEPTH = 2000, 100
_MAX_SPAN_M = 10  # no walker is larger, so a file that says so is in millimetres
_PLAIN = re.compile(rb"<[\t\n -~]*")  # text that both engines are sure to read
_INERTIA_KEYS = "ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz"
_SIZES = {
    "box": {"size": "0 0 0"},
    "cylinder": {"radius": "0", "length": "0"},
    "capsule": {"radius": "0", "length": "0"},
    "sphere": {"radius": "0"},
    "mesh": {"scale": "1 1 1"},
}


def read_robot(path: Path, notes: Notes) -> Part:
    """One part for each link."""
    robot = _parse(path, notes)
    try:
        return _Reader(path, robot, notes).read()
    except ConfigError:
        raise
    except (ValueError, KeyError) as error:
        fault = f"an element has no attribute {error}" if isinstance(error, KeyError) else error
        raise ConfigError(f"{path} is not a valid URDF file: {fault}. Mend that.") from error


def _parse(path: Path, notes: Notes) -> Element:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} has {size:,} bytes. The limit is {MAX_FILE_BYTES:,}.")
    data = path.read_bytes()
    xacro = ConfigError(
        f"{path} is a xacro file, which is a recipe for a URDF. Expand it first, with "
        f"`xacro {path} > robot.urdf` (ROS has it, or `pip install xacro`), and give robot.urdf."
    )
    try:
        robot = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if b"<xacro:" in data and "unbound prefix" in str(error):
            raise xacro from error
        raise ConfigError(f"{path} is not a valid URDF file: {error}. Mend that.") from error
    # A `$(find package)` in the path of a mesh does no harm.
    values = "".join(v for e in robot.iter() for key, v in e.attrib.items() if key != "filename")
    if "${" in values or "$(" in values or any("xacro" in element.tag for element in robot.iter()):
        raise xacro
    if robot.tag != "robot":
        raise ConfigError(f"{path} holds <{robot.tag}>, not a URDF's <robot>. Convert it to URDF.")
    level = [robot]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise ConfigError(f"{path} nests its elements deeper than the limit of {MAX_DEPTH}.")
    if (count := max(len(robot.findall(tag)) for tag in ("link", "joint"))) > MAX_LINKS:
        raise ConfigError(f"{path} has {count} links. The limit is {MAX_LINKS}: merge fixed ones.")
    notes.is_mended |= not _PLAIN.fullmatch(data.replace(b"\r\n", b"\n"))
    if robot.find("link/contact") is not None or robot.find("joint/dynamics") is not None:
        notes.mend("The config's servos and feet take the place of <dynamics> and <contact>.")
    return robot


class _Reader:
    def __init__(self, path: Path, robot: Element, notes: Notes) -> None:
        self._path, self._notes = path, notes
        self._links = {link.attrib["name"]: link for link in robot.findall("link")}
        self._colours = {material.get("name"): material for material in robot.findall("material")}
        self._colours |= {m.get("name"): m for m in robot.iterfind(".//material[color]")}
        self._joints = [
            read_joint(e) if e.find("mimic") is None else replace(read_joint(e), kind="mimic")
            for e in robot.findall("joint")
        ]
        self._below: dict[str, list[Joint]] = {name: [] for name in self._links}
        self._meshes: dict[str, tuple[Path | None, np.ndarray]] = {}
        self._oversized: list[str] = []
        self._metres = self._span_m = 1.0

    def read(self) -> Part:
        root = self._root()
        self._span_m = self._span(root, 0)
        if self._span_m > _MAX_SPAN_M:
            self._notes.mend(f"Lengths are in millimetres, as one limb spans {self._span_m:.0f}.")
            self._metres, self._span_m = 0.001, self._span_m / 1000
        part = self._part(root)
        if lost := [name for name, (_, vertices) in self._meshes.items() if not len(vertices)]:
            self._notes.mend(f"These meshes are missing or unreadable, and left out: {some(lost)}.")
        if self._oversized:
            self._notes.mend(f"These meshes are in millimetres: {some(self._oversized)}.")
        return part

    def _root(self) -> str:
        children: set[str] = set()
        names: set[str] = set()
        for joint in self._joints:
            if absent := {joint.parent, joint.child} - self._links.keys():
                raise ValueError(f"joint '{joint.name}' names '{min(absent)}', which is no link")
            if joint.child in children:
                raise ValueError(f"link '{joint.child}' has two parents, and a URDF is a tree")
            if joint.name in names:
                raise ValueError(f"two joints are named '{joint.name}'")
            children.add(joint.child)
            names.add(joint.name)
            self._below[joint.parent].append(joint)
        roots = [name for name in self._links if name not in children]
        joined = [name for name in roots if self._below[name]] or roots[:1]
        if len(joined) != 1:
            raise ValueError(f"it needs one root link, and has {some(joined) or 'none'}")
        if loose := [name for name in roots if name not in joined]:
            self._notes.mend(f"These links are joined to nothing, and left out: {some(loose)}.")
        return joined[0]

    def _span(self, link: str, depth: int) -> float:
        """The longest way from this link through the joints below it, in the file's unit."""
        if depth > MAX_DEPTH:
            raise ConfigError(f"{self._path} chains more links than the limit of {MAX_DEPTH}.")
        ways = (
            float(np.linalg.norm(joint.origin[:3, 3])) + self._span(joint.child, depth + 1)
            for joint in self._below[link]
        )
        return max(ways, default=0)

    def _part(self, name: str) -> Part:
        link = self._links[name]
        try:
            shapes = [self._shape(e) for e in link if e.tag in ("visual", "collision")]
            lumps = [self._lump(element) for element in link.findall("inertial")]
        except ValueError as error:
            raise ValueError(f"in link '{name}', {error}") from error
        lumps = [lump for lump in lumps if lump.mass_kg > 0]
        # pybullet would give such a link 1 kg, or nail it to the world.
        self._notes.is_mended |= not lumps
        children = tuple(
            (replace(joint, origin=self._in_metres(joint.origin)), self._part(joint.child))
            for joint in self._below[name]
        )
        return Part(name, tuple(filter(None, shapes)), tuple(lumps), np.zeros((1, 3)), children)

    def _lump(self, inertial: Element) -> Lump:
        pose = self._in_metres(read_origin(inertial))
        tensor = np.reshape(
            [numbers(inertial, "inertia", key, "0") for key in _INERTIA_KEYS], (3, 3)
        )
        inertia = pose[:3, :3] @ tensor @ pose[:3, :3].T * self._metres**2
        return Lump(numbers(inertial, "mass", "value", "0").item(), pose[:3, 3], inertia)

    def _shape(self, element: Element) -> Shape | None:
        solid = element.find("geometry/*")
        if solid is None or solid.tag not in _SIZES:
            self._notes.is_mended = True
            return None
        sizes = _SIZES[solid.tag].items()
        size = self._metres * np.hstack([numbers(element, "geometry/*", *pair) for pair in sizes])
        pose, collides = self._in_metres(read_origin(element)), element.tag == "collision"
        kind = "cylinder" if solid.tag == "capsule" else solid.tag
        shape = Shape(kind, tuple(size), pose, collides, self._colour(element))
        if kind != "mesh":
            self._notes.is_mended |= size.min() <= 0
            return shape if size.min() > 0 else None
        name = solid.get("filename", "")
        if name not in self._meshes:
            mesh = find_mesh(self._path, name)
            self._meshes[name] = mesh, _vertices(mesh)
        mesh, vertices = self._meshes[name]
        if mesh is None or not len(vertices):
            return None
        if np.ptp(vertices * size, axis=0).max() > 30 * self._span_m > 0:
            self._oversized.append(name)
            size = size / 1000
        self._notes.is_mended |= (
            not is_drawable(mesh) or mesh != self._path.absolute().parent / name
        )
        return replace(shape, size=tuple(size), mesh=mesh, vertices=vertices)

    def _colour(self, visual: Element) -> tuple[float, ...] | None:
        material = visual.find("material")
        if material is not None and material.find("color") is None:
            material = self._colours.get(material.get("name"))
        if material is None or material.find("color") is None:
            return None
        return tuple(numbers(material, "color", "rgba", "0.5 0.5 0.5 1"))

    def _in_metres(self, pose: np.ndarray) -> np.ndarray:
        pose = pose.copy()
        pose[:3, 3] *= self._metres
        return pose


def _vertices(mesh: Path | None) -> np.ndarray:
    """No vertices if the file is absent, too large or of no use."""
    if mesh is None or mesh.stat().st_size > MAX_MESH_BYTES:
        return np.empty((0, 3))
    import trimesh

    try:
        scene = trimesh.load_scene(mesh, skip_materials=True)
        vertices = (scene.convert_units("meters") if scene.units else scene).to_mesh().vertices
    except Exception:  # each format's parser has errors of its own
        return np.empty((0, 3))
    return np.array(vertices[np.isfinite(vertices).all(axis=1)]).reshape(-1, 3)
