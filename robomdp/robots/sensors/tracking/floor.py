"""Calibrating a camera from the floor tags alone: where it hangs, its focal length and its lens.

Points of the image and of the floor are complex numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from robomdp.config.tracker import TrackerConfig
from robomdp.robots.sensors.tracking.poses import TagPose
from robomdp.robots.sensors.tracking.tags import CORNERS, Detections, cv2, side_of

_FOCAL_LENGTHS = np.geomspace(0.5, 6, 25)  # first guesses, in half diagonals of the image
# Standard deviations. The first two are of the data, and the others of weak priors.
_CORNER_PX = 0.2
_RULER_M = 0.002
_FOURTH_ORDER = 0.03
_PRINCIPAL_POINT = 0.02  # in half diagonals


@dataclass(frozen=True)
class CameraModel:
    """A pinhole camera with radial distortion."""

    rotation: np.ndarray  # from the floor's frame to the camera's
    nadir_m: complex  # the point below the lens
    height_m: float
    focal_px: float
    principal_px: complex
    half_diagonal_px: float
    distortion: tuple[float, float]  # a radius r, in half diagonals, is really r (1 + a r² + b r⁴)

    def on_plane(self, pixels: np.ndarray, height_m: float) -> np.ndarray:
        """Where these pixels' rays meet the level plane at this height."""
        offsets_px = pixels - self.principal_px
        squares = np.abs(offsets_px / self.half_diagonal_px) ** 2
        second_order, fourth_order = self.distortion
        slopes = offsets_px * (1 + second_order * squares + fourth_order * squares**2)
        slopes /= self.focal_px
        rays = np.stack([slopes.real, slopes.imag, np.ones(slopes.shape)], axis=-1) @ self.rotation
        drop_m = height_m - self.height_m
        return self.nadir_m + (rays[..., 0] + 1j * rays[..., 1]) * drop_m / rays[..., 2]

    def tag_pose(self, corners_px: np.ndarray, side_m: float, height_m: float) -> TagPose:
        """Of a level tag at about this height. If it looks too large, it is higher."""
        corners_m = self.on_plane(corners_px, height_m)
        centre_m = corners_m.mean()
        heading_rad = np.angle(np.vdot(CORNERS, corners_m))
        # Its size across the line of sight hardly changes when it tilts.
        across_m = ((corners_m - centre_m) * np.exp(-1j * np.angle(centre_m - self.nadir_m))).imag
        magnification = np.linalg.norm(across_m) / side_m
        rise_m = (self.height_m - height_m) * (1 - 1 / magnification)
        return TagPose(complex(centre_m), float(heading_rad), float(rise_m))


@dataclass(frozen=True)
class FloorFit:
    """A camera model, and how well the floor tags agree with it."""

    camera: CameraModel
    error_px: float  # the root mean square over the tags' corners
    tag_side_m: float  # as it looks, given the distances between the tags

    @classmethod
    def of(cls, tracker: TrackerConfig, tags: Detections, shape: tuple[int, ...]) -> Self:
        """`tags` holds every floor tag, and `shape` is the image's."""
        problem = _FloorProblem(tracker, tags, shape)
        solution = least_squares(
            problem.residuals, problem.first_guess(), method="lm", max_nfev=600
        )
        camera = problem.camera(solution.x)
        corners_m = camera.on_plane(problem.corners_px, 0)
        errors_px = np.abs(problem.shape_errors_px(corners_m))
        misplaced_px = np.abs(corners_m.mean(axis=1) - problem.centres_m) * problem.px_per_m
        error_px = np.sqrt(np.mean(errors_px**2) + np.mean(misplaced_px**2))
        return cls(camera, float(error_px), float(np.mean([side_of(tag) for tag in corners_m])))


class _FloorProblem:
    """The tags are equal squares with known centres. They may lie at any angle.

    Their common size is left free, since blur and printers change it. The camera's height fixes the
    focal length, which a view from straight above could not tell.
    """

    def __init__(self, tracker: TrackerConfig, tags: Detections, shape: tuple[int, ...]) -> None:
        assert tracker.camera_height_m
        self._height_m = tracker.camera_height_m
        self._middle_px = complex(shape[1] - 1, shape[0] - 1) / 2
        self._half_diagonal_px = abs(self._middle_px)
        self.centres_m = np.array([complex(*corner) for corner in tracker.corners_m])
        self.corners_px = np.array([tags[1 + index] for index in range(len(self.centres_m))])
        self.px_per_m = np.array([side_of(tag) for tag in self.corners_px]) / tracker.floor_tag_m

    def camera(self, parameters: np.ndarray) -> CameraModel:
        turn_rad, nadir_m, focal, principal, distortion = np.split(parameters, [3, 5, 6, 8])
        return CameraModel(
            rotation=cv2.Rodrigues(turn_rad)[0],
            nadir_m=complex(*nadir_m),
            height_m=self._height_m,
            focal_px=focal.item() * self._half_diagonal_px,
            principal_px=self._middle_px + complex(*principal) * self._half_diagonal_px,
            half_diagonal_px=self._half_diagonal_px,
            distortion=(distortion[0], distortion[1]),
        )

    def residuals(self, parameters: np.ndarray) -> np.ndarray:
        camera = self.camera(parameters)
        corners_m = camera.on_plane(self.corners_px, 0)
        off_centre = (camera.principal_px - self._middle_px) / self._half_diagonal_px
        parts = [
            (corners_m.mean(axis=1) - self.centres_m) / _RULER_M,
            self.shape_errors_px(corners_m).ravel() / _CORNER_PX,
            [off_centre / _PRINCIPAL_POINT, camera.distortion[1] / _FOURTH_ORDER],
        ]
        return np.concatenate(parts).view(float)

    def shape_errors_px(self, corners_m: np.ndarray) -> np.ndarray:
        """How far `corners_m[tag, corner]` are from those of equal squares."""
        arms_m = corners_m - corners_m.mean(axis=1, keepdims=True)
        turned_sides_m = arms_m @ CORNERS.conj() / np.vdot(CORNERS, CORNERS)
        equal_m = np.abs(turned_sides_m).mean() * np.exp(1j * np.angle(turned_sides_m))
        return (arms_m - equal_m[:, None] * CORNERS) * self.px_per_m[:, None]

    def first_guess(self) -> np.ndarray:
        guesses = [self._guess_for(focal) for focal in _FOCAL_LENGTHS]
        return min(guesses, key=lambda guess: np.abs(self.residuals(guess)).sum())

    def _guess_for(self, focal: float) -> np.ndarray:
        """The camera's pose if it had this focal length and no distortion."""
        slopes = (self.corners_px.mean(axis=1) - self._middle_px) / (focal * self._half_diagonal_px)
        points_m = np.column_stack([self.centres_m.real, self.centres_m.imag, 0 * slopes.real])
        in_image = np.column_stack([slopes.real, slopes.imag])
        _, turn_rad, shift_m = cv2.solvePnP(
            points_m, in_image, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
        lens_m = -cv2.Rodrigues(turn_rad)[0].T @ shift_m.ravel()
        return np.r_[turn_rad.ravel(), lens_m[:2], focal, np.zeros(4)]
