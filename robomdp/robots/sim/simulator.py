"""What all physics engines share: seeded conditions, the servo model and sensor noise."""

import math
from functools import partial

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import ROLL_AND_PITCH, standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.motor import Motors
from robomdp.robots.servo import Delay
from robomdp.robots.sim.actuators import MotorActuators, RigidActuators, strengths
from robomdp.robots.sim.engine_interface import Engine, GroundTruth, InitialConditions
from robomdp.robots.sim.faults import FaultSchedule
from robomdp.robots.sim.ground import PATTERN_M
from robomdp.robots.sim.pushes import Pushes
from robomdp.robots.sim.ranges import RangeSampler
from robomdp.robots.sim.scaled_servos import joint_values, scaled_servos

SETTLING_S = 0.2
_CHANNELS = ("angles", "velocities", "contacts", "tilt", "true_angles", "true_pose")
# Random streams of their own leave all other draws as they are.
_ZERO_ERROR_STREAM = 1
_PUSH_STREAM = 2


class Simulator:
    """A `Robot` made of an engine."""

    def __init__(self, config: Config, body: Body, engine: Engine, count: int) -> None:
        _require_room_before_stairs(config, body)
        standard = standard_channels(body)
        channels = tuple(standard[name] for name in _CHANNELS)
        if config.servo.has_motor_model:
            channels += (standard["true_torques"],)
        self.info = RobotInfo(engine.name, count, is_hardware=False, channels=channels)
        self.engine = engine
        self._config = config.simulation
        self._scaled_servos = partial(scaled_servos, config, body)
        self._ranges = RangeSampler(config.simulation)
        self._strengths = strengths(config, body) if config.servo.has_motor_model else None
        self._body = body
        self._tick_s = config.timing.tick_s
        self._pushes: dict[int, Pushes] = {}  # by robot
        kind = MotorActuators if config.servo.has_motor_model else RigidActuators
        self._actuators = kind(config, body, engine, count)
        self._faults: FaultSchedule | None = None
        if config.simulation.faults:
            self._faults = FaultSchedule(config, body, engine, self._actuators, count)
        self.servos = self._actuators.setpoints
        # [robot, joint]: each true angle, less the angle that its servo takes it for.
        self.zero_errors_rad = np.zeros_like(self.servos.angles_rad)
        self._known_zeros_rad = joint_values(self._config, body, "zero_rad")
        self._has_zero_errors = self._config.zero_error_rad or self._known_zeros_rad.any()
        self._delay = Delay(self._config.latency_s[1], config.timing.tick_s, self.servos.angles_rad)
        self._settling_ticks = round(SETTLING_S / config.timing.tick_s)
        self._has_disabled_joints = self._actuators.is_disabled.any()
        joints = len(body.joint_names)
        self._noise_scales = np.array(
            [self._config.angle_noise_rad] * joints
            + [self._config.velocity_noise_rad_s] * joints
            + [self._config.tilt_noise_rad] * 2
        )
        self._all_robots = np.arange(count)
        self._random = [np.random.default_rng(0)] * count  # replaced at each reset

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Readings:
        robots = np.flatnonzero(mask)
        for robot in robots.tolist():
            self.place(robot, seeds[robot], self._body.stand_rad)
        return self.read(robots, self._actuators.hold(robots, self._settling_ticks).last_tick())

    def move(self, targets_rad: np.ndarray) -> Readings:
        return self.read(self._all_robots, self.drive(targets_rad))

    def place(self, robot: int, seed: int, angles_rad: np.ndarray) -> None:
        """Draw this robot's conditions, and set it on the floor with about these joint angles."""
        random = np.random.default_rng(seed)
        self._random[robot] = random
        if self._has_zero_errors:
            self.zero_errors_rad[robot] = self._known_zeros_rad + self._draw_zero_errors(seed)
            angles_rad = angles_rad + self.zero_errors_rad[robot]
        start_rad, position_m, heading_rad = self._draw_start(random, angles_rad)
        drawn = self._ranges.draw(random, seed)
        servos = self._scaled_servos(drawn)
        start = InitialConditions(
            angles_rad=start_rad,
            heading_rad=heading_rad,
            friction=drawn["friction"],
            mass_scale=drawn["mass_scale"],
            position_m=position_m,
            motors=None if self._strengths is None else Motors(servos, self._strengths),
        )
        self.servos.place(robot, start.angles_rad)
        self._actuators.set_servos(robot, servos)
        self._delay.earlier_rad[robot] = start.angles_rad
        self._delay.latency_s[robot] = drawn["latency_s"]
        if self._config.push_force_n:
            push_random = np.random.default_rng([_PUSH_STREAM, seed])
            self._pushes[robot] = Pushes(self._config, self._tick_s, push_random)
        self.engine.place(robot, start)
        if self._faults:
            self._faults.restart(robot, seed, start.angles_rad)

    def drive(self, targets_rad: np.ndarray, powered: np.ndarray | None = None) -> GroundTruth:
        """Move every robot. `powered[joint]` says which servos have torque: by default, all."""
        targets_rad = self._body.clamp(targets_rad)
        if self._has_disabled_joints:
            targets_rad = np.where(self._actuators.is_disabled, self._body.stand_rad, targets_rad)
        if self._has_zero_errors:
            targets_rad = targets_rad + self.zero_errors_rad[:, None]
        targets_rad = self._delay.apply(targets_rad)
        # A virtual robot's faults wait while it lies switched off.
        if not self._faults or (powered is not None and not powered.any()):
            return self._drive_with_pushes(targets_rad, powered)
        parts = []
        while targets_rad.shape[1]:
            self._faults.strike()
            ticks = self._faults.pass_ticks(targets_rad.shape[1])
            parts.append(self._drive_with_pushes(targets_rad[:, :ticks], powered))
            targets_rad = targets_rad[:, ticks:]
        return GroundTruth.join(parts)

    def read(self, robots: np.ndarray, truth: GroundTruth) -> Readings:
        """These robots' readings: the ground truth with sensor noise."""
        if not math.isfinite(np.vdot(truth.pose, truth.pose)):  # quicker than `np.isfinite`
            raise RobotError(
                "The physics has diverged. Look for an extreme value in the URDF, [servo] or "
                "[simulation]."
            )
        _, ticks, joints = truth.angles_rad.shape
        noisy = np.empty((len(robots), ticks, len(self._noise_scales)))
        for index, robot in enumerate(robots.tolist()):
            self._random[robot].standard_normal(out=noisy[index])
        noisy *= self._noise_scales
        tilt_rad = truth.pose[..., ROLL_AND_PITCH]
        noisy += np.concatenate((truth.angles_rad, truth.velocities_rad_s, tilt_rad), axis=2)
        if self._has_zero_errors:
            noisy[..., :joints] -= self.zero_errors_rad[robots, None]
        readings = {
            "angles": noisy[..., :joints],
            "velocities": noisy[..., joints : 2 * joints],
            "tilt": noisy[..., 2 * joints :],
            "contacts": truth.foot_forces_n > self._config.contact_force_n,
            "true_angles": truth.angles_rad,
            "true_pose": truth.pose,
        }
        if truth.motor_torques_nm is not None:
            readings["true_torques"] = truth.motor_torques_nm
        return readings

    def stop(self) -> None:
        """Simulated time passes only during a move, so there is nothing to halt."""

    def close(self) -> None:
        self.engine.close()

    def _drive_with_pushes(
        self, targets_rad: np.ndarray, powered: np.ndarray | None
    ) -> GroundTruth:
        if not self._pushes:
            return self._actuators.drive(targets_rad, powered)
        forces_n = np.zeros((len(targets_rad), 3))
        ticks = []
        for tick in range(targets_rad.shape[1]):
            for robot, pushes in self._pushes.items():
                forces_n[robot] = pushes.next_force_n()
            self.engine.push(forces_n)
            ticks.append(self._actuators.drive(targets_rad[:, tick, None], powered))
        return GroundTruth.join(ticks)

    def _draw_zero_errors(self, episode_seed: int) -> np.ndarray:
        fixed_seed = self._config.zero_error_seed
        seed = episode_seed if fixed_seed is None else fixed_seed
        random = np.random.default_rng([_ZERO_ERROR_STREAM, seed])
        return random.uniform(-1, 1, len(self._body.joint_names)) * self._config.zero_error_rad

    def _draw_start(
        self, random: np.random.Generator, angles_rad: np.ndarray
    ) -> tuple[np.ndarray, tuple[float, float], float]:
        """The joint angles, the position and the heading."""
        offsets = random.uniform(-1, 1, len(angles_rad)) * self._config.start_angle_rad
        x, y = random.uniform(-0.5, 0.5, 2) * PATTERN_M * bool(self._config.roughness_m)
        position_m = (0.0 if self._config.stair_height_m else x, y)
        heading_rad = random.uniform(-1, 1) * self._config.start_heading_rad
        return self._body.clamp(angles_rad + offsets), position_m, heading_rad


def _require_room_before_stairs(config: Config, body: Body) -> None:
    simulation = config.simulation
    reach_m = np.hypot(*body.stand_feet_m[:, :2].T).max()
    if simulation.stair_height_m and simulation.stairs_start_m <= reach_m:
        raise ConfigError(
            f"simulation.stairs_start_m is {simulation.stairs_start_m:g}, so the robot could start "
            f"with a foot inside a stair. Its feet reach {reach_m:.2f} m: give more than that."
        )
