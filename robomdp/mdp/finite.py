"""A finite Markov decision process."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from robomdp.errors import ModelError
from robomdp.errors import unknown as unknown_name


class FiniteMDP:
    """States, actions, transition probabilities P and expected rewards R.

    `terminal` and `unknown` are kept as masks [s]. `ending` is the part of P that terminates.
    """

    def __init__(
        self,
        P: Any,
        R: Any = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        terminal: Iterable[Hashable] = (),
        available: Any = None,
        start: Any = None,
        *,
        ending: Any = None,
        unknown: Any = None,
    ) -> None:
        if not sparse.issparse(P):
            P = np.asarray(P, float)
            P = P.reshape(-1, P.shape[-1])
        self.P = sparse.csr_array(P, dtype=float)
        self.n_states = S = self.P.shape[1]
        self.n_actions = A = self.P.shape[0] // S
        self.states = range(S) if states is None else states
        self.actions = range(A) if actions is None else actions
        self.R = None if R is None else np.asarray(R, float)
        self.ending = None if ending is None else sparse.csr_array(ending)
        self.start = None if start is None else np.asarray(start, float)
        self.unknown = np.zeros(S, bool) if unknown is None else np.asarray(unknown, bool)
        self.terminal = np.zeros(S, bool)
        self.terminal[[self.state_index(state) for state in terminal]] = True
        offered = np.ones((S, A), bool) if available is None else np.asarray(available, bool)
        self.available = offered & ~(self.terminal | self.unknown)[:, None]

    def state_index(self, state: Hashable) -> int:
        try:
            return self.states.index(state)
        except ValueError:
            raise ModelError(f"Unknown state {state!r}.") from None

    def action_index(self, action: Hashable) -> int:
        try:
            return self.actions.index(action)
        except ValueError:
            raise ModelError(unknown_name("action", action, self.actions)) from None

    def successors(self, state: Hashable, action: Hashable) -> dict[Hashable, float]:
        row = self.P[[self.state_index(state) * self.n_actions + self.action_index(action)]]
        return {
            self.states[j]: p for j, p in zip(row.indices.tolist(), row.data.tolist(), strict=True)
        }

    def reward(self, state: Hashable, action: Hashable) -> float:
        if self.R is None:
            raise ModelError("This model has no rewards.")
        return float(self.R[self.state_index(state), self.action_index(action)])
