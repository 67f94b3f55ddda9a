"""A map of the path that a robot has walked, seen from above, for the frames of a video."""

import math

import numpy as np
from PIL import Image, ImageDraw

from robomdp.robots.channels import YAW

_SUPERSAMPLING = 3  # Pillow draws no smooth lines, so the map is drawn larger and then reduced
_BACKGROUND = (250, 250, 248)
_GRID = (215, 218, 220)
_TEXT = (90, 95, 100)
_PATH = (64, 128, 204)
_ROBOT = (242, 140, 26)
_ARROW = np.array([1, -0.7 + 0.65j, -0.35, -0.7 - 0.65j])  # the robot, which points along +x
_ARROW_SHARE = 0.045  # of the map's width
_LEAST_WIDTH_M = 0.5
_MARGIN = 1.3


class PathMap:
    """A square that holds the whole path. x points to the right and y up."""

    def __init__(self, poses: np.ndarray, starts: list[int], size_px: int) -> None:
        """`poses[tick, 6]` holds episodes that begin at the ticks in `starts`."""
        self._starts = starts
        self._headings_rad = poses[:, YAW]
        self._size_px = size_px * _SUPERSAMPLING
        low_m = poses[:, :2].min(axis=0)
        high_m = poses[:, :2].max(axis=0)
        self._width_m = _MARGIN * max(*(high_m - low_m), _LEAST_WIDTH_M)
        self._centre_m = complex(*(low_m + high_m) / 2)
        self._points_m = poses[:, 0] + 1j * poses[:, 1]
        self._background = self._draw_grid()

    def picture(self, tick: int) -> Image.Image:
        """The episode's path up to this tick."""
        image = self._background.copy()
        draw = ImageDraw.Draw(image)
        start = max(start for start in self._starts if start <= tick)
        path = self._pixels(self._points_m[start : tick + 1])
        draw.line(path, _PATH, 3 * _SUPERSAMPLING, joint="curve")
        arrow_m = _ARROW * _ARROW_SHARE * self._width_m * np.exp(1j * self._headings_rad[tick])
        draw.polygon(self._pixels(self._points_m[tick] + arrow_m), _ROBOT)
        return image.reduce(_SUPERSAMPLING)

    def _draw_grid(self) -> Image.Image:
        image = Image.new("RGB", (self._size_px, self._size_px), _BACKGROUND)
        draw = ImageDraw.Draw(image)
        decade_m = 10 ** math.floor(math.log10(self._width_m / 3))
        spacing_m = max(
            size * decade_m for size in (1, 2, 5) if size * decade_m <= self._width_m / 3
        )
        centre = self._centre_m / spacing_m
        middle_m = complex(round(centre.real), round(centre.imag)) * spacing_m
        ends_m = np.array([-self._width_m, self._width_m])
        for offset_m in np.arange(-5, 6) * spacing_m:
            draw.line(self._pixels(middle_m + offset_m + 1j * ends_m), _GRID, _SUPERSAMPLING)
            draw.line(self._pixels(middle_m + 1j * offset_m + ends_m), _GRID, _SUPERSAMPLING)
        corner = (6 * _SUPERSAMPLING, 4 * _SUPERSAMPLING)
        draw.text(corner, f"squares of {spacing_m:g} m", _TEXT, font_size=12 * _SUPERSAMPLING)
        return image

    def _pixels(self, points_m: np.ndarray) -> list[tuple[float, float]]:
        shares = (points_m - self._centre_m).conj() / self._width_m + 0.5 + 0.5j
        return [(point.real, point.imag) for point in (shares * self._size_px).tolist()]
