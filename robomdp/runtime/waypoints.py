"""Walking through waypoints, by commands that are computed from the robot's pose."""

import cmath
import math

import numpy as np

from robomdp.errors import ConfigError
from robomdp.logs.transitions import Transitions
from robomdp.robots.planar import PlanarPose
from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import CommandSource, best_velocities
from robomdp.task.description import Description

MAX_WAYPOINTS = 10_000
MAX_DISTANCE_M = 1000.0
_APPROACH_STEPS = 3  # the time constant of the approach. A command takes two steps to act
_TURNING_STEPS = 6
_FACING_STRIDES = 3  # nearer than this it does not turn, since the bearing changes too fast
_ARRIVAL_SHARE = 0.75  # of the shortest stride, which is as near as steps can be sure to get
_STOPPING_STEPS = 3
_PATIENCE = 8  # it gives up after this many times the steps that the route needs at top speed
_SPARE_STEPS = 40  # for each waypoint, to turn and to approach


def checked_waypoints(points: object) -> list[complex]:
    """From one pair (x, y) or several to x + iy, in m."""
    problem = (
        f"The waypoints are {points!r:.200}. Give up to {MAX_WAYPOINTS} pairs of numbers: "
        f"m forward and m to the left of the start, each at most {MAX_DISTANCE_M:g}."
    )
    try:
        pairs = np.atleast_2d(np.array(points, np.float64))
    except (TypeError, ValueError, OverflowError) as error:
        raise ConfigError(problem) from error
    is_sound = pairs.shape[1:] == (2,) and 1 <= len(pairs) <= MAX_WAYPOINTS
    if not (is_sound and (np.abs(pairs) <= MAX_DISTANCE_M).all()):
        raise ConfigError(problem)
    return [complex(x_m, y_m) for x_m, y_m in pairs]


class Waypoints(CommandSource):
    """Turns toward each point while it walks there, and stands at the last.

    The pose adds up the steps' displacements: true in simulation, and on hardware from its
    tracker or else from odometry.
    """

    def __init__(self, points_m: list[complex], actor: Actor, description: Description) -> None:
        steps = description.steps
        assert steps
        self._points_m = points_m
        self._actor = actor
        self._description = description
        self._step_s = description.step_s
        self._pose = PlanarPose()
        self._tracked: PlanarPose | None = None  # the latest, in the frame of the floor
        self._next = 0  # the index of the point that it walks to
        self._standing_steps = 0
        self._stride_m = max(actor.within_reach((MAX_DISTANCE_M, 0, 0))[0] * self._step_s, 1e-3)
        self._walks_sideways = bool(steps.weights[1])
        self._tolerance_m = _ARRIVAL_SHARE * steps.shortest_stride_m
        length_m = np.abs(np.diff([0, *points_m])).sum()
        self.most_steps = math.ceil(_PATIENCE * length_m / self._stride_m)
        self.most_steps += _SPARE_STEPS * len(points_m)
        self._require_room(description.max_distance_m)

    @property
    def distance_to_goal_m(self) -> float:
        return abs(self._points_m[-1] - self._pose.position_m)

    def on_step(self, rows: Transitions) -> None:
        if "tracked_pose" in rows.channels:
            self._follow_tracker(rows)
            return
        (velocity,) = best_velocities(rows, self._description.header)
        self._pose = self._pose.after(velocity * self._step_s)

    def next_command(self) -> np.ndarray:
        last = len(self._points_m) - 1
        # It cannot get nearer than about half a step to a point that it passes at speed.
        while self._next < last and abs(self._offset_m()) < self._stride_m:
            self._next += 1
        offset_m = self._offset_m()
        if self._next == last and (self._standing_steps or abs(offset_m) < self._tolerance_m):
            return self._stand()

        velocity_m_s = offset_m / (_APPROACH_STEPS * self._step_s)
        bearing_rad = cmath.phase(offset_m)
        if abs(offset_m) > _FACING_STRIDES * self._stride_m:
            velocity_m_s *= self._stride_m / self._step_s / abs(velocity_m_s)
        elif self._walks_sideways:
            bearing_rad = 0.0
        else:  # it may as well walk backward
            bearing_rad = math.remainder(bearing_rad, math.pi)
        turn_rad_s = bearing_rad / (_TURNING_STEPS * self._step_s)
        return self._actor.within_reach((velocity_m_s.real, velocity_m_s.imag, turn_rad_s))

    def _follow_tracker(self, rows: Transitions) -> None:
        """The pose stays as it was while the robot is not seen, and then catches up."""
        if rows.channels["pose_lost"].item():
            return
        tracked = PlanarPose.from_array(rows.channels["tracked_pose"][0])
        if self._tracked:
            displacement = self._tracked.displacement_to(tracked)
        else:
            displacement = best_velocities(rows, self._description.header)[0] * self._step_s
        self._tracked = tracked
        self._pose = self._pose.after(displacement)

    def _offset_m(self) -> complex:
        """The next point in the robot's own frame."""
        offset_m = self._points_m[self._next] - self._pose.position_m
        return offset_m * cmath.exp(-1j * self._pose.heading_rad)

    def _stand(self) -> np.ndarray:
        self._standing_steps += 1
        if self._standing_steps == _STOPPING_STEPS:
            self._standing_steps = 0  # if stopping has carried it too far, it walks back
            self.is_finished = self.distance_to_goal_m < 1.5 * self._tolerance_m
        return np.zeros(3)

    def _require_room(self, max_distance_m: float | None) -> None:
        farthest_m = max(self._points_m, key=abs)
        if max_distance_m and abs(farthest_m) >= max_distance_m:
            raise ConfigError(
                f"The waypoint {farthest_m.real:g},{farthest_m.imag:g} is {abs(farthest_m):.2f} m "
                f"away, and hardware.max_distance_m is {max_distance_m:g}. Choose a nearer one, or "
                "raise that limit if there is room."
            )
