"""A geared DC motor under proportional control. docs/methods/servo-model.md has the formulas."""

import numpy as np

from robomdp.config.servo import JointServos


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

    @property
    def lag_s(self) -> np.ndarray:
        """How long an unloaded joint trails a setpoint that moves steadily. It is 0 if rigid."""
        return self.damping_nm_s_rad / self.stiffness_nm_rad

    @property
    def longest_step_s(self) -> np.ndarray:
        """The longest time step that resolves the motor's response."""
        oscillation_s = np.sqrt(self.rotor_inertia_kg_m2 / self.stiffness_nm_rad)
        return np.maximum(self.lag_s, oscillation_s) / 2

    def torques_nm(self, errors_rad: np.ndarray, velocities_rad_s: np.ndarray) -> np.ndarray:
        """The torque of the motor itself, before friction. Its current is proportional to this."""
        play_rad = _within(errors_rad, self._half_backlash_rad)
        drive_nm = _within(self.stiffness_nm_rad * (errors_rad - play_rad), self.stall_torque_nm)
        return drive_nm - self.back_emf_nm_s_rad * velocities_rad_s

    def follow_unloaded(self, setpoints_rad: np.ndarray, step_s: float) -> np.ndarray:
        """The angles of bare shafts that start from rest at 0, both as `[step, ..., joint]`."""
        rad_s_per_nm = step_s / self.stepping_inertia_kg_m2(step_s)
        angles_rad = np.zeros_like(setpoints_rad[0])
        velocities_rad_s = np.zeros_like(angles_rad)
        path_rad = []
        for setpoint_rad in setpoints_rad:
            motor_nm = self.torques_nm(setpoint_rad - angles_rad, velocities_rad_s)
            viscous_nm = self.viscous_friction_nm_s_rad * velocities_rad_s
            velocities_rad_s += rad_s_per_nm * (motor_nm - viscous_nm)
            velocities_rad_s -= _within(velocities_rad_s, rad_s_per_nm * self.dry_friction_nm)
            angles_rad = angles_rad + step_s * velocities_rad_s
            path_rad.append(angles_rad)
        return np.array(path_rad)

    def stepping_inertia_kg_m2(self, step_s: float) -> np.ndarray:
        """The inertia to give each rotor, if torques are computed at the start of each step.

        The extra inertia makes the damping follow the trapezoidal rule. A light rotor would ring
        under that rule, so it gets the inertia of the backward Euler rule.
        """
        damping_kg_m2 = step_s * self.damping_nm_s_rad
        return np.maximum(self.rotor_inertia_kg_m2 + damping_kg_m2 / 2, damping_kg_m2)


def _within(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, -limits), limits)  # quicker than `np.clip`
