"""The channels that simulators and drivers offer."""

import math

from robomdp.channels import Channel
from robomdp.robots.body.kinematics import Body

POSE_COMPONENTS = ("x_m", "y_m", "z_m", "roll_rad", "pitch_rad", "yaw_rad")
ROLL_AND_PITCH = slice(3, 5)
YAW = 5
POSE_MIRROR = (1, -1, 1, -1, 1, -1)
_ANGLE_MARGIN_RAD = 0.5  # a loaded or noisy joint can read past its limit
_MAX_VELOCITY_RAD_S = 100.0


def standard_channels(body: Body) -> dict[str, Channel]:
    """Every standard channel of this body, by name. Each robot offers some of them."""

    def of_joints(quantity: str) -> tuple[str, ...]:
        return tuple(f"{joint}_{quantity}" for joint in body.joint_names)

    lowest_rad = (body.lower_rad - _ANGLE_MARGIN_RAD).tolist()
    highest_rad = (body.upper_rad + _ANGLE_MARGIN_RAD).tolist()
    channels = [
        Channel("targets", "rad", of_joints("target"), "commanded", mirror="joint_angles"),
        Channel(
            "angles",
            "rad",
            of_joints("angle"),
            "measured",
            mirror="joint_angles",
            bounds=tuple(zip(lowest_rad, highest_rad, strict=True)),
        ),
        Channel(
            "velocities",
            "rad/s",
            of_joints("velocity"),
            "measured",
            mirror="joint_rates",
            bounds=((-_MAX_VELOCITY_RAD_S, _MAX_VELOCITY_RAD_S),) * len(body.joint_names),
        ),
        Channel(
            "contacts",
            "flag",
            tuple(f"{leg}_contact" for leg in body.leg_names),
            "measured",
            dtype="bool",
            mirror="feet",
            bounds=((0, 1),) * len(body.leg_names),
        ),
        Channel(
            "tilt",
            "rad",
            ("torso_roll", "torso_pitch"),
            "measured",
            mirror=(-1, 1),
            bounds=((-math.pi, math.pi),) * 2,
        ),
        # As a share of the servo's greatest torque, signed as the joint's angle is.
        Channel("load", "fraction", of_joints("load"), "measured", mirror="joint_rates"),
        Channel("voltage", "V", ("supply_voltage",), "measured"),
        Channel("current", "A", ("supply_current",), "measured"),
        # When each reading was taken, from the step's start. NaN at a tick with no reading.
        Channel("reading_time", "s", ("reading_time",), "measured"),
        Channel("true_angles", "rad", of_joints("angle"), "true", mirror="joint_angles"),
        Channel("true_torques", "N·m", of_joints("torque"), "true", mirror="joint_rates"),
        Channel("true_pose", "m, rad", POSE_COMPONENTS, "true", mirror=POSE_MIRROR),
    ]
    return {channel.name: channel for channel in channels}
