"""From an owner's Chica file to a body and a calibration.

The file does not say which way a joint turns. So no joint counts as calibrated until its owner
has seen it move, alone and within the range that they measured.
"""

from contextlib import closing
from pathlib import Path

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.files import PathLike
from robomdp.robots.blueprint import Blueprint, Hip
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import (
    FootWiring,
    JointWiring,
    calibration_path,
    load_calibration,
)
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.setup.calibration_wizard import Ask, Say, agrees
from robomdp.robots.hardware.setup.chica_file import (
    CALIBRATED_RAD,
    ChicaFile,
    ChicaLeg,
    read_chica_file,
)
from robomdp.robots.hardware.setup.jog import Jog

SERVO_2040_DRIVERS = "robomdp", "chica"
_TOLERANCE_M = 0.003
_SHOWN_RAD = 0.25
_LIMIT_RAD = CALIBRATED_RAD - 0.001  # so that no rounding passes the end of a servo's range
# For the hip, the knee and the ankle: how it looks at zero, and where it then takes the foot.
_AT_ZERO = (None, "femur level", "tibia at a right angle to its femur")
_POSITIVE_WAYS = ("toward the front", "up", "away from the body")


def blueprint_of(robot: ChicaFile) -> Blueprint:
    left = [leg for leg in robot.legs if leg.hip_m[1] > 0]
    hips = tuple(Hip(leg.hip_m[0], leg.hip_m[1], leg.yaw_rad, leg.hip_m[2]) for leg in left)
    limits = tuple((stand - CALIBRATED_RAD, stand + CALIBRATED_RAD) for stand in robot.stand_rad)
    return Blueprint(robot.coxa_m, robot.femur_m, robot.tibia_m, hips, limits_rad=limits)


def imported_joints(robot: ChicaFile, body: Body) -> dict[str, JointWiring]:
    """Each joint's wiring, by name. A body that differs from the file's is refused."""
    legs = {leg.name: leg for leg in robot.legs}
    if sorted(legs) != sorted(body.leg_names) or any(np.bincount(body.leg_of_joint) != 3):
        raise _other_body(f"its legs are not {', '.join(legs)}, with three joints each")
    for angles_rad in np.array(robot.stand_rad) + _SHOWN_RAD * np.eye(4, 3):
        expected_m = [_foot_m(robot, legs[name], *angles_rad) for name in body.leg_names]
        miss_m = np.abs(body.feet(np.tile(angles_rad, len(legs))) - expected_m).max()
        if miss_m > _TOLERANCE_M:
            raise _other_body(f"the same angles put a foot {1000 * miss_m:.0f} mm elsewhere")
    joints = []
    for name in body.leg_names:
        for servo, stand in zip(legs[name].servos, robot.stand_rad, strict=True):
            wiring = JointWiring(
                channel=servo.channel,
                zero=round(servo.centre_us - stand * servo.us_per_rad, 1),
                counts_per_rad=round(servo.us_per_rad, 1),
                limits_rad=(round(stand - _LIMIT_RAD, 4), round(stand + _LIMIT_RAD, 4)),
            )
            joints.append(wiring)
    return dict(zip(body.joint_names, joints, strict=True))


def import_calibration(port: str, config: Config, source: PathLike, ask: Ask, say: Say) -> Path:
    """Add to the board's calibration the feet, and each joint that its owner confirms.

    What is calibrated already is kept. What is left over is for `calibration_wizard.calibrate`.
    """
    robot = read_chica_file(source)
    body = Body(config.body)
    hardware = hardware_of(config)
    if hardware.driver not in SERVO_2040_DRIVERS:
        raise ConfigError(
            f"{source} holds pulses for a Servo 2040, and hardware.driver is {hardware.driver}. "
            "Calibrate without --import."
        )
    _require_cut_offs(robot, config)
    joints = imported_joints(robot, body)
    with closing(Jog(port, config)) as jog:
        path = calibration_path(hardware, jog.device)
        calibration = load_calibration(path, jog.device)
        for leg in robot.legs:
            if leg.switch and leg.name not in calibration.feet:
                calibration.feet[leg.name] = FootWiring(
                    switch=leg.switch, high_when_down=leg.high_when_down
                )
        calibration.save(path)
        if calibration.joints:
            say(
                f"{len(calibration.joints)} joints are kept as they are. "
                f"To import all, delete {path}."
            )
        if not joints.keys() <= calibration.joints.keys():
            ask("Put the robot on a stand, legs free. One servo at a time will move. Press Enter")
        for index, (name, joint) in enumerate(joints.items()):
            if name in calibration.joints:
                continue
            say(f"\n{name}, joint {index + 1} of {len(joints)}")
            if _confirmed(jog, joint, body.leg_names[index // 3], index % 3, ask):
                calibration.joints[name] = joint
                calibration.save(path)
            else:
                say("It is left out, to be calibrated by hand after the others.")
            jog.release()
    return path


def _confirmed(jog: Jog, joint: JointWiring, leg: str, joint_in_leg: int, ask: Ask) -> bool:
    def turn_to(angle_rad: float) -> None:
        jog.go(joint.zero + joint.counts_per_rad * float(np.clip(angle_rad, *joint.limits_rad)))

    leg = leg.replace("_", " ")
    lower_rad, upper_rad = joint.limits_rad
    start_rad = 0 if lower_rad <= 0 <= upper_rad - _SHOWN_RAD else (lower_rad + upper_rad) / 2
    jog.select(joint.channel)
    turn_to(start_rad)
    if _AT_ZERO[joint_in_leg] and start_rad == 0:
        if not agrees(ask, f"Is the {leg} {_AT_ZERO[joint_in_leg]}?"):
            return False
    else:
        ask(f"Watch the {leg} foot, and press Enter")
    turn_to(start_rad + _SHOWN_RAD)
    return agrees(ask, f"Did the {leg} foot just move {_POSITIVE_WAYS[joint_in_leg]}?")


def _foot_m(robot: ChicaFile, leg: ChicaLeg, hip: float, knee: float, ankle: float) -> np.ndarray:
    out_m = robot.coxa_m + robot.femur_m * np.cos(knee) + robot.tibia_m * np.sin(knee + ankle)
    up_m = robot.femur_m * np.sin(knee) - robot.tibia_m * np.cos(knee + ankle)
    yaw_rad = leg.yaw_rad - hip * np.sign(leg.hip_m[1])
    return np.add(leg.hip_m, [out_m * np.cos(yaw_rad), out_m * np.sin(yaw_rad), up_m])


def _other_body(problem: str) -> ConfigError:
    return ConfigError(
        f"The config's body is not the one in this Chica file: {problem}. Give --config chica for "
        "the stock robot, or make a config from the file with `robomdp init`."
    )


def _require_cut_offs(robot: ChicaFile, config: Config) -> None:
    """A run uses only the config's cut-offs, so they must be at least as strict as the file's."""
    hardware = hardware_of(config)
    if robot.min_voltage_v and hardware.min_voltage_v < robot.min_voltage_v:
        raise _lax_cut_off("min_voltage_v", hardware.min_voltage_v, robot.min_voltage_v)
    if robot.max_current_a and hardware.max_current_a > robot.max_current_a:
        raise _lax_cut_off("max_current_a", hardware.max_current_a, robot.max_current_a)


def _lax_cut_off(key: str, in_config: float, in_file: float) -> ConfigError:
    return ConfigError(
        f"hardware.{key} is {in_config:g}, and the Chica file cuts off at {in_file:g}. Set it to "
        "that, or make a config from the file with `robomdp init`."
    )
