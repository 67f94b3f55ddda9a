"""The MuJoCo engine. It steps all robots in one call, on several threads."""

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robomdp.config import Config
from robomdp.cores import usable_cores
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engine_interface import GroundTruth, InitialConditions
from robomdp.robots.sim.ground import Ground
from robomdp.robots.sim.mujoco.body import FLOOR, free_position
from robomdp.robots.sim.mujoco.model import FLYWHEEL_SPEED, build_model, steps_per_tick
from robomdp.robots.sim.scaled_servos import simulated_servos

ROBOTS_PER_THREAD = 8  # for fewer, waking a thread costs about as much as it saves
_HIGH_M = 10.0  # a robot is first placed this high, to measure its gap to the floor
# `qpos` holds 7 numbers for the torso, the hinges, and any flywheel. In `qvel` the torso has 6.
_TORSO_POSITIONS = 7
_TORSO_VELOCITIES = 6
_HINGE_POSITIONS = slice(_TORSO_POSITIONS, -1)  # of rigid servos
_HINGE_VELOCITIES = slice(_TORSO_VELOCITIES, -1)
_FLYWHEEL = -1


class MujocoEngine:
    name = "mujoco"

    def __init__(self, config: Config, body: Body, count: int) -> None:
        self._model, self._hinge_of_joint = build_model(config, body)
        can_shorten = any(fault.kind == "short" for fault in config.simulation.faults)
        self._foot_geoms = _shiftable_foot_geoms(self._model, body) if can_shorten else []
        self._joint_of_hinge = np.argsort(self._hinge_of_joint)
        self._scratch = mujoco.MjData(self._model)
        self._position_of_joint = _TORSO_POSITIONS + self._hinge_of_joint
        self._velocity_of_joint = _TORSO_VELOCITIES + self._hinge_of_joint
        self.steps_per_tick = steps_per_tick(config, body)
        self._ground = Ground(config.simulation)
        threads = max(1, min(usable_cores(), count // ROBOTS_PER_THREAD))
        self._batch = Batch(self._model, count, threads)
        # Live views, one row for each robot.
        self._positions = self._batch.qpos
        self._velocities = self._batch.qvel
        self._foot_forces_n = self._batch.sensordata
        self._applied_forces = self._batch.qfrc_applied
        if not config.servo.has_motor_model:
            self._torques_nm = self._batch.expand("tendon_frictionloss")
            limits_rad_s = simulated_servos(config, body, quantile=1).max_speed_rad_s
            self._servos = _SpeedControl(
                self._batch,
                limits_rad_s[self._joint_of_hinge],
                config.timing.tick_s,
                self.steps_per_tick,
            )

    def place(self, robot: int, start: InitialConditions) -> None:
        """Set everything that differs between the robots of the batch."""
        self._batch.reset([robot], stage=mujoco.mjtStage.mjSTAGE_NONE)
        # `set_const` is not called, since it would also change how stiff the feet are.
        for field in ("body_mass", "body_subtreemass", "body_inertia"):
            self._batch.expand(field)[robot] = getattr(self._model, field) * start.mass_scale
        self._batch.expand("geom_friction")[robot, :, 0] = start.friction
        if start.motors:
            inertias_kg_m2 = start.motors.stepping_inertia_kg_m2(self._model.opt.timestep)
            hinges = robot, self._velocity_of_joint
            self._batch.expand("dof_armature")[hinges] = inertias_kg_m2
            self._batch.expand("dof_frictionloss")[hinges] = start.motors.dry_friction_nm
        if self._foot_geoms:
            self._batch.expand("geom_pos")[robot] = self._model.geom_pos
        self._positions[robot] = self._standing_on_floor(start)

    def shift_foot(self, robot: int, leg: int, shift_m: np.ndarray) -> None:
        self._batch.expand("geom_pos")[robot, self._foot_geoms[leg]] += shift_m

    def push(self, forces_n: np.ndarray) -> None:
        self._applied_forces[:, :3] = forces_n

    def put_torso(self, robot: int, pose: np.ndarray) -> None:
        self._positions[robot, :_TORSO_POSITIONS] = free_position(pose)
        self._velocities[robot, :_TORSO_VELOCITIES] = 0

    def track(
        self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray
    ) -> GroundTruth:
        goals_rad = path_rad.swapaxes(0, 1).take(self._joint_of_hinge, axis=2)
        self._torques_nm[robots] = torques_nm.take(self._joint_of_hinge, axis=1)
        self._positions[:, _FLYWHEEL] = 0
        self._velocities[:, _FLYWHEEL] = FLYWHEEL_SPEED
        if len(robots) == len(self._positions):
            history = self._step_along(goals_rad, None)
        else:
            padded_rad = np.zeros((len(goals_rad), len(self._positions), goals_rad.shape[2]))
            padded_rad[:, robots] = goals_rad
            history = [field[robots] for field in self._step_along(padded_rad, robots)]
        self._require_no_divergence(robots)
        positions, velocities, foot_forces_n = history
        return GroundTruth(
            angles_rad=positions[..., _HINGE_POSITIONS].take(self._hinge_of_joint, axis=2),
            velocities_rad_s=velocities[..., _HINGE_VELOCITIES].take(self._hinge_of_joint, axis=2),
            foot_forces_n=foot_forces_n,
            pose=poses_of(positions),
        )

    def step(self, robots: np.ndarray, torques_nm: np.ndarray) -> None:
        self._applied_forces[robots[:, None], self._velocity_of_joint] = torques_nm
        self._advance(None if len(robots) == len(self._positions) else robots, 1)

    def joint_states(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            self._positions.take(self._position_of_joint, axis=1).take(robots, axis=0),
            self._velocities.take(self._velocity_of_joint, axis=1).take(robots, axis=0),
        )

    def foot_forces_and_poses(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._require_no_divergence(robots)
        return self._foot_forces_n[robots], poses_of(self._positions[robots])

    def close(self) -> None:
        """There is nothing to release: idle threads sleep, and end with the engine."""

    def _step_along(self, goals_rad: np.ndarray, robots: np.ndarray | None) -> list[np.ndarray]:
        """Step these robots, or all, through `goals_rad[tick, robot, hinge]`.

        Returns every robot's positions, velocities and foot forces as `[robot, tick, ...]`.
        """
        positions = np.empty((len(goals_rad), *self._positions.shape))
        velocities = np.empty((len(goals_rad), *self._velocities.shape))
        foot_forces_n = np.empty((len(goals_rad), *self._foot_forces_n.shape))
        for tick, goal_rad in enumerate(goals_rad):
            self._servos.aim_at(goal_rad)
            self._advance(robots, self.steps_per_tick)
            positions[tick] = self._positions
            velocities[tick] = self._velocities
            foot_forces_n[tick] = self._foot_forces_n
        return [field.swapaxes(0, 1) for field in (positions, velocities, foot_forces_n)]

    def _advance(self, robots: np.ndarray | None, steps: int) -> None:
        try:
            self._batch.step(robots, steps)
        except SimulationError as error:
            raise RobotError(f"MuJoCo has failed: {error}. Check the URDF.") from error

    def _require_no_divergence(self, robots: np.ndarray) -> None:
        if np.count_nonzero(self._batch.warning.take(robots, axis=0)):
            # MuJoCo has put the robot back at the origin, and carried on.
            raise RobotError(
                "The simulation has diverged. Check the URDF's masses and the config's servo "
                "and simulation values, or lower simulation.mujoco_step_s."
            )

    def _standing_on_floor(self, start: InitialConditions) -> np.ndarray:
        model = self._model
        data = self._scratch
        pose = self._ground.pose(start.position_m, _HIGH_M, start.heading_rad)
        data.qpos[:_TORSO_POSITIONS] = free_position(pose)
        data.qpos[self._position_of_joint] = start.angles_rad
        mujoco.mj_kinematics(model, data)
        shapes = np.flatnonzero(model.geom_bodyid)
        gaps_m = (mujoco.mj_geomDistance(model, data, FLOOR, s, 2 * _HIGH_M, None) for s in shapes)
        drop_m = min(gaps_m, default=_HIGH_M) - self._ground.roughness_m
        data.qpos[:3] -= drop_m * self._ground.normal
        return data.qpos


def _shiftable_foot_geoms(model: mujoco.MjModel, body: Body) -> list[np.ndarray]:
    """The geoms of each leg's last link. MuJoCo is told to assume nothing of where they are."""
    model.geom_sameframe = mujoco.mjtSameFrame.mjSAMEFRAME_NONE
    links = [model.joint(body.joint_names[joint]).bodyid for joint in body.last_joints]
    return [np.flatnonzero(model.geom_bodyid == link) for link in links]


class _SpeedControl:
    """Sets each servo to the speed at which it reaches its goal at the end of the tick.

    This runs at every tick, where NumPy's overhead outweighs its arithmetic. So results go into
    existing arrays, and constants are arrays of the same shape, which NumPy takes fastest.
    """

    def __init__(self, batch: Batch, limits_rad_s: np.ndarray, tick_s: float, steps: int) -> None:
        self._angles_rad = batch.qpos[:, _HINGE_POSITIONS]
        self._velocities_rad_s = batch.qvel[:, _HINGE_VELOCITIES]
        self._gear_ratios = batch.expand("wrap_prm")[:, 1::2]  # each clutch's flywheel side
        self._warm_start = batch.qacc_warmstart
        self._hinge_warm_start = batch.qacc_warmstart[:, _HINGE_VELOCITIES]
        shape = self._angles_rad.shape
        self._speeds_rad_s = np.empty(shape)
        self._tick_s = np.full(shape, tick_s)
        self._highest_rad_s = np.full(shape, limits_rad_s)
        self._lowest_rad_s = -self._highest_rad_s
        self._flywheel_speed = np.full(shape, -FLYWHEEL_SPEED)
        self._steps_per_s = np.full(shape, steps / tick_s)

    def aim_at(self, goals_rad: np.ndarray) -> None:
        speeds = np.subtract(goals_rad, self._angles_rad, self._speeds_rad_s)
        speeds /= self._tick_s
        np.maximum(speeds, self._lowest_rad_s, out=speeds)
        np.minimum(speeds, self._highest_rad_s, out=speeds)
        np.divide(speeds, self._flywheel_speed, self._gear_ratios)
        # Started from the guess that no clutch slips, the solver needs a fifth of the iterations.
        speeds -= self._velocities_rad_s
        self._warm_start.fill(0)
        np.multiply(speeds, self._steps_per_s, self._hinge_warm_start)


def _euler_coefficients() -> np.ndarray:
    """Weights of the 16 products of a quaternion's components, for the Euler angles."""
    w, x, y, z = range(4)
    coefficients = np.zeros((5, 4, 4))
    coefficients[0, [w, y], [x, z]] = 1  # sin(roll) cos(pitch) / 2
    coefficients[1, [w, x], [z, y]] = 1  # sin(yaw) cos(pitch) / 2
    coefficients[2, [x, y], [x, y]] = 1  # 0.5 - cos(roll) cos(pitch) / 2
    coefficients[3, [y, z], [y, z]] = 1  # 0.5 - cos(yaw) cos(pitch) / 2
    coefficients[4, [w, x], [y, z]] = 2, -2  # sin(pitch)
    return coefficients.reshape(5, 16)


_EULER_COEFFICIENTS = _euler_coefficients()


def poses_of(positions: np.ndarray) -> np.ndarray:
    """The inverse of `free_position`, from `[..., 7 or more]` to `[..., 6]`."""
    poses = positions[..., :6].copy()
    quaternions = positions[..., 3:7].reshape(-1, 4).T
    sums = _EULER_COEFFICIENTS @ (quaternions[:, None] * quaternions).reshape(16, -1)
    angles = poses.reshape(-1, 6).T[3:]  # a view: roll, pitch and yaw
    np.arctan2(sums[:2], 0.5 - sums[2:4], angles[::2])
    np.arcsin(np.minimum(np.maximum(sums[4], -1.0), 1.0), angles[1])
    return poses
