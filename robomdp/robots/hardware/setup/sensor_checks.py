"""The checks of `robomdp robot doctor` on a tracker and an IMU."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from robomdp.config import Config
from robomdp.errors import RobomdpError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.setup.doctor import DoctorCheck, run_check
from robomdp.robots.hardware.setup.tracker_delay import measure_delay_s
from robomdp.robots.interface import EmulatedSensors, RobotInfo
from robomdp.robots.sensors import imu
from robomdp.robots.sensors.feed import Feed, Sample
from robomdp.robots.sensors.tracking import tracker
from robomdp.robots.sensors.tracking.poses import PoseFeed, PoseSample

if TYPE_CHECKING:
    from robomdp.robots.sensors.tracking.camera import CameraFeed

_WATCHING_S = 1.5
_LOWEST_RATE_HZ = 15
_LOWEST_IMU_RATE_HZ = 80
_MAX_NOISE_M = 0.003
_MAX_NOISE_RAD = 0.02
_MAX_DELAY_S = 0.3
_DELAY_TOLERANCE_S = 0.025
_LEVEL_RAD = 0.5
_MAX_GRAVITY_ERROR_G = 0.1


def check_sensors(
    port: str, config: Config, emulated: EmulatedSensors | None, picture: Path, sway: bool
) -> Iterator[DoctorCheck]:
    """A camera's view goes to `picture`. Only with `sway` does the robot move."""
    robot = RobotInfo(port, 1, is_hardware=True, emulated=emulated)
    if config.imu:
        tilt = run_check("IMU", partial(_check_imu, config, robot))
        sway = sway and tilt.passed
        yield tilt
    if not config.tracker:
        return
    try:
        feed = tracker.open_poses(config.tracker, robot)
    except RobomdpError as error:
        yield DoctorCheck("tracker", False, str(error))
        return
    with closing(feed):
        checks = _TrackerChecks(config, feed)
        found = run_check("tracker", checks.pose)
        if config.tracker.camera is not None:
            yield run_check("camera", partial(checks.camera, picture))
        yield found
        if found.passed:
            yield run_check("tracker's rate", checks.rate)
            yield run_check("tracker's noise", checks.noise)
            yield run_check("tracker's delay", partial(checks.delay, port, sway))


def _watch(feed: Feed[Sample], patience_s: float) -> list[Sample]:
    """The samples of a while, from when the first has come. Empty if none does."""
    give_up_at_s = feed.now_s() + patience_s
    while not feed.take():
        if feed.now_s() > give_up_at_s:
            return []
        feed.wait()
    end_s = feed.now_s() + _WATCHING_S
    while feed.now_s() < end_s:
        feed.wait()
    return feed.take()


def _check_imu(config: Config, robot: RobotInfo) -> str:
    assert config.imu
    with closing(imu.open_imu(config.imu, robot)) as feed:
        frames = [sample.frame for sample in _watch(feed, _WATCHING_S)]
    rate_hz = len(frames) / _WATCHING_S
    if not frames:
        raise RobotError(imu.silence_message(feed))
    if rate_hz < _LOWEST_IMU_RATE_HZ:
        raise RobotError(f"Only {rate_hz:.0f} of 100 frames a second arrive. Check the wiring.")
    up = np.mean([frame.up for frame in frames], axis=0)
    gravity_g = np.mean([frame.acceleration_g for frame in frames], axis=0)
    if np.linalg.norm(up - gravity_g) > _MAX_GRAVITY_ERROR_G:
        raise RobotError(
            f"Its angles put the vertical at {up.round(2)}, and its accelerometer at "
            f"{gravity_g.round(2)}. Keep the robot still. If that is not it, report this as a bug."
        )
    roll_rad, pitch_rad = imu.tilt_rad(config.imu, up)
    tilt = f"roll {math.degrees(roll_rad):.1f}°, pitch {math.degrees(pitch_rad):.1f}°"
    if max(abs(roll_rad), abs(pitch_rad)) > _LEVEL_RAD:
        axis = np.abs(up).argmax()
        name = f"{'+' if up[axis] > 0 else '-'}{'xyz'[axis]}"
        raise RobotError(f'It has {tilt}. If the robot lies level, set imu.up = "{name}".')
    return f"{rate_hz:.0f} Hz, {tilt}; raising the robot's front by a little must lower the pitch"


class _TrackerChecks:
    """Each check returns what it found, or raises an error with the remedy."""

    def __init__(self, config: Config, feed: PoseFeed) -> None:
        assert config.tracker
        self._config = config
        self._tracker = config.tracker
        self._feed = feed
        self._samples: list[PoseSample] = []

    def pose(self) -> str:
        self._samples = _watch(self._feed, tracker.STARTING_S)
        if not self._samples:
            raise RobotError(self._feed.why_no_pose)
        pose = self._samples[-1].pose
        if pose.rise_m > tracker.max_rise_m(self._tracker):
            raise RobotError(tracker.too_high_message(pose))
        return (
            f"the robot is at x = {pose.position_m.real:.3f} m, y = {pose.position_m.imag:.3f} m, "
            f"heading {math.degrees(pose.heading_rad):.0f}°"
        )

    def camera(self, picture: Path) -> str:
        from robomdp.robots.hardware.setup.camera_view import write_view

        feed = cast("CameraFeed", self._feed)
        image = feed.latest_image
        if image is None:
            raise RobotError("It has sent no frame. Check its cable, or try another number.")
        write_view(image, len(self._tracker.corners_m), picture)
        height, width = image.shape
        found = f"{width} × {height} pixels, as {picture} shows"
        fit = feed.locator.fit
        if fit is None:
            return found
        return f"{found}; the floor tags fit within {fit.error_px:.2f} pixels"

    def rate(self) -> str:
        rate_hz = len(self._changes()) / _WATCHING_S
        if self._tracker.function and len(self._changes()) == 1:
            return "unknown, since the pose did not change. It must while the robot walks"
        if rate_hz < _LOWEST_RATE_HZ:
            remedy = "Add light, lower tracker.image_size, or close other programs."
            raise RobotError(
                f"{rate_hz:.0f} poses a second, and {_LOWEST_RATE_HZ} are needed. "
                f"{'Publish them more often.' if self._tracker.function else remedy}"
            )
        return f"{rate_hz:.0f} poses a second"

    def noise(self) -> str:
        poses = [sample.pose for sample in self._changes()]
        noise_m = np.std([pose.position_m for pose in poses])
        noise_rad = np.std(np.unwrap([pose.heading_rad for pose in poses]))
        found = f"{1000 * noise_m:.2f} mm and {math.degrees(noise_rad):.2f}°"
        if noise_m > _MAX_NOISE_M or noise_rad > _MAX_NOISE_RAD:
            raise RobotError(
                f"{found}, which is too much. Keep the robot and the camera still, add light, or "
                "raise tracker.image_size or tracker.robot_tag_m."
            )
        return found

    def delay(self, port: str, sway: bool) -> str:
        configured_s = self._tracker.delay_s
        if not sway:
            return f"taken to be {configured_s:g} s; --sway measures it, once the checks above pass"
        delay_s = measure_delay_s(port, self._config, Body(self._config.body), self._feed)
        if delay_s > _MAX_DELAY_S:
            raise RobotError(
                f"{delay_s:.3f} s, and at most {_MAX_DELAY_S:g} s will do. Add light, lower "
                "tracker.image_size, or use a camera on a cable."
            )
        if abs(delay_s - configured_s) > _DELAY_TOLERANCE_S:
            raise RobotError(f"It is not {configured_s:g} s. Set tracker.delay_s = {delay_s:.3f}.")
        return f"{delay_s:.3f} s, and tracker.delay_s is {configured_s:g}"

    def _changes(self) -> list[PoseSample]:
        """A function may be asked more often than it has news."""
        pairs = zip(self._samples, self._samples[1:], strict=False)
        return self._samples[:1] + [new for old, new in pairs if new.pose != old.pose]
