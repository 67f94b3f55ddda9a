"""What every solver takes and returns: the model's arrays, the options, and the result."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from robomdp.errors import ModelError
from robomdp.mdp.solvers.kernels import back_up_all
from robomdp.mdp.solvers.rows import SparseRows, as_matrix

EPSILON = float(np.finfo(float).eps)


@dataclass
class ModelArrays:
    """A model as the solvers see it: arrays only, with no labels."""

    rows: SparseRows  # the part of P that does not terminate
    rewards: np.ndarray  # [s, a]
    available: np.ndarray  # [s, a]; the rows and rewards of other pairs may hold anything
    widths: np.ndarray  # [s], at least the length of the state's longest row; 0 with no action
    fixed_values: np.ndarray  # [s], the value of a state that has no action, and 0 elsewhere
    ending: np.ndarray | None  # [s * A + a], the probability of terminating
    can_end: bool  # whether any episode can end
    rounding: float  # the rounding error of one backup, relative to the largest value
    reward_error: float = 0.0  # the rounding error of rewards that were computed, not given

    @property
    def n_states(self) -> int:
        return len(self.available)

    @property
    def n_entries(self) -> int:
        return self.rows.probabilities.size

    @property
    def has_action(self) -> np.ndarray:
        """Mask [s] of the states that offer an action."""
        return self.widths > 0

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        """`rows` as a SciPy matrix, in which the rows of unavailable pairs are empty."""
        return as_matrix(self.rows, self.n_states, self.available)

    def action_values(self, values: np.ndarray, discount: float) -> np.ndarray:
        """Q[s, a] = R + γ P values. It is -inf where an action is unavailable."""
        q = np.empty(self.available.shape)
        back_up_all.over_states(
            len(q), self.n_entries, self.rows, self.rewards, self.available, discount, values, q
        )
        return q


class SolverOptions(NamedTuple):
    """The arguments of `solve`, after checking."""

    discount: float
    tolerance: float
    is_default_tolerance: bool
    method: str
    max_iterations: int
    horizon: int | None
    final_values: np.ndarray | None
    initial_values: np.ndarray | None = None


class SolverResult(NamedTuple):
    """The best that a solver could do. Its error bound may be above the tolerance."""

    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int
    gains: np.ndarray | None = None


class PrecisionError(ModelError):
    """Floating-point rounding prevents an accurate answer."""


class UnsolvableStateError(ModelError):
    """A state has no value under the criterion. `template` has a `{state}` field for its label."""

    def __init__(self, state: int, template: str) -> None:
        super().__init__(state, template)
        self.state = int(state)
        self.template = template
