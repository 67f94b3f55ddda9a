"""What all physics engines share: seeded conditions, the servo model and sensor noise."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import ROLL_AND_PITCH, standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.servo import Delay, ServoModel
from robomdp.robots.sim.ground import PATTERN_M

GRAVITY_M_S2 = 9.81
SETTLING_S = 0.2
_CHANNELS = ("angles", "velocities", "contacts", "tilt", "true_angles", "true_pose")
GEAR_FRICTION = 0.005  # the share of its torque with which an unpowered servo still resists


@dataclass(frozen=True)
class InitialConditions:
    """The conditions drawn for one episode."""

    angles_rad: np.ndarray
    heading_rad: float
    friction: float
    mass_scale: float = 1.0
    position_m: tuple[float, float] = (0.0, 0.0)


class GroundTruth(NamedTuple):
    """An engine's exact state at the end of each tick."""

    angles_rad: np.ndarray  # [robot, tick, joint]
    velocities_rad_s: np.ndarray  # [robot, tick, joint]
    foot_forces_n: np.ndarray  # [robot, tick, foot], normal to the floor
    pose: np.ndarray  # [robot, tick, 6]


class Engine(Protocol):
    """Bare physics for a batch of robots, each in a world of its own."""

    name: str

    def place(self, robot: int, start: InitialConditions) -> None:
        """Forget this robot's past, and set it on the floor."""

    def track(
        self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray
    ) -> GroundTruth:
        """Drive these robots through `path_rad[robot, tick, joint]` within `torques_nm[joint]`."""

    def close(self) -> None: ...


class Simulator:
    """A `Robot` made of an engine."""

    def __init__(self, config: Config, body: Body, engine: Engine, count: int) -> None:
        standard = standard_channels(body)
        channels = tuple(standard[name] for name in _CHANNELS)
        self.info = RobotInfo(engine.name, count, is_hardware=False, channels=channels)
        self.engine = engine
        self._config = config.simulation
        self._body = body
        self.servos = ServoModel(
            config.servo, config.timing.tick_s, np.tile(body.stand_rad, (count, 1))
        )
        self._lag_s = config.servo.lag_s
        self._delay = Delay(self._config.latency_s[1], config.timing.tick_s, self.servos.angles_rad)
        self._settling_ticks = round(SETTLING_S / config.timing.tick_s)
        self._is_disabled = np.isin(
            np.array(body.leg_names)[body.leg_of_joint], self._config.disabled_legs
        )
        self._has_disabled_joints = self._is_disabled.any()
        self._friction_nm = GEAR_FRICTION * config.servo.max_torque_nm
        self._torques_nm = np.where(
            self._is_disabled, self._friction_nm, config.servo.max_torque_nm
        )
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
        hold = self.servos.angles_rad[robots, None].repeat(self._settling_ticks, axis=1)
        settling = self.engine.track(robots, hold, self._torques_nm)
        return self.read(robots, GroundTruth(*(field[:, -1:] for field in settling)))

    def move(self, targets_rad: np.ndarray) -> Readings:
        return self.read(self._all_robots, self.drive(targets_rad))

    def place(self, robot: int, seed: int, angles_rad: np.ndarray) -> None:
        """Draw this robot's conditions, and set it on the floor with about these joint angles."""
        random = np.random.default_rng(seed)
        self._random[robot] = random
        start = self._draw_start(random, angles_rad)
        self.servos.place(robot, start.angles_rad)
        self.servos.set_lag(robot, self._lag_s * random.uniform(*self._config.lag_scale))
        self._delay.earlier_rad[robot] = start.angles_rad
        self._delay.latency_s[robot] = random.uniform(*self._config.latency_s)
        self.engine.place(robot, start)

    def drive(self, targets_rad: np.ndarray, powered: np.ndarray | None = None) -> GroundTruth:
        """Move every robot. `powered[joint]` says which servos have torque: by default, all."""
        targets_rad = self._body.clamp(targets_rad)
        if self._has_disabled_joints:
            targets_rad = np.where(self._is_disabled, self._body.stand_rad, targets_rad)
        path_rad = self.servos.follow(self._delay.apply(targets_rad))
        torques_nm = self._torques_nm
        if powered is not None:
            torques_nm = np.where(powered, torques_nm, self._friction_nm)
        return self.engine.track(self._all_robots, path_rad, torques_nm)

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
        return {
            "angles": noisy[..., :joints],
            "velocities": noisy[..., joints : 2 * joints],
            "tilt": noisy[..., 2 * joints :],
            "contacts": truth.foot_forces_n > self._config.contact_force_n,
            "true_angles": truth.angles_rad,
            "true_pose": truth.pose,
        }

    def stop(self) -> None:
        """Simulated time passes only during a move, so there is nothing to halt."""

    def close(self) -> None:
        self.engine.close()

    def _draw_start(self, random: np.random.Generator, angles_rad: np.ndarray) -> InitialConditions:
        offsets = random.uniform(-1, 1, len(angles_rad)) * self._config.start_angle_rad
        x, y = random.uniform(-0.5, 0.5, 2) * PATTERN_M * bool(self._config.roughness_m)
        return InitialConditions(
            angles_rad=self._body.clamp(angles_rad + offsets),
            position_m=(x, y),
            heading_rad=random.uniform(-1, 1) * self._config.start_heading_rad,
            friction=random.uniform(*self._config.friction),
            mass_scale=random.uniform(*self._config.mass_scale),
        )
