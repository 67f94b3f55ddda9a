"""From the joints' torques to the forces on the feet, near the standing pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Urdf
from robomdp.robots.sim.engine_interface import GRAVITY_M_S2

_LEAST_LEVER = 0.05  # of a leg's longest: a direction with a shorter one tells nothing


def upward_forces_per_torque(body: Body) -> np.ndarray:
    """`[joint, leg]`, in N per N·m. A force f on a foot takes the torques −Jᵀf."""
    slopes_m = body.jacobian(body.stand_rad)
    forces = np.zeros((len(body.joint_names), len(body.leg_names)))
    for leg in range(len(body.leg_names)):
        own = body.leg_of_joint == leg
        forces[own, leg] = -np.linalg.pinv(slopes_m[own], _LEAST_LEVER)[2]
    return forces


def standing_load_n(config: Config, body: Body) -> float:
    """The sum of those forces on a robot that stands: its weight, less what the legs' own does."""
    urdf = Urdf(body.urdf)
    weight_n = GRAVITY_M_S2 * config.simulation.payload_kg
    torques_nm = np.zeros(len(body.joint_names))
    for link in urdf.link_names:
        frame, pivots = _standing_frames(urdf, body, link)
        for inertial in urdf.link(link).inertials:
            link_weight_n = GRAVITY_M_S2 * inertial.mass_kg
            weight_n += link_weight_n
            centre_m = frame[:3, :3] @ inertial.centre_m + frame[:3, 3]
            for joint, (pivot_m, axis) in pivots.items():
                torques_nm[joint] += link_weight_n * np.cross(axis, centre_m - pivot_m)[2]
    return weight_n + float((torques_nm @ upward_forces_per_torque(body)).sum())


def _standing_frames(
    urdf: Urdf, body: Body, link: str
) -> tuple[np.ndarray, dict[int, tuple[np.ndarray, np.ndarray]]]:
    """The link's frame, and the position and axis of each joint that moves it."""
    frame = np.eye(4)
    pivots = {}
    is_torso = all(joint.child != link for joint in urdf.joints)
    for joint in () if is_torso else urdf.chain(link):
        frame = frame @ joint.origin
        if joint.name in body.joint_names:
            index = body.joint_names.index(joint.name)
            pivots[index] = frame[:3, 3].copy(), frame[:3, :3] @ joint.axis
            frame[:3, :3] @= Rotation.from_rotvec(joint.axis * body.stand_rad[index]).as_matrix()
    return frame, pivots
