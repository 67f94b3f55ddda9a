"""From a camera's frames to the poses of the robot's tag."""

import os
from collections import defaultdict, deque

import numpy as np

from robomdp.config.tracker import TrackerConfig
from robomdp.errors import RobotError
from robomdp.robots.interface import Camera
from robomdp.robots.sensors.tracking.floor import FloorFit
from robomdp.robots.sensors.tracking.poses import PoseFeed, PoseSample, TagPose
from robomdp.robots.sensors.tracking.tags import ROBOT_TAG, Detections, TagDetector, cv2

_CALIBRATION_FRAMES = 8
_MAX_ERROR_PX = 1.5
_MAX_SIZE_ERROR = 0.05
_MAX_SHIFT_PX = 2.0  # of a floor tag, before the camera counts as moved
_FLOOR_CHECK_PERIOD = 3  # frames; each check looks at one floor tag
_SEARCH_PERIOD = 6  # while the robot's tag is lost, the whole of one frame in so many is searched
_ROBOT_REACH = 2.0  # in sides of the tag
_FLOOR_REACH = 1.2


class Webcam:
    def __init__(self, tracker: TrackerConfig) -> None:
        assert tracker.camera is not None
        self._name = tracker.camera
        if isinstance(self._name, str) and os.path.isfile(self._name):  # noqa: PTH113
            raise RobotError(
                f"tracker.camera is the file {self._name}, which cannot show where the robot is "
                "now. Name a camera."
            )
        self._capture = cv2.VideoCapture(self._name)
        if not self._capture.isOpened():
            raise RobotError(
                f"Cannot open the camera {self._name}. Plug it in, close other programs that use "
                "it, allow this one to, or try another number as tracker.camera."
            )
        # Uncompressed, most USB webcams manage only 10 frames a second at this size.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, tracker.image_size[0])
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, tracker.image_size[1])
        self._capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)  # focusing changes the focal length

    def read(self) -> np.ndarray:
        has_frame, frame = self._capture.read()
        if not has_frame:
            raise RobotError(f"The camera {self._name} has stopped. Check it, and start again.")
        return frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)

    def close(self) -> None:
        self._capture.release()


class TagLocator:
    """Calibrates from the first frames, and again whenever the floor tags have shifted."""

    def __init__(self, tracker: TrackerConfig) -> None:
        self._tracker = tracker
        self._detector = TagDetector()
        self._floor_tags = range(1, len(tracker.corners_m) + 1)
        self._frames = 0
        self._robot_px: np.ndarray | None = None
        self._floor_px: Detections = {}
        self._sightings: dict[int, deque[np.ndarray]] = defaultdict(
            lambda: deque(maxlen=_CALIBRATION_FRAMES)
        )
        self._shifted: set[int] = set()
        self.fit: FloorFit | None = None
        self.problem = "The camera has sent no frame. Check its cable."

    def locate(self, image: np.ndarray) -> TagPose | None:
        self._frames += 1
        if self.fit is None:
            self._calibrate(image)
        elif self._frames % _FLOOR_CHECK_PERIOD == 0:
            self._check_floor_tag(image)
        if self.fit is None:
            return None
        corners_px = self._find_robot(image)
        if corners_px is None:
            self.problem = (
                "The camera does not see the robot's tag. Uncover it, keep the robot in view, and "
                "light the room well so that frames are sharp."
            )
            return None
        self.problem = "The camera's picture is frozen, or comes too slowly. Check the camera."
        self._robot_px = corners_px
        tracker = self._tracker
        assert tracker.tag_height_m is not None
        return self.fit.camera.tag_pose(corners_px, tracker.robot_tag_m, tracker.tag_height_m)

    def _find_robot(self, image: np.ndarray) -> np.ndarray | None:
        if self._robot_px is None:
            return self._detector.find_all(image).get(ROBOT_TAG)
        found = self._detector.find_near(image, ROBOT_TAG, self._robot_px, _ROBOT_REACH)
        if found is None and self._frames % _SEARCH_PERIOD == 0:
            return self._detector.find_all(image).get(ROBOT_TAG)
        return found

    def _calibrate(self, image: np.ndarray) -> None:
        for tag, corners_px in self._detector.find_all(image).items():
            self._sightings[tag].append(corners_px)
        counts = {tag: len(self._sightings[tag]) for tag in self._floor_tags}
        missing = [str(tag) for tag, count in counts.items() if count < _CALIBRATION_FRAMES]
        if missing:
            self.problem = (
                f"The camera does not see floor tag {', '.join(missing)}. Each must lie flat and "
                "uncovered, in view and in good light."
            )
            return
        self._floor_px = {
            tag: np.median(np.array(self._sightings[tag]).view(float), axis=0).view(complex)
            for tag in self._floor_tags
        }
        self._sightings.clear()
        self._shifted.clear()
        fit = FloorFit.of(self._tracker, self._floor_px, image.shape)
        if not fit.error_px <= _MAX_ERROR_PX:
            self.problem = (
                f"The floor tags are {fit.error_px:.1f} pixels from where the config puts them. "
                "Check tracker.corners_m and tracker.camera_height_m, and that the tags' numbers "
                "rise anticlockwise."
            )
        elif abs(fit.tag_side_m / self._tracker.floor_tag_m - 1) > _MAX_SIZE_ERROR:
            self.problem = (
                f"By tracker.corners_m the floor tags are {fit.tag_side_m:.3f} m wide, and "
                f"tracker.floor_tag_m is {self._tracker.floor_tag_m:g}. Measure both again."
            )
        else:
            self.fit = fit
            return
        raise RobotError(self.problem)

    def _check_floor_tag(self, image: np.ndarray) -> None:
        """A tag may be kicked or covered, so the camera counts as still while two stay put."""
        tag = self._floor_tags[self._frames // _FLOOR_CHECK_PERIOD % len(self._floor_tags)]
        before_px = self._floor_px[tag]
        found = self._detector.find_near(image, tag, before_px, _FLOOR_REACH)
        if found is not None and abs((found - before_px).mean()) <= _MAX_SHIFT_PX:
            self._shifted.discard(tag)
        else:  # or it is covered
            self._shifted.add(tag)
        if len(self._floor_tags) - len(self._shifted) < 2:
            self.fit = None
            self.problem = "The camera has moved, or the floor tags are covered. Fix it in place."


class CameraFeed(PoseFeed):
    def __init__(self, tracker: TrackerConfig, camera: Camera) -> None:
        super().__init__("camera")
        self._camera = camera
        self.locator = TagLocator(tracker)
        self.latest_image: np.ndarray | None = None

    @property
    def why_no_pose(self) -> str:
        return self.locator.problem

    def receive(self) -> None:
        image = self._camera.read()
        arrived_at_s = self.now_s()
        self.latest_image = image
        pose = self.locator.locate(image)
        if pose:
            self.add(PoseSample(arrived_at_s, pose))

    def release(self) -> None:
        self._camera.close()
