"""The servos as the physics has them: `[servo]`, times the factors in `[simulation]`.

Commanded angles are computed from `[servo]` alone, so these never change what a state means.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robomdp.config import Config
from robomdp.config.servo import JointServos
from robomdp.config.simulation import RIGID_SCALES, SERVO_SCALES, SimulationConfig
from robomdp.errors import ConfigError, unknown
from robomdp.robots.body.kinematics import Body


def scaled_servos(config: Config, body: Body, factors: Mapping[str, float]) -> JointServos:
    """The servos with these `factors`, by the keys of `SERVO_SCALES`, and each joint's own."""
    servos = config.servo.per_joint(body.joint_names)
    values = {
        name: getattr(servos, name) * factors[key] * joint_values(config.simulation, body, key)
        for key, name in SERVO_SCALES.items()
        if config.servo.has_motor_model or key in RIGID_SCALES
    }
    return replace(servos, **values)


def simulated_servos(config: Config, body: Body, quantile: float = 0.5) -> JointServos:
    """The servos in the middle of the config's ranges. With a `quantile` of 1, at their top."""
    ranges = {key: getattr(config.simulation, key) for key in SERVO_SCALES}
    factors = {key: low + quantile * (high - low) for key, (low, high) in ranges.items()}
    return scaled_servos(config, body, factors)


def joint_values(simulation: SimulationConfig, body: Body, key: str) -> np.ndarray:
    """One key of `simulation.joints`, for each joint."""
    default = 1.0 if key in SERVO_SCALES else 0.0
    values = np.full(len(body.joint_names), default)
    for name, table in simulation.joints.items():
        if name not in body.joint_names:
            raise ConfigError(f"simulation.joints: {unknown('joint', name, body.joint_names)}")
        values[body.joint_names.index(name)] = getattr(table, key, default)
    return values
