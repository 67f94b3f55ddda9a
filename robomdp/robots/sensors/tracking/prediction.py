"""Bringing a pose that arrives late up to the present, so that each step gets its own motion."""

import numpy as np

from robomdp.robots.planar import PlanarPose

_KEPT_S = 2.0
_MEMORY = 0.6  # the weight that the gain's earlier data keeps at each step
_NOISE_M = 0.003  # travel that is small beside this leaves the gain near 0
_MAX_GAIN = 1.2


class DelayCompensator:
    """Adds the odometry since the latest sighting, times the share of it that has lately come true.

    What is added at one step is taken back at the next, so only measured travel adds up. Against a
    wall that share is zero.
    """

    def __init__(self, radius_m: float) -> None:
        self._weights = np.array([1, 1, radius_m]) ** 2
        self._agreement_m2 = 0.0  # the sum of measured times expected travel
        self._expected_m2 = 0.0
        self.start(0.0, PlanarPose())

    def start(self, now_s: float, pose: PlanarPose) -> None:
        """The robot stands still at this pose."""
        self._times_s = np.array([now_s])
        self._sums = np.zeros((1, 3))  # of the odometry's travel, up to each of those times
        self._seen_at_s = now_s
        self._seen = pose

    @property
    def latest_s(self) -> float:
        """The end of the last step."""
        return self._times_s.item(-1)

    def add_odometry(self, now_s: float, tick_s: float, travel: np.ndarray) -> None:
        """`travel[tick, 3]` is that of a step which ends now."""
        start_s = max(self.latest_s, now_s - tick_s * len(travel))
        times_s = np.linspace(start_s, now_s, len(travel) + 1)
        sums = self._sums[-1] + np.vstack([np.zeros(3), travel.cumsum(axis=0)])
        is_kept = self._times_s >= start_s - _KEPT_S
        self._times_s = np.concatenate([self._times_s[is_kept], times_s])
        self._sums = np.concatenate([self._sums[is_kept], sums])

    def add_sighting(self, seen_at_s: float, pose: PlanarPose) -> tuple[np.ndarray, np.ndarray]:
        """Returns the travel since the sighting before: as measured, and by odometry."""
        measured = self._seen.displacement_to(pose)
        expected = self._sum_at(seen_at_s) - self._sum_at(self._seen_at_s)
        self._agreement_m2 = _MEMORY * self._agreement_m2 + self._weights @ (measured * expected)
        self._expected_m2 = _MEMORY * self._expected_m2 + self._weights @ expected**2
        self._seen_at_s = seen_at_s
        self._seen = pose
        return measured, expected

    def present_pose(self) -> PlanarPose:
        gain = self._agreement_m2 / (self._expected_m2 + _NOISE_M**2)
        unseen = self._sums[-1] - self._sum_at(self._seen_at_s)
        return self._seen.after(min(max(gain, 0), _MAX_GAIN) * unseen)

    def _sum_at(self, time_s: float) -> np.ndarray:
        return np.array([np.interp(time_s, self._times_s, sums) for sums in self._sums.T])
