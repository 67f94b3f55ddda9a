"""What a step would do to a weightless body on a flat floor: clues for the regression.

Feet go in straight lines to their targets, and the lowest ones carry the body. Nothing here knows
the reward, and the data decides how much each clue is worth.
"""

import numpy as np

from robomdp.task.kinematics import Kinematics

_MOMENTS = (np.arange(4) + 0.5) / 4  # of the step
_SOFTNESS = 0.035  # a foot this share of the legs' height above the lowest is half down
_STABLE_FEET = 3


class Footwork:
    def __init__(self, kinematics: Kinematics) -> None:
        stand_m = np.reshape(kinematics.stand_feet_m, (-1, 3))
        self.offsets_m = np.reshape(kinematics.offsets_m, (-1, *stand_m.shape))
        self._stand_rad = np.array(kinematics.stand_rad)
        self._slopes = np.reshape(kinematics.slopes_m_rad, (len(self._stand_rad), -1))
        places = stand_m[:, 0] + 1j * stand_m[:, 1]
        self._places = places / (np.abs(places).mean() or 1)  # forward + i left, about 1 long
        self._band_m = _SOFTNESS * (np.abs(stand_m[:, 2]).mean() or 1)
        self._stride_m = np.abs(self.offsets_m[..., :2]).max() or 1

    def clues(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[row, clue]`, each of a size about 1."""
        angles = states[:, : len(self._stand_rad)] - self._stand_rad
        starts = (angles @ self._slopes).reshape(len(states), -1, 3)
        moves = self.offsets_m[actions] - starts
        heights = starts[..., 2] + _MOMENTS[:, None, None] * moves[..., 2]  # [moment, row, foot]
        down = 1 / (1 + ((heights - heights.min(axis=2, keepdims=True)) / self._band_m) ** 4)
        load = down / down.sum(axis=2, keepdims=True)
        pushes = -(moves[..., 0] + 1j * moves[..., 1]) / self._stride_m
        shift = (load * pushes).sum(axis=2)
        rest = pushes - shift[..., None]
        turn = (load * (rest * self._places.conj()).imag).sum(axis=2)
        slip = (load * np.abs(rest - 1j * turn[..., None] * self._places)).sum(axis=2)
        too_few = (_STABLE_FEET - down.sum(axis=2)).clip(0, 1)
        lean = np.abs(load @ self._places)
        clues = np.mean([shift.real, shift.imag, turn, slip, too_few, lean], axis=1).T
        return np.hstack([clues, np.abs(clues[:, 1:3])])
