"""The distance limit of a real robot. Odometry cannot see a wall, so it counts distance."""

import math
from dataclasses import dataclass

import numpy as np

from robomdp.channels import Readings
from robomdp.robots.body.kinematics import Body
from robomdp.robots.planar import PlanarPose
from robomdp.robots.sensors.odometry import Footsteps
from robomdp.robots.sensors.posture import clearances_m

AT_LIMIT = "The robot has walked as far as hardware.max_distance_m allows"
_CARRY_IT = (
    'Carry it back to its start, and say so with reset(options={"brought_back": True}), or with '
    "brought_back in a gRPC request."
)
_RETRACE = 'Or let it walk back, with reset(options={"retrace": True}).'
REFUSAL = f"{AT_LIMIT}. {_CARRY_IT} {_RETRACE}"
_START = PlanarPose()
_GROUND_BAND_M = 1e-3  # a foot that is commanded this close to the lowest one is on the ground


@dataclass(frozen=True)
class PoseEstimates:
    """Two estimates, since a stuck foot switch hides travel, and the targets may be wrong too."""

    sensed: PlanarPose = _START
    commanded: PlanarPose = _START

    def after(self, sensed: np.ndarray, commanded: np.ndarray) -> "PoseEstimates":
        return PoseEstimates(self.sensed.after(sensed), self.commanded.after(commanded))

    @property
    def distance_m(self) -> float:
        return max(abs(self.sensed.position_m), abs(self.commanded.position_m))


class DistanceLimit:
    """Follows one robot for as long as its port is open, through every episode, stop and client."""

    usual_cause = AT_LIMIT

    def __init__(self, limit_m: float, body: Body, step_s: float) -> None:
        self._limit_m = limit_m
        self._step_s = step_s
        self._body = body
        self.return_to(PoseEstimates())

    def return_to(self, poses: PoseEstimates) -> None:
        """The robot has been carried, or has walked back, to this place."""
        self.poses = poses
        self._angles_rad = self._body.stand_rad
        self._longest_stride_m = 0.0
        self.is_reached = poses.distance_m >= self._limit_m
        self._fall: str | None = None

    def hold_after(self, fall: str) -> None:
        """Whatever the distance, the robot stays down until a person has brought it back."""
        self._fall = fall
        self.is_reached = True

    def refusal(self, can_retrace: bool) -> str:
        """Why no episode starts, and what to do."""
        if self._fall:
            return f"{self._fall}. {_CARRY_IT}"
        if can_retrace:
            return f"{self.usual_cause}. {_CARRY_IT} {_RETRACE}"
        return (
            f"{self.usual_cause}, and cannot retrace after a stop, a fall or being steered. "
            f"{_CARRY_IT}"
        )

    def on_standing(self, readings: Readings, is_steered: bool) -> None:
        """It has got up for an episode. Raises `RobotError` if it must not start here."""

    def add_step(self, targets_rad: np.ndarray, readings: Readings | None = None) -> None:
        """Count a step along `targets_rad[1, tick, joint]`, with its readings if it has any."""
        commanded = commanded_displacement(self._body, self._angles_rad, targets_rad[0])
        sensed = readings["velocity"][0] * self._step_s if readings else commanded
        self.poses = self.poses.after(sensed, commanded)
        self._angles_rad = targets_rad[0, -1]
        strides_m = [math.hypot(*displacement[:2]) for displacement in (sensed, commanded)]
        self._longest_stride_m = max(self._longest_stride_m, *strides_m)
        # Reached once one more step could cross it.
        self.is_reached = self.poses.distance_m + self._longest_stride_m >= self._limit_m

    def permits(self, stride: np.ndarray) -> bool:
        """Whether a steered robot may take this stride. Odometry does not overrule a person."""
        return True

    def add_standing_up(self, ticks: int) -> None:
        """Planted feet push the body as they return to standing, which adds up over many resets."""
        path_rad = np.linspace(self._angles_rad, self._body.stand_rad, ticks)
        displacement = commanded_displacement(self._body, self._angles_rad, path_rad)
        self.poses = self.poses.after(displacement, displacement)
        self._angles_rad = self._body.stand_rad


def commanded_displacement(body: Body, start_rad: np.ndarray, path_rad: np.ndarray) -> np.ndarray:
    """How far the body would move along `path_rad[tick, joint]`, with ideal servos and no slip."""
    feet_m = body.feet(np.vstack([start_rad, path_rad])[None])
    on_ground = clearances_m(feet_m) < _GROUND_BAND_M
    return Footsteps.between(feet_m, on_ground).travel()[0].sum(axis=0)
