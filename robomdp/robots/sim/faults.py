"""When the config's leg faults strike each robot of a batch."""

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import LegFault
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.actuators import Actuators
from robomdp.robots.sim.engine_interface import Engine

_FAULT_STREAM = 3  # a random stream of its own leaves all other draws as they are


class FaultSchedule:
    """A fault strikes before the tick that starts nearest to its time."""

    def __init__(
        self, config: Config, body: Body, engine: Engine, actuators: Actuators, count: int
    ) -> None:
        self._faults = config.simulation.faults
        self._tick_s = config.timing.tick_s
        self._body = body
        self._engine = engine
        self._actuators = actuators
        self._ticks_left = np.full((count, len(self._faults)), np.inf)  # inf once it has struck

    def restart(self, robot: int, seed: int, angles_rad: np.ndarray) -> None:
        """Repair a robot that has just been placed at these angles, and draw its faults' times."""
        random = np.random.default_rng([_FAULT_STREAM, seed])
        times_s = np.array([random.uniform(*fault.at_s) for fault in self._faults])
        self._ticks_left[robot] = np.rint(times_s / self._tick_s)
        self._actuators.repair(robot)
        self._strike_due(robot, angles_rad)

    def strike(self) -> None:
        """Apply the faults that are due before the next tick."""
        robots = np.flatnonzero((self._ticks_left <= 0).any(axis=1))
        if len(robots):
            angles_rad, _ = self._engine.joint_states(robots)
            for robot, own_rad in zip(robots.tolist(), angles_rad, strict=True):
                self._strike_due(robot, own_rad)

    def pass_ticks(self, most: int) -> int:
        """Let time pass until the next fault, but for no more than `most` ticks. Returns those."""
        ticks = int(min(self._ticks_left.min(), most))
        self._ticks_left -= ticks
        return ticks

    def _strike_due(self, robot: int, angles_rad: np.ndarray) -> None:
        for index in np.flatnonzero(self._ticks_left[robot] <= 0):
            self._ticks_left[robot, index] = np.inf
            self._apply(self._faults[index], robot, angles_rad)

    def _apply(self, fault: LegFault, robot: int, angles_rad: np.ndarray) -> None:
        body = self._body
        leg = body.leg_names.index(fault.leg)
        joints = body.leg_of_joint == leg
        if fault.kind == "locked":
            self._actuators.lock(robot, joints, angles_rad)
        elif fault.kind == "short":
            shift_m = (fault.share_kept - 1) * body.link_ends_m[body.last_joints[leg]]
            self._engine.shift_foot(robot, leg, shift_m)
        else:
            self._actuators.weaken(robot, joints, fault.share_kept)
