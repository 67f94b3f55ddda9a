"""What an engine's renderer provides, and what all of them share."""

import os
import sys
from typing import Protocol

import numpy as np

FRAME_SIZE = (480, 270)
TILE_COLOURS = ((0.93, 0.93, 0.9), (0.78, 0.8, 0.8))


class Renderer(Protocol):
    """An engine's way to draw the body. It runs no physics."""

    @property
    def is_open(self) -> bool: ...

    def pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None: ...

    def picture(self) -> np.ndarray:
        """The last pose, as `[height, width, RGB]` bytes."""

    def close(self) -> None: ...


def framing(feet_m: np.ndarray, top_m: float) -> tuple[float, float]:
    """The height that a camera aims at, and its distance, for a body that stands this tall."""
    span_m = float(np.linalg.norm(feet_m, axis=1).max())
    tower_m = max(0, top_m - 0.5 * span_m)
    return 0.15 * span_m + 0.5 * tower_m, 2.7 * span_m + 1.6 * tower_m


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY"))
