"""Playing joint targets on a batch of simulated robots, and measuring how they walked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.config.servo import JointServos
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engine_interface import GroundTruth
from robomdp.robots.sim.engines import open_simulator
from robomdp.robots.sim.scaled_servos import simulated_servos
from robomdp.robots.sim.simulator import Simulator

WARM_UP_CYCLES = 1
_SETTLING_S = 0.1
_FIRM_LOAD = 0.06  # of the weight


@dataclass(frozen=True)
class Walk:
    """Whole cycles of open-loop targets. Each leg swings once in a cycle."""

    stand_rad: np.ndarray  # [joint]
    targets_rad: np.ndarray  # [tick, joint]
    cycle_ticks: int
    unmeasured_ticks: int = 0  # they come before the cycles
    spared_legs: tuple[int, ...] = ()  # which neither count as support nor have to lift


class WalkMeasures(NamedTuple):
    """How one robot truly moved, or the mean of several."""

    forward_m_s: float
    left_m_s: float
    turn_rad_s: float
    supported: float  # the share of ticks with enough feet down
    firmly_supported: float  # the same, but a foot that carries little counts only in part
    tilt_rad: float  # the root mean square
    lift_m: float  # the mean height of a swing, for the leg that rises least
    slip: float  # how far feet slide on the floor, over how far they move under the torso
    torque: float  # the root mean square of the busiest joint, as a share of its stall torque
    servo_speed: float  # the highest speed that is asked of a servo, as a share of its top speed

    @classmethod
    def mean(cls, measures: Sequence["WalkMeasures"]) -> "WalkMeasures":
        return cls(*np.mean(measures, axis=0).tolist())


def servo_speeds(servos: JointServos, tick_s: float, targets_rad: np.ndarray) -> np.ndarray:
    """`[robot, tick]`: the highest speed of a servo that only lags, as a share of its top speed."""
    gains = 1 - np.exp(-tick_s / np.maximum(servos.lag_s, 1e-9))
    angles_rad = targets_rad[:, 0].copy()
    moves_rad = np.empty_like(targets_rad)
    for tick in range(targets_rad.shape[1]):
        moves_rad[:, tick] = gains * (targets_rad[:, tick] - angles_rad)
        angles_rad += moves_rad[:, tick]
    return (np.abs(moves_rad) / (servos.max_speed_rad_s * tick_s)).max(axis=2)


class WalkSimulator:
    """Plays walks on one engine. Each may have its own stance and length."""

    def __init__(self, engine: str, config: Config, body: Body) -> None:
        self.engine = engine
        self._config = config
        self._body = body
        self._servos = simulated_servos(config, body)
        self._tick_s = config.timing.tick_s
        self._simulators: dict[int, Simulator] = {}  # by the number of robots

    def measure(self, walks: Sequence[Walk], seeds: Sequence[int]) -> list[WalkMeasures]:
        """Play each walk under the conditions that its seed draws."""
        if len(walks) not in self._simulators:
            simulator = open_simulator(self.engine, self._config, self._body, len(walks))
            self._simulators[len(walks)] = simulator
        simulator = self._simulators[len(walks)]
        settling = max(1, round(_SETTLING_S / self._tick_s))
        ticks = settling + max(len(walk.targets_rad) for walk in walks)
        targets_rad = np.empty((len(walks), ticks, len(self._body.joint_names)))
        for robot, (walk, seed) in enumerate(zip(walks, seeds, strict=True)):
            simulator.place(robot, seed, walk.stand_rad)
            targets_rad[robot] = walk.stand_rad
            targets_rad[robot, settling : settling + len(walk.targets_rad)] = walk.targets_rad
        truth = simulator.drive(targets_rad)
        speeds = servo_speeds(self._servos, self._tick_s, targets_rad)

        measures = []
        for robot, walk in enumerate(walks):
            # The last tick of settling comes first, as the start.
            own = slice(settling + walk.unmeasured_ticks - 1, settling + len(walk.targets_rad))
            own_truth = GroundTruth._make(None if f is None else f[robot, own] for f in truth)
            measures.append(self._measures(walk, own_truth, speeds[robot, own].max()))
        return measures

    def close(self) -> None:
        while self._simulators:
            self._simulators.popitem()[1].close()

    def _measures(self, walk: Walk, truth: GroundTruth, servo_speed: float) -> WalkMeasures:
        is_working = ~np.isin(np.arange(len(self._body.leg_names)), walk.spared_legs)
        forces_n = truth.foot_forces_n * is_working
        is_down = forces_n > self._config.simulation.contact_force_n
        own_feet_m = self._body.feet(truth.angles_rad)
        feet_m = _in_world(truth.pose, own_feet_m)
        heights_m = feet_m[1:, :, 2] - feet_m[0, is_working, 2].min()
        by_cycle_m = heights_m.reshape(-1, walk.cycle_ticks, heights_m.shape[1])
        stays_down = is_down[1:] & is_down[:-1]
        slid_m = _horizontal_moves_m(feet_m)[stays_down].sum()
        pushed_m = _horizontal_moves_m(own_feet_m)[stays_down].sum()
        torques_nm = np.sqrt(np.mean(self._torques_nm(truth) ** 2, axis=0))
        needed = self._config.reward.min_feet_down
        weakest_n = np.sort(forces_n[1:], axis=1)[:, -needed]
        firm_n = _FIRM_LOAD * truth.foot_forces_n.sum(axis=1).mean()
        warm = WARM_UP_CYCLES * walk.cycle_ticks
        return WalkMeasures(
            *_mean_velocity(truth.pose[warm:], self._tick_s),
            supported=np.mean(is_down[1:].sum(axis=1) >= needed),
            firmly_supported=np.minimum(weakest_n / max(firm_n, 1e-9), 1).mean(),
            tilt_rad=np.sqrt(np.mean(truth.pose[:, 3] ** 2 + truth.pose[:, 4] ** 2)),
            lift_m=by_cycle_m[WARM_UP_CYCLES:].max(axis=1).mean(axis=0)[is_working].min(),
            slip=slid_m / max(pushed_m, 1e-9),
            torque=(torques_nm / self._servos.max_torque_nm)[
                is_working[self._body.leg_of_joint]
            ].max(),
            servo_speed=servo_speed,
        )

    def _torques_nm(self, truth: GroundTruth) -> np.ndarray:
        """`[tick, joint]`. Rigid servos report none, so theirs follow from the load and rotor."""
        if truth.motor_torques_nm is not None:
            return truth.motor_torques_nm
        body = self._body
        lever_arms_m = body.jacobian(truth.angles_rad)[..., 2]
        load_nm = -lever_arms_m * truth.foot_forces_n[:, body.leg_of_joint]
        accelerations = np.gradient(truth.velocities_rad_s, self._tick_s, axis=0)
        return load_nm + self._servos.rotor_inertia_kg_m2 * accelerations


def _in_world(poses: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """From `[tick, point, 3]` in the torso's frame to the world's."""
    from scipy.spatial.transform import Rotation

    rotations = Rotation.from_euler("xyz", poses[:, 3:]).as_matrix()
    return poses[:, None, :3] + points_m @ rotations.swapaxes(1, 2)


def _horizontal_moves_m(points_m: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(points_m[..., :2], axis=0), axis=-1)


def _mean_velocity(poses: np.ndarray, tick_s: float) -> tuple[float, float, float]:
    """Forward, left and turn, in the torso's own frame."""
    headings_rad = np.unwrap(poses[:, 5])
    halfway_rad = (headings_rad[1:] + headings_rad[:-1]) / 2
    moves_m = np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * halfway_rad)
    velocity_m_s = moves_m.mean() / tick_s
    return velocity_m_s.real, velocity_m_s.imag, np.diff(headings_rad).mean() / tick_s
