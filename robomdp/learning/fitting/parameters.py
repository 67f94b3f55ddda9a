"""The unknowns of a fit, and the config that each point in their space stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import RIGID_SCALES, SERVO_SCALES, SimulatedJointConfig
from robomdp.learning.fitting.replay import typical
from robomdp.robots.body.kinematics import Body
from robomdp.robots.motor import Motors
from robomdp.robots.sim.scaled_servos import joint_values, simulated_servos

LAG = "lag_scale"
ZERO = "zero_rad"
# The prior's standard deviations: of the logarithm for factors and friction.
_LOG_SPREADS = {
    "speed_scale": 0.35,
    "torque_scale": 0.4,
    "stiffness_scale": 0.5,
    "backlash_scale": 0.6,
    "dry_friction_scale": 0.6,
    "rotor_inertia_scale": 0.5,
    "mass_scale": 0.2,
    "friction": 0.5,
}
_JOINT_LOG_SPREAD = 0.6
_TIME_SPREAD_S = 0.03
ZERO_SPREAD_RAD = 0.03
_REACH = 4  # the search keeps within this many standard deviations of the config's value
_LOWEST_FRICTION = 0.05


@dataclass(frozen=True)
class Parameter:
    """A key of `[simulation]` or, with a `joint`, of `simulation.joints`.

    Its coordinate counts standard deviations of the prior from `start`. For the lag, the value is
    the time in s that the setpoint adds to the motor's own lag, since that has a simple bound.
    """

    key: str
    start: float
    spread: float
    is_factor: bool = False
    joint: str | None = None

    def value(self, coordinate: float) -> float:
        change = coordinate * self.spread
        return self.start * float(np.exp(change)) if self.is_factor else self.start + change

    @property
    def bounds(self) -> tuple[float, float]:
        is_time = not self.is_factor and self.key != ZERO
        return (max(-self.start / self.spread, -_REACH) if is_time else -_REACH), _REACH


class ParameterSpace:
    def __init__(self, config: Config, body: Body) -> None:
        self._config = typical(config)
        self._body = body
        simulation = self._config.simulation
        servos = simulated_servos(self._config, body)
        nominal = config.servo.per_joint(body.joint_names)
        keys = SERVO_SCALES if config.servo.has_motor_model else RIGID_SCALES
        # No factor can change a value of 0.
        self._servo_keys = [key for key in keys if getattr(nominal, SERVO_SCALES[key]).all()]
        self._whole_lags_s = nominal.lag_s
        self.parameters = [Parameter("latency_s", simulation.latency_s[0], _TIME_SPREAD_S)]
        if LAG in self._servo_keys:
            added_s = max(0.0, float(np.median(servos.lag_s - Motors(servos).lag_s)))
            self.parameters.insert(0, Parameter(LAG, added_s, _TIME_SPREAD_S))
        for key, spread in _LOG_SPREADS.items():
            if key in self._servo_keys or key not in SERVO_SCALES:
                start = getattr(simulation, key)[0]
                start = max(start, _LOWEST_FRICTION) if key == "friction" else start
                self.parameters.append(Parameter(key, start, spread, is_factor=True))

    def add_zeros(self) -> None:
        """For each leg, the zero of the joint that lifts its foot the most."""
        body = self._body
        lifts_m_rad = np.abs(body.jacobian(body.stand_rad)[:, 2])
        zeros_rad = joint_values(self._config.simulation, body, ZERO)
        for leg in range(len(body.leg_names)):
            joint = int(np.where(body.leg_of_joint == leg, lifts_m_rad, -1).argmax())
            name = body.joint_names[joint]
            self.parameters.append(
                Parameter(ZERO, zeros_rad.item(joint), ZERO_SPREAD_RAD, joint=name)
            )

    def add_joint(self, name: str, point: np.ndarray) -> None:
        """Let one joint's servo differ from the others, starting from what it is at `point`."""
        own = self._config.simulation.joints.get(name, SimulatedJointConfig())
        for key in self._servo_keys:
            if key not in SimulatedJointConfig.model_fields:
                continue
            if key == LAG:
                parameter = replace(self.parameters[0], start=self.parameters[0].value(point[0]))
            else:
                parameter = Parameter(key, getattr(own, key), _JOINT_LOG_SPREAD, is_factor=True)
            self.parameters.append(replace(parameter, joint=name))

    @property
    def bounds(self) -> np.ndarray:
        """`[2, parameter]`."""
        return np.array([parameter.bounds for parameter in self.parameters]).T

    def values(self, point: np.ndarray) -> np.ndarray:
        """The value of each parameter's key in the config."""
        pairs = zip(self.parameters, point.tolist(), strict=True)
        values = {parameter: parameter.value(coordinate) for parameter, coordinate in pairs}
        lags = [parameter for parameter in values if parameter.key == LAG]
        if lags:
            motor_lags_s = Motors(simulated_servos(self._with(values), self._body)).lag_s
            common, *of_joints = lags
            factors = (motor_lags_s + values[common]) / self._whole_lags_s
            values[common] = float(np.median(factors))
            for lag in of_joints:
                joint = self._body.joint_names.index(str(lag.joint))
                factor = (motor_lags_s[joint] + values[lag]) / self._whole_lags_s[joint]
                values[lag] = float(factor / max(values[common], 1e-9))
        return np.array(list(values.values()))

    def config(self, point: np.ndarray) -> Config:
        return self._with(dict(zip(self.parameters, self.values(point).tolist(), strict=True)))

    def _with(self, values: Mapping[Parameter, float]) -> Config:
        simulation = self._config.simulation
        joints = dict(simulation.joints)
        changes: dict[str, object] = {"joints": joints}
        for parameter, value in values.items():
            if parameter.joint:
                table = joints.get(parameter.joint, SimulatedJointConfig())
                joints[parameter.joint] = table.model_copy(update={parameter.key: value})
            else:
                changes[parameter.key] = (value, value)
        return self._config.model_copy(update={"simulation": simulation.model_copy(update=changes)})
