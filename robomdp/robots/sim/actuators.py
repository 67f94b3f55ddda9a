"""From the servos' targets to an engine's motion, by rigid servos or by the motor model."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from robomdp.config import Config
from robomdp.config.servo import JointServos
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.motor import Motors
from robomdp.robots.servo import ServoModel
from robomdp.robots.sim.engine_interface import Engine, GroundTruth
from robomdp.robots.sim.scaled_servos import simulated_servos

GEAR_FRICTION = 0.005  # the share of its torque with which an unpowered rigid servo still resists
SHORTEST_MOTOR_STEP_S = 1e-4
_LAG_TOLERANCE_S = 0.005


def strengths(config: Config, body: Body) -> np.ndarray:
    """The share of its torque that each joint's servo keeps."""
    by_leg = [config.simulation.weak_legs.get(leg, 1.0) for leg in body.leg_names]
    return np.array(by_leg)[body.leg_of_joint]


def simulated_motors(config: Config, body: Body, quantile: float = 0.5) -> Motors:
    return Motors(simulated_servos(config, body, quantile), strengths(config, body))


def physics_steps_per_tick(config: Config, body: Body, configured: int) -> int:
    """The configured number of steps, or more if the motor model needs more."""
    if not config.servo.has_motor_model:
        return configured
    motors = simulated_motors(config, body, quantile=1)
    joint = int(motors.longest_step_s.argmin())
    step_s = motors.longest_step_s[joint]
    if step_s < SHORTEST_MOTOR_STEP_S:
        raise ConfigError(
            f"The servo of {body.joint_names[joint]} is so stiff for its rotor that it needs "
            f"physics steps of {step_s:.2g} s, and the limit is {SHORTEST_MOTOR_STEP_S:g} s. "
            "Lower servo.stiffness_nm_rad, or raise servo.rotor_inertia_kg_m2."
        )
    return max(configured, math.ceil(round(config.timing.tick_s / step_s, 6)))


class Actuators(ABC):
    """The servos of a batch of robots. `setpoints` holds the angles that they are aiming at."""

    def __init__(
        self, config: Config, body: Body, engine: Engine, count: int, period_s: float
    ) -> None:
        self._engine = engine
        self._servos = config.servo.per_joint(body.joint_names)
        self._strengths = strengths(config, body)
        self._all_robots = np.arange(count)
        joints_legs = np.array(body.leg_names)[body.leg_of_joint]
        self.is_disabled = np.isin(joints_legs, config.simulation.disabled_legs)
        self.setpoints = ServoModel(self._servos, period_s, np.tile(body.stand_rad, (count, 1)))
        # `[robot, joint]`, for faults that strike during an episode.
        self._has_faults = bool(config.simulation.faults)
        self._torque_shares = np.ones_like(self.setpoints.angles_rad)
        self._is_locked = np.zeros(self._torque_shares.shape, bool)
        self._locked_rad = np.zeros_like(self._torque_shares)

    def repair(self, robot: int) -> None:
        self._torque_shares[robot] = 1
        self._is_locked[robot] = False

    def weaken(self, robot: int, joints: np.ndarray, share: float) -> None:
        self._torque_shares[robot, joints] *= share

    def lock(self, robot: int, joints: np.ndarray, angles_rad: np.ndarray) -> None:
        """Hold the joints in this mask as firmly as sound servos would, with power or without."""
        self._is_locked[robot, joints] = True
        self._locked_rad[robot, joints] = angles_rad[joints]

    @abstractmethod
    def set_servos(self, robot: int, servos: JointServos) -> None:
        """Give this robot's servos values of their own."""

    @abstractmethod
    def hold(self, robots: np.ndarray, ticks: int) -> GroundTruth:
        """Let these robots hold their setpoints, while time stands still for the others."""

    @abstractmethod
    def drive(self, targets_rad: np.ndarray, powered: np.ndarray | None) -> GroundTruth:
        """Move every robot. `powered[joint]` says which servos have torque: if None, all."""


class RigidActuators(Actuators):
    """Joints keep to their setpoints with any torque up to the stall torque."""

    def __init__(self, config: Config, body: Body, engine: Engine, count: int) -> None:
        super().__init__(config, body, engine, count, config.timing.tick_s)
        self._friction_nm = GEAR_FRICTION * self._servos.max_torque_nm
        self._torques_nm = np.tile(self._friction_nm, (count, 1))

    def set_servos(self, robot: int, servos: JointServos) -> None:
        self.setpoints.set_lag(robot, servos.lag_s)
        self.setpoints.set_max_speed(robot, servos.max_speed_rad_s)
        stall_nm = self._strengths * servos.max_torque_nm
        self._torques_nm[robot] = np.where(self.is_disabled, self._friction_nm, stall_nm)

    def hold(self, robots: np.ndarray, ticks: int) -> GroundTruth:
        path_rad = self.setpoints.angles_rad[robots, None].repeat(ticks, axis=1)
        return self._track(robots, path_rad, self._torques_nm)

    def drive(self, targets_rad: np.ndarray, powered: np.ndarray | None) -> GroundTruth:
        path_rad = self.setpoints.follow(targets_rad)
        torques_nm = self._torques_nm
        if powered is not None:
            torques_nm = np.where(powered, torques_nm, self._friction_nm)
        return self._track(self._all_robots, path_rad, torques_nm)

    def _track(
        self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray
    ) -> GroundTruth:
        if self._has_faults:
            is_locked = self._is_locked
            path_rad = np.where(is_locked[robots, None], self._locked_rad[robots, None], path_rad)
            torques_nm = np.maximum(torques_nm * self._torque_shares, self._friction_nm)
            torques_nm = np.where(is_locked, self._servos.max_torque_nm, torques_nm)
        return self._engine.track(robots, path_rad, torques_nm[robots])


class MotorActuators(Actuators):
    """At every physics step, each motor's torque follows from its error and its speed."""

    def __init__(self, config: Config, body: Body, engine: Engine, count: int) -> None:
        super().__init__(config, body, engine, count, config.timing.tick_s / engine.steps_per_tick)
        self._motors = simulated_motors(config, body)
        self._motors.repeat(count)
        motor_lag_s = Motors(self._servos).lag_s
        joint = int(np.argmax(motor_lag_s - self._servos.lag_s))
        if motor_lag_s[joint] > self._servos.lag_s[joint] + _LAG_TOLERANCE_S:
            warnings.warn(
                f"servo.lag_s is {self._servos.lag_s[joint]:g} for {body.joint_names[joint]}, but "
                f"its motor alone lags by {motor_lag_s[joint]:.3g} s, which is what gets "
                "simulated. Raise servo.stiffness_nm_rad or servo.lag_s.",
                stacklevel=2,
            )

    def set_servos(self, robot: int, servos: JointServos) -> None:
        self._motors.set_row(robot, Motors(servos, self._strengths))
        # The setpoint gets only the part of the lag that the motor does not cause itself.
        self.setpoints.set_lag(robot, servos.lag_s - Motors(servos).lag_s)
        self.setpoints.set_max_speed(robot, servos.max_speed_rad_s)

    def hold(self, robots: np.ndarray, ticks: int) -> GroundTruth:
        held_rad = [self.setpoints.angles_rad[robots]] * self._engine.steps_per_tick
        return self._run(robots, [held_rad] * ticks, ~self.is_disabled)

    def drive(self, targets_rad: np.ndarray, powered: np.ndarray | None) -> GroundTruth:
        is_driven = ~self.is_disabled if powered is None else powered & ~self.is_disabled
        steps = self._engine.steps_per_tick
        setpoints_rad = (self.setpoints.hold(tick, steps) for tick in targets_rad.swapaxes(0, 1))
        return self._run(self._all_robots, setpoints_rad, is_driven)

    def _run(
        self, robots: np.ndarray, setpoints_rad: Iterable[list[np.ndarray]], is_driven: np.ndarray
    ) -> GroundTruth:
        """Follow `setpoints_rad[tick][physics step][robot, joint]`."""
        engine = self._engine
        motors = self._motors.rows(robots)
        angles_rad, velocities_rad_s = engine.joint_states(robots)
        shares = is_driven * self._torque_shares[robots] if self._has_faults else is_driven
        has_locks = self._has_faults and self._is_locked.any()
        ticks = []
        for tick_setpoints_rad in setpoints_rad:
            total_nm = np.zeros_like(angles_rad)
            for setpoint_rad in tick_setpoints_rad:
                motor_nm = motors.torques_nm(setpoint_rad - angles_rad, velocities_rad_s)
                motor_nm *= shares
                total_nm += motor_nm
                if has_locks:  # the motor strains, but the jam takes its torque
                    jam_rad = self._locked_rad[robots] - angles_rad
                    jam_nm = motors.torques_nm(jam_rad, velocities_rad_s)
                    motor_nm = np.where(self._is_locked[robots], jam_nm, motor_nm)
                engine.step(robots, motor_nm - motors.viscous_friction_nm_s_rad * velocities_rad_s)
                angles_rad, velocities_rad_s = engine.joint_states(robots)
            forces_n, poses = engine.foot_forces_and_poses(robots)
            mean_nm = total_nm / engine.steps_per_tick
            ticks.append((angles_rad, velocities_rad_s, forces_n, poses, mean_nm))
        return GroundTruth._make(np.stack(field, axis=1) for field in zip(*ticks, strict=True))
