"""A model as a plain list of choices, which graph algorithms can cut up and merge."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.problem import EPSILON, ModelArrays
from robomdp.mdp.solvers.rows import entry_rows


@dataclass(frozen=True)
class StateActionPairs:
    """One row for each available pair, sorted by state. A policy is one row number a state.

    Every state has a choice: one without actions gets a choice that pays its value and ends.
    """

    owners: np.ndarray  # the state
    actions: np.ndarray  # the action, or -1
    matrix: sparse.csr_array  # [choice, s'], the mass that goes on
    rewards: np.ndarray
    ends: np.ndarray  # the mass that does not
    rounding: float
    reward_error: float

    @classmethod
    def of(cls, table: ModelArrays) -> "StateActionPairs":
        listed = table.available.copy()
        listed[table.widths == 0, 0] = True
        pairs = np.flatnonzero(listed)
        owners, actions = np.divmod(pairs, listed.shape[1])
        acting = table.available.ravel()[pairs]
        return cls(
            owners,
            np.where(acting, actions, -1),
            table.matrix[pairs],
            np.where(acting, table.rewards.ravel()[pairs], table.fixed_values[owners]),
            np.where(acting, 0.0 if table.ending is None else table.ending[pairs], 1.0),
            table.rounding,
            table.reward_error,
        )

    @property
    def n_states(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def entry_choices(self) -> np.ndarray:
        """The choice that each entry of the matrix belongs to."""
        return entry_rows(self.matrix)

    def only(self, rows: np.ndarray) -> "StateActionPairs":
        columns = ("owners", "actions", "matrix", "rewards", "ends")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def paying(self, rewards: np.ndarray) -> "StateActionPairs":
        """The same choices with other rewards, which are taken as exact."""
        return replace(self, rewards=rewards, reward_error=0.0)

    def negated(self) -> "StateActionPairs":
        """The same choices with every reward's sign turned, which turns upper bounds to lower."""
        return replace(self, rewards=-self.rewards)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each state's first choice with the highest score."""
        firsts = self.owners.searchsorted(np.arange(self.n_states))
        leading = scores == np.maximum.reduceat(scores, firsts)[self.owners]
        return np.minimum.reduceat(np.where(leading, np.arange(len(scores)), len(scores)), firsts)

    def advantages(self, values: np.ndarray, discount: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """r + γ P v - v(s) for each choice, and the most that rounding has moved it.

        It is summed from differences between values, so large values cost little accuracy.
        """
        own, choices = values[self.owners], self.entry_choices
        steps = self.matrix.data * (values[self.matrix.indices] - own[choices])
        lost = (1 - discount + discount * self.ends) * own
        advantages = self.rewards + discount * np.bincount(choices, steps, len(own)) - lost
        sizes = np.bincount(choices, np.abs(steps), len(own)) + np.abs(lost)
        return advantages, self.rounding * sizes + EPSILON * np.abs(advantages) + self.reward_error
