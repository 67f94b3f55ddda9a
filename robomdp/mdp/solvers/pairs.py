"""A model as a list of state-action pairs, which graph algorithms can filter and merge."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.problem import EPSILON, ModelArrays
from robomdp.mdp.solvers.rows import entry_rows


@dataclass(frozen=True)
class StateActionPairs:
    """One row for each available pair, sorted by state. A policy holds a row number for each state.

    Every state has a row. One without actions gets a row that pays its fixed value and terminates.
    """

    states: np.ndarray
    actions: np.ndarray  # -1 in a state that has none
    matrix: sparse.csr_array  # [pair, s'], the part of P that does not terminate
    rewards: np.ndarray
    ending: np.ndarray  # the probability of terminating
    rounding: float  # as in ModelArrays
    reward_error: float

    @classmethod
    def from_arrays(cls, model: ModelArrays) -> Self:
        is_listed = model.available.copy()
        is_listed[~model.has_action, 0] = True
        pairs = np.flatnonzero(is_listed)
        states, actions = np.divmod(pairs, is_listed.shape[1])
        is_action = model.available.ravel()[pairs]
        return cls(
            states=states,
            actions=np.where(is_action, actions, -1),
            matrix=model.matrix[pairs],
            rewards=np.where(is_action, model.rewards.ravel()[pairs], model.fixed_values[states]),
            ending=np.where(is_action, 0.0 if model.ending is None else model.ending[pairs], 1.0),
            rounding=model.rounding,
            reward_error=model.reward_error,
        )

    @property
    def n_states(self) -> int:
        return self.matrix.shape[1]

    @property
    def n_pairs(self) -> int:
        return len(self.states)

    @cached_property
    def entry_pairs(self) -> np.ndarray:
        """The pair that each stored entry of the matrix belongs to."""
        return entry_rows(self.matrix)

    def subset(self, rows: np.ndarray) -> Self:
        columns = ("states", "actions", "matrix", "rewards", "ending")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def with_rewards(self, rewards: np.ndarray) -> Self:
        """The same pairs with other rewards, which are taken as exact."""
        return replace(self, rewards=rewards, reward_error=0.0)

    def negated(self) -> Self:
        """The same pairs with negated rewards, whose upper bounds give lower bounds for these."""
        return replace(self, rewards=-self.rewards)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """For each state, its first pair with the highest score."""
        first_pairs = self.states.searchsorted(np.arange(self.n_states))
        is_highest = scores == np.maximum.reduceat(scores, first_pairs)[self.states]
        candidates = np.where(is_highest, np.arange(self.n_pairs), self.n_pairs)
        return np.minimum.reduceat(candidates, first_pairs)

    def advantages(self, values: np.ndarray, discount: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """r + γ P v - v(s) for each pair, and a bound on its rounding error.

        It is summed from differences between values, so large values cost little accuracy.
        """
        own_values = values[self.states]
        changes = self.matrix.data * (values[self.matrix.indices] - own_values[self.entry_pairs])
        mean_change = np.bincount(self.entry_pairs, changes, self.n_pairs)
        lost = (1 - discount + discount * self.ending) * own_values
        advantages = self.rewards + discount * mean_change - lost
        sizes = np.bincount(self.entry_pairs, np.abs(changes), self.n_pairs) + np.abs(lost)
        return advantages, self.rounding * sizes + EPSILON * np.abs(advantages) + self.reward_error

    def advantages_at_most(self, values: np.ndarray) -> np.ndarray:
        """An upper bound on each undiscounted advantage, whatever the rounding."""
        advantages, errors = self.advantages(values)
        return advantages + errors
