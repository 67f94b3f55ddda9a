"""A pretend robot with a tracker. Both run on a simulated clock, so no test waits or is late."""

import numpy as np

from firmware_sim.scene import Scene
from firmware_sim.tracking import FRAME_S, in_area
from robomdp.robots.sensors.tracking import tracker
from robomdp.robots.sensors.tracking.camera import TagLocator
from robomdp.robots.sensors.tracking.poses import PoseFeed, PoseSample, TagPose
from tests.pretend import PretendRobot

CORNERS_M = [[0, 0], [2, 0], [2, 1.2], [0, 1.2]]
CAMERA = {"camera": 0, "corners_m": CORNERS_M, "camera_height_m": 2.0, "tag_height_m": 0.14}


def with_tracker(config="servo2040", **keys):
    config = {"extends": config} if isinstance(config, str) else config
    return config | {"tracker": CAMERA | keys}


class TrackedRobot(PretendRobot):
    """Set `is_covered`, `is_frozen` or `shift` to disturb it. `poses` has its true path."""

    def __init__(self, port, config, body, renders=False, seed=0):
        super().__init__(port, config, body)
        self.config = config
        self.random = np.random.default_rng(seed)
        self.scene = Scene(config.tracker, body, seed) if renders else None
        self.is_covered = self.is_frozen = False
        self.shift = np.zeros(6)
        self.moves = 0
        self.times_s = [0.0]
        standing = self._simulator.move(body.stand_rad[None, None])["true_pose"][0, 0]
        self.poses = [in_area(config.tracker, standing)]

    def move(self, targets_rad):
        move = self._simulator.move

        def recording(targets_rad):
            readings = move(targets_rad)
            for pose in readings["true_pose"][0]:
                self.times_s.append(self.times_s[-1] + self.config.timing.tick_s)
                self.poses.append(in_area(self.config.tracker, pose))
            return readings

        self._simulator.move = recording
        try:
            return super().move(targets_rad)
        finally:
            del self._simulator.move
            self.moves += self.is_up

    def idle(self, duration_s):
        self.times_s.append(self.times_s[-1] + duration_s)
        self.poses.append(self.poses[-1])

    def pose_at(self, time_s):
        recent = np.array(self.poses[-60:])
        recent[:, 3:] = np.unwrap(recent[:, 3:], axis=0)
        pose = [np.interp(time_s, self.times_s[-60:], column) for column in recent.T]
        return pose + self.shift


class SimulatedFeed(PoseFeed):
    why_no_pose = "It is covered."

    def __init__(self, robot):
        super().__init__("simulated tracker")
        self._robot = robot
        self._locator = TagLocator(robot.config.tracker)
        self._next_s = robot.times_s[-1]
        self._last = None

    def now_s(self):
        return self._robot.times_s[-1]

    def wait(self):
        self._robot.idle(FRAME_S)

    def take(self):
        while self._next_s <= self.now_s():
            self.receive()
        return super().take()

    def receive(self):
        robot = self._robot
        if not robot.is_frozen:
            self._last = self._see(robot.pose_at(self._next_s - robot.config.tracker.delay_s))
        if self._last:
            self.add(PoseSample(self._next_s, self._last))
        self._next_s += FRAME_S

    def _see(self, pose):
        robot = self._robot
        if robot.scene:
            return self._locator.locate(robot.scene.render([pose], robot.is_covered))
        x_m, y_m, *_, yaw_rad = robot.random.normal(pose, 2e-4)
        return None if robot.is_covered else TagPose(complex(x_m, y_m), yaw_rad, robot.shift[2])


def pretend_tracker(monkeypatch, renders=False, seed=0):
    """Make every port open such a robot. Returns a list of them."""
    robots = []

    def open_hardware(*arguments):
        robots.append(TrackedRobot(*arguments, renders, seed))
        return robots[-1]

    monkeypatch.setattr("robomdp.robots.hardware.robot.open_hardware", open_hardware)
    monkeypatch.setattr(tracker, "open_poses", lambda *_: SimulatedFeed(robots[-1]))
    return robots
