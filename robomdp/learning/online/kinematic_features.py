"""Features for the regression: what a step would do to a weightless body on a flat floor.

Feet move in straight lines to their targets, and the lowest ones carry the body. The formulas are
in docs/methods/learner.md. Horizontal vectors are complex numbers, forward + i * left.
"""

import numpy as np

from robomdp.task.description import Kinematics

_MOMENTS = (np.arange(4) + 0.5) / 4  # when the features are sampled, as shares of the step
# A foot that is this share of the standing height above the lowest one is half in contact.
_CONTACT_SHARE = 0.035
_STABLE_FEET = 3  # on fewer feet a body tips, whatever the reward allows
_LIMP_ERROR_RATIO = 3  # a limp foot misses its targets by this many times the median foot's error


class KinematicFeatures:
    """Predicts a step from geometry alone. The feet with the indices `limp` carry no load."""

    def __init__(self, kinematics: Kinematics, limp: tuple[int, ...] = ()) -> None:
        stand_m = np.reshape(kinematics.stand_feet_m, (-1, 3))
        self.offsets_m = np.reshape(kinematics.offsets_m, (-1, *stand_m.shape))  # [action, foot, 3]
        self._stand_rad = np.array(kinematics.stand_rad)
        n_joints = len(self._stand_rad)
        self._jacobian_m_rad = np.reshape(kinematics.slopes_m_rad, (n_joints, -1))
        self._carrying = np.delete(np.arange(len(stand_m)), limp)
        positions_m = stand_m[:, 0] + 1j * stand_m[:, 1]
        self._radius_m = float(np.abs(positions_m).mean()) or 1
        self._positions = positions_m[self._carrying] / self._radius_m
        limp_jacobian = self._jacobian_m_rad.reshape(n_joints, -1, 3)[:, list(limp)]
        self.limp_joints = np.flatnonzero(limp_jacobian.any(axis=(1, 2)))
        self._contact_height_m = _CONTACT_SHARE * (np.abs(stand_m[:, 2]).mean() or 1)
        self._stride_m = np.abs(self.offsets_m[..., :2]).max() or 1  # the largest horizontal offset

    def limp_feet(self, actions: np.ndarray, next_states: np.ndarray) -> tuple[int, ...]:
        """The feet that miss their targets by over half a stride, and far more than the others."""
        errors_m = self.foot_offsets_m(next_states) - self.offsets_m[actions]
        mean_errors_m = np.linalg.norm(errors_m, axis=2).mean(axis=0)
        allowed_m = max(_LIMP_ERROR_RATIO * np.median(mean_errors_m), self._stride_m / 2)
        return tuple(np.flatnonzero(mean_errors_m > allowed_m).tolist())

    def features(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[row, feature]`, each of a size about 1.

        They are forward, sideways, turn, slip, too few feet, lean, |sideways| and |turn|.
        """
        return self._features(self.foot_offsets_m(states), actions)

    def stride_speeds(self, step_s: float) -> tuple[float, float]:
        """The speed (m/s) and turning rate (rad/s) of a body that moves one stride in each step."""
        speed_m_s = float(self._stride_m / step_s)
        return speed_m_s, speed_m_s / self._radius_m

    def reward_terms(self, feet_m: np.ndarray, step_s: float) -> dict[str, np.ndarray]:
        """The reward terms that geometry predicts for each action, from offsets `[foot, 3]`."""
        starts_m = np.broadcast_to(feet_m, self.offsets_m.shape)
        features = self._features(starts_m, np.arange(len(starts_m)))
        forward, sideways, turn, slip, too_few, _, drift, veer = features.T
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

    def _features(self, feet_m: np.ndarray, actions: np.ndarray) -> np.ndarray:
        starts_m = feet_m[:, self._carrying]
        moves_m = self.offsets_m[:, self._carrying][actions] - starts_m
        # These are [moment, row, foot].
        heights_m = starts_m[..., 2] + _MOMENTS[:, None, None] * moves_m[..., 2]
        above_lowest_m = heights_m - heights_m.min(axis=2, keepdims=True)
        contact = 1 / (1 + (above_lowest_m / self._contact_height_m) ** 4)
        load = contact / contact.sum(axis=2, keepdims=True)

        # A foot on the floor pushes the body the opposite way.
        pushes = -(moves_m[..., 0] + 1j * moves_m[..., 1]) / self._stride_m
        shift = (load * pushes).sum(axis=2)
        beyond_shift = pushes - shift[..., None]
        turn = (load * (beyond_shift * self._positions.conj()).imag).sum(axis=2)
        slip = (load * np.abs(beyond_shift - 1j * turn[..., None] * self._positions)).sum(axis=2)
        too_few = (_STABLE_FEET - contact.sum(axis=2)).clip(0, 1)
        lean = np.abs(load @ self._positions)
        means = np.mean([shift.real, shift.imag, turn, slip, too_few, lean], axis=1)
        _, mean_sideways, mean_turn, *_ = means
        return np.vstack([means, np.abs(mean_sideways), np.abs(mean_turn)]).T

    def foot_offsets_m(self, states: np.ndarray) -> np.ndarray:
        """Offsets from standing, to first order, as `[row, foot, 3]`."""
        angles_rad = states[:, : len(self._stand_rad)] - self._stand_rad
        return (angles_rad @ self._jacobian_m_rad).reshape(len(states), -1, 3)
