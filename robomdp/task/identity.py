"""The identity of the robot that a task runs on."""

import hashlib
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from robomdp.config import Config
from robomdp.logs.identity import Identity
from robomdp.robots.body.meshes import find_mesh
from robomdp.robots.body.urdf import JointTree
from robomdp.robots.interface import RobotInfo


def identify(config: Config, robot: RobotInfo) -> Identity:
    # Keys at their defaults are left out, so that a new optional key changes no identity.
    physics = config.model_dump(mode="json", include={"servo", "simulation"}, exclude_defaults=True)
    simulated = not robot.is_hardware or robot.physics_from_config
    identity = Identity.from_config(robot.name, config.portable() | physics, simulated)
    return identity.model_copy(
        update={
            "device": robot.device,
            "kinematics": _kinematics_digest(config) if robot.is_hardware else None,
            "body": _body_digest(config.body.urdf) if simulated else None,
            "meshes": _meshes_digest(config.body.urdf) if simulated else None,
        }
    )


def _kinematics_digest(config: Config) -> str:
    """Rounded to a micrometre, so that it is the same on every machine."""
    tree = JointTree(config.body.urdf)
    joints = [joint for leg in config.body.legs.values() for joint in tree.chain(leg.link)]
    numbers = np.array([[*joint.origin.ravel(), *joint.axis] for joint in joints])
    return _digest(np.rint(numbers * 1e6).astype("<i8").tobytes())


def _body_digest(urdf: Path) -> str:
    """Of the links and joints. Looks, comments and the layout of the text do not count."""

    def contents(element: ElementTree.Element) -> str:
        attributes = {key: _numbers_or_text(text) for key, text in element.attrib.items()}
        children = [contents(child) for child in element if child.tag != "visual"]
        return repr((element.tag, sorted(attributes.items()))) + f"[{''.join(sorted(children))}]"

    robot = ElementTree.parse(urdf).getroot()
    parts = [contents(part) for part in robot if part.tag in ("link", "joint")]
    return _digest("".join(sorted(parts)).encode())


def _meshes_digest(urdf: Path) -> str | None:
    meshes = ElementTree.parse(urdf).findall("link/collision//mesh")
    paths = [find_mesh(urdf, mesh.get("filename", "")) for mesh in meshes]
    digests = sorted(_digest(path.read_bytes()) for path in set(paths) if path)
    return _digest("".join(digests).encode()) if digests else None


def _numbers_or_text(text: str) -> list[float] | str:
    with suppress(ValueError):
        return [float(word) + 0.0 for word in text.split()]  # adding zero turns -0.0 into 0.0
    return text


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
