"""A finite Markov decision process."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from robomdp.errors import ModelError
from robomdp.mdp import inputs, validation
from robomdp.mdp.labels import Labels
from robomdp.mdp.outcomes import Outcomes, number_outcomes
from robomdp.mdp.solvers.rows import as_matrix, entries_at
from robomdp.mdp.solvers.table import Table


class FiniteMDP:
    """States, actions, transition probabilities and rewards.

    Arrays are positional. Methods and `terminal` take labels, which default to range(n).

    Args:
        P: P[s, a, s'], or a scipy.sparse matrix with row s * A + a. Rows that miss a sum of 1 by
            rounding alone are rescaled. A very large table is not copied: do not change it later.
        R: R[s, a], the expected reward. Give this, one of the three forms below, or no reward.
        terminal: states that have no actions and are worth 0, as labels or a mask [s].
        available: mask [s, a] of the actions that each state offers. Other rows are ignored.
        start: the distribution of the first state, as an array or as {label: probability}.
        state_reward: R(s), paid on leaving s. An array, or {label: reward}.
        arrival_reward: R(s'), paid on reaching s'. An array, or {label: reward}.
        transition_reward: R(s, a, s'), laid out like P.
        ending: the part of P that terminates, laid out like P. P's rows still sum to 1.
        unknown: mask [s] of states whose future is not known. They have no actions, and solvers
            value them at min(0, lowest reward) / (1 - discount) or at `unknown_value`.
    """

    # Solvers use this when given no discount. A model estimated from a log may know its task's.
    discount: float | None = None

    def __init__(
        self,
        P: Any,
        R: Any = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        terminal: Iterable[Hashable] | None = None,
        available: Any = None,
        start: Any = None,
        *,
        state_reward: Any = None,
        arrival_reward: Any = None,
        transition_reward: Any = None,
        ending: Any = None,
        unknown: Any = None,
    ) -> None:
        rows, S, A = inputs.transition_rows(P, available)
        self.n_states, self.n_actions = S, A
        self.state_labels = Labels("state", states, S)
        self.action_labels = Labels("action", actions, A)
        self.states, self.actions = self.state_labels.names, self.action_labels.names
        self.start = None
        if start is not None:
            self.start = inputs.distribution("start", start, self.state_labels)
        self.terminal, self.unknown = np.zeros(S, bool), np.zeros(S, bool)
        if available is None:
            self.available: np.ndarray = ~np.zeros((S, A), bool)
        else:
            self.available = inputs.mask("available[s, a]", available, (S, A))
        if terminal is not None or unknown is not None:
            self._close_states(terminal, unknown)
        self.available.setflags(write=False)

        self._R = None if R is None else inputs.shaped("R[s, a]", R, (S, A))
        if ending is not None:
            ending = inputs.ending_rows(ending, self.available)
        self._arrays, self._given_rows, self._ending_rows = validation.checked_table(
            rows, self._R, self.available, ending, self.name_pair
        )
        if self._arrays.leaks:
            closed = self.terminal | self.unknown
            validation.require_actions(self._arrays, closed, self.states)
        self._entry_rewards: np.ndarray | None = None
        if not (state_reward is None and arrival_reward is None and transition_reward is None):
            self._set_rewards(state_reward, arrival_reward, transition_reward)

    @staticmethod
    def from_outcomes(
        outcomes: Iterable[Sequence[Any]],
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        terminal: Iterable[Hashable] | None = None,
        start: Any = None,
    ) -> FiniteMDP:
        """Build a model from (state, action, next state, probability, reward[, terminated]).

        A state offers the actions that are listed for it. One that is reached only by
        terminating outcomes, and offers none, is terminal without being named so.
        """
        listed, states, actions = number_outcomes(outcomes, states, actions)
        S, A = len(states), len(actions)
        totals = np.bincount(listed.pairs, listed.probabilities, S * A)
        earned = np.bincount(listed.pairs, listed.probabilities * listed.rewards, S * A)
        available = (np.bincount(listed.pairs, minlength=S * A) > 0).reshape(S, A)
        ends = listed.terminated
        ended = np.setdiff1d(listed.successors[ends], listed.successors[~ends])
        closed = np.isin(np.arange(S), ended) & ~available.any(axis=1)
        if terminal is not None:
            closed |= inputs.state_set("terminal", terminal, Labels("state", states, S))
        mdp = FiniteMDP(
            listed.rows(listed.probabilities, (S * A, S)),
            (earned / np.where(totals > 0, totals, 1)).reshape(S, A),
            states,
            actions,
            closed,
            available,
            start,
            ending=listed.rows(listed.probabilities * ends, (S * A, S)) if ends.any() else None,
        )
        mdp.outcomes = listed
        return mdp

    @staticmethod
    def from_gymnasium(env: Any) -> FiniteMDP:
        """Load the table of a toy-text environment, such as FrozenLake, Taxi or CliffWalking."""
        from robomdp.mdp.toy_text import read_toy_text  # loads Gymnasium

        outcomes, keywords = read_toy_text(env)
        return FiniteMDP.from_outcomes(outcomes, **keywords)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n_states} states, {self.n_actions} actions>"

    @cached_property
    def P(self) -> scipy.sparse.csr_array:
        """The transition probabilities, with row s * A + a."""
        return as_matrix(self._given_rows, self.n_states)

    @cached_property
    def ending(self) -> scipy.sparse.csr_array | None:
        """The part of P that terminates, if the model was given one."""
        return self._ending_rows and as_matrix(self._ending_rows, self.n_states)

    @property
    def R(self) -> np.ndarray | None:
        """The expected rewards R[s, a], if the model has rewards."""
        return self._R

    @cached_property
    def lowest_reward(self) -> float:
        """The lowest expected reward of an available pair, or 0 if that is lower."""
        return float(self.table().rewards.min(initial=0.0, where=self.available))

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every single outcome with its own reward, for sampling."""
        possible = as_matrix(self._given_rows, self.n_states, self.available).tocoo()
        pairs, successors, rewards = possible.row, possible.col, self._entry_rewards
        if rewards is None:
            rewards = self._arrays.rewards.ravel()[pairs]
        ends = np.zeros(len(pairs))
        if self.ending is not None:
            ends = entries_at(self.ending, pairs, successors)
        shares = np.r_[possible.data - ends, ends]
        kept = np.flatnonzero(shares > 0)
        entry = kept % len(pairs)
        return Outcomes.sorted(
            pairs[entry], successors[entry], shares[kept], rewards[entry], kept >= len(pairs)
        )

    @cached_property
    def acting(self) -> np.ndarray:
        """Mask [s] of the states that offer an action."""
        return self._arrays.widths > 0

    def state_index(self, state: Hashable) -> int:
        return self.state_labels.index(state)

    def action_index(self, action: Hashable) -> int:
        return self.action_labels.index(action)

    def available_actions(self, state: Hashable) -> list[Hashable]:
        offered = np.flatnonzero(self.available[self.state_index(state)])
        return [self.actions[a] for a in offered.tolist()]

    def successors(self, state: Hashable, action: Hashable) -> dict[Hashable, float]:
        """{next state: probability}, which is empty if the state does not offer the action."""
        pair = self.state_index(state) * self.n_actions + self.action_index(action)
        row = slice(*self.P.indptr[pair : pair + 2]) if self.available.flat[pair] else slice(0)
        labels = [self.states[s] for s in self.P.indices[row].tolist()]
        return dict(zip(labels, self.P.data[row].tolist(), strict=True))

    def reward(self, state: Hashable, action: Hashable) -> float:
        """The expected reward."""
        s, a = self.state_index(state), self.action_index(action)
        if not self.available[s, a]:
            raise ModelError(
                f"State {state!r} does not offer action {action!r}. "
                f"It offers {self.available_actions(state)}."
            )
        return float(self.table().rewards[s, a])

    def table(self, with_rewards: bool = True) -> Table:
        """The bare arrays that solvers work on."""
        if with_rewards and self._R is None:
            raise ModelError(
                "This model has transition probabilities but no rewards. Give it R, or estimate "
                "it from data with a reward column or a reward function."
            )
        return self._arrays

    def name_pair(self, pair: int) -> str:
        """Name row s * A + a for a message."""
        s, a = divmod(int(pair), self.n_actions)
        action = "" if self.actions[a] is None else f", action {self.actions[a]!r}"
        return f"state {self.states[s]!r}{action}"

    def _close_states(self, terminal: Any, unknown: Any) -> None:
        if terminal is not None:
            self.terminal = inputs.state_set("terminal", terminal, self.state_labels)
        if unknown is not None:
            self.unknown = inputs.mask("unknown[s]", unknown, self.unknown.shape) & ~self.terminal
        self.available[self.terminal | self.unknown] = False

    def _set_rewards(self, by_state: Any, by_arrival: Any, by_transition: Any) -> None:
        if sum(form is not None for form in (self.R, by_state, by_arrival, by_transition)) > 1:
            raise ModelError(
                "Rewards were given in several forms. Give only one of R, state_reward, "
                "arrival_reward and transition_reward."
            )
        if by_state is not None:
            rewards = inputs.per_state("state_reward", by_state, self.state_labels)
            if (lost := self.terminal & (rewards != 0)).any():
                raise ModelError(
                    f"State {self.states[int(lost.argmax())]!r} is terminal, so its state_reward "
                    "would never be paid. Use arrival_reward, or let it lead to a terminal state."
                )
            R = np.repeat(rewards, self.n_actions)
        else:
            possible = as_matrix(self._given_rows, self.n_states, self.available).tocoo()
            if by_arrival is not None:
                rewards = inputs.per_state("arrival_reward", by_arrival, self.state_labels)
                rewards = rewards[possible.col]
            else:
                table = inputs.like_transitions("transition_reward", by_transition, self.available)
                rewards = entries_at(table, possible.row, possible.col)
            self._entry_rewards = rewards
            R = np.bincount(possible.row, possible.data * rewards, self.available.size)
        self._R = self._arrays.rewards = R.reshape(self.available.shape)
        validation.require_finite_rewards(self._R, self.available, self.name_pair)
