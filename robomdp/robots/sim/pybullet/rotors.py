"""The rotors of the motor model, for which pybullet's joints have no setting.

The rotors are the links of a second body, which is fixed to the world and touches nothing. A gear
ties the speed of each to that of its joint. So a rotor resists only its own joint's acceleration.
"""

import math

import numpy as np

from robomdp.robots.sim.pybullet.body import BulletBody, pybullet

_UNBREAKABLE_NM = 1e9
_ORIGIN = (0, 0, 0)
_NO_ROTATION = (0, 0, 0, 1)
_AXIS = (0, 0, 1)
_ITERATIONS_PER_RATIO = 0.5  # more change a walk's speed by less than 1%
_MAX_ITERATIONS = 1000


def iterations_for_gears(robot: BulletBody, inertias_kg_m2: np.ndarray) -> int:
    """How many solver iterations the gears need. With fewer, light legs chatter and slide.

    An iteration closes a share of a gear's error: about the link's inertia over the rotor's.
    """
    ratio = float((inertias_kg_m2 / robot.joint_inertias_kg_m2()).max())
    return min(math.ceil(_ITERATIONS_PER_RATIO * ratio), _MAX_ITERATIONS)


class BulletRotors:
    def __init__(
        self, robot: BulletBody, inertias_kg_m2: np.ndarray, frictions_nm: np.ndarray, client: int
    ) -> None:
        self._client = client
        count = len(robot.joints)
        self.links = list(range(count))
        self.id = pybullet.createMultiBody(
            linkMasses=[1] * count,
            linkCollisionShapeIndices=[-1] * count,
            linkVisualShapeIndices=[-1] * count,
            linkPositions=[_ORIGIN] * count,
            linkOrientations=[_NO_ROTATION] * count,
            linkInertialFramePositions=[_ORIGIN] * count,
            linkInertialFrameOrientations=[_NO_ROTATION] * count,
            linkParentIndices=[0] * count,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * count,
            linkJointAxis=[_AXIS] * count,
            physicsClientId=client,
        )
        pybullet.changeDynamics(
            self.id, -1, linearDamping=0, angularDamping=0, physicsClientId=client
        )
        for link, joint, inertia in zip(self.links, robot.joints, inertias_kg_m2, strict=True):
            pybullet.changeDynamics(
                self.id, link, localInertiaDiagonal=[inertia] * 3, physicsClientId=client
            )
            gear = pybullet.createConstraint(
                robot.id,
                joint,
                self.id,
                link,
                pybullet.JOINT_GEAR,
                _AXIS,
                _ORIGIN,
                _ORIGIN,
                physicsClientId=client,
            )
            pybullet.changeConstraint(
                gear, gearRatio=-1, maxForce=_UNBREAKABLE_NM, physicsClientId=client
            )
        self._set_friction(robot.id, robot.joints, [0.0] * count)
        self._set_friction(self.id, self.links, frictions_nm.tolist())

    def apply(self, torques_nm: list[float]) -> None:
        """Apply these torques during the next physics step."""
        pybullet.setJointMotorControlArray(
            self.id,
            self.links,
            pybullet.TORQUE_CONTROL,
            forces=torques_nm,
            physicsClientId=self._client,
        )

    def _set_friction(self, body_id: int, joints: list[int], torques_nm: list[float]) -> None:
        """Dry friction is a motor that tries to stand still."""
        pybullet.setJointMotorControlArray(
            body_id,
            joints,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=[0.0] * len(joints),
            forces=torques_nm,
            physicsClientId=self._client,
        )
