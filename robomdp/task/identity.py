"""The identity of the robot that a task runs on.

Stored logs hold these digests, so the way that they are computed must never change.
"""

import hashlib
from contextlib import suppress
from xml.etree.ElementTree import Element

import numpy as np

from robomdp.config import Config
from robomdp.logs.identity import Identity
from robomdp.robots.body.urdf import Urdf
from robomdp.robots.interface import RobotInfo


def identify(config: Config, robot: RobotInfo) -> Identity:
    # Keys at their defaults are left out, so that a new optional key changes no identity.
    physics = config.model_dump(mode="json", include={"servo", "simulation"}, exclude_defaults=True)
    simulated = not robot.is_hardware or robot.physics_from_config
    identity = Identity.from_config(robot.name, config.portable() | physics, simulated)
    urdf = Urdf(config.body.urdf)
    return identity.model_copy(
        update={
            "device": robot.device,
            "kinematics": _kinematics_digest(config, urdf) if robot.is_hardware else None,
            "body": _body_digest(urdf) if simulated else None,
            "meshes": _meshes_digest(urdf) if simulated else None,
        }
    )


def _kinematics_digest(config: Config, urdf: Urdf) -> str:
    """The legs' joint frames and axes, rounded to six decimals so that all machines agree."""
    joints = [joint for leg in config.body.legs.values() for joint in urdf.chain(leg.link)]
    numbers = np.array([[*joint.origin.ravel(), *joint.axis] for joint in joints])
    return _digest(np.rint(numbers * 1e6).astype("<i8").tobytes())


def _body_digest(urdf: Urdf) -> str:
    """The links and joints. Visuals, comments and the layout of the text do not count."""
    texts = [_canonical_text(element) for element in urdf.robot if element.tag in ("link", "joint")]
    return _digest("".join(sorted(texts)).encode())


def _meshes_digest(urdf: Urdf) -> str | None:
    """The contents of the collision meshes, or None if there are none."""
    digests = sorted(_digest(path.read_bytes()) for path in set(urdf.collision_mesh_paths()))
    return _digest("".join(digests).encode()) if digests else None


def _canonical_text(element: Element) -> str:
    """Text that does not depend on the order of attributes and children, or on number formats."""
    attributes = {key: _numbers_or_text(text) for key, text in element.attrib.items()}
    children = [_canonical_text(child) for child in element if child.tag != "visual"]
    return repr((element.tag, sorted(attributes.items()))) + f"[{''.join(sorted(children))}]"


def _numbers_or_text(text: str) -> list[float] | str:
    with suppress(ValueError):
        return [float(word) + 0.0 for word in text.split()]  # adding zero turns -0.0 into 0.0
    return text


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
