"""The settings that depend on a body's size and mass, scaled from those of the bundled hexapod."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.config import Config
from robomdp.onboarding.anatomy import Anatomy
from robomdp.onboarding.notes import Notes
from robomdp.onboarding.stance import Stance
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.simulator import GRAVITY_M_S2
from robomdp.task.gaits import tripod_halves

Tables = dict[str, dict[str, Any]]  # by their headings in TOML, such as "actions.groups"
_HEXAPOD_KG, _HEXAPOD_REACH_M, _HEXAPOD_STRIDE_M = 1.96, 0.17, 0.03
_BELIEVED_SPEEDS_RAD_S = 2, 60
_BELIEVED_TORQUES = 5  # at most so many times what the hexapod would have at this size
_PENALTIES = "veer", "tilt", "few_feet", "fall"  # the terms that do not grow with the speed


@dataclass(frozen=True)
class Pace:
    """Shares of the stride that the legs allow, and of the hexapod's time for a step."""

    stride: float = 1
    lift: float = 1
    time: float = 1


def body_tables(anatomy: Anatomy, body: Body, stance: Stance, base: Config, notes: Notes) -> Tables:
    """Servos, feet and groups of legs."""
    mass, size = anatomy.mass_kg / _HEXAPOD_KG, stance.reach_m / _HEXAPOD_REACH_M
    halves = tripod_halves(body.stand_feet_m)
    groups = {"a": halves == halves[0], "b": halves != halves[0]}
    needed_nm = _holding_torque_nm(body, anatomy.mass_kg, list(groups.values()))
    simulation = base.simulation
    tables: Tables = {
        "simulation": {
            "foot_stiffness_n_m": simulation.foot_stiffness_n_m * mass / size,
            "foot_damping_n_s_m": simulation.foot_damping_n_s_m * mass / math.sqrt(size),
            "contact_force_n": simulation.contact_force_n * mass,
        },
        "actions.groups": {g: np.array(body.leg_names)[own].tolist() for g, own in groups.items()},
        "reward": {"min_feet_down": min(3, *(int(own.sum()) for own in groups.values()))},
    }
    if base.hardware is None:
        tables["servo"] = _servo(anatomy, needed_nm, base.servo.max_torque_nm * mass * size, notes)
        tables["servo"]["rotor_inertia_kg_m2"] = base.servo.rotor_inertia_kg_m2 * mass * size**2
        return tables
    if needed_nm > 0.6 * base.servo.max_torque_nm:
        verdict = "cannot" if needed_nm > base.servo.max_torque_nm else "can barely"
        notes.warnings.append(
            f"These servos {verdict} carry this body: {anatomy.mass_kg:.3g} kg on half of its legs "
            f"takes {needed_nm:.2g} N m, and they stall at {base.servo.max_torque_nm:g}. If yours "
            "are stronger, set servo.max_torque_nm. If it is lighter, give --mass."
        )
    crouch = 1 - anatomy.belly_m / body.stand_feet_m[:, 2].mean()
    tables["hardware"] = supply(base) | {"crouch": round(float(np.clip(crouch, 0, 0.85)), 2)}
    return tables


def supply(base: Config) -> dict[str, Any]:
    """The one setting of the hardware that every owner has to look at."""
    return {"min_voltage_v": base.hardware.min_voltage_v} if base.hardware else {}


def pace_tables(stance: Stance, pace: Pace, min_feet_down: int, base: Config) -> Tables:
    """Foot positions, and the step, grid and reward that go with them."""
    # Rounded down, so that they stay within reach.
    stride_m, lift_m = (_floored(stance.stride_m * share) for share in (pace.stride, pace.lift))
    timing, time = (
        base.timing,
        max(1, math.sqrt(stance.reach_m / _HEXAPOD_REACH_M) / 1.3) * pace.time,
    )
    readings = max(1, round(timing.ticks_per_step * time / timing.ticks_per_reading))
    ticks = readings * timing.ticks_per_reading
    stride, lift = stride_m / _HEXAPOD_STRIDE_M, lift_m / _HEXAPOD_STRIDE_M
    speed = stride * timing.ticks_per_step / ticks
    scales = {"swing": stride, "lift": lift, "speed": speed}
    edges = {
        name: [edge * scales.get(name.rpartition("_")[2], 1) for edge in values]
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
        "reward": {term: getattr(base.reward, term) * speed for term in _PENALTIES},
    }


def _floored(length_m: float) -> float:
    step_m = 10 ** (math.floor(math.log10(length_m)) - 1)
    return round(math.floor(length_m / step_m + 1e-6) * step_m, 9)


def _holding_torque_nm(body: Body, mass_kg: float, groups: list[np.ndarray]) -> float:
    """The most that a joint bears when one group stands: the least forces that balance the body."""
    arms_m, most_nm = np.abs(body.jacobian(body.stand_rad)[:, 2]), 0.0
    for own in groups:
        x, y, _ = (body.stand_feet_m[own] - body.stand_feet_m.mean(axis=0)).T
        shares = np.zeros(len(own))
        shares[own] = np.linalg.lstsq([np.ones_like(x), x, y], [1, 0, 0])[0]
        most_nm = max(most_nm, (arms_m * shares[body.leg_of_joint]).max() * mass_kg * GRAVITY_M_S2)
    return most_nm


def _servo(anatomy: Anatomy, needed_nm: float, usual_nm: float, notes: Notes) -> dict[str, float]:
    """One model serves all joints: that of the weakest, if the file's figures can be believed."""
    joints = [joint for leg in anatomy.legs.values() for joint in leg.joints]
    torque_nm, speed = min(j.effort_nm for j in joints), min(j.speed_rad_s for j in joints)
    servo = {"max_torque_nm": torque_nm, "max_speed_rad_s": speed}
    remedy = "Put in your servos' figure, or give --hardware."
    if not needed_nm < torque_nm < _BELIEVED_TORQUES * usual_nm:
        servo["max_torque_nm"] = max(usual_nm, 2 * needed_nm)
        given = f"{torque_nm:g} N m is not believed" if torque_nm else "none is given"
        notes.assume(
            f"servo.max_torque_nm is {servo['max_torque_nm']:.3g}, as {given} and walking takes "
            f"{needed_nm:.2g}. {remedy}"
        )
    if not _BELIEVED_SPEEDS_RAD_S[0] <= speed <= _BELIEVED_SPEEDS_RAD_S[1]:
        del servo["max_speed_rad_s"]
        given = f"{speed:g} rad/s is not believed" if speed else "none is given"
        notes.assume(f"servo.max_speed_rad_s is that of a hobby servo, as {given}. {remedy}")
    return servo
