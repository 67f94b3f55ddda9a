"""The body inside a pybullet connection, for physics and for pictures alike."""

import os

import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body

# Importing pybullet prints its build date from C, which only the descriptor can silence.
_stderr, _nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
os.dup2(_nowhere, 2)
try:
    import pybullet as pybullet
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_nowhere)


class BulletBody:
    def __init__(self, body: Body, client: int, flags: int = 0) -> None:
        self._client = client
        try:
            self.id = pybullet.loadURDF(str(body.urdf), flags=flags, physicsClientId=client)
        except pybullet.error as error:
            raise ConfigError(
                f"pybullet cannot load {body.urdf}. `robomdp init` writes a copy that it can load."
            ) from error
        # A link has the number of the joint above it, and parents come before their children.
        index_of: dict[str, int] = {}
        self.leg_of_link: dict[int, int] = {}
        leg_ending_at = {body.joint_names[joint]: leg for leg, joint in enumerate(body.last_joints)}
        for link in range(pybullet.getNumJoints(self.id, client)):
            _, name, *_, parent = pybullet.getJointInfo(self.id, link, client)
            index_of[name.decode()] = link
            if (leg := leg_ending_at.get(name.decode(), self.leg_of_link.get(parent))) is not None:
                self.leg_of_link[link] = leg
        self.joints = [index_of[name] for name in body.joint_names]
        # pybullet locates a body by its centre of mass, and we by the torso's frame.
        self._to_centre = pybullet.getDynamicsInfo(self.id, -1, client)[3:5]
        self._from_centre = pybullet.invertTransform(*self._to_centre)

    def put(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        turn = pybullet.getQuaternionFromEuler(pose[3:])
        centre = pybullet.multiplyTransforms(pose[:3], turn, *self._to_centre)
        pybullet.resetBasePositionAndOrientation(self.id, *centre, self._client)
        pybullet.resetJointStatesMultiDof(
            self.id, self.joints, angles_rad[:, None].tolist(), physicsClientId=self._client
        )

    def pose(self) -> tuple[float, ...]:
        centre = pybullet.getBasePositionAndOrientation(self.id, self._client)
        position, turn = pybullet.multiplyTransforms(*centre, *self._from_centre)
        return position + pybullet.getEulerFromQuaternion(turn)
