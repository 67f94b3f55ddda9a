"""A model as the solvers see it: bare arrays, with no labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from robomdp.mdp.solvers.kernels import back_up_all
from robomdp.mdp.solvers.rows import Rows, as_matrix

EPSILON = float(np.finfo(float).eps)


@dataclass
class Table:
    rows: Rows  # the mass that does not terminate
    rewards: np.ndarray  # [s, a]
    available: np.ndarray  # [s, a]; other rows and rewards may hold anything
    widths: np.ndarray  # [s], at least the length of the state's longest row; 0 with no action
    resting: np.ndarray  # [s], the value of a state that has no action, and 0 elsewhere
    ending: np.ndarray | None  # [s * A + a], the chance of terminating
    leaks: bool  # whether episodes can end at all
    rounding: float  # the error of one backup, relative to the largest value
    reward_error: float = 0.0  # of rewards that were computed

    @property
    def n_entries(self) -> int:
        return self.rows.probabilities.size

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        return as_matrix(self.rows, len(self.available), self.available)

    def action_values(self, values: np.ndarray, discount: float) -> np.ndarray:
        q = np.empty(self.available.shape)
        back_up_all.over_states(
            len(q), self.n_entries, self.rows, self.rewards, self.available, discount, values, q
        )
        return q
