"""The servo model that every engine follows and that stands in for absent angle sensors."""

import math

import numpy as np

from robomdp.config.schema import Servo


class ServoModel:
    """A first-order lag under a speed limit. The torque limit is left to the physics."""

    def __init__(self, servo: Servo, tick_s: float, angles_rad: np.ndarray) -> None:
        self.angles_rad = angles_rad.astype(float)  # [robot, joint]
        self._gain = 1 - math.exp(-tick_s / servo.lag_s) if servo.lag_s else 1.0
        self._max_move_rad = servo.max_speed_rad_s * tick_s

    def follow(self, targets_rad: np.ndarray) -> np.ndarray:
        """Where an unloaded servo is after each tick of `targets_rad[robot, tick, joint]`."""
        path = np.empty(targets_rad.shape)
        for tick in range(targets_rad.shape[1]):
            move = self._gain * (targets_rad[:, tick] - self.angles_rad)
            self.angles_rad += np.minimum(np.maximum(move, -self._max_move_rad), self._max_move_rad)
            path[:, tick] = self.angles_rad
        return path
