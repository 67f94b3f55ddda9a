"""What an engine's renderer provides, and what all of them share."""

from typing import Protocol

import numpy as np

FRAME_SIZE = (480, 270)  # width and height
TO_SUN = (0.4, -0.6, 1)
TILE_COLOURS = ((0.93, 0.93, 0.9), (0.78, 0.8, 0.8))


class Renderer(Protocol):
    """An engine's way to draw the body. It runs no physics."""

    def set_pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        """Put the torso at `pose[6]`, and the joints at these angles."""

    def picture(self) -> np.ndarray:
        """The last pose, as `[height, width, RGB]` bytes."""

    def close(self) -> None: ...


def standing_pose(feet_m: np.ndarray) -> np.ndarray:
    """The pose of a level torso above the origin, with the lowest of these feet on the floor."""
    return np.array([0, 0, -feet_m[:, 2].min(), 0, 0, 0])


def framing(feet_m: np.ndarray, top_m: float) -> tuple[float, float]:
    """The height that a camera aims at, and its distance, for a body that stands this tall."""
    span_m = float(np.linalg.norm(feet_m, axis=1).max())
    extra_height_m = max(0, top_m - 0.5 * span_m)
    return 0.15 * span_m + 0.5 * extra_height_m, 2.7 * span_m + 1.6 * extra_height_m
