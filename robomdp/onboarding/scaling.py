"""The settings that depend on a body's size and mass, scaled from those of the bundled hexapod."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.servo import ServoConfig
from robomdp.onboarding.config_writer import ConfigTables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.morphology import Morphology
from robomdp.onboarding.servos import holding_torques_nm, report_overruled_limits, servo_tables
from robomdp.onboarding.stance import Stance
from robomdp.robots.body.kinematics import Body
from robomdp.task.gaits import tripod_halves

_HEXAPOD_KG = 1.96
_HEXAPOD_REACH_M = 0.17
_HEXAPOD_STRIDE_M = 0.03
_USABLE_SPEED = 0.75  # a joint's mean speed in a step, as a fraction of its top speed
_MAX_TICKS = 500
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
    needed_nm = holding_torques_nm(body, morphology.mass_kg).max()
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
    joints = [joint for leg in morphology.legs.values() for joint in leg.joints]
    hobby = load_config().servo
    typical_nm = hobby.max_torque_nm * mass_ratio * size_ratio
    if base.hardware is None:
        return tables | servo_tables(joints, needed_nm, typical_nm, hobby, diagnostics)
    report_overruled_limits(joints, needed_nm, typical_nm, base.servo, diagnostics)
    crouch = 1 - morphology.belly_z_m / body.stand_feet_m[:, 2].mean()
    hardware = voltage_table(base) | {"crouch": round(float(np.clip(crouch, 0, 0.85)), 2)}
    return tables | {"hardware": hardware}


def voltage_table(base: Config) -> dict[str, Any]:
    """The voltage cut-off, which every user of hardware has to check against their battery."""
    return {"min_voltage_v": base.hardware.min_voltage_v} if base.hardware else {}


def gait_tables(
    body: Body, stance: Stance, scale: GaitScale, tables: ConfigTables, base: Config
) -> ConfigTables:
    """The foot positions, and the step duration, grid and reward that go with them.

    `tables` holds the body's other settings.
    """
    # Rounded down, so that they stay within reach.
    stride_m = _floor_to_two_digits(stance.stride_m * scale.stride)
    lift_m = _floor_to_two_digits(stance.stride_m * scale.lift)

    # As with a pendulum, the time for a step grows with the square root of the leg's length.
    timing = base.timing
    duration_ratio = max(1, math.sqrt(stance.reach_m / _HEXAPOD_REACH_M) / 1.3) * scale.duration
    servos_need_s = _shortest_step_s(body, stride_m, lift_m, _servo_config(tables, base))
    step_s = min(max(timing.step_s * duration_ratio, servos_need_s), _MAX_TICKS * timing.tick_s)
    readings = max(1, round(step_s / timing.tick_s / timing.ticks_per_reading))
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
        "grid.edges": edges | {"feet_down": [tables["reward"]["min_feet_down"] - 0.5]},
        "reward": {term: base.reward.weights[term] * speed_ratio for term in _SCALED_PENALTIES},
    }


def _servo_config(tables: ConfigTables, base: Config) -> ServoConfig:
    joints = {"joints": tables.get("servo.joints", {})}
    return ServoConfig.model_validate(base.servo.model_dump() | tables.get("servo", {}) | joints)


def _shortest_step_s(body: Body, stride_m: float, lift_m: float, servo: ServoConfig) -> float:
    """The time that the slowest joint needs to take its foot from back and down to front and up."""
    offsets_m = np.array([(-stride_m, 0, 0), (stride_m, 0, lift_m)])
    start_rad, end_rad = body.reach(body.stand_feet_m + offsets_m[:, None])
    speeds_rad_s = _USABLE_SPEED * servo.per_joint(body.joint_names).max_speed_rad_s
    return float((np.abs(end_rad - start_rad) / speeds_rad_s).max())


def _floor_to_two_digits(length_m: float) -> float:
    step_m = 10 ** (math.floor(math.log10(length_m)) - 1)
    return round(math.floor(length_m / step_m + 1e-6) * step_m, 9)
