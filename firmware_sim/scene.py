"""What a webcam above the floor tags would see. Points are complex numbers x + iy."""

import cmath

import numpy as np
from scipy.spatial.transform import Rotation

from robomdp.config.tracker import TrackerConfig
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sensors.tracking.tags import CELLS, ROBOT_TAG, cv2, white_cells

# Grey levels.
_FLOOR = 135
_PAPER = 225
_INK = 35
_ROBOT = 70
_HAND = 170
_NOISE = 3.0
_NOISE_FRAMES = 5
_BLUR_PX = 0.8
_TEXELS = 16  # along a cell of a tag
_MAX_TILT_RAD = 0.3  # of the camera, from straight down
_BORDER_M = 0.3  # of floor that is seen around the tags


class Scene:
    """The camera's place, its lens and the floor tags' angles are drawn, and told to nobody.

    The lens has tangential distortion, which the tracker's model lacks.
    """

    def __init__(self, tracker: TrackerConfig, body: Body, seed: int) -> None:
        assert tracker.camera_height_m
        self._tracker = tracker
        self._body = body
        self._random = np.random.default_rng(seed)
        self._corners_m = np.array([complex(*corner) for corner in tracker.corners_m])
        self._hang_camera(tracker.camera_height_m)
        width, height = tracker.image_size
        pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        slopes = cv2.undistortPoints(pixels.reshape(-1, 1, 2), self._matrix, self._distortion)
        self._slopes = slopes.reshape(height, width, 2)  # of each pixel's ray
        self._robot_tag = _texture(ROBOT_TAG)
        self._floor = self._draw_floor()
        noise = self._random.standard_normal((_NOISE_FRAMES, height, width), np.float32)
        self._noise = _NOISE * noise
        blurred = cv2.GaussianBlur(self._floor, (0, 0), _BLUR_PX)
        self._noisy_floors = (blurred + self._noise).clip(0, 255).astype(np.uint8)

    def render(self, poses: list[np.ndarray], is_covered: bool = False) -> np.ndarray:
        """A frame during whose exposure the torso had these poses, of six numbers each."""
        index = self._random.integers(_NOISE_FRAMES)
        frame = self._noisy_floors[index].copy()
        radius_m = max(np.abs(self._body.stand_feet_m[:, :2]).max(), self._tracker.robot_tag_m)
        window = self._window(poses[0][:3], 1.6 * radius_m)
        if frame[window].size:
            views = [self._draw_robot(window, pose, is_covered) for pose in poses]
            patch = cv2.GaussianBlur(sum(views[1:], views[0]) / len(views), (0, 0), _BLUR_PX)
            rows, columns = patch.shape
            # Noise from anywhere, so that a robot at rest does not give the same few frames.
            top, left = self._random.integers(np.subtract(frame.shape, patch.shape), endpoint=True)
            patch = patch + self._noise[index, top : top + rows, left : left + columns]
            frame[window] = patch.clip(0, 255)
        return frame

    def _hang_camera(self, height_m: float) -> None:
        random = self._random
        middle_m = self._corners_m.mean()
        aside_m = height_m * np.tan(random.uniform(0, _MAX_TILT_RAD))
        nadir_m = middle_m + cmath.rect(aside_m, random.uniform(-np.pi, np.pi))
        self._lens_m = np.array([nadir_m.real, nadir_m.imag, height_m])
        ahead = np.array([middle_m.real, middle_m.imag, 0]) - self._lens_m
        is_wide = np.ptp(self._corners_m.real) >= np.ptp(self._corners_m.imag)
        right = [1, random.uniform(-0.05, 0.05), 0] if is_wide else [0, 1, 0]
        rotation, _ = Rotation.align_vectors([[0, 0, 1], [1, 0, 0]], [ahead, right], [np.inf, 1])
        self._rotation = rotation.as_matrix()

        around_m = (self._corners_m[:, None] + _BORDER_M * 1j ** np.arange(4)).ravel()
        points_m = np.column_stack([around_m.real, around_m.imag, np.zeros(len(around_m))])
        in_camera_m = (points_m - self._lens_m) @ self._rotation.T
        widest = np.abs(in_camera_m[:, :2] / in_camera_m[:, 2:]).max(axis=0)
        half_px = np.array(self._tracker.image_size) / 2
        focal_px = (half_px / widest).min()
        column, row = half_px * random.uniform(0.98, 1.02, 2)
        self._matrix = np.array([[focal_px, 0, column], [0, focal_px, row], [0, 0, 1]])
        corner_squared = (half_px @ half_px) / focal_px**2
        barrel = -random.uniform(0.03, 0.1) / corner_squared  # 3 to 10% in the image's corners
        self._distortion = np.array([barrel, 2 * barrel**2, *random.uniform(-1e-3, 1e-3, 2)])

    def _draw_floor(self) -> np.ndarray:
        height, width, _ = self._slopes.shape
        blotches = self._random.normal(_FLOOR, 10, (9, 16)).astype(np.float32)
        floor = cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)
        side_m = self._tracker.floor_tag_m
        for tag, corner_m in enumerate(self._corners_m, 1):
            centre_m = np.array([corner_m.real, corner_m.imag, 0])
            axes = Rotation.from_euler("z", self._random.uniform(-np.pi, np.pi)).as_matrix()
            window = self._window(centre_m, 1.2 * side_m)
            self._paste(floor[window], window, _texture(tag), centre_m, axes, side_m)
        return floor

    def _draw_robot(
        self, window: tuple[slice, slice], pose: np.ndarray, is_covered: bool
    ) -> np.ndarray:
        """The legs are drawn as they stand, since only the tag matters."""
        tracker = self._tracker
        assert tracker.tag_height_m is not None
        patch = self._floor[window].copy()
        axes = Rotation.from_euler("xyz", pose[3:]).as_matrix()
        origin_px = np.array([window[1].start, window[0].start])
        points_m = pose[:3] + np.vstack([np.zeros(3), self._body.stand_feet_m]) @ axes.T
        torso_px, *feet_px = np.rint(self._project(points_m) - origin_px).astype(int).tolist()
        for foot_px in feet_px:
            cv2.line(patch, torso_px, foot_px, (_ROBOT,), max(1, len(patch) // 30))
        above_torso_m = tracker.tag_height_m + self._body.stand_feet_m[:, 2].mean()
        centre_m = pose[:3] + axes @ [*tracker.tag_offset_m, above_torso_m]
        if axes[:, 2] @ (self._lens_m - centre_m) > 0:  # it faces the camera
            self._paste(patch, window, self._robot_tag, centre_m, axes, tracker.robot_tag_m)
        if is_covered:
            centre_px = np.rint(self._project(centre_m[None])[0] - origin_px).astype(int).tolist()
            cv2.circle(patch, centre_px, len(patch) // 6, (_HAND,), cv2.FILLED)
        return patch

    def _paste(
        self,
        patch: np.ndarray,
        window: tuple[slice, slice],
        texture: np.ndarray,
        centre_m: np.ndarray,
        axes: np.ndarray,
        side_m: float,
    ) -> None:
        """Trace each pixel's ray to the tag, whose top edge faces along its first axis."""
        texel_m = side_m / (CELLS * _TEXELS)
        right_m = -texel_m * axes[:, 1]
        down_m = -texel_m * axes[:, 0]
        top_left_m = centre_m - (len(texture) - 1) / 2 * (right_m + down_m)
        to_slopes = self._rotation @ np.column_stack([right_m, down_m, top_left_m - self._lens_m])
        texels = cv2.perspectiveTransform(self._slopes[window], np.linalg.inv(to_slopes))
        patch[:] = cv2.remap(
            texture,
            np.ascontiguousarray(texels[..., 0]),
            np.ascontiguousarray(texels[..., 1]),
            cv2.INTER_LINEAR,
            patch.copy(),
            cv2.BORDER_TRANSPARENT,
        )

    def _project(self, points_m: np.ndarray) -> np.ndarray:
        in_camera_m = (points_m - self._lens_m) @ self._rotation.T
        zero = np.zeros(3)
        pixels, _ = cv2.projectPoints(in_camera_m, zero, zero, self._matrix, self._distortion)
        return pixels.reshape(-1, 2).clip(-1e5, 1e5)

    def _window(self, centre_m: np.ndarray, radius_m: float) -> tuple[slice, slice]:
        """The rows and columns around a point."""
        column, row = self._project(centre_m[None])[0]
        half_px = self._matrix[0, 0] * radius_m / np.linalg.norm(self._lens_m - centre_m)
        rows = slice(max(0, round(row - half_px)), max(0, round(row + half_px)))
        return rows, slice(max(0, round(column - half_px)), max(0, round(column + half_px)))


def _texture(tag: int) -> np.ndarray:
    """The tag and its margin, blurred by about the area of a pixel so that edges do not alias."""
    cells = np.where(np.pad(white_cells(tag), 1, constant_values=True), _PAPER, _INK)
    sharp = np.kron(cells, np.ones((_TEXELS, _TEXELS))).astype(np.float32)
    return cv2.GaussianBlur(sharp, (0, 0), _TEXELS / 12)
