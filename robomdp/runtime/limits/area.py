"""The limits of a robot with a tracker: its polygon, and the measured distance from its start."""

import cmath
import math
from collections import deque

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.planar import PlanarPose
from robomdp.robots.sensors.tracking.tracker import MAX_AGE_S, TRACKED_POSE
from robomdp.runtime.limits.distance import DistanceLimit, PoseEstimates

AT_EDGE = "The robot has reached the edge of its area, or hardware.max_distance_m"
_LOWEST_SPEED_M_S = 0.2  # it is taken to be this fast until it proves faster
_SPEED_STEPS = 4  # its speed is the mean of so many, since single steps may lurch to and fro
_START_ROOM_M = 0.05


class TrackedLimit(DistanceLimit):
    """Reached once the robot's feet are within its stopping distance of the polygon's edge."""

    usual_cause = AT_EDGE

    def __init__(self, config: Config, body: Body) -> None:
        assert config.hardware
        assert config.tracker
        self._corners_m = np.array([complex(*corner) for corner in config.tracker.corners_m])
        sides_m = np.roll(self._corners_m, -1) - self._corners_m
        self._directions = sides_m / np.abs(sides_m)
        self._reach_m = float(np.hypot(*body.stand_feet_m[:, :2].T).max())
        self.pose = PlanarPose()
        super().__init__(config.hardware.max_distance_m, body, config.timing.step_s)

    def return_to(self, poses: PoseEstimates) -> None:
        """Wherever it is at the next reset is its start."""
        super().return_to(poses)
        self.start: PlanarPose | None = None
        self._speed_m_s = _LOWEST_SPEED_M_S
        self._velocities_m_s: deque[complex] = deque(maxlen=_SPEED_STEPS)

    @property
    def margin_m(self) -> float:
        """It may take a step, walk blind until its pose is too old, and finish that step."""
        return self._reach_m + self._speed_m_s * (MAX_AGE_S + 2 * self._step_s)

    @property
    def is_outside(self) -> bool:
        return self.clearance_m(self.pose.position_m) < self._reach_m

    def clearance_m(self, position_m: complex) -> float:
        """How far inside the polygon this point is."""
        inward_m = ((position_m - self._corners_m) / self._directions).imag
        return float(inward_m.min(initial=math.inf))

    def on_standing(self, readings: Readings, is_steered: bool) -> None:
        """An operator may start anywhere, since `permits` keeps the robot from going outward."""
        self.pose = PlanarPose.from_array(readings[TRACKED_POSE.name][0])
        clearance_m = self.clearance_m(self.pose.position_m)
        needed_m = self.margin_m + _START_ROOM_M
        is_new_start = self.start is None
        if not is_steered and (self.is_outside or (is_new_start and clearance_m < needed_m)):
            raise RobotError(
                f"The robot is {abs(clearance_m):.2f} m {'in' if clearance_m > 0 else 'out'}side "
                f"the edge of tracker.corners_m, and must start {needed_m:.2f} m inside it. Put "
                "it nearer the middle, or make the area larger."
            )
        self.start = self.start or self.pose

    def add_step(self, targets_rad: np.ndarray, readings: Readings | None = None) -> None:
        """After a step with no readings the robot stops, and the next reset finds it again."""
        if readings is None:
            return
        assert self.start
        self.pose = PlanarPose.from_array(readings["likely_pose"][0])
        velocity_m_s = complex(*readings["velocity"][0, :2])
        self._velocities_m_s.append(velocity_m_s)
        self._speed_m_s = max(self._speed_m_s, abs(sum(self._velocities_m_s)) / _SPEED_STEPS)
        self._longest_stride_m = max(self._longest_stride_m, abs(velocity_m_s) * self._step_s)
        distance_m = abs(self.pose.position_m - self.start.position_m)
        is_far = distance_m + self._longest_stride_m >= self._limit_m
        self.is_reached = is_far or self.clearance_m(self.pose.position_m) < self.margin_m

    def add_standing_up(self, ticks: int) -> None:
        """The tracker sees that too."""

    def arrive(self) -> None:
        """It has walked back to its start."""
        start = self.start
        self.return_to(PoseEstimates())
        self.start = start

    def permits(self, stride: np.ndarray) -> bool:
        """Whether a steered robot may take this stride: in the margin, only away from the edge."""
        position_m = self.pose.position_m
        shift_m = complex(*stride[:2]) * cmath.exp(1j * self.pose.heading_rad)
        after_m = self.clearance_m(position_m + shift_m)
        return after_m >= min(self.margin_m, self.clearance_m(position_m))
