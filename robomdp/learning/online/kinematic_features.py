"""What a step would do to a weightless body on a flat floor: clues for the regression.

Feet go in straight lines to their targets, and the lowest ones carry the body. Nothing here knows
the reward, and the data decides how much each clue is worth.
"""

import numpy as np

from robomdp.task.description import Kinematics

_MOMENTS = (np.arange(4) + 0.5) / 4  # of the step
_SOFTNESS = 0.035  # a foot this share of the legs' height above the lowest is half down
_STABLE_FEET = 3  # on fewer a body tips, whatever the reward allows
_LIMP_MISS = 3  # times the median foot's


class Footwork:
    """Feet that are `limp` carry nothing."""

    def __init__(self, kinematics: Kinematics, limp: tuple[int, ...] = ()) -> None:
        stand_m = np.reshape(kinematics.stand_feet_m, (-1, 3))
        self.offsets_m = np.reshape(kinematics.offsets_m, (-1, *stand_m.shape))
        self._stand_rad = np.array(kinematics.stand_rad)
        self._slopes = np.reshape(kinematics.slopes_m_rad, (len(self._stand_rad), -1))
        places = stand_m[:, 0] + 1j * stand_m[:, 1]
        self._carrying = np.delete(np.arange(len(stand_m)), limp)
        # Forward + i left, about 1 long.
        self._radius_m = float(np.abs(places).mean()) or 1
        self._places = places[self._carrying] / self._radius_m
        limp_slopes = self._slopes.reshape(len(self._slopes), -1, 3)[:, list(limp)]
        self.limp_joints = np.flatnonzero(limp_slopes.any(axis=(1, 2)))
        self._band_m = _SOFTNESS * (np.abs(stand_m[:, 2]).mean() or 1)
        self._stride_m = np.abs(self.offsets_m[..., :2]).max() or 1

    def limp_feet(self, actions: np.ndarray, next_states: np.ndarray) -> tuple[int, ...]:
        """Those that miss their targets by much of a stride, and by far more than the others."""
        misses_m = self._feet_m(next_states) - self.offsets_m[actions]
        usual_m = np.linalg.norm(misses_m, axis=2).mean(axis=0)
        allowed_m = max(_LIMP_MISS * np.median(usual_m), self._stride_m / 2)
        return tuple(np.flatnonzero(usual_m > allowed_m).tolist())

    def clues(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[row, clue]`, each of a size about 1."""
        return self._clues(self._feet_m(states), actions)

    def stride_speeds(self, step_s: float) -> tuple[float, float]:
        """The speed and the turning rate of a body that each step moves by the largest offset."""
        speed_m_s = float(self._stride_m / step_s)
        return speed_m_s, speed_m_s / self._radius_m

    def reward_terms(self, feet_m: np.ndarray, step_s: float) -> dict[str, np.ndarray]:
        """The reward terms that geometry can tell, for each action from these `[foot, 3]`."""
        starts = np.broadcast_to(feet_m, self.offsets_m.shape)
        clues = self._clues(starts, np.arange(len(starts)))
        forward, sideways, turn, slip, too_few, _, drift, veer = clues.T
        speed_m_s, rate_rad_s = self.stride_speeds(step_s)
        return {
            "forward": forward * speed_m_s,
            "sideways": sideways * speed_m_s,
            "drift": drift * speed_m_s,
            "slip": slip * speed_m_s,
            "turn": turn * rate_rad_s,
            "veer": veer * rate_rad_s,
            "few_feet": too_few,
        }

    def _clues(self, feet_m: np.ndarray, actions: np.ndarray) -> np.ndarray:
        starts = feet_m[:, self._carrying]
        moves = self.offsets_m[:, self._carrying][actions] - starts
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

    def _feet_m(self, states: np.ndarray) -> np.ndarray:
        """Offsets from standing, to first order, as `[row, foot, 3]`."""
        angles = states[:, : len(self._stand_rad)] - self._stand_rad
        return (angles @ self._slopes).reshape(len(states), -1, 3)
