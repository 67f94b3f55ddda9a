"""The `[servo]` section of a config, and its values for each joint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from robomdp.config.section import ConfigSection, Limit, NotNegative, Number, Positive
from robomdp.errors import ConfigError, unknown

Amount = Annotated[NotNegative, Field(le=1000)]
Acceleration = Annotated[Number, Field(ge=0.1, le=1e6)]
Stiffness = Annotated[Positive, Field(le=1e6)]
Backlash = Annotated[NotNegative, Field(le=0.5)]
_MOTOR_KEYS = ("dry_friction_nm", "viscous_friction_nm_s_rad", "backlash_rad")


class JointServoConfig(ConfigSection):
    """The keys of `[servo]` that differ for the joints that match a name or a pattern.

    In a pattern such as `"*_knee"`, `*` stands for any text. Later tables override earlier ones.
    """

    lag_s: Amount | None = Field(default=None, description="The lag, in s.")
    max_speed_rad_s: Limit | None = Field(default=None, description="The top speed, in rad/s.")
    max_acceleration_rad_s2: Acceleration | None = Field(
        default=None, description="The highest acceleration, in rad/s²."
    )
    max_torque_nm: Limit | None = Field(default=None, description="The stall torque, in N·m.")
    rotor_inertia_kg_m2: Amount | None = Field(
        default=None, description="The rotor's inertia, in kg·m²."
    )
    stiffness_nm_rad: Stiffness | None = Field(
        default=None, description="The stiffness, in N·m per rad."
    )
    dry_friction_nm: Amount | None = Field(default=None, description="The dry friction, in N·m.")
    viscous_friction_nm_s_rad: Amount | None = Field(
        default=None, description="The viscous friction, in N·m·s per rad."
    )
    backlash_rad: Backlash | None = Field(default=None, description="The backlash, in rad.")


@dataclass(frozen=True)
class JointServos:
    """The keys of `[servo]`, each as an array with one value for each joint.

    The acceleration is infinite where there is no limit, and the stiffness if servos are rigid.
    """

    lag_s: np.ndarray
    max_speed_rad_s: np.ndarray
    max_acceleration_rad_s2: np.ndarray
    max_torque_nm: np.ndarray
    rotor_inertia_kg_m2: np.ndarray
    stiffness_nm_rad: np.ndarray
    dry_friction_nm: np.ndarray
    viscous_friction_nm_s_rad: np.ndarray
    backlash_rad: np.ndarray


class ServoConfig(ConfigSection):
    """The servo model.

    Without `stiffness_nm_rad`, a servo is rigid up to its stall torque, at any speed. That key
    selects the motor model: the joint gives under load, and its torque falls with its speed.
    """

    lag_s: Amount = Field(
        description="The time constant with which a joint approaches its target, in s. It includes "
        "the lag that the motor model has of its own."
    )
    max_speed_rad_s: Limit = Field(description="The top speed of a joint without load, in rad/s.")
    max_acceleration_rad_s2: Acceleration | None = Field(
        default=None,
        description="The highest acceleration of a joint, in rad/s², for servos that ramp their "
        "speed. By default there is no limit.",
    )
    max_torque_nm: Limit = Field(description="The stall torque, in N·m.")
    rotor_inertia_kg_m2: Amount = Field(
        description="The inertia of the motor's rotor, reflected through the gears, in kg·m²."
    )
    stiffness_nm_rad: Stiffness | None = Field(
        default=None,
        description="The torque with which a servo at rest answers an error in its angle, in N·m "
        "per rad. It selects the motor model. By default servos are rigid.",
    )
    dry_friction_nm: Amount = Field(
        default=0.0, description="Motor model: the friction of the gears at any speed, in N·m."
    )
    viscous_friction_nm_s_rad: Amount = Field(
        default=0.0,
        description="Motor model: the friction that grows with speed, in N·m·s per rad.",
    )
    backlash_rad: Backlash = Field(
        default=0.0,
        description="Motor model: the whole width of the play in which a servo does not push "
        "back, in rad.",
    )
    joints: dict[str, JointServoConfig] = Field(
        default={}, description="Other values for some joints, by the joint's name or a pattern."
    )

    @property
    def has_motor_model(self) -> bool:
        return self.stiffness_nm_rad is not None

    @model_validator(mode="after")
    def _check_motor_keys(self) -> Self:
        if self.has_motor_model:
            return self
        for table in (self, *self.joints.values()):
            for key in ("stiffness_nm_rad", *_MOTOR_KEYS):
                if getattr(table, key):
                    raise ValueError(
                        f"{key} = {getattr(table, key):g} needs the motor model. Select it by "
                        "setting stiffness_nm_rad under [servo], for all joints."
                    )
        return self

    def per_joint(self, joint_names: Sequence[str]) -> JointServos:
        """The values for each of these joints. A table that matches none raises `ConfigError`."""
        for pattern in self.joints:
            if not any(_matches(name, pattern) for name in joint_names):
                raise ConfigError(f"servo.joints: {unknown('joint', pattern, joint_names)}")
        return self.of_some_joints(joint_names)

    def of_some_joints(self, joint_names: Sequence[str]) -> JointServos:
        """Like `per_joint`, but tables may also be meant for other joints."""
        values = {}
        for key, value in self.model_dump(exclude={"joints"}).items():
            values[key] = np.full(len(joint_names), math.inf if value is None else float(value))
        for pattern, table in self.joints.items():
            matches = [_matches(name, pattern) for name in joint_names]
            for key, value in table.model_dump(exclude_none=True).items():
                values[key][matches] = value
        return JointServos(**values)


def _matches(joint_name: str, pattern: str) -> bool:
    return joint_name == pattern or fnmatchcase(joint_name, pattern)


def typical_motor(max_torque_nm: float, max_speed_rad_s: float, lag_s: float) -> dict[str, float]:
    """Guesses at the motor model's keys, for a hobby servo of which only these figures are known.

    docs/methods/servo-model.md gives the sources of the proportions.
    """
    damping_nm_s_rad = max_torque_nm / max_speed_rad_s
    motor_lag_s = min(max(lag_s, 0.005), 0.03)  # any further lag is left to the setpoint
    return {
        "stiffness_nm_rad": damping_nm_s_rad / motor_lag_s,
        "rotor_inertia_kg_m2": 0.55 * motor_lag_s * damping_nm_s_rad,
        "dry_friction_nm": 0.015 * max_torque_nm,
        "viscous_friction_nm_s_rad": 0.06 * damping_nm_s_rad,
        "backlash_rad": 0.009,
    }
