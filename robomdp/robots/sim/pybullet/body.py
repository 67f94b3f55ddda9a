"""The body inside a pybullet connection, for both physics and rendering."""

import os
import tempfile
from pathlib import Path
from xml.etree.ElementTree import SubElement

import numpy as np

from robomdp.config.simulation import SimulationConfig
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Urdf
from robomdp.robots.sim.payload import loaded_urdf

# Importing pybullet prints its build date from C. Only redirecting the file descriptor hides it.
_stderr = os.dup(2)
_null_device = os.open(os.devnull, os.O_WRONLY)
os.dup2(_null_device, 2)
try:
    import pybullet as pybullet
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_null_device)


class BulletBody:
    """The robot, loaded from its URDF into one pybullet client."""

    def __init__(
        self,
        body: Body,
        simulation: SimulationConfig,
        client: int,
        flags: int = 0,
        foot_shifts_m: np.ndarray | None = None,
    ) -> None:
        self._client = client
        try:
            self.id = _load(body, simulation, client, flags, foot_shifts_m)
        except pybullet.error as error:
            raise ConfigError(
                f"pybullet cannot load {body.urdf}. `robomdp init` writes a copy that it can load."
            ) from error
        # A link has the index of the joint above it, and parents come before their children.
        index_of: dict[str, int] = {}
        self.leg_of_link: dict[int, int] = {}
        leg_ending_at = {body.joint_names[joint]: leg for leg, joint in enumerate(body.last_joints)}
        for link in range(pybullet.getNumJoints(self.id, client)):
            _, name, *_, parent = pybullet.getJointInfo(self.id, link, client)
            index_of[name.decode()] = link
            # The last link of a leg belongs to it, and so does every link below that one.
            leg = leg_ending_at.get(name.decode(), self.leg_of_link.get(parent))
            if leg is not None:
                self.leg_of_link[link] = leg
        self.joints = [index_of[name] for name in body.joint_names]
        # pybullet locates a body by its centre of mass, and robomdp by the torso's frame.
        _, _, _, position, quaternion, *_ = pybullet.getDynamicsInfo(self.id, -1, client)
        self._to_centre = position, quaternion
        self._from_centre = pybullet.invertTransform(*self._to_centre)

    def put(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        """Place the torso at x, y, z, roll, pitch and yaw, and set the joint angles."""
        self.put_torso(pose)
        pybullet.resetJointStatesMultiDof(
            self.id, self.joints, angles_rad[:, None].tolist(), physicsClientId=self._client
        )

    def put_torso(self, pose: np.ndarray) -> None:
        """This also brings it to rest."""
        quaternion = pybullet.getQuaternionFromEuler(pose[3:])
        centre = pybullet.multiplyTransforms(pose[:3], quaternion, *self._to_centre)
        pybullet.resetBasePositionAndOrientation(self.id, *centre, self._client)

    def joint_inertias_kg_m2(self) -> np.ndarray:
        """The inertia that each joint turns in the present pose, with all others locked."""
        links = range(pybullet.getNumJoints(self.id, self._client))
        kinds = [pybullet.getJointInfo(self.id, link, self._client)[2] for link in links]
        moving = [link for link in links if kinds[link] != pybullet.JOINT_FIXED]
        angles_rad = [state[0] for state in pybullet.getJointStates(self.id, moving, self._client)]
        matrix = pybullet.calculateMassMatrix(self.id, angles_rad, physicsClientId=self._client)
        of_moving = np.diag(matrix)[-len(moving) :]  # after the torso's six
        return of_moving[[moving.index(joint) for joint in self.joints]]

    def pose(self) -> tuple[float, ...]:
        """The torso's x, y, z, roll, pitch and yaw."""
        centre = pybullet.getBasePositionAndOrientation(self.id, self._client)
        position, quaternion = pybullet.multiplyTransforms(*centre, *self._from_centre)
        return position + pybullet.getEulerFromQuaternion(quaternion)


def _load(
    body: Body,
    simulation: SimulationConfig,
    client: int,
    flags: int,
    foot_shifts_m: np.ndarray | None,
) -> int:
    is_shifted = foot_shifts_m is not None and foot_shifts_m.any()
    if not (simulation.payload_kg or is_shifted):
        return pybullet.loadURDF(str(body.urdf), flags=flags, physicsClientId=client)
    urdf = loaded_urdf(body, simulation)
    if foot_shifts_m is not None and is_shifted:
        for joint, shift_m in zip(body.last_joints, foot_shifts_m, strict=True):
            _shift_shapes(urdf, body.joint_names[joint], shift_m)
    with tempfile.TemporaryDirectory() as folder:  # pybullet reads a URDF only from a file
        path = Path(folder) / body.urdf.name
        path.write_text(urdf.to_xml(), encoding="utf-8")
        return pybullet.loadURDF(str(path), flags=flags, physicsClientId=client)


def _shift_shapes(urdf: Urdf, joint_name: str, shift_m: np.ndarray) -> None:
    """Move the collision shapes of the link that this joint turns, and the links fixed to it."""
    name = next(joint.child for joint in urdf.joints if joint.name == joint_name)
    link = next(link for link in urdf.robot.findall("link") if link.get("name") == name)
    outer_joints = [
        joint
        for joint in urdf.robot.findall("joint")
        if any(parent.get("link") == name for parent in joint.findall("parent"))
    ]
    for element in [*link.findall("collision"), *outer_joints]:
        origin = element.find("origin")
        if origin is None:
            origin = SubElement(element, "origin")
        position_m = np.array(origin.get("xyz", "0 0 0").split(), float) + shift_m
        origin.set("xyz", " ".join(map(str, position_m)))
