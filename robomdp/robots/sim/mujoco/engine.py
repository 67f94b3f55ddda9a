"""The MuJoCo engine. It steps all robots in one call, on several threads."""

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robomdp.config import Config
from robomdp.cores import usable_cores
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.mujoco.body import FLOOR, free_position, poses_of
from robomdp.robots.sim.mujoco.model import FLYWHEEL_SPEED, build_model, steps_per_tick
from robomdp.robots.sim.simulator import Start, Truth

ROBOTS_PER_THREAD = 8  # for fewer, waking a thread costs about as much as it saves
_HIGH_M = 10.0
# Positions are the torso's 7, the hinges and the flywheel. Velocities are the same, but for its 6.
_ANGLES, _SPEEDS = slice(7, -1), slice(6, -1)


class MujocoEngine:
    name = "mujoco"

    def __init__(self, config: Config, body: Body, count: int) -> None:
        self._model, self._order = build_model(config, body)
        self._hinges = np.argsort(self._order)
        self._scratch = mujoco.MjData(self._model)
        self._tick_s, self._steps = config.timing.tick_s, steps_per_tick(config)
        self._max_speed_rad_s = config.servo.max_speed_rad_s
        self._roughness_m = config.simulation.roughness_m
        threads = max(1, min(usable_cores(), count // ROBOTS_PER_THREAD))
        self._batch = batch = Batch(self._model, count, threads)
        # Live views, one row for each robot.
        self._positions, self._velocities = batch.qpos, batch.qvel
        self._guesses, self._forces_n = batch.qacc_warmstart, batch.sensordata
        self._gears = batch.expand("wrap_prm")[:, 1::2]
        self._torques_nm = batch.expand("tendon_frictionloss")

    def place(self, robot: int, start: Start) -> None:
        """All that differs between robots is set here."""
        self._batch.reset([robot], stage=mujoco.mjtStage.mjSTAGE_NONE)
        # With no `set_const`, which would also change how stiff the feet are.
        for field in ("body_mass", "body_subtreemass", "body_inertia"):
            self._batch.expand(field)[robot] = getattr(self._model, field) * start.mass_scale
        self._batch.expand("geom_friction")[robot, :, 0] = start.friction
        self._positions[robot] = self._standing_on_floor(start)

    def track(self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray) -> Truth:
        everyone = len(robots) == len(self._positions)
        ids, rows = (None, slice(None)) if everyone else (robots, robots)
        self._torques_nm[rows] = torques_nm[self._hinges]
        self._positions[rows, -1], self._velocities[rows, -1] = 0, FLYWHEEL_SPEED
        live = self._positions, self._velocities, self._forces_n
        records = [np.empty((*path_rad.shape[:2], field.shape[1])) for field in live]
        try:
            for tick, goals_rad in enumerate(path_rad[..., self._hinges].swapaxes(0, 1)):
                self._aim(rows, goals_rad)
                self._batch.step(ids, self._steps)
                for record, field in zip(records, live, strict=True):
                    record[:, tick] = field[rows]
        except SimulationError as error:
            raise RobotError(f"MuJoCo has failed: {error}. Check the URDF.") from error
        if self._batch.warning[rows].any():  # it then puts the robot back, and carries on
            raise RobotError(
                "The simulation has diverged. Check the URDF's masses and the config's servo "
                "and simulation values, or lower simulation.mujoco_step_s."
            )
        positions, velocities, forces_n = records
        angles = positions[..., _ANGLES].take(self._order, axis=2)
        speeds = velocities[..., _SPEEDS].take(self._order, axis=2)
        return Truth(angles, speeds, forces_n, poses_of(positions))

    def close(self) -> None:
        """There is nothing to let go of: idle threads sleep, and end with the engine."""

    def _aim(self, rows: slice | np.ndarray, goals_rad: np.ndarray) -> None:
        """Set each servo to the speed that arrives at the end of the tick."""
        speeds = (goals_rad - self._positions[rows, _ANGLES]) / self._tick_s
        speeds = np.minimum(np.maximum(speeds, -self._max_speed_rad_s), self._max_speed_rad_s)
        self._gears[rows] = speeds / -FLYWHEEL_SPEED
        # Started from the guess that no clutch slips, the solver needs a fifth of the iterations.
        change = speeds - self._velocities[rows, _SPEEDS]
        self._guesses[rows] = 0
        self._guesses[rows, _SPEEDS] = change * (self._steps / self._tick_s)

    def _standing_on_floor(self, start: Start) -> np.ndarray:
        model, data = self._model, self._scratch
        data.qpos[:7] = free_position(np.array([*start.place_m, _HIGH_M, 0, 0, start.heading_rad]))
        data.qpos[_ANGLES] = start.angles_rad[self._hinges]
        mujoco.mj_kinematics(model, data)
        shapes = np.flatnonzero(model.geom_bodyid)
        gaps_m = (mujoco.mj_geomDistance(model, data, FLOOR, s, 2 * _HIGH_M, None) for s in shapes)
        data.qpos[2] += self._roughness_m - min(gaps_m, default=_HIGH_M)
        return data.qpos
