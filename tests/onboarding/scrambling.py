"""The same robot, as someone else might have written it down."""

from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

LETTERS = list("leftrighfoc_0123é \"'#&")


def scrambled(urdf, seed, root_rotation=None):
    """Nonsense names, shuffled order, flipped axes, and every link's frame turned at random.

    The root's frame is turned by `root_rotation`, if at all.
    """
    random = np.random.default_rng(seed)
    robot = ElementTree.fromstring(urdf)
    links = robot.findall("link")
    joints = robot.findall("joint")
    children = {joint.find("child").get("link") for joint in joints}
    rotations = {link.get("name"): Rotation.from_rotvec(random.normal(size=3)) for link in links}
    (root,) = rotations.keys() - children
    rotations[root] = root_rotation or Rotation.identity()
    for link in links:
        for element in link:
            _change_frames(element, rotations[link.get("name")], Rotation.identity())
    for joint in joints:
        parent, child = (rotations[joint.find(role).get("link")] for role in ("parent", "child"))
        _change_frames(joint, parent, child)
        axis = joint.find("axis")
        if axis is not None:
            sign = random.choice([-1, 1])
            limit = joint.find("limit")
            axis.set("xyz", _text(sign * child.apply(_numbers(axis.get("xyz")))))
            if sign < 0 and "lower" in limit.attrib:
                lower, upper = (str(-float(limit.get(key))) for key in ("upper", "lower"))
                limit.attrib.update(lower=lower, upper=upper)
    numbers = random.permutation(len(links) + len(joints))
    names = {}
    for element, number in zip(links + joints, numbers, strict=True):
        name = _name(random, number)
        names[element.tag, element.get("name")] = name
        element.set("name", name)
    for end in (*robot.iter("parent"), *robot.iter("child")):
        end.set("link", names["link", end.get("link")])
    robot[:] = [robot[index] for index in random.permutation(len(robot))]
    return ElementTree.tostring(robot, encoding="unicode")


def _name(random, number):
    return f"{''.join(random.choice(LETTERS, 6))}{number}"


def _change_frames(element, outer, inner):
    """Rewrite an <origin>. `outer` and `inner` rotate its two frames from old to new."""
    origin = element.find("origin")
    origin = ElementTree.SubElement(element, "origin") if origin is None else origin
    turn = outer * Rotation.from_euler("xyz", _numbers(origin.get("rpy", "0 0 0"))) * inner.inv()
    origin.set("xyz", _text(outer.apply(_numbers(origin.get("xyz", "0 0 0")))))
    origin.set("rpy", _text(turn.as_euler("xyz", suppress_warnings=True)))


def _numbers(text):
    return np.array(text.split(), float)


def _text(numbers):
    return " ".join(f"{number:.12g}" for number in numbers)
