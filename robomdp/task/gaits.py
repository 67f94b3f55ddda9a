"""Scripted gaits: one cycle of foot positions, which each leg enters at its own time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

GAITS = ("tripod", "ripple", "wave")
STRIDE = ("front_down", "back_down", "front_up", "back_up")  # the positions that gaits are made of


@dataclass(frozen=True)
class PoseTable:
    """Poses of all feet, as offsets from standing: the steps of a gait, or a set of actions."""

    positions_m: np.ndarray  # [position, leg, 3]
    choices: np.ndarray  # [pose, leg]: the position that each leg takes

    @property
    def poses_m(self) -> np.ndarray:
        return self.positions_m[self.choices, np.arange(self.choices.shape[1])]


def build_gait(
    name: str, positions_m: Mapping[str, np.ndarray], stand_feet_m: np.ndarray
) -> PoseTable:
    """Legs are told apart by where they stand, so this serves any body."""
    front_down, back_down, front_up, back_up = (positions_m[name] for name in STRIDE)
    rank, left = _ranks_and_sides(stand_feet_m)
    per_side = rank.max() + 1
    if name == "tripod":
        cycle = [back_up, front_up, front_down, back_down]
        delays = 2 * tripod_halves(stand_feet_m)
    else:  # a swing takes two steps, and the stance is spread evenly over the rest
        length = 2 * per_side * (2 if name == "wave" else 1)
        cycle = [(front_up + back_up) / 2, *np.linspace(front_down, back_down, length - 1)]
        delays = 2 * rank + ~left * length // 2
    steps = np.arange(len(cycle))[:, None]
    return PoseTable(np.array(cycle), (steps - delays) % len(cycle))


def tripod_halves(stand_feet_m: np.ndarray) -> np.ndarray:
    """0 or 1 for each leg, alternating around the body: two tripods, or with four legs a trot."""
    rank, left = _ranks_and_sides(stand_feet_m)
    return (rank + left) % 2


def _ranks_and_sides(stand_feet_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each leg's rank on its side, from the rear, and whether that is the left."""
    forward = stand_feet_m[:, 0]
    left = stand_feet_m[:, 1] > 0
    return ((forward[:, None] > forward) & (left[:, None] == left)).sum(axis=1), left
