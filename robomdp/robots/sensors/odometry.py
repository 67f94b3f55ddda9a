"""How the torso moves over the floor: from its pose, or from the feet that are down.

Travel is `[robot, tick, 3]`: how far the torso went forward (m) and left (m), and how far it turned
left (rad), in each tick. Points of the floor plane are complex numbers x + iy in the torso's
frame, so that a small turn by θ moves the point p by iθp.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from robomdp.channels import Channel, Readings, Source
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import POSE_COMPONENTS, POSE_MIRROR, YAW
from robomdp.robots.sensors.posture import clearances_m, contact_band_m
from robomdp.robots.sensors.sensor import LastTick, Sensor

VELOCITY_COMPONENTS = ("forward_m_s", "left_m_s", "turn_rad_s")
PLANAR_MIRROR = (1, -1, -1)
_MAX_LIFT = 1 / 8  # a foot that crosses this share of the contact band in a tick is not planted


def in_plane(points: np.ndarray) -> np.ndarray:
    """View the first two components of `points[..., component]` as x + iy."""
    return points[..., :2].view(complex)[..., 0]


class Footsteps(NamedTuple):
    """How the feet moved under the torso during each tick, as `[robot, tick, foot]`."""

    before_m: np.ndarray
    after_m: np.ndarray
    planted: np.ndarray  # down at both ends of the tick

    @classmethod
    def between(cls, feet_m: np.ndarray, contacts: np.ndarray) -> Self:
        """From readings that begin with the one before the first tick."""
        points_m = in_plane(np.ascontiguousarray(feet_m))
        return cls(points_m[:, :-1], points_m[:, 1:], contacts[:, :-1] & contacts[:, 1:])

    def travel(self) -> np.ndarray:
        """The rigid motion that best keeps planted feet still, in the least-squares sense.

        With no planted foot, the travel is zero.
        """
        middle_m = (self.before_m + self.after_m) / 2
        shifts_m = self.after_m - self.before_m
        weights = self.planted / np.maximum(self.planted.sum(axis=-1, keepdims=True), 1)
        centre_m = (weights * middle_m).sum(axis=-1)
        arms_m = middle_m - centre_m[..., None]
        spread_m2 = (weights * np.abs(arms_m) ** 2).sum(axis=-1)
        turn_rad = -(weights * (arms_m.conj() * shifts_m).imag).sum(axis=-1) / (spread_m2 + 1e-12)
        shift_m = -(weights * shifts_m).sum(axis=-1) - 1j * turn_rad * centre_m
        return np.stack([shift_m.real, shift_m.imag, turn_rad], axis=-1)

    def slip_m(self, travel: np.ndarray) -> np.ndarray:
        """How far each `[robot, foot]` slid in all. Noise cancels, as ticks are summed first."""
        slides_m = self.after_m - self.before_m
        slides_m += (self.before_m + self.after_m) * (travel[..., 2:] * 0.5j)
        slides_m += in_plane(travel)[..., None]
        slides_m *= self.planted
        return np.abs(np.add.reduce(slides_m, axis=1))


def travel_between(poses: np.ndarray) -> np.ndarray:
    """From `poses[robot, tick, 6]`, which begins with the one before the first tick."""
    earlier = poses[:, :-1]
    travel = poses[:, 1:] - earlier
    turn_rad = (travel[..., YAW] + np.pi) % (2 * np.pi) - np.pi
    heading_rad = earlier[..., YAW] + turn_rad / 2
    shift_m = in_plane(travel)
    shift_m *= np.exp(heading_rad * -1j)
    travel[..., 2] = turn_rad
    return travel[..., :3]


def _velocity_channel(name: str, source: Source) -> Channel:
    """The torso's mean velocity over a step."""
    return Channel(
        name, "m/s, rad/s", VELOCITY_COMPONENTS, source, per_tick=False, mirror=PLANAR_MIRROR
    )


class TrueMotion(Sensor):
    """A simulator's ground truth: the pose at the end of the step, and the motion on the way."""

    needs = ("true_pose",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        components = ("forward_m", "left_m", "turn_rad")
        self.channels = (
            Channel(
                "pose",
                "m, rad",
                POSE_COMPONENTS,
                "true",
                per_tick=False,
                dtype="float64",
                mirror=POSE_MIRROR,
            ),
            Channel("true_travel", "m, rad", components, "true", mirror=PLANAR_MIRROR),
            _velocity_channel("true_velocity", "true"),
        )
        self._step_s = config.timing.step_s
        self._last_pose = LastTick(count, len(POSE_COMPONENTS))

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._last_pose.values[mask] = readings["true_pose"]

    def read(self, readings: Readings) -> None:
        poses = self._last_pose.prepend_to(readings["true_pose"])
        travel = travel_between(poses)
        readings["pose"] = poses[:, -1]
        readings["true_travel"] = travel
        readings["true_velocity"] = np.add.reduce(travel, axis=1) / self._step_s


class Odometry(Sensor):
    """The velocity that the reward sees, and how fast the planted feet slide.

    The velocity is the true one if `sensing.speed` is "measured" in a simulator, and else from leg
    odometry. A tracker replaces it, and uses "odometry_travel" to allow for its own delay.
    """

    needs = ("angles",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self._uses_true_pose = config.sensing.speed == "measured" and "true_pose" in offered
        self._has_switches = config.sensing.contacts == "measured"
        slips = tuple(f"{leg}_slip" for leg in body.leg_names)
        self.channels = (
            _velocity_channel("velocity", "true" if self._uses_true_pose else "estimated"),
            Channel("slip", "m/s", slips, "estimated", per_tick=False, mirror="feet"),
        )
        self._has_steps = config.steps is not None
        self._body = body
        self._step_s = config.timing.step_s
        self._band_m = contact_band_m(body)
        self._last_angles_rad = LastTick(count, len(body.joint_names))
        self._last_contacts = LastTick(count, len(body.leg_names), bool)

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._last_angles_rad.values[mask] = readings["angles"]
        if self._has_switches:
            self._last_contacts.values[mask] = readings["contacts"]

    def read(self, readings: Readings) -> None:
        footsteps = self._footsteps(readings)
        if self._uses_true_pose:
            travel = readings["true_travel"]
            readings["velocity"] = readings["true_velocity"]
        else:
            travel = footsteps.travel()
            readings["odometry_travel"] = travel
            readings["velocity"] = travel.sum(axis=1) / self._step_s
        readings["slip"] = footsteps.slip_m(travel) / self._step_s

    def _footsteps(self, readings: Readings) -> Footsteps:
        angles_rad = self._last_angles_rad.prepend_to(readings["angles"])
        # Single precision is far finer than any sensor, and its sines are ten times as fast.
        feet_m = self._body.feet(angles_rad.astype(np.float32))
        if self._has_switches:
            contacts = self._last_contacts.prepend_to(readings["contacts"])
            footsteps = Footsteps.between(feet_m, contacts)
            if not self._has_steps:
                return footsteps
            has_planted = footsteps.planted.any(axis=-1, keepdims=True)
            planted = np.where(has_planted, footsteps.planted, self._lowest_in_mid_tick(feet_m))
            return footsteps._replace(planted=planted)
        heights_m = clearances_m(feet_m)
        footsteps = Footsteps.between(feet_m, heights_m < self._band_m)
        if self._has_steps:
            return footsteps._replace(planted=self._lowest_in_mid_tick(feet_m))
        is_still = np.abs(np.diff(heights_m, axis=1)) < _MAX_LIFT * self._band_m
        return footsteps._replace(planted=footsteps.planted & is_still)

    def _lowest_in_mid_tick(self, feet_m: np.ndarray) -> np.ndarray:
        """Fast steps change feet within a tick, and the torso does not stop while they do."""
        return clearances_m((feet_m[:, :-1] + feet_m[:, 1:]) / 2) < self._band_m
