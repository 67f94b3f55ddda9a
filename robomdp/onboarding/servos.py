"""The servo settings of a body: each joint's own limits from the URDF, in the motor model."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.config.servo import ServoConfig, typical_motor
from robomdp.onboarding.config_writer import ConfigTables, rounded
from robomdp.onboarding.diagnostics import Diagnostics, first_few
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Joint
from robomdp.robots.sim.engine_interface import GRAVITY_M_S2
from robomdp.task.gaits import tripod_halves

_REMEDY = "If your servos differ, enter their figures under [servo], or give --hardware."
_MAX_SPEED_RAD_S = 60  # no geared servo is faster
_SLOW_RAD_S = 1
# As multiples of the typical torque for the body's mass and size.
_STRONG = 5
_MAX_TORQUE = 50
_SAFE_LOAD = 0.6  # as a fraction of the stall torque
_SAME_FIGURE = 0.2  # relative tolerance


class ServoLimits(NamedTuple):
    torque_nm: float
    speed_rad_s: float


def servo_tables(
    joints: Sequence[Joint],
    needed_nm: float,
    typical_nm: float,
    hobby: ServoConfig,
    diagnostics: Diagnostics,
) -> ConfigTables:
    """`[servo]` for the most common limits, and `[servo.joints]` for the others.

    `needed_nm` is the most that a joint must hold, and `typical_nm` the usual stall torque for such
    a body. What the file does not give is taken from the `hobby` servo.
    """
    default = ServoLimits(rounded(max(typical_nm, 2 * needed_nm)), hobby.max_speed_rad_s)
    names_by_limits = defaultdict(list)
    stated = [_stated_limits(joint, needed_nm, typical_nm) for joint in joints]
    for joint, (torque_nm, speed_rad_s) in zip(joints, stated, strict=True):
        limits = ServoLimits(torque_nm or default.torque_nm, speed_rad_s or default.speed_rad_s)
        names_by_limits[limits].append(joint.name)
    _report_placeholders(joints, stated, default, diagnostics)
    _report_unusual(joints, stated, typical_nm, diagnostics)

    common = max(names_by_limits, key=lambda limits: len(names_by_limits[limits]))
    servo = motor_table(common, hobby.lag_s)
    overrides: dict[str, dict[str, float]] = {}
    for limits, names in names_by_limits.items():
        table = motor_table(limits, hobby.lag_s)
        changes = {key: value for key, value in table.items() if value != servo[key]}
        if changes:
            overrides |= dict.fromkeys(_patterns(names, [joint.name for joint in joints]), changes)
    return {"servo": servo, "servo.joints": overrides}


def _stated_limits(joint: Joint, needed_nm: float, typical_nm: float) -> ServoLimits:
    """The joint's limits in the file, with 0 for one that is absent or a placeholder."""
    torque_nm = joint.effort_nm
    speed_rad_s = joint.speed_rad_s
    is_round = 0 < torque_nm < math.inf and math.log10(torque_nm).is_integer()
    if is_round and torque_nm == speed_rad_s:  # exporters fill in 1, 10 or 100 for both
        return ServoLimits(0, 0)
    # A number such as 100 is a true torque for some bodies, but not for one that it does not suit.
    low_nm, high_nm = (
        (needed_nm, _STRONG * typical_nm) if is_round else (0, _MAX_TORQUE * typical_nm)
    )
    return ServoLimits(
        torque_nm if low_nm < torque_nm < high_nm else 0,
        speed_rad_s if 0.01 <= speed_rad_s <= _MAX_SPEED_RAD_S else 0,
    )


def motor_table(limits: ServoLimits, lag_s: float) -> dict[str, float]:
    """The keys of the motor model, for a typical servo with these limits."""
    estimates = typical_motor(limits.torque_nm, limits.speed_rad_s, lag_s)
    stated = {"max_speed_rad_s": limits.speed_rad_s, "max_torque_nm": limits.torque_nm}
    return stated | rounded(estimates)


def report_overruled_limits(
    joints: Sequence[Joint],
    needed_nm: float,
    typical_nm: float,
    servo: ServoConfig,
    diagnostics: Diagnostics,
) -> None:
    """With --hardware, its servos' figures hold. Say so if the file has others."""
    stated = [_stated_limits(joint, needed_nm, typical_nm) for joint in joints]
    figures = [
        ("N m", servo.max_torque_nm, [limits.torque_nm for limits in stated]),
        ("rad/s", servo.max_speed_rad_s, [limits.speed_rad_s for limits in stated]),
    ]
    overruled = [
        f"{value:g} {unit}"
        for unit, used, values in figures
        for value in sorted(values)
        if value and not math.isclose(value, used, rel_tol=_SAME_FIGURE)
    ]
    if overruled:
        diagnostics.add_warning(
            f"The servos have the figures of --hardware, {servo.max_torque_nm:g} N m and "
            f"{servo.max_speed_rad_s:g} rad/s, and not the file's {first_few(overruled)}. If the "
            "file is right, enter its figures under [servo] and run `robomdp tune`."
        )


def holding_torques_nm(body: Body, mass_kg: float) -> np.ndarray:
    """The largest torque on each joint while the robot stands on one group of legs.

    The feet push with the least-squares vertical forces that carry the weight and do not tip it.
    """
    lever_arms_m = np.abs(body.jacobian(body.stand_rad)[:, 2])
    largest_nm = np.zeros(len(body.joint_names))
    halves = tripod_halves(body.stand_feet_m)
    for in_group in (halves == halves[0], halves != halves[0]):
        x, y, _ = (body.stand_feet_m[in_group] - body.stand_feet_m.mean(axis=0)).T
        weight_fractions = np.zeros(len(in_group))
        weight_fractions[in_group] = np.linalg.lstsq([np.ones_like(x), x, y], [1, 0, 0])[0]
        torques_nm = lever_arms_m * weight_fractions[body.leg_of_joint] * mass_kg * GRAVITY_M_S2
        largest_nm = np.maximum(largest_nm, torques_nm)
    return largest_nm


def report_overload(config: Config, mass_kg: float, diagnostics: Diagnostics) -> None:
    """Warn if any joint needs most of its stall torque to hold the body on half of its legs."""
    body = Body(config.body)
    needed_nm = holding_torques_nm(body, mass_kg)
    stall_nm = config.servo.per_joint(body.joint_names).max_torque_nm
    busiest = np.argmax(needed_nm / stall_nm)
    needed = needed_nm[busiest]
    stall = stall_nm[busiest]
    if needed > _SAFE_LOAD * stall:
        verdict = "cannot" if needed > stall else "can barely"
        diagnostics.add_warning(
            f"These servos {verdict} carry this body: {mass_kg:.3g} kg on half of its legs takes "
            f"{needed:.2g} N m, and they stall at {stall:g} N m. If your servos are stronger, "
            "enter their figures under [servo]. If your robot is lighter, give --mass."
        )


def _report_placeholders(
    joints: Sequence[Joint],
    stated: Sequence[ServoLimits],
    default: ServoLimits,
    diagnostics: Diagnostics,
) -> None:
    pairs = list(zip(joints, stated, strict=True))
    torques = {joint.name: joint.effort_nm for joint, limits in pairs if not limits.torque_nm}
    speeds = {joint.name: joint.speed_rad_s for joint, limits in pairs if not limits.speed_rad_s}
    replacements = [
        ("torque", torques, f"{default.torque_nm:g} N m, which suits this body"),
        ("speed", speeds, f"{default.speed_rad_s:g} rad/s, as for a hobby servo"),
    ]
    for quantity, replaced, replacement in replacements:
        if not replaced:
            continue
        whose = "every joint" if len(replaced) == len(joints) else first_few(replaced)
        values = [f"{value:g}" for value in replaced.values() if value]
        cause = f"is a placeholder ({first_few(values)})" if values else "is not given"
        diagnostics.add_assumption(
            f"The {quantity} limit of {whose} {cause}, and is taken to be {replacement}. {_REMEDY}"
        )


def _report_unusual(
    joints: Sequence[Joint],
    stated: Sequence[ServoLimits],
    typical_nm: float,
    diagnostics: Diagnostics,
) -> None:
    pairs = list(zip(joints, stated, strict=True))
    slow = [joint for joint, limits in pairs if 0 < limits.speed_rad_s < _SLOW_RAD_S]
    if slow:
        diagnostics.add_warning(
            f"The file limits {slow[0].name} to {slow[0].speed_rad_s:g} rad/s. That is kept, but "
            f"is slow for a servo, and slows the walk. {_REMEDY}"
        )
    strong = [joint for joint, limits in pairs if limits.torque_nm > _STRONG * typical_nm]
    if strong:
        diagnostics.add_warning(
            f"The file gives {strong[0].name} {strong[0].effort_nm:g} N m. That is kept, but "
            f"{typical_nm:.2g} N m is typical for this body. {_REMEDY}"
        )


def _patterns(names: list[str], all_names: list[str]) -> list[str]:
    """One pattern, such as "*knee*", if a word marks just these joints. Otherwise their names."""
    for word in re.findall(r"[A-Za-z]+", names[0]):
        pattern = f"*{word}*"
        if len(names) > 1 and [name for name in all_names if fnmatchcase(name, pattern)] == names:
            return [pattern]
    return names
