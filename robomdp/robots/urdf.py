"""The joint tree of a URDF file."""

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
    origin: np.ndarray  # 4 x 4: the joint's frame in its parent link's
    axis: np.ndarray  # a unit vector in the joint's frame
    limits_rad: tuple[float, float]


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
            elements = ElementTree.parse(path).findall("joint")
            self._joint_above = {_link(joint, "child"): _joint(joint) for joint in elements}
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


def _joint(element: ElementTree.Element) -> Joint:
    origin = np.eye(4)
    origin[:3, :3] = rotation(*_numbers(element, "origin", "rpy", "0 0 0"))
    origin[:3, 3] = _numbers(element, "origin", "xyz", "0 0 0")
    axis = _numbers(element, "axis", "xyz", "1 0 0")
    limits = (
        _numbers(element, "limit", "lower", "0")[0],
        _numbers(element, "limit", "upper", "0")[0],
    )
    kind = element.attrib["type"]
    return Joint(
        name=element.attrib["name"],
        kind=kind,
        parent=_link(element, "parent"),
        origin=origin,
        axis=axis / (np.linalg.norm(axis) or 1),
        limits_rad=(-np.pi, np.pi) if kind == "continuous" else limits,
    )


def _link(joint: ElementTree.Element, role: str) -> str:
    if (element := joint.find(role)) is None:
        raise ValueError(f"joint '{joint.get('name')}' has no <{role}>")
    return element.attrib["link"]


def _numbers(joint: ElementTree.Element, tag: str, attribute: str, default: str) -> np.ndarray:
    element = joint.find(tag)
    text = default if element is None else element.get(attribute, default)
    if len(text.split()) != len(default.split()):
        raise ValueError(f"joint '{joint.get('name')}' has {attribute}=\"{text}\"")
    return np.array(text.split(), dtype=float)
