"""The URDF loader. No other module parses a URDF file.

Values are given as the file has them. URDF prescribes m, kg and rad, and `robomdp init` repairs
files that use other units.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from robomdp.errors import ConfigError, unknown
from robomdp.robots.body.meshes import find_mesh
from robomdp.robots.body.transforms import normalized, rotation, translation

MAX_FILE_BYTES = 10_000_000
MAX_LINKS = 2000
MAX_DEPTH = 100

_INERTIA_KEYS = ("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz")
# For each kind of shape, the attributes that give its size, with their defaults.
_SIZE_ATTRIBUTES = {
    "box": {"size": "0 0 0"},
    "cylinder": {"radius": "0", "length": "0"},
    "capsule": {"radius": "0", "length": "0"},
    "sphere": {"radius": "0"},
    "mesh": {"scale": "1 1 1"},
}


@dataclass(frozen=True)
class Joint:
    """A <joint> element."""

    name: str
    kind: str  # "revolute", "fixed", ...
    parent: str
    child: str
    origin: np.ndarray  # 4 × 4: the pose of the joint's frame in its parent link's frame
    axis: np.ndarray  # a unit vector in the joint's frame
    limits_rad: tuple[float, float]
    effort_nm: float  # 0 if the file gives none
    speed_rad_s: float  # 0 if the file gives none
    is_mimic: bool  # it follows another joint


@dataclass(frozen=True)
class Geometry:
    """A <visual> or <collision> element."""

    kind: str  # "box", "cylinder", "capsule", "sphere" or "mesh"
    size: tuple[float, ...]  # a box's sides, a mesh's scale, or else the radius and any length
    pose: np.ndarray  # 4 × 4, in the link's frame
    collides: bool  # False for a visual
    rgba: tuple[float, ...] | None = None
    mesh_name: str = ""  # as the file has it. `Urdf.mesh_path` finds the file


class Inertial(NamedTuple):
    """An <inertial> element, in the link's frame."""

    mass_kg: float
    centre_m: np.ndarray
    inertia_kg_m2: np.ndarray  # 3 × 3, about the centre of mass


class UrdfLink(NamedTuple):
    """A <link> element."""

    shapes: tuple[Geometry, ...]
    inertials: tuple[Inertial, ...]
    has_unknown_shapes: bool  # these are left out of `shapes`


class UnexpandedXacroError(ConfigError):
    """The file is a xacro template, not a URDF."""


class Urdf:
    """A parsed URDF file. Joints and links are read, and checked, when they are first asked for.

    If the file is a xacro template, `expanded` holds the URDF that it expands to.

    Attributes:
        path: The file.
        data: Its bytes.
        robot: Its <robot> element. Each `Urdf` has a tree of its own, which a caller may edit.

    Raises:
        ConfigError: The file cannot be read, is not a valid URDF, or exceeds a limit.
    """

    def __init__(self, path: Path, expanded: bytes | None = None) -> None:
        self.path = path
        self.data = _read_bytes(path) if expanded is None else expanded
        _check_size(path, len(self.data))
        self.robot = _parse(path, self.data)
        self._mesh_paths: dict[str, Path | None] = {}
        _check_limits(path, self.robot)

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        """In the order of the file."""
        with self._reporting_errors():
            return tuple(_read_joint(element) for element in self.robot.findall("joint"))

    @property
    def link_names(self) -> list[str]:
        """In the order of the file."""
        return list(self._link_elements)

    def link(self, name: str) -> UrdfLink:
        """The shapes and inertials of a link."""
        link = self._link_elements[name]
        elements = [element for element in link if element.tag in ("visual", "collision")]
        with self._reporting_errors(f"in link '{name}', "):
            shapes = tuple(filter(None, map(self._read_geometry, elements)))
            inertials = tuple(map(_read_inertial, link.findall("inertial")))
        return UrdfLink(shapes, inertials, has_unknown_shapes=len(shapes) < len(elements))

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root link down to `link`."""
        joint_above = {joint.child: joint for joint in self.joints}
        if link not in joint_above:
            self.require_no_xacro()
            raise ConfigError(f"{self.path}: {unknown('link', link, joint_above)}")
        joints: list[Joint] = []
        while link in joint_above:
            joints.insert(0, joint_above[link])
            link = joints[0].parent
            if len(joints) > len(joint_above):
                raise self.invalid(f"link '{link}' is its own ancestor, and a URDF is a tree")
        return joints

    def joints_by_parent(self) -> dict[str, list[Joint]]:
        """For every link, the joints that hang from it. Checks that no link has two parents."""
        by_parent: dict[str, list[Joint]] = {name: [] for name in self.link_names}
        children: set[str] = set()
        names: set[str] = set()
        for joint in self.joints:
            for link in (joint.parent, joint.child):
                if link not in by_parent:
                    raise self.invalid(f"joint '{joint.name}' names '{link}', which is not a link")
            if joint.child in children:
                raise self.invalid(f"link '{joint.child}' has two parents, and a URDF is a tree")
            if joint.name in names:
                raise self.invalid(f"two joints are named '{joint.name}'")
            children.add(joint.child)
            names.add(joint.name)
            by_parent[joint.parent].append(joint)
        return by_parent

    def mesh_path(self, name: str) -> Path | None:
        """The file that a mesh's `filename` refers to, or None if it cannot be found."""
        if name not in self._mesh_paths:
            self._mesh_paths[name] = find_mesh(self.path, name)
        return self._mesh_paths[name]

    def collision_mesh_paths(self) -> list[Path]:
        """The file of each collision mesh that can be found, as often as it is used."""
        meshes = self.robot.iterfind("link/collision//mesh")
        paths = [self.mesh_path(mesh.get("filename", "")) for mesh in meshes]
        return [path for path in paths if path]

    def to_xml(self) -> str:
        """The text of `robot`, with any edits."""
        return ElementTree.tostring(self.robot, encoding="unicode")

    def require_no_xacro(self) -> None:
        """Refuse a file that has xacro elements or expressions."""
        for element in self.robot.iter():
            # A `$(find package)` in the path of a mesh does no harm.
            values = [value for key, value in element.attrib.items() if key != "filename"]
            if "xacro" in element.tag or any("${" in value or "$(" in value for value in values):
                raise _xacro_error(self.path)

    def invalid(self, problem: str) -> ConfigError:
        """The error to raise for a problem in this file."""
        return _invalid_error(self.path, problem)

    @contextmanager
    def _reporting_errors(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            raise self.invalid(f"{where}an element has no attribute {error}") from error
        except ValueError as error:
            self.require_no_xacro()  # the usual cause of a value that is not a number
            raise self.invalid(f"{where}{error}") from error

    @cached_property
    def _link_elements(self) -> dict[str, Element]:
        with self._reporting_errors():
            return {link.attrib["name"]: link for link in self.robot.findall("link")}

    @cached_property
    def _coloured_materials(self) -> dict[str | None, Element]:
        """A material may be defined at the top of the file, or in any visual."""
        materials = self.robot.iterfind(".//material[color]")
        return {material.get("name"): material for material in materials}

    def _read_geometry(self, element: Element) -> Geometry | None:
        solid = element.find("geometry/*")
        if solid is None or solid.tag not in _SIZE_ATTRIBUTES:
            return None
        sizes = [
            _read_numbers(element, "geometry/*", attribute, default)
            for attribute, default in _SIZE_ATTRIBUTES[solid.tag].items()
        ]
        return Geometry(
            kind=solid.tag,
            size=tuple(np.hstack(sizes)),
            pose=_read_origin(element),
            collides=element.tag == "collision",
            rgba=self._read_colour(element),
            mesh_name=solid.get("filename", ""),
        )

    def _read_colour(self, visual: Element) -> tuple[float, ...] | None:
        material = visual.find("material")
        if material is not None and material.find("color") is None:
            material = self._coloured_materials.get(material.get("name"))
        if material is None:
            return None
        return tuple(_read_numbers(material, "color", "rgba", "0.5 0.5 0.5 1"))


def _read_bytes(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ConfigError(f"{path} has {size:,} bytes. The limit is {MAX_FILE_BYTES:,}.")


def _parse(path: Path, data: bytes) -> Element:
    try:
        robot = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if b"<xacro:" in data and "unbound prefix" in str(error):
            raise _xacro_error(path) from error
        raise _invalid_error(path, str(error)) from error
    if robot.tag != "robot":
        raise ConfigError(f"{path} holds <{robot.tag}>, not a URDF's <robot>. Convert it to URDF.")
    return robot


def _check_limits(path: Path, robot: Element) -> None:
    level = [robot]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise ConfigError(f"{path} nests its elements deeper than the limit of {MAX_DEPTH}.")
    count = max(len(robot.findall("link")), len(robot.findall("joint")))
    if count > MAX_LINKS:
        raise ConfigError(f"{path} has {count} links. The limit is {MAX_LINKS}: merge fixed ones.")


def _invalid_error(path: Path, problem: str) -> ConfigError:
    return ConfigError(f"{path} is not a valid URDF file: {problem}. Correct the file.")


def _xacro_error(path: Path) -> UnexpandedXacroError:
    return UnexpandedXacroError(
        f"{path} is a xacro file, which is a template for a URDF. `robomdp init {path} --out "
        "my.toml` expands it, and writes a config that names the result."
    )


def _read_joint(element: Element) -> Joint:
    def limit(attribute: str) -> float:
        return _read_numbers(element, "limit", attribute, "0").item()

    kind = element.attrib["type"]
    limits_rad = limit("lower"), limit("upper")
    return Joint(
        name=element.attrib["name"],
        kind=kind,
        parent=_read_link_name(element, "parent"),
        child=_read_link_name(element, "child"),
        origin=_read_origin(element),
        axis=normalized(_read_numbers(element, "axis", "xyz", "1 0 0")),
        limits_rad=(-np.pi, np.pi) if kind == "continuous" else limits_rad,
        effort_nm=limit("effort"),
        speed_rad_s=limit("velocity"),
        is_mimic=element.find("mimic") is not None,
    )


def _read_link_name(joint: Element, role: str) -> str:
    element = joint.find(role)
    if element is None:
        raise ValueError(f"joint '{joint.get('name')}' has no <{role}>")
    return element.attrib["link"]


def _read_inertial(element: Element) -> Inertial:
    pose = _read_origin(element)
    axes = pose[:3, :3]
    tensor = [
        [_read_numbers(element, "inertia", key, "0").item() for key in row] for row in _INERTIA_KEYS
    ]
    mass_kg = _read_numbers(element, "mass", "value", "0").item()
    return Inertial(mass_kg, pose[:3, 3], axes @ np.array(tensor) @ axes.T)


def _read_origin(element: Element) -> np.ndarray:
    pose = translation(_read_numbers(element, "origin", "xyz", "0 0 0"))
    pose[:3, :3] = rotation(*_read_numbers(element, "origin", "rpy", "0 0 0"))
    return pose


def _read_numbers(owner: Element, tag: str, attribute: str, default: str) -> np.ndarray:
    """An attribute of a child element. It must hold as many numbers as the default does."""
    element = owner.find(tag)
    text = default if element is None else element.get(attribute, default)
    with suppress(ValueError):
        values = np.array(text.split(), dtype=float)
        # Only a limit can be infinite.
        usable = ~np.isnan(values) if tag == "limit" else np.isfinite(values)
        if len(values) == len(default.split()) and usable.all():
            return values
    name = f" '{owner.get('name')}'" if owner.get("name") else ""
    raise ValueError(
        f'{owner.tag}{name} has {attribute}="{text}", and needs a value such as "{default}"'
    )
