"""The settings that depend on a body's size and mass, scaled from those of the bundled hexapod."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.config import Config
from robomdp.onboarding.config_writer import ConfigTables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.morphology import Morphology
from robomdp.onboarding.stance import Stance
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engine_interface import GRAVITY_M_S2
from robomdp.task.gaits import tripod_halves

_HEXAPOD_KG = 1.96
_HEXAPOD_REACH_M = 0.17
_HEXAPOD_STRIDE_M = 0.03
_MIN_PLAUSIBLE_RAD_S = 2
_MAX_PLAUSIBLE_RAD_S = 60
_MAX_PLAUSIBLE_TORQUE = 5  # as a multiple of what the hexapod would have at this size
# These terms do not grow with the robot's speed, so their weights must.
_SCALED_PENALTIES = ("veer", "tilt", "few_feet", "fall")


@dataclass(frozen=True)
class GaitScale:
    """Factors for the stride and lift that the legs allow, and for the usual duration of a step."""

    stride: float = 1
    lift: float = 1
    duration: float = 1


def body_tables(
    morphology: Morphology, body: Body, stance: Stance, base: Config, diagnostics: Diagnostics
) -> ConfigTables:
    """The settings of the servos, the feet and the groups of legs."""
    mass_ratio = morphology.mass_kg / _HEXAPOD_KG
    size_ratio = stance.reach_m / _HEXAPOD_REACH_M
    halves = tripod_halves(body.stand_feet_m)
    groups = {"a": halves == halves[0], "b": halves != halves[0]}
    smallest_group = min(int(in_group.sum()) for in_group in groups.values())
    needed_nm = _holding_torque_nm(body, morphology.mass_kg, list(groups.values()))
    simulation = base.simulation
    tables: ConfigTables = {
        "simulation": {
            "foot_stiffness_n_m": simulation.foot_stiffness_n_m * mass_ratio / size_ratio,
            "foot_damping_n_s_m": (
                simulation.foot_damping_n_s_m * mass_ratio / math.sqrt(size_ratio)
            ),
            "contact_force_n": simulation.contact_force_n * mass_ratio,
        },
        "actions.groups": {
            name: np.array(body.leg_names)[in_group].tolist() for name, in_group in groups.items()
        },
        "reward": {"min_feet_down": min(3, smallest_group)},
    }
    if base.hardware is None:
        typical_nm = base.servo.max_torque_nm * mass_ratio * size_ratio
        servo = _servo_table(morphology, needed_nm, typical_nm, diagnostics)
        servo["rotor_inertia_kg_m2"] = base.servo.rotor_inertia_kg_m2 * mass_ratio * size_ratio**2
        return tables | {"servo": servo}

    stall_nm = base.servo.max_torque_nm
    if needed_nm > 0.6 * stall_nm:
        verdict = "cannot" if needed_nm > stall_nm else "can barely"
        diagnostics.add_warning(
            f"These servos {verdict} carry this body: {morphology.mass_kg:.3g} kg on half of its "
            f"legs takes {needed_nm:.2g} N m, and they stall at {stall_nm:g} N m. If your servos "
            "are stronger, set servo.max_torque_nm. If your robot is lighter, give --mass."
        )
    crouch = 1 - morphology.belly_z_m / body.stand_feet_m[:, 2].mean()
    hardware = voltage_table(base) | {"crouch": round(float(np.clip(crouch, 0, 0.85)), 2)}
    return tables | {"hardware": hardware}


def voltage_table(base: Config) -> dict[str, Any]:
    """The voltage cut-off, which every user of hardware has to check against their battery."""
    return {"min_voltage_v": base.hardware.min_voltage_v} if base.hardware else {}


def gait_tables(stance: Stance, scale: GaitScale, min_feet_down: int, base: Config) -> ConfigTables:
    """The foot positions, and the step duration, grid and reward that go with them."""
    # Rounded down, so that they stay within reach.
    stride_m = _floor_to_two_digits(stance.stride_m * scale.stride)
    lift_m = _floor_to_two_digits(stance.stride_m * scale.lift)

    # As with a pendulum, the time for a step grows with the square root of the leg's length.
    timing = base.timing
    duration_ratio = max(1, math.sqrt(stance.reach_m / _HEXAPOD_REACH_M) / 1.3) * scale.duration
    readings = max(1, round(timing.ticks_per_step * duration_ratio / timing.ticks_per_reading))
    ticks = readings * timing.ticks_per_reading

    stride_ratio = stride_m / _HEXAPOD_STRIDE_M
    speed_ratio = stride_ratio * timing.ticks_per_step / ticks
    # By the last word of a summary's name, such as a_swing, a_lift or a_swing_speed.
    ratios = {"swing": stride_ratio, "lift": lift_m / _HEXAPOD_STRIDE_M, "speed": speed_ratio}
    edges = {
        name: [edge * ratios.get(name.split("_")[-1], 1) for edge in values]
        for name, values in base.grid.edges.items()
    }
    return {
        "timing": {"ticks_per_step": ticks},
        "actions.positions": {
            "front_down": {"forward_m": stride_m},
            "back_down": {"forward_m": -stride_m},
            "front_up": {"forward_m": stride_m, "up_m": lift_m},
            "back_up": {"forward_m": -stride_m, "up_m": lift_m},
        },
        "grid.edges": edges | {"feet_down": [min_feet_down - 0.5]},
        "reward": {term: base.reward.weights[term] * speed_ratio for term in _SCALED_PENALTIES},
    }


def _floor_to_two_digits(length_m: float) -> float:
    step_m = 10 ** (math.floor(math.log10(length_m)) - 1)
    return round(math.floor(length_m / step_m + 1e-6) * step_m, 9)


def _holding_torque_nm(body: Body, mass_kg: float, groups: list[np.ndarray]) -> float:
    """The largest torque on any joint while the robot stands on one group of legs.

    The feet push with the least-squares vertical forces that carry the weight and do not tip it.
    """
    lever_arms_m = np.abs(body.jacobian(body.stand_rad)[:, 2])
    largest_nm = 0.0
    for in_group in groups:
        x, y, _ = (body.stand_feet_m[in_group] - body.stand_feet_m.mean(axis=0)).T
        weight_fractions = np.zeros(len(in_group))
        weight_fractions[in_group] = np.linalg.lstsq([np.ones_like(x), x, y], [1, 0, 0])[0]
        torques_nm = lever_arms_m * weight_fractions[body.leg_of_joint] * mass_kg * GRAVITY_M_S2
        largest_nm = max(largest_nm, torques_nm.max())
    return largest_nm


def _servo_table(
    morphology: Morphology, needed_nm: float, typical_nm: float, diagnostics: Diagnostics
) -> dict[str, float]:
    """All joints share one servo model. It takes the file's lowest figures, if plausible."""
    joints = [joint for leg in morphology.legs.values() for joint in leg.joints]
    torque_nm = min(joint.effort_nm for joint in joints)
    speed_rad_s = min(joint.speed_rad_s for joint in joints)
    servo = {"max_torque_nm": torque_nm}
    remedy = "Enter your servos' figure, or give --hardware."
    if not needed_nm < torque_nm < _MAX_PLAUSIBLE_TORQUE * typical_nm:
        servo["max_torque_nm"] = max(typical_nm, 2 * needed_nm)
        reason = f"{torque_nm:g} N m is implausible" if torque_nm else "the file gives none"
        diagnostics.add_assumption(
            f"servo.max_torque_nm is {servo['max_torque_nm']:.3g}, since {reason} and walking "
            f"takes {needed_nm:.2g} N m. {remedy}"
        )
    if _MIN_PLAUSIBLE_RAD_S <= speed_rad_s <= _MAX_PLAUSIBLE_RAD_S:
        servo["max_speed_rad_s"] = speed_rad_s
    else:
        reason = f"{speed_rad_s:g} rad/s is implausible" if speed_rad_s else "the file gives none"
        diagnostics.add_assumption(
            f"servo.max_speed_rad_s is that of a hobby servo, since {reason}. {remedy}"
        )
    return servo
