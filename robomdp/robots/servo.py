"""The servo model that every engine follows and that stands in for absent angle sensors."""

from typing import Any

import numpy as np

from robomdp.config.servo import JointServos

UNLIMITED_RAD_S2 = 1e6


class ServoModel:
    """A first-order lag under a speed limit and, if there is one, an acceleration limit.

    It knows of no load. With the motor model, the simulators use it for the motor's setpoint.
    """

    def __init__(self, servos: JointServos, tick_s: float, angles_rad: np.ndarray) -> None:
        self.angles_rad = angles_rad.astype(float)  # [robot, joint]
        self.max_acceleration_rad_s2: np.ndarray | None = None
        if np.isfinite(servos.max_acceleration_rad_s2).any():
            self.max_acceleration_rad_s2 = servos.max_acceleration_rad_s2.clip(0, UNLIMITED_RAD_S2)
        self._tick_s = tick_s
        # These have the shape of the angles, since broadcasting is slow on small arrays.
        self._gain = np.empty_like(self.angles_rad)
        self.set_lag(slice(None), servos.lag_s)
        self._max_move_rad = np.full_like(self.angles_rad, servos.max_speed_rad_s * tick_s)
        self._min_move_rad = -self._max_move_rad
        self._last_move_rad = np.zeros_like(self.angles_rad)

    def set_lag(self, index: Any, lag_s: float | np.ndarray) -> None:
        """Set the time constant of the servos at `index`, into [robot, joint]."""
        self._gain[index] = 1 - np.exp(-self._tick_s / np.maximum(lag_s, 1e-9))

    def set_max_speed(self, index: Any, max_speed_rad_s: np.ndarray) -> None:
        self._max_move_rad[index] = max_speed_rad_s * self._tick_s
        self._min_move_rad[index] = -self._max_move_rad[index]

    def place(self, index: Any, angles_rad: np.ndarray) -> None:
        """Put the servos at `index`, into [robot, joint], at rest at these angles."""
        self.angles_rad[index] = angles_rad
        self._last_move_rad[index] = 0

    def follow(self, targets_rad: np.ndarray) -> np.ndarray:
        """Where an unloaded servo is after each tick of `targets_rad[robot, tick, joint]`."""
        path_rad = np.empty((targets_rad.shape[1], *self.angles_rad.shape))
        angles_rad = self.angles_rad
        for target_rad, next_rad in zip(targets_rad.swapaxes(0, 1), path_rad, strict=False):
            error_rad = target_rad - angles_rad
            move_rad = np.minimum(
                np.maximum(self._gain * error_rad, self._min_move_rad), self._max_move_rad
            )
            if self.max_acceleration_rad_s2 is not None:
                max_change_rad = self.max_acceleration_rad_s2 * self._tick_s**2
                move_rad = self._ramped(move_rad, error_rad, max_change_rad)
            angles_rad = np.add(angles_rad, move_rad, out=next_rad)
        self.angles_rad[:] = angles_rad
        return path_rad.swapaxes(0, 1)

    def hold(self, target_rad: np.ndarray, ticks: int) -> list[np.ndarray]:
        """Follow one `target_rad[robot, joint]`, and return the angles at each tick's start."""
        first_rad = self.angles_rad.copy()
        ends_rad = self.follow(target_rad[:, None].repeat(ticks, axis=1)).swapaxes(0, 1)
        return [first_rad, *ends_rad[:-1]]

    def _ramped(
        self, move_rad: np.ndarray, error_rad: np.ndarray, max_change_rad: np.ndarray
    ) -> np.ndarray:
        """A trapezoidal profile: moves differ by a limited amount, and it brakes in time."""
        # Moves of m, m - c, m - 2c, ... add up to m (m + c) / 2c, which must not pass the target.
        half = max_change_rad / 2
        stoppable_rad = np.sqrt(half**2 + 2 * max_change_rad * np.abs(error_rad)) - half
        change = move_rad.clip(-stoppable_rad, stoppable_rad) - self._last_move_rad
        self._last_move_rad += change.clip(-max_change_rad, max_change_rad)
        return self._last_move_rad


class Delay:
    """Delays each robot's targets by its own latency, which need not be whole ticks."""

    def __init__(self, longest_s: float, tick_s: float, angles_rad: np.ndarray) -> None:
        self.latency_s = np.zeros(len(angles_rad))
        self.earlier_rad = angles_rad[:, None].repeat(int(longest_s / tick_s) + 1, axis=1)
        self._tick_s = tick_s

    def apply(self, targets_rad: np.ndarray) -> np.ndarray:
        if not np.count_nonzero(self.latency_s):
            return targets_rad
        kept = self.earlier_rad.shape[1]
        history_rad = np.concatenate([self.earlier_rad, targets_rad], axis=1)
        self.earlier_rad = history_rad[:, -kept:]
        whole, fraction = np.divmod(self.latency_s[:, None, None] / self._tick_s, 1)
        ticks = np.arange(kept, history_rad.shape[1])[:, None] - whole.astype(int)
        newer = np.take_along_axis(history_rad, ticks, axis=1)
        older = np.take_along_axis(history_rad, ticks - 1, axis=1)
        return newer + fraction * (older - newer)
