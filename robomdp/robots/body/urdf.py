"""The joint tree of a URDF file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from robomdp.errors import ConfigError, unknown


@dataclass(frozen=True)
class Joint:
    name: str
    kind: str  # "revolute", "fixed", ...
    parent: str
    child: str
    origin: np.ndarray  # 4 x 4: the joint's frame in its parent link's
    axis: np.ndarray  # a unit vector in the joint's frame
    limits_rad: tuple[float, float]
    effort_nm: float  # 0 if the file gives none, and so is the speed
    speed_rad_s: float


def cross_matrix(axis: np.ndarray) -> np.ndarray:
    """The matrix K with K @ v = axis × v."""
    return np.cross(np.eye(3), axis)


def rotation(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """Turn about the fixed x, y and z axes in that order, as URDF does."""
    result = np.eye(3)
    for axis, angle in zip(np.eye(3), (roll, pitch, yaw), strict=True):
        k = cross_matrix(axis)
        result = (np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k) @ result
    return result


class JointTree:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            joints = map(read_joint, ElementTree.parse(path).findall("joint"))
            self._joint_above = {joint.child: joint for joint in joints}
        except (ElementTree.ParseError, OSError, ValueError, KeyError) as error:
            raise ConfigError(f"{path} is not a valid URDF file: {error}.") from error

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root link down to `link`."""
        if link not in self._joint_above:
            raise ConfigError(f"{self._path}: {unknown('link', link, self._joint_above)}")
        joints: list[Joint] = []
        while link in self._joint_above:
            joints.insert(0, self._joint_above[link])
            link = joints[0].parent
            if len(joints) > len(self._joint_above):
                raise ConfigError(f"{self._path}: link '{link}' is its own ancestor. Make a tree.")
        return joints


def read_joint(element: ElementTree.Element) -> Joint:
    axis = numbers(element, "axis", "xyz", "1 0 0")
    lower, upper, effort, velocity = (
        float(numbers(element, "limit", key, "0")[0])
        for key in ("lower", "upper", "effort", "velocity")
    )
    kind = element.attrib["type"]
    return Joint(
        name=element.attrib["name"],
        kind=kind,
        parent=_link(element, "parent"),
        child=_link(element, "child"),
        origin=read_origin(element),
        axis=axis / (np.linalg.norm(axis) or 1),
        limits_rad=(-np.pi, np.pi) if kind == "continuous" else (lower, upper),
        effort_nm=effort,
        speed_rad_s=velocity,
    )


def read_origin(element: ElementTree.Element) -> np.ndarray:
    origin = np.eye(4)
    origin[:3, :3] = rotation(*numbers(element, "origin", "rpy", "0 0 0"))
    origin[:3, 3] = numbers(element, "origin", "xyz", "0 0 0")
    return origin


def numbers(owner: ElementTree.Element, tag: str, attribute: str, default: str) -> np.ndarray:
    """An attribute of a child element, which must hold as many numbers as the default does."""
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
        f'{owner.tag}{name} has {attribute}="{text}", and needs the like of "{default}"'
    )


def _link(joint: ElementTree.Element, role: str) -> str:
    if (element := joint.find(role)) is None:
        raise ValueError(f"joint '{joint.get('name')}' has no <{role}>")
    return element.attrib["link"]
