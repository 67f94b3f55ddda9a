"""The floor: its slope, its stairs and its bumps.

The bumps are one fixed pattern, on which each episode starts somewhere else.
"""

import math
from typing import NamedTuple

import numpy as np

from robomdp.config.simulation import SimulationConfig

BUMP_M = 0.05  # the distance between two heights
PATTERN_BUMPS = 24
PATTERN_M = PATTERN_BUMPS * BUMP_M
TILE_BUMPS = 4  # pictures show a chessboard of 20 cm tiles, which repeats with the pattern
FIELD_PATTERNS = 10  # the bumps cover a square of 12 m around the origin. Beyond, the floor is flat
STAIRS = 10  # up, and as many down
STAIRS_WIDTH_M = FIELD_PATTERNS * PATTERN_M


class Stair(NamedTuple):
    """A box that is turned as the floor is."""

    centre_m: np.ndarray
    half_sizes_m: np.ndarray


class Ground:
    """Places things on the floor. The floor's frame is the world's, turned about y by the slope."""

    def __init__(self, simulation: SimulationConfig) -> None:
        self._config = simulation
        self.roughness_m = simulation.roughness_m
        cosine = math.cos(simulation.slope_rad)
        sine = math.sin(simulation.slope_rad)
        self.rotation = np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
        self.normal = self.rotation[:, 2]
        self.euler_rad = (0.0, 0.0 - simulation.slope_rad, 0.0)  # roll, pitch and yaw

    def stairs(self) -> list[Stair]:
        config = self._config
        if not config.stair_height_m:
            return []
        stairs = []
        for index in range(2 * STAIRS - 1):
            height_m = config.stair_height_m * (STAIRS - abs(STAIRS - 1 - index))
            ahead_m = config.stairs_start_m + (index + 0.5) * config.stair_length_m
            # Half of each box is buried, so that a foot is never pushed out of its underside.
            half_sizes_m = np.array([config.stair_length_m / 2, STAIRS_WIDTH_M / 2, height_m])
            stairs.append(Stair(self.rotation @ (ahead_m, 0, 0), half_sizes_m))
        return stairs

    def pose(
        self, position_m: tuple[float, float], height_m: float, heading_rad: float
    ) -> np.ndarray:
        """From the floor's frame to the world's, for a torso that is parallel to the floor."""
        if not self._config.slope_rad:
            return np.array([*position_m, height_m, 0, 0, heading_rad])
        forward = self.rotation @ (math.cos(heading_rad), math.sin(heading_rad), 0)
        left = np.cross(self.normal, forward)
        roll_rad = math.atan2(left[2], self.normal[2])
        pitch_rad = -math.asin(forward[2])
        yaw_rad = math.atan2(forward[1], forward[0])
        return np.array([*self.rotation @ (*position_m, height_m), roll_rad, pitch_rad, yaw_rad])

    def below(self, position_m: np.ndarray) -> np.ndarray:
        """The point of the floor under this one, with stairs taken as a ramp. Cameras follow it."""
        config = self._config
        ahead_m, left_m, _ = position_m @ self.rotation
        stairs_passed = (ahead_m - config.stairs_start_m) / config.stair_length_m + 0.5
        stairs_up = max(0, STAIRS - abs(STAIRS - stairs_passed))
        is_on_stairs = abs(left_m) < STAIRS_WIDTH_M / 2
        return self.rotation @ (ahead_m, left_m, is_on_stairs * stairs_up * config.stair_height_m)


def heights_m(roughness_m: float, patterns: int = FIELD_PATTERNS) -> np.ndarray:
    """Heights `[y, x]` from 0 to `roughness_m`, centred on the origin if `patterns` is even."""
    # RandomState's stream is frozen, so the ground is the same under every NumPy.
    pattern = np.random.RandomState(0).random_sample((PATTERN_BUMPS, PATTERN_BUMPS))
    pattern = (pattern - pattern.min()) / np.ptp(pattern)
    places = np.arange(patterns * PATTERN_BUMPS + 1) % PATTERN_BUMPS
    return roughness_m * pattern[np.ix_(places, places)]
