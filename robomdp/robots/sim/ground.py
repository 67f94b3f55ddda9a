"""Rough ground: one fixed pattern of bumps, on which each episode starts somewhere else."""

import numpy as np

BUMP_M = 0.05  # the distance between two heights
PATTERN_BUMPS = 24
PATTERN_M = PATTERN_BUMPS * BUMP_M
TILE_BUMPS = 4  # pictures show a chessboard of 20 cm tiles, which repeats with the pattern
FIELD_PATTERNS = 10  # the bumps cover a square of 12 m around the origin. Beyond, the floor is flat


def heights_m(roughness_m: float, patterns: int = FIELD_PATTERNS) -> np.ndarray:
    """Heights `[y, x]` from 0 to `roughness_m`, centred on the origin if `patterns` is even."""
    # RandomState's stream is frozen, so the ground is the same under every NumPy.
    pattern = np.random.RandomState(0).random_sample((PATTERN_BUMPS, PATTERN_BUMPS))
    pattern = (pattern - pattern.min()) / np.ptp(pattern)
    places = np.arange(patterns * PATTERN_BUMPS + 1) % PATTERN_BUMPS
    return roughness_m * pattern[np.ix_(places, places)]
