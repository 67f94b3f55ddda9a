"""A finite Markov decision process."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robomdp.display import Displayable, Tabular
from robomdp.errors import ModelError
from robomdp.mdp import inputs, validation
from robomdp.mdp.inputs import MatrixLike, PerState, StateSet
from robomdp.mdp.labels import Labels, preview
from robomdp.mdp.outcomes import Outcomes, index_outcomes
from robomdp.mdp.safe.evidence import Evidence
from robomdp.mdp.solvers.problem import ModelArrays
from robomdp.mdp.solvers.rows import SparseRows, as_matrix, entries_at, listed_rows

if TYPE_CHECKING:
    import gymnasium
    import pyarrow as pa

_OTHER_REWARD_FORMS = "Other forms go under state_reward=, arrival_reward= or transition_reward=."


class FiniteMDP(Displayable, Tabular):
    """A finite Markov decision process: states, actions, transition probabilities and rewards.

    Arrays are indexed by position. Methods and `terminal` take labels. S is the number of states
    and A the number of actions.

    Args:
        P: P[s, a, s'], or a SciPy sparse matrix with row s * A + a. Rows that miss a sum of 1 only
            by rounding are rescaled. A very large array is not copied: do not change it later.
        R: R[s, a], the expected reward. Give this, one of the three forms below, or no reward.
        states: A hashable label for each state. By default 0 to S - 1.
        actions: A hashable label for each action. By default 0 to A - 1.
        terminal: States that have no actions and the value 0, as labels or as a mask [s].
        available: Mask [s, a] of the actions that each state offers. Other rows are ignored.
        start: The distribution of the first state, as an array or as {label: probability}.
        state_reward: R(s), received on leaving s. An array, or {label: reward}.
        arrival_reward: R(s'), received on reaching s'. An array, or {label: reward}.
        transition_reward: R(s, a, s'), laid out like P.
        ending: The part of P that terminates the episode, laid out like P. The rows of P still
            sum to 1.
        unknown: Mask [s] of states whose future is not known. They have no actions. Solvers give
            them the value min(0, lowest reward) / (1 - discount), or `unknown_value`.

    Attributes:
        n_states: S.
        n_actions: A.
        discount: The discount that solvers use when they are given none. A model estimated from
            a log may have its task's. Otherwise it is None.

    Example:
        >>> mdp = robomdp.FiniteMDP(
        ...     P=[[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]],
        ...     R=[[5, 10], [-1, 2]],
        ...     states=["rested", "tired"],
        ...     actions=["walk", "run"],
        ... )
        >>> mdp
        FiniteMDP
        States   2: rested, tired
        Actions  2: walk, run
        Rewards  -1 to 10
        >>> mdp.successors("tired", "walk")
        {'rested': 0.8, 'tired': 0.2}
    """

    discount: float | None = None

    def __init__(
        self,
        P: MatrixLike | SparseRows,
        R: ArrayLike | None = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        terminal: StateSet | None = None,
        available: ArrayLike | None = None,
        start: PerState | None = None,
        *,
        state_reward: PerState | None = None,
        arrival_reward: PerState | None = None,
        transition_reward: MatrixLike | None = None,
        ending: MatrixLike | SparseRows | None = None,
        unknown: ArrayLike | None = None,
    ) -> None:
        rows, S, A = inputs.transition_rows(P, available)
        self.n_states = S
        self.n_actions = A
        self.state_labels = Labels("state", states, S)
        self.action_labels = Labels("action", actions, A)
        self.states = self.state_labels.names
        self.actions = self.action_labels.names
        self.start = None
        if start is not None:
            self.start = inputs.distribution("start", start, self.state_labels)
        self.terminal = np.zeros(S, bool)
        self.unknown = np.zeros(S, bool)
        if available is None:
            self.available: np.ndarray = ~np.zeros((S, A), bool)
        else:
            self.available = inputs.mask("available[s, a]", available, (S, A))
        if terminal is not None or unknown is not None:
            self._remove_actions(terminal, unknown)
        self.available.setflags(write=False)

        self._R = None if R is None else inputs.shaped("R[s, a]", R, (S, A), _OTHER_REWARD_FORMS)
        ending_rows = None if ending is None else inputs.ending_rows(ending, self.available)
        self._arrays, self._given_rows, self._ending_rows = validation.checked_arrays(
            rows, self._R, self.available, ending_rows, self._name_pair
        )
        if self._arrays.can_end:
            validation.require_actions(self._arrays, self.terminal | self.unknown, self.states)
        self._entry_rewards: np.ndarray | None = None  # for each non-zero entry of P
        if not (state_reward is None and arrival_reward is None and transition_reward is None):
            self._set_rewards(state_reward, arrival_reward, transition_reward)

    @staticmethod
    def from_outcomes(
        outcomes: Iterable[Sequence[Any]],
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        terminal: StateSet | None = None,
        start: PerState | None = None,
    ) -> FiniteMDP:
        """Build a model from a list of outcomes. A state offers the actions listed for it.

        Args:
            outcomes: Tuples of (state, action, next state, probability, reward[, terminated]).
            states: The order of the states. By default integers are sorted, and other labels
                keep the order in which they first appear.
            actions: The order of the actions, with the same default.
            terminal: The terminal states. A state with no actions that only terminating outcomes
                reach is terminal without being named here.
            start: The distribution of the first state, as an array or as {label: probability}.

        Example:
            >>> lines = [("in", "toss", "in", 0.5, 1), ("in", "toss", "out", 0.5, 0)]
            >>> robomdp.FiniteMDP.from_outcomes(lines, terminal=["out"]).reward("in", "toss")
            0.5
        """
        listed, states, actions = index_outcomes(outcomes, states, actions)
        S = len(states)
        A = len(actions)
        totals = np.bincount(listed.pairs, listed.probabilities, S * A)
        weighted_rewards = np.bincount(listed.pairs, listed.probabilities * listed.rewards, S * A)
        available = (np.bincount(listed.pairs, minlength=S * A) > 0).reshape(S, A)
        ends = listed.terminated
        only_reached_by_ending = np.setdiff1d(listed.successors[ends], listed.successors[~ends])
        is_terminal = np.isin(np.arange(S), only_reached_by_ending) & ~available.any(axis=1)
        if terminal is not None:
            is_terminal |= inputs.state_set("terminal", terminal, Labels("state", states, S))

        def summed(probabilities: np.ndarray) -> SparseRows:
            return listed_rows(listed.pairs, listed.successors, probabilities, (S * A, S))

        mdp = FiniteMDP(
            P=summed(listed.probabilities),
            R=(weighted_rewards / np.where(totals > 0, totals, 1)).reshape(S, A),
            states=states,
            actions=actions,
            terminal=is_terminal,
            available=available,
            start=start,
            ending=summed(listed.probabilities * ends) if ends.any() else None,
        )
        mdp.outcomes = listed  # which keeps each outcome's own reward
        return mdp

    @staticmethod
    def from_gymnasium(env: gymnasium.Env | dict[int, Any]) -> FiniteMDP:
        """Load the transition table of a Gymnasium toy-text environment.

        Args:
            env: An environment such as FrozenLake, Taxi or CliffWalking, or its table `env.P`.

        Example:
            >>> import gymnasium
            >>> robomdp.FiniteMDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).n_states
            16
        """
        from robomdp.mdp.toy_text import read_toy_text  # loads Gymnasium

        outcomes, keywords = read_toy_text(env)
        return FiniteMDP.from_outcomes(outcomes, **keywords)

    @cached_property
    def P(self) -> scipy.sparse.csr_array:
        """The transition probabilities, with row s * A + a."""
        return as_matrix(self._given_rows, self.n_states)

    @cached_property
    def ending(self) -> scipy.sparse.csr_array | None:
        """The part of P that terminates, if the model was given one."""
        return None if self._ending_rows is None else as_matrix(self._ending_rows, self.n_states)

    @property
    def R(self) -> np.ndarray | None:
        """The expected rewards R[s, a], if the model has rewards."""
        return self._R

    @cached_property
    def lowest_reward(self) -> float:
        """The lowest expected reward of an available pair, or 0 if that is lower."""
        return float(solver_arrays(self).rewards.min(initial=0.0, where=self.available))

    @cached_property
    def outcomes(self) -> Outcomes:
        """Every possible outcome with its own reward, as arrays of indices."""
        possible = self._possible_transitions()
        pairs = possible.row
        successors = possible.col
        rewards = self._entry_rewards
        if rewards is None:
            rewards = self._arrays.rewards.ravel()[pairs]
        ending = np.zeros(len(pairs))
        if self.ending is not None:
            ending = entries_at(self.ending, pairs, successors)
        # Each entry of P gives up to two outcomes: one that continues and one that terminates.
        probabilities = np.r_[possible.data - ending, ending]
        kept = np.flatnonzero(probabilities > 0)
        entry = kept % len(pairs)
        terminated = kept >= len(pairs)
        return Outcomes.sorted(
            pairs[entry], successors[entry], probabilities[kept], rewards[entry], terminated
        )

    @cached_property
    def acting(self) -> np.ndarray:
        """Mask [s] of the states that offer an action."""
        return self._arrays.has_action

    def state_index(self, state: Hashable) -> int:
        """The position in the arrays of the state with this label."""
        return self.state_labels.index(state)

    def action_index(self, action: Hashable) -> int:
        """The position in the arrays of the action with this label."""
        return self.action_labels.index(action)

    def available_actions(self, state: Hashable) -> list[Hashable]:
        """The labels of the actions that the state with this label offers."""
        offered = np.flatnonzero(self.available[self.state_index(state)])
        return [self.actions[a] for a in offered.tolist()]

    def successors(self, state: Hashable, action: Hashable) -> dict[Hashable, float]:
        """{next state: probability}, by label. It is empty if the action is not offered."""
        pair = self.state_index(state) * self.n_actions + self.action_index(action)
        if not self.available.flat[pair]:
            return {}
        row = slice(self.P.indptr[pair], self.P.indptr[pair + 1])
        labels = [self.states[s] for s in self.P.indices[row].tolist()]
        return dict(zip(labels, self.P.data[row].tolist(), strict=True))

    def reward(self, state: Hashable, action: Hashable) -> float:
        """The expected reward of an action in a state, both given by label."""
        s = self.state_index(state)
        a = self.action_index(action)
        if not self.available[s, a]:
            raise ModelError(
                f"State {state!r} does not offer action {action!r}. "
                f"It offers {self.available_actions(state)}."
            )
        return float(solver_arrays(self).rewards[s, a])

    def overview(self) -> dict[str, object]:
        """The states, actions and rewards in brief, as they are printed."""
        rewards = "none"
        if self._R is not None and self.available.any():
            offered = self._R[self.available]
            rewards = f"{offered.min():.4g} to {offered.max():.4g}"
        rows: dict[str, object] = {
            "States": self.state_labels.overview(),
            "Actions": self.action_labels.overview(),
            "Terminal": self._list_states(self.terminal),
            "Unknown": self._list_states(self.unknown),
            "Start": None if self.start is None else self._list_states(self.start > 0),
            "Rewards": rewards,
            "Discount": self.discount,
        }
        return {label: value for label, value in rows.items() if value is not None}

    def to_arrow(self) -> pa.Table:
        """One row for each possible outcome of each available action.

        Returns:
            The columns `state`, `action`, `next_state`, `probability`, `reward` (null if the model
            has none) and `terminated`. Labels other than numbers become text.

        Example:
            >>> robomdp.mdp.examples.student().to_arrow().select([0, 1, 2, 3]).to_pylist()[0]
            {'state': 'Class 1', 'action': 'Study', 'next_state': 'Class 2', 'probability': 1.0}
        """
        import pyarrow as pa

        outcomes = self.outcomes
        totals = np.bincount(outcomes.pairs, outcomes.probabilities)
        kept = (outcomes.probabilities > 0) & self.available.ravel()[outcomes.pairs]
        pairs = outcomes.pairs[kept]
        successors = outcomes.successors[kept]
        states, actions = np.divmod(pairs, self.n_actions)
        # Hand-written outcomes are stored as given, so their rows may still need rescaling.
        totals[np.abs(totals - 1) <= self._arrays.rounding] = 1
        has_no_reward = np.full(len(pairs), self._R is None)
        return pa.table(
            {
                "state": self.state_labels.column(states),
                "action": self.action_labels.column(actions),
                "next_state": self.state_labels.column(successors),
                "probability": outcomes.probabilities[kept] / totals[pairs],
                "reward": pa.array(outcomes.rewards[kept], mask=has_no_reward),
                "terminated": outcomes.terminated[kept] | self.terminal[successors],
            }
        )

    def _list_states(self, chosen: np.ndarray) -> str | None:
        indices = np.flatnonzero(chosen)
        if not len(indices):
            return None
        return f"{len(indices):,}: {preview((self.states[int(s)] for s in indices), len(indices))}"

    def _name_pair(self, pair: int) -> str:
        """Name row s * A + a in a message."""
        s, a = divmod(int(pair), self.n_actions)
        action = "" if self.actions[a] is None else f", action {self.actions[a]!r}"
        return f"state {self.states[s]!r}{action}"

    def _possible_transitions(self) -> scipy.sparse.coo_array:
        """The non-zero entries of P for the available pairs."""
        return as_matrix(self._given_rows, self.n_states, self.available).tocoo()

    def _data_behind(self) -> Evidence | None:
        """The counts that an estimated model rests on."""
        return None

    def _remove_actions(self, terminal: StateSet | None, unknown: ArrayLike | None) -> None:
        if terminal is not None:
            self.terminal = inputs.state_set("terminal", terminal, self.state_labels)
        if unknown is not None:
            self.unknown = inputs.mask("unknown[s]", unknown, self.unknown.shape) & ~self.terminal
        self.available[self.terminal | self.unknown] = False

    def _set_rewards(
        self,
        by_state: PerState | None,
        by_arrival: PerState | None,
        by_transition: MatrixLike | None,
    ) -> None:
        if sum(form is not None for form in (self.R, by_state, by_arrival, by_transition)) > 1:
            raise ModelError(
                "Rewards were given in several forms. Give only one of R, state_reward, "
                "arrival_reward and transition_reward."
            )
        if by_state is not None:
            rewards = inputs.per_state("state_reward", by_state, self.state_labels)
            never_paid = self.terminal & (rewards != 0)
            if never_paid.any():
                state = self.states[int(never_paid.argmax())]
                raise ModelError(
                    f"State {state!r} is terminal, so its state_reward would never be paid. "
                    "Use arrival_reward, or let it lead to a terminal state."
                )
            R = np.repeat(rewards, self.n_actions)
        else:
            possible = self._possible_transitions()
            if by_arrival is not None:
                rewards = inputs.per_state("arrival_reward", by_arrival, self.state_labels)
                rewards = rewards[possible.col]
            else:
                table = inputs.like_transitions("transition_reward", by_transition, self.available)
                rewards = entries_at(table, possible.row, possible.col)
            self._entry_rewards = rewards
            R = np.bincount(possible.row, possible.data * rewards, self.available.size)
        self._R = R.reshape(self.available.shape)
        self._arrays.rewards = self._R
        validation.require_finite_rewards(self._R, self.available, self._name_pair)


def evidence_of(mdp: FiniteMDP) -> Evidence | None:
    """None for a hand-written model."""
    return mdp._data_behind()


def solver_arrays(mdp: FiniteMDP, with_rewards: bool = True) -> ModelArrays:
    """A model in the form that the solvers use. `with_rewards` refuses one that has no rewards."""
    if with_rewards and mdp.R is None:
        raise ModelError(
            "This model has transition probabilities but no rewards. Give it R, or estimate "
            "it from data with a reward column or a reward function."
        )
    return mdp._arrays
