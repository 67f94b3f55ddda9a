"""The measured pose and velocity of a real robot. docs/how-to/tracking.md has the rules."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.config.tracker import TrackerConfig
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.interface import RobotInfo
from robomdp.robots.planar import PlanarPose
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.robots.sensors.sensor import Sensor, is_standing
from robomdp.robots.sensors.tracking.poses import FunctionFeed, PoseFeed, TagPose
from robomdp.robots.sensors.tracking.prediction import DelayCompensator
from robomdp.user_code import UserFunction

MAX_AGE_S = 0.5
MAX_GAP_S = 0.15  # between two poses, in a step that counts
STARTING_S = 8.0  # for a camera to wake, set its exposure and be calibrated
POSE_LOST = Channel("pose_lost", "flag", ("pose_lost",), "measured", per_tick=False, dtype="bool")
TRACKED_POSE = Channel(
    "tracked_pose",
    "m, rad",
    ("x_m", "y_m", "yaw_rad"),
    "measured",
    per_tick=False,
    dtype="float64",
    mirror=PLANAR_MIRROR,
)
# A robot has been moved by hand if it goes this much farther than its legs can explain.
_MAX_SHIFT_M = 0.1
_MAX_TURN_RAD = 0.6
_MAX_RISE_M = 0.1
_MAX_RISE_SHARE = 0.05  # of the camera's height, if that is more
_LIFTED_SAMPLES = 3
_PUT_IT_DOWN = "Put it down at its start, and reset it or run again."


def open_poses(tracker: TrackerConfig, robot: RobotInfo) -> PoseFeed:
    emulated = robot.emulated
    feed: PoseFeed
    if tracker.function:
        own_function = UserFunction(tracker.function).unchecked
        feed = FunctionFeed(emulated.open_motion_capture() if emulated else own_function)
    elif robot.name == "virtual" and not emulated:
        raise ConfigError("A virtual device on a port has no camera. Use --robot virtual.")
    else:
        from robomdp.robots.sensors.tracking.camera import CameraFeed, Webcam

        feed = CameraFeed(tracker, emulated.open_camera() if emulated else Webcam(tracker))
    feed.start()
    return feed


def max_rise_m(tracker: TrackerConfig) -> float:
    return max(_MAX_RISE_M, _MAX_RISE_SHARE * (tracker.camera_height_m or 0))


def too_high_message(tag: TagPose) -> str:
    return (
        f"The robot's tag looks {tag.rise_m:.2f} m too high. Put the robot on the floor or, if it "
        "is there, correct tracker.tag_height_m and tracker.robot_tag_m."
    )


class Tracker(Sensor):
    """Replaces the velocity from odometry. A step in which the robot was not seen gets none."""

    needs = ("targets", "velocity")
    unless = ("true_pose",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        assert config.tracker
        self.channels = (replace(offered["velocity"], source="measured"), TRACKED_POSE, POSE_LOST)
        self._tracker = config.tracker
        self._timing = config.timing
        radius_m = float(np.hypot(*body.stand_feet_m[:, :2].T).mean())
        self._compensator = DelayCompensator(radius_m)
        self._tag: TagPose | None = None  # the latest
        self._arrived_at_s = -math.inf
        self._longest_gap_s = 0.0  # since the step began
        self._blind_s = 0.0  # how long it has walked since the pose last changed
        self._high_samples = 0  # in a row
        self._pose: PlanarPose | None = None  # at the end of the last step or reset
        self._was_lost = False
        self._disturbance: str | None = None  # since the last reset

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.tracker is not None

    def open(self, robot: RobotInfo) -> None:
        self._feed = open_poses(self._tracker, robot)

    def close(self) -> None:
        self._feed.close()

    def before_reset(self, is_unattended: bool) -> None:
        goes_on = is_unattended and self._pose is not None
        self._await_pose(MAX_GAP_S if goes_on else STARTING_S)
        if goes_on:
            self._require_undisturbed()
        self._disturbance = None
        self._pose = None
        if self._high_samples >= _LIFTED_SAMPLES:
            assert self._tag
            raise RobotError(too_high_message(self._tag))

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._await_pose(MAX_AGE_S)
        self._require_undisturbed()
        assert self._tag
        self._pose = self._torso_pose(self._tag)
        self._was_lost = False
        self._compensator.start(self._feed.now_s(), self._pose)
        readings[TRACKED_POSE.name] = self._pose.as_array()[None]

    def before_move(self) -> None:
        has_paused = self._feed.now_s() - self._compensator.latest_s > MAX_GAP_S
        self._take_samples(is_at_rest=True, repeats_count=has_paused)
        self._require_recent_pose()
        self._require_undisturbed()

    def read(self, readings: Readings) -> None:
        stands = is_standing(readings)
        if not stands:
            self._blind_s += self._timing.step_s
        self._take_samples(is_at_rest=False, repeats_count=stands)
        self._require_recent_pose()
        now_s = self._feed.now_s()
        assert self._tag
        assert self._pose
        is_unseen = max(now_s - self._arrived_at_s, self._blind_s) > MAX_GAP_S
        is_lost = is_unseen or self._was_lost or self._longest_gap_s > MAX_GAP_S
        self._longest_gap_s = 0.0
        self._was_lost = is_unseen  # the next step then lacks its starting pose

        compensator = self._compensator
        compensator.add_odometry(now_s, self._timing.tick_s, readings["odometry_travel"][0])
        seen_at_s = self._arrived_at_s - self._tracker.delay_s
        measured, expected = compensator.add_sighting(seen_at_s, self._torso_pose(self._tag))
        if math.hypot(*measured[:2]) > 2 * math.hypot(*expected[:2]) + _MAX_SHIFT_M:
            self._disturbance = "moved farther than its legs can explain"
        self._require_undisturbed()

        pose = compensator.present_pose()
        velocity = self._pose.displacement_to(pose) / self._timing.step_s
        self._pose = pose
        readings["velocity"] = np.zeros((1, 3)) if is_lost else velocity[None]
        readings[TRACKED_POSE.name] = np.full((1, 3), np.nan) if is_lost else pose.as_array()[None]
        readings[POSE_LOST.name] = np.array([[is_lost]])
        readings["likely_pose"] = pose.as_array()[None]  # for the limits, which need one always

    def _torso_pose(self, tag: TagPose) -> PlanarPose:
        offset_m = complex(*self._tracker.tag_offset_m) * cmath.exp(1j * tag.heading_rad)
        return PlanarPose(tag.position_m - offset_m, tag.heading_rad)

    def _require_recent_pose(self) -> None:
        if self._is_too_old(max(self._feed.now_s() - self._arrived_at_s, self._blind_s)):
            raise self._no_pose_error()

    def _is_too_old(self, since_arrival_s: float) -> bool:
        return since_arrival_s + self._tracker.delay_s > MAX_AGE_S

    def _take_samples(self, is_at_rest: bool, repeats_count: bool) -> None:
        """While the legs move, a pose that repeats to the last bit is frozen, and so no news."""
        for arrived_at_s, tag in self._feed.take():
            if tag != self._tag:
                self._blind_s = 0.0
            elif not repeats_count:
                continue
            gap_s = arrived_at_s - self._arrived_at_s
            self._longest_gap_s = max(self._longest_gap_s, gap_s)
            self._arrived_at_s = arrived_at_s
            self._tag = tag
            is_high = tag.rise_m > max_rise_m(self._tracker)
            self._high_samples = self._high_samples + 1 if is_high else 0
            if self._high_samples >= _LIFTED_SAMPLES:
                self._disturbance = "been lifted"
            elif is_at_rest and self._has_left_its_place(tag):
                self._disturbance = "been moved by hand"

    def _has_left_its_place(self, tag: TagPose) -> bool:
        """Only a pose from after the end of the last step can tell."""
        seen_at_s = self._arrived_at_s - self._tracker.delay_s
        if self._pose is None or seen_at_s < self._compensator.latest_s:
            return False
        forward_m, left_m, turn_rad = self._pose.displacement_to(self._torso_pose(tag))
        return math.hypot(forward_m, left_m) > _MAX_SHIFT_M or abs(turn_rad) > _MAX_TURN_RAD

    def _await_pose(self, patience_s: float) -> None:
        """The robot is at rest, so a pose may repeat, unless it froze while the robot walked."""
        feed = self._feed
        give_up_at_s = feed.now_s() + patience_s
        self._take_samples(is_at_rest=True, repeats_count=True)
        while feed.now_s() - self._arrived_at_s > MAX_GAP_S or self._is_too_old(self._blind_s):
            if feed.now_s() > give_up_at_s:
                raise self._no_pose_error()
            feed.wait()
            self._take_samples(is_at_rest=True, repeats_count=True)
        self._longest_gap_s = 0.0

    def _no_pose_error(self) -> RobotError:
        return RobotError(
            f"The tracker has no pose from the last {MAX_AGE_S:g} s. {self._feed.why_no_pose}"
        )

    def _require_undisturbed(self) -> None:
        if self._disturbance:
            raise RobotError(f"The robot has {self._disturbance}. {_PUT_IT_DOWN}")
