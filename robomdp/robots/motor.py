"""A geared DC motor under proportional control. docs/methods/servo-model.md has the formulas."""

import copy
import math

import numpy as np

from robomdp.config.servo import JointServos
from robomdp.robots.servo import ServoModel

LONGEST_STEP_S = 0.005  # with longer steps, the footfalls of fast gaits come out wrong
_SHORTEST_UNLOADED_STEP_S = 0.001


class Motors:
    """The motors of a robot's joints. Each attribute has one value for each joint.

    `strength` is the share of its torque that a motor keeps, as if its winding had more resistance.
    """

    def __init__(self, servos: JointServos, strength: float | np.ndarray = 1.0) -> None:
        self.stall_torque_nm = strength * servos.max_torque_nm
        self.stiffness_nm_rad = strength * servos.stiffness_nm_rad
        self.dry_friction_nm = servos.dry_friction_nm
        self.viscous_friction_nm_s_rad = servos.viscous_friction_nm_s_rad
        self.rotor_inertia_kg_m2 = servos.rotor_inertia_kg_m2
        # At the free speed, the back-EMF and the friction together use up the stall torque.
        damping = (servos.max_torque_nm - servos.dry_friction_nm) / servos.max_speed_rad_s
        self.back_emf_nm_s_rad = strength * np.maximum(damping - self.viscous_friction_nm_s_rad, 0)
        self.damping_nm_s_rad = self.back_emf_nm_s_rad + self.viscous_friction_nm_s_rad
        self._half_backlash_rad = servos.backlash_rad / 2

    def repeat(self, count: int) -> None:
        """Give each attribute a row for each of `count` robots."""
        for name, values in vars(self).items():
            setattr(self, name, np.tile(values, (count, 1)))

    def set_row(self, robot: int, motors: "Motors") -> None:
        for name, values in vars(motors).items():
            getattr(self, name)[robot] = values

    def rows(self, robots: np.ndarray) -> "Motors":
        if len(robots) == len(self.stall_torque_nm):
            return self
        chosen = copy.copy(self)
        vars(chosen).update({name: values[robots] for name, values in vars(self).items()})
        return chosen

    @property
    def lag_s(self) -> np.ndarray:
        """How long an unloaded joint trails a setpoint that moves steadily. It is 0 if rigid."""
        return self.damping_nm_s_rad / self.stiffness_nm_rad

    @property
    def longest_step_s(self) -> np.ndarray:
        """The longest time step that resolves the motor's response."""
        oscillation_s = np.sqrt(self.rotor_inertia_kg_m2 / self.stiffness_nm_rad)
        return np.minimum(np.maximum(self.lag_s, oscillation_s) / 2, LONGEST_STEP_S)

    def torques_nm(self, errors_rad: np.ndarray, velocities_rad_s: np.ndarray) -> np.ndarray:
        """The torque of the motor itself, before friction. Its current is proportional to this."""
        play_rad = _within(errors_rad, self._half_backlash_rad)
        drive_nm = _within(self.stiffness_nm_rad * (errors_rad - play_rad), self.stall_torque_nm)
        return drive_nm - self.back_emf_nm_s_rad * velocities_rad_s

    def stepping_inertia_kg_m2(self, step_s: float) -> np.ndarray:
        """The inertia to give each rotor, if torques are computed at the start of each step.

        The extra inertia makes the damping follow the trapezoidal rule. A light rotor would ring
        under that rule, so it gets the inertia of the backward Euler rule.
        """
        damping_kg_m2 = step_s * self.damping_nm_s_rad
        return np.maximum(self.rotor_inertia_kg_m2 + damping_kg_m2 / 2, damping_kg_m2)


class UnloadedMotors:
    """The motor model with bare shafts, for angles that are not measured. It needs no engine."""

    def __init__(self, servos: JointServos, tick_s: float, angles_rad: np.ndarray) -> None:
        self.angles_rad = angles_rad.astype(float)  # [robot, joint]
        self._velocities_rad_s = np.zeros_like(self.angles_rad)
        self._motors = Motors(servos)
        self._steps_per_tick = math.ceil(round(tick_s / self._motors.longest_step_s.min(), 6))
        self._step_s = tick_s / self._steps_per_tick
        self._rad_s_per_nm = self._step_s / self._motors.stepping_inertia_kg_m2(self._step_s)
        self.setpoints = ServoModel(servos, self._step_s, angles_rad)
        self.setpoints.set_lag(slice(None), servos.lag_s - self._motors.lag_s)

    @staticmethod
    def is_needed(servos: JointServos) -> bool:
        """False for rigid servos, and for motors so quick that they keep to their setpoints."""
        return bool(Motors(servos).longest_step_s.min() >= _SHORTEST_UNLOADED_STEP_S)

    def place(self, robots: np.ndarray, angles_rad: np.ndarray) -> None:
        """Put these robots' servos at rest at these angles."""
        self.setpoints.place(robots, angles_rad)
        self.angles_rad[robots] = angles_rad
        self._velocities_rad_s[robots] = 0

    def follow(self, targets_rad: np.ndarray) -> np.ndarray:
        """Where the shafts are after each tick of `targets_rad[robot, tick, joint]`."""
        path_rad = np.empty(targets_rad.shape)
        for tick in range(targets_rad.shape[1]):
            for setpoint_rad in self.setpoints.hold(targets_rad[:, tick], self._steps_per_tick):
                self._step(setpoint_rad)
            path_rad[:, tick] = self.angles_rad
        return path_rad

    def _step(self, setpoint_rad: np.ndarray) -> None:
        motors = self._motors
        velocities_rad_s = self._velocities_rad_s
        motor_nm = motors.torques_nm(setpoint_rad - self.angles_rad, velocities_rad_s)
        viscous_nm = motors.viscous_friction_nm_s_rad * velocities_rad_s
        velocities_rad_s += self._rad_s_per_nm * (motor_nm - viscous_nm)
        velocities_rad_s -= _within(velocities_rad_s, self._rad_s_per_nm * motors.dry_friction_nm)
        self.angles_rad += self._step_s * velocities_rad_s


def _within(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, -limits), limits)  # quicker than `np.clip`
