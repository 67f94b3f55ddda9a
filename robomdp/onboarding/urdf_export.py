"""Writing the repaired robot as a URDF. Joints keep their names, axes and zero positions."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from robomdp.files import path_from
from robomdp.onboarding.morphology import Morphology
from robomdp.onboarding.parts import Part, Shape
from robomdp.robots.body.transforms import translation
from robomdp.robots.body.urdf import Joint

_COMMENT = """
  Written by `robomdp init`. x is forward, y left, z up; units are m, kg and rad. Links that move
  as one are merged. Joints have the names, axes and zeros of the original.
  """
_GREY = (0.55, 0.57, 0.6, 1)


def urdf_text(morphology: Morphology, folder: Path) -> str:
    """The text of a URDF file. The paths of its meshes are valid for a file in `folder`."""
    robot = Element("robot", name="walker")
    robot.append(ElementTree.Comment(_COMMENT))
    _add_link(robot, morphology.torso, folder)
    for leg in morphology.legs.values():
        parent = morphology.torso
        for joint, part, limits_rad in zip(leg.joints, leg.parts, leg.limits_rad.T, strict=True):
            _add_joint(robot, joint, parent, part, limits_rad)
            _add_link(robot, part, folder)
            parent = part
    ElementTree.indent(robot)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(robot, encoding="unicode")}\n'


def link_name(part: Part) -> str:
    """The part's name, unless that is `world`: both engines fix such a link to the ground."""
    return "world_link" if part.name == "world" else part.name


def _add_joint(
    robot: Element, joint: Joint, parent: Part, child: Part, limits_rad: np.ndarray
) -> None:
    element = SubElement(robot, "joint", name=joint.name, type="revolute")
    SubElement(element, "parent", link=link_name(parent))
    SubElement(element, "child", link=link_name(child))
    _add_origin(element, joint.origin)
    SubElement(element, "axis", xyz=_text(joint.axis))
    lower, upper = limits_rad
    effort, velocity = np.nan_to_num([joint.effort_nm, joint.speed_rad_s], posinf=0)
    limits = {"lower": lower, "upper": upper, "effort": effort, "velocity": velocity}
    SubElement(element, "limit", {key: _text([value]) for key, value in limits.items()})


def _add_link(robot: Element, part: Part, folder: Path) -> None:
    link = SubElement(robot, "link", name=link_name(part))
    mass_kg, centre_m, inertia_kg_m2 = part.inertial
    inertial = SubElement(link, "inertial")
    _add_origin(inertial, translation(centre_m))
    SubElement(inertial, "mass", value=_text([mass_kg]))
    moments = {
        f"i{'xyz'[row]}{'xyz'[column]}": f"{inertia_kg_m2[row, column]:.6e}"
        for row, column in zip(*np.triu_indices(3), strict=True)
    }
    SubElement(inertial, "inertia", moments)
    for shape in part.shapes:
        _add_shape(link, shape, folder)


def _add_shape(link: Element, shape: Shape, folder: Path) -> None:
    element = SubElement(link, "collision" if shape.collides else "visual")
    _add_origin(element, shape.pose)
    if shape.mesh:
        attributes = {"filename": path_from(folder, shape.mesh), "scale": _text(shape.size)}
    elif shape.kind == "cylinder":
        radius, length = shape.size
        attributes = {"radius": _text([radius]), "length": _text([length])}
    elif shape.kind == "sphere":
        attributes = {"radius": _text(shape.size)}
    else:
        attributes = {"size": _text(shape.size)}
    SubElement(SubElement(element, "geometry"), shape.kind, attributes)
    if not shape.collides:
        rgba = _text(shape.rgba or _GREY)
        SubElement(SubElement(element, "material", name=rgba), "color", rgba=rgba)


def _add_origin(element: Element, pose: np.ndarray) -> None:
    rpy = _roll_pitch_yaw(pose[:3, :3])
    SubElement(element, "origin", xyz=_text(pose[:3, 3]), rpy=_text(rpy))


def _roll_pitch_yaw(rotation: np.ndarray) -> tuple[float, float, float]:
    """Finds the yaw first and then undoes it, which works even when the pitch is 90°."""
    x, y, z = rotation[:, 0]  # the rotated x axis
    yaw = np.arctan2(y, x) if np.hypot(x, y) > 1e-9 else 0
    undo_yaw = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    forward, left = undo_yaw @ rotation[:2]
    roll = np.arctan2(-left[2], left[1])
    pitch = np.arctan2(-z, forward[0])
    return roll, pitch, yaw


def _text(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(number, 9):z.8g}" for number in numbers)
