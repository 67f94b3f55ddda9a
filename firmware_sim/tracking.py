"""A virtual robot's tracker, in real time: a webcam, or motion capture for the user's function."""

import cmath
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

import numpy as np

from robomdp.config.tracker import TrackerConfig
from robomdp.robots.body.kinematics import Body

FRAME_S = 1 / 30
EXPOSURE_S = 0.008
_MOTION_CAPTURE_NOISE = 2e-4  # m and rad

Output = TypeVar("Output")
# The torso's true pose, and the faults that have been injected.
Look = Callable[[], tuple[np.ndarray, Mapping[str, float]]]


def in_area(tracker: TrackerConfig, pose: np.ndarray) -> np.ndarray:
    """The physics starts the robot at its origin, which is the middle of the area."""
    placed = pose.copy()
    if tracker.corners_m:
        placed[:2] += np.mean(tracker.corners_m, axis=0)
    return placed


class _Pipeline(Generic[Output]):
    """Looks at the robot once a frame, and hands each result over `tracker.delay_s` later."""

    def __init__(self, tracker: TrackerConfig, look: Look) -> None:
        self._tracker = tracker
        self._look = look
        self._waiting: deque[tuple[float, Output]] = deque()  # with the times when they are due
        self._looks_at_s = 0.0
        self._latest: list[Output] = []  # empty at first, since a result may be None

    def next(self, capture: Callable[[np.ndarray, bool], Output]) -> Output:
        while True:
            due_s = self._waiting[0][0] if self._waiting else np.inf
            time.sleep(max(0, min(due_s, self._looks_at_s) - time.perf_counter()))
            if due_s <= self._looks_at_s:
                return self._waiting.popleft()[1]
            pose, faults = self._look()
            now_s = time.perf_counter()
            self._looks_at_s = max(self._looks_at_s + FRAME_S, now_s + FRAME_S / 2)
            if not (faults["frozen"] and self._latest):
                self._latest = [capture(in_area(self._tracker, pose), bool(faults["covered"]))]
            due_s = now_s + self._tracker.delay_s + faults["tracker_delay"]
            self._waiting.append((due_s, self._latest[0]))


class RenderedCamera:
    def __init__(self, tracker: TrackerConfig, body: Body, seed: int, look: Look) -> None:
        from firmware_sim.scene import Scene  # which needs OpenCV

        self._scene = Scene(tracker, body, seed)
        self._pipeline: _Pipeline[np.ndarray] = _Pipeline(tracker, look)
        self._last_pose: np.ndarray | None = None

    def read(self) -> np.ndarray:
        return self._pipeline.next(self._capture)

    def close(self) -> None:
        """It holds no device."""

    def _capture(self, pose: np.ndarray, is_covered: bool) -> np.ndarray:
        change = np.zeros(6) if self._last_pose is None else pose - self._last_pose
        change[3:] = (change[3:] + np.pi) % (2 * np.pi) - np.pi
        self._last_pose = pose
        smear = change * EXPOSURE_S / FRAME_S / 4
        return self._scene.render([pose - smear, pose + smear], is_covered)


class MotionCapture:
    """Takes the place of `tracker.function`, which would report on the real robot."""

    def __init__(self, tracker: TrackerConfig, seed: int, look: Look) -> None:
        self._offset_m = complex(*tracker.tag_offset_m)
        self._random = np.random.default_rng(seed)
        self._pipeline: _Pipeline[np.ndarray | None] = _Pipeline(tracker, look)

    def read(self) -> np.ndarray | None:
        return self._pipeline.next(self._capture)

    def _capture(self, pose: np.ndarray, is_covered: bool) -> np.ndarray | None:
        if is_covered:
            return None
        x_m, y_m, *_, yaw_rad = pose
        point_m = complex(x_m, y_m) + self._offset_m * cmath.exp(1j * yaw_rad)
        return self._random.normal([point_m.real, point_m.imag, yaw_rad], _MOTION_CAPTURE_NOISE)
