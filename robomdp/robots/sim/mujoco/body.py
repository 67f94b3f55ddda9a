"""The body as a MuJoCo model, for both physics and rendering."""

from functools import partial
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from robomdp.config.simulation import SimulationConfig
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.meshes import is_drawable
from robomdp.robots.body.urdf import Urdf
from robomdp.robots.sim.ground import BUMP_M, Ground, heights_m
from robomdp.robots.sim.payload import loaded_urdf

FLOOR = 0  # the index of the floor's geom. The world's geoms come first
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


def body_spec(body: Body, simulation: SimulationConfig, looks: bool = False) -> mujoco.MjSpec:
    """The robot with a free-floating torso, above a floor.

    Joints outside the legs are made fixed, so every hinge is a servo.

    Args:
        body: The robot.
        simulation: The payload and the floor.
        looks: Give the links their visual shapes in place of their collision shapes.
    """
    urdf = loaded_urdf(body, simulation)
    robot = urdf.robot
    for joint in robot.findall("joint"):
        if joint.get("name") not in body.joint_names:
            joint.set("type", "fixed")
    for link in robot.findall("link"):
        use_visuals = looks and _has_drawable_visuals(link, urdf)
        for shape in link.findall("collision" if use_visuals else "visual"):
            link.remove(shape)
    for extension in robot.findall("mujoco"):
        robot.remove(extension)
    SubElement(SubElement(robot, "mujoco"), "compiler", _COMPILER)
    try:
        spec = mujoco.MjSpec.from_string(urdf.to_xml())
    except ValueError as error:
        raise _load_error(body, error) from error
    spec.worldbody.first_body().add_freejoint()
    for geom in spec.geoms:
        # As in pybullet, links collide only with the floor.
        geom.contype = 1
        geom.conaffinity = 0
    _add_ground(spec, Ground(simulation))
    return spec


def compiled(spec: mujoco.MjSpec, body: Body) -> tuple[mujoco.MjModel, np.ndarray]:
    """The model, and the index of each of the body's joints among the model's hinges."""
    try:
        model = spec.compile()
    except ValueError as error:
        raise _load_error(body, error) from error
    return model, np.array([model.joint(name).id - 1 for name in body.joint_names])


def free_position(pose: np.ndarray) -> np.ndarray:
    """From x, y, z, roll, pitch and yaw to a position and a quaternion."""
    quaternion = np.empty(4)
    mujoco.mju_euler2Quat(quaternion, pose[3:], "XYZ")
    return np.concatenate([pose[:3], quaternion])


def _add_ground(spec: mujoco.MjSpec, ground: Ground) -> None:
    quaternion = free_position(np.array([0, 0, 0, *ground.euler_rad]))[3:]
    add = partial(spec.worldbody.add_geom, quat=quaternion, contype=0)
    add(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    if ground.roughness_m:
        bumps_m = heights_m(ground.roughness_m)
        reach_m = (len(bumps_m) - 1) * BUMP_M / 2
        field = spec.add_hfield(
            name="bumps",
            size=(reach_m, reach_m, ground.roughness_m, 0.1),
            nrow=len(bumps_m),
            ncol=len(bumps_m),
            userdata=bumps_m.ravel(),
        )
        add(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=field.name)
    for stair in ground.stairs():
        add(type=mujoco.mjtGeom.mjGEOM_BOX, pos=stair.centre_m, size=stair.half_sizes_m)


def _has_drawable_visuals(link: Element, urdf: Urdf) -> bool:
    paths = [urdf.mesh_path(mesh.get("filename", "")) for mesh in link.findall("visual//mesh")]
    readable = all(path and is_drawable(path) for path in paths)
    return readable and link.find("visual") is not None


def _load_error(body: Body, error: ValueError) -> ConfigError:
    return ConfigError(
        f"MuJoCo cannot load {body.urdf}: {' '.join(str(error).split())}. "
        "`robomdp init` writes a copy that it can load."
    )
