"""The body as a MuJoCo model, for physics and for pictures alike."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.meshes import find_mesh, is_drawable

FLOOR = 0  # the geom's number, as the world's geoms come first
# Exported URDFs often have massless links, or inertias that no solid could have.
_COMPILER = {
    "balanceinertia": "true",
    "boundmass": "1e-6",
    "boundinertia": "1e-10",
    "discardvisual": "false",
    "fusestatic": "true",
    "strippath": "false",
}

# MuJoCo would otherwise leave a file of warnings in the working directory.
_logging = mujoco.MjLogConfig.get()
_logging.logto_file = False
_logging.set()


def body_spec(body: Body, looks: bool = False) -> mujoco.MjSpec:
    """A free torso above a floor, with its collision shapes or else with its `looks`.

    Joints outside the legs are welded, so every hinge is a servo.
    """
    robot = ElementTree.parse(body.urdf).getroot()
    for joint in robot.findall("joint"):
        if joint.get("name") not in body.joint_names:
            joint.set("type", "fixed")
    for link in robot.findall("link"):
        drawn = looks and _can_draw(link, body.urdf)
        for shape in link.findall("collision" if drawn else "visual"):
            link.remove(shape)
        for mesh in link.iter("mesh"):
            name = mesh.get("filename", "")
            mesh.set("filename", str(find_mesh(body.urdf, name) or name))
    for extension in robot.findall("mujoco"):
        robot.remove(extension)
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", _COMPILER)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    except ValueError as error:
        raise _refusal(body, error) from error
    spec.worldbody.first_body().add_freejoint()
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 1, 0  # as in pybullet, links meet only the floor
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=0)
    return spec


def compiled(spec: mujoco.MjSpec, body: Body) -> tuple[mujoco.MjModel, np.ndarray]:
    """The model, and the place of each of the body's joints among its hinges."""
    try:
        model = spec.compile()
    except ValueError as error:
        raise _refusal(body, error) from error
    return model, np.array([model.joint(name).id - 1 for name in body.joint_names])


def free_position(pose: np.ndarray) -> np.ndarray:
    """From x, y, z, roll, pitch and yaw to a position and a quaternion."""
    turn = np.empty(4)
    mujoco.mju_euler2Quat(turn, pose[3:], "XYZ")
    return np.concatenate([pose[:3], turn])


def poses_of(positions: np.ndarray) -> np.ndarray:
    """The reverse of `free_position`, from `[..., 7]` to `[..., 6]`."""
    w, x, y, z = (positions[..., axis] for axis in range(3, 7))
    poses = positions[..., :6].copy()
    poses[..., 3] = np.arctan2(w * x + y * z, 0.5 - x * x - y * y)
    poses[..., 4] = np.arcsin(np.minimum(np.maximum(2 * (w * y - x * z), -1), 1))
    poses[..., 5] = np.arctan2(w * z + x * y, 0.5 - y * y - z * z)
    return poses


def _can_draw(link: ElementTree.Element, urdf: Path) -> bool:
    paths = [find_mesh(urdf, mesh.get("filename", "")) for mesh in link.findall("visual//mesh")]
    readable = all(path and is_drawable(path) for path in paths)
    return readable and link.find("visual") is not None


def _refusal(body: Body, error: ValueError) -> ConfigError:
    return ConfigError(
        f"MuJoCo cannot load {body.urdf}: {' '.join(str(error).split())}. "
        "`robomdp init` writes a copy that it can load."
    )
