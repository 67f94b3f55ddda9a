"""A body's rigid parts: the torso, and what each joint of a leg turns."""

from dataclasses import dataclass, field

import numpy as np

from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Geometry, Urdf

TORSO = -1  # in place of the index of a joint


@dataclass(frozen=True)
class RigidPart:
    parent: int | None  # None for the torso
    origin: np.ndarray  # 4 × 4: its frame in its parent's, with its joint at zero
    axis: np.ndarray
    shapes: list[tuple[np.ndarray, Geometry]] = field(default_factory=list)  # each after its pose


def rigid_parts(urdf: Urdf, body: Body) -> dict[int, RigidPart]:
    """By the joint that turns each, parents first. Joints outside the legs count as fixed."""
    joints_by_parent = urdf.joints_by_parent()
    first = next(joint for joint in urdf.joints if joint.name == body.joint_names[0])
    root = urdf.chain(first.child)[0].parent
    parts = {TORSO: RigidPart(None, np.eye(4), np.zeros(3))}
    pending = [(root, TORSO, np.eye(4))]
    while pending:
        link, part, pose = pending.pop()
        parts[part].shapes.extend((pose @ shape.pose, shape) for shape in urdf.link(link).shapes)
        for joint in joints_by_parent[link]:
            if joint.name in body.joint_names:
                index = body.joint_names.index(joint.name)
                parts[index] = RigidPart(part, pose @ joint.origin, joint.axis)
                pending.append((joint.child, index, np.eye(4)))
            else:
                pending.append((joint.child, part, pose @ joint.origin))
    return parts
