"""Logged steps as points, in the coordinates in which distances are measured."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True)
class PointSteps:
    """The first axis of each array is the step. Steps are in the order of their source."""

    episode: np.ndarray
    points: np.ndarray  # [step, coordinate]
    action: np.ndarray  # the index of the action's cell
    action_offsets: np.ndarray  # [step, binned column]: from the mean of that cell, in its spread
    reward: np.ndarray
    next_points: np.ndarray  # meaningless where the step terminated
    terminated: np.ndarray

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def inputs(self) -> np.ndarray:
        """What outcomes are regressed on."""
        return np.hstack([self.points, self.action_offsets])
