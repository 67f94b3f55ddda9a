"""How the torso moves over the floor, tick by tick.

Points of the floor plane are complex numbers x + iy in the torso's frame, so that a small turn
by θ moves the point p by iθp.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Travel:
    shift_m: np.ndarray  # [robot, tick]: forward + i leftward
    turn_rad: np.ndarray  # [robot, tick]: to the left


@dataclass(frozen=True)
class Footsteps:
    """How the feet moved under the torso during each tick."""

    middle_m: np.ndarray  # [robot, tick, foot]: where they were halfway through it
    shift_m: np.ndarray
    planted: np.ndarray  # down at both its ends

    @staticmethod
    def between(feet_m: np.ndarray, contacts: np.ndarray) -> "Footsteps":
        """From `[robot, tick, foot]` readings that begin with the one before the first tick."""
        points = feet_m[..., 0] + 1j * feet_m[..., 1]
        before, after = points[:, :-1], points[:, 1:]
        return Footsteps((before + after) / 2, after - before, contacts[:, :-1] & contacts[:, 1:])

    def odometry(self) -> Travel:
        """The rigid motion that best keeps planted feet still. With none, the torso reads still."""
        weights = self.planted / np.maximum(self.planted.sum(axis=-1, keepdims=True), 1)
        centre = (weights * self.middle_m).sum(axis=-1)
        arms = self.middle_m - centre[..., None]
        spread = (weights * np.abs(arms) ** 2).sum(axis=-1)
        turn = -(weights * (arms.conj() * self.shift_m).imag).sum(axis=-1) / (spread + 1e-12)
        return Travel(-(weights * self.shift_m).sum(axis=-1) - 1j * turn * centre, turn)

    def slip_m(self, travel: Travel) -> np.ndarray:
        """How far each `[robot, foot]` slid in all. Noise cancels, as ticks are summed first."""
        carried = travel.shift_m[..., None] + 1j * travel.turn_rad[..., None] * self.middle_m
        return np.abs((self.planted * (self.shift_m + carried)).sum(axis=1))


def true_travel(pose: np.ndarray) -> Travel:
    """From `pose[robot, tick, 6]`, which begins with the one before the first tick."""
    change = pose[:, 1:] - pose[:, :-1]
    turn = (change[..., 5] + np.pi) % (2 * np.pi) - np.pi
    heading = pose[:, :-1, 5] + turn / 2
    return Travel((change[..., 0] + 1j * change[..., 1]) * np.exp(-1j * heading), turn)
