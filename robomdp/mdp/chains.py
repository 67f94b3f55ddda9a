"""Markov chains, and Markov reward processes, which are chains with rewards."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy

from robomdp.display import Displayable, Tabular
from robomdp.errors import ConfigError, ModelError
from robomdp.mdp import inputs, trajectories
from robomdp.mdp.finite import FiniteMDP, solver_arrays
from robomdp.mdp.inputs import MatrixLike, PerState, Seed, StateSet
from robomdp.mdp.policies import PolicyLike, action_probabilities, with_policy_fixed
from robomdp.mdp.solution import Criterion, Evaluation
from robomdp.mdp.solving import evaluate
from robomdp.mdp.trajectories import Trajectory

if TYPE_CHECKING:
    import pyarrow as pa

# Work is measured in entries of a sparse matrix product.
_WORK_PER_STEP = 5_000  # the overhead of one product
_DENSE_SPEEDUP = 10  # how much faster a dense product handles each entry
_MOST_WORK = 10**11


class MarkovChain(Displayable, Tabular):
    """A finite Markov chain. Once an episode has ended, the chain stays in its last state.

    Args:
        P: The transition probabilities P[s, s'], dense or sparse.
        states: A hashable label for each state. By default 0 to S - 1.
        terminal: The states that end an episode, as labels or as a mask [s].
        start: The distribution of the first state, as an array or as {label: probability}.

    Attributes:
        mdp: The same process as a `FiniteMDP`, whose only action is None.

    Example:
        >>> weather = robomdp.MarkovChain([[0.9, 0.1], [0.3, 0.7]], states=["sun", "rain"])
        >>> weather.stationary_distribution().round(2).tolist()
        [0.75, 0.25]
    """

    def __init__(
        self,
        P: MatrixLike,
        states: Sequence[Hashable] | None = None,
        terminal: StateSet | None = None,
        start: PerState | None = None,
    ) -> None:
        self.mdp = FiniteMDP(
            _with_one_action("P", P), states=states, actions=[None], terminal=terminal, start=start
        )

    @classmethod
    def from_outcomes(
        cls,
        outcomes: Iterable[Sequence[Any]],
        *,
        states: Sequence[Hashable] | None = None,
        terminal: StateSet | None = None,
        start: PerState | None = None,
    ) -> Self:
        """Build it from a list of outcomes.

        Args:
            outcomes: Tuples of (state, next state, probability[, reward]).
            states: As for `FiniteMDP.from_outcomes`.
            terminal: As for `FiniteMDP.from_outcomes`.
            start: As for `FiniteMDP.from_outcomes`.
        """
        lines = ((state, None, *rest) for state, *rest in outcomes)
        mdp = FiniteMDP.from_outcomes(lines, states=states, terminal=terminal, start=start)
        return cls._from_mdp(mdp)

    @classmethod
    def under(cls, mdp: FiniteMDP, policy: PolicyLike = "uniform") -> Self:
        """The process that an MDP follows under a fixed policy, with P^π and R^π.

        Args:
            mdp: The decision process.
            policy: A stationary policy, in any form that `evaluate` takes.
        """
        return cls._from_mdp(with_policy_fixed(mdp, action_probabilities(mdp, policy)))

    @classmethod
    def _from_mdp(cls, mdp: FiniteMDP) -> Self:
        chain = cls.__new__(cls)
        chain.mdp = mdp
        return chain

    @property
    def P(self) -> scipy.sparse.csr_array:
        """The transition probabilities P[s, s']."""
        return self.mdp.P

    @property
    def states(self) -> Sequence[Hashable]:
        """The labels of the states."""
        return self.mdp.states

    def successors(self, state: Hashable) -> dict[Hashable, float]:
        """{next state: probability} for the state with this label."""
        return self.mdp.successors(state, None)

    def sample(self, steps: int, *, start: Hashable = None, seed: Seed = None) -> Trajectory:
        """Sample a trajectory.

        Args:
            steps: The most steps to take. It stops earlier if the episode ends.
            start: The first state's label. By default it is drawn from the start distribution.
            seed: An integer or a NumPy generator, to make the result repeatable.
        """
        return trajectories.sample(self.mdp, "uniform", steps, start=start, seed=seed)

    def probability(self, states: Sequence[Hashable]) -> float:
        """The probability of passing through the states with these labels, given the first."""
        return trajectories.probability(self.mdp, "uniform", states, [None] * (len(states) - 1))

    def distribution(self, steps: int, *, start: Hashable = None) -> np.ndarray:
        """The probability of each state after some steps.

        Args:
            steps: The number of steps.
            start: The first state's label. By default the start distribution is used.
        """
        steps = inputs.whole_number("steps", steps, least=0)
        current = self._extend(trajectories.start_distribution(self.mdp, start))
        work_by_squaring = steps.bit_length() * len(current) ** 3 // _DENSE_SPEEDUP
        work_by_stepping = steps * (self._absorbing.nnz + _WORK_PER_STEP)
        if min(work_by_squaring, work_by_stepping) > _MOST_WORK:
            raise ConfigError(
                f"{steps:,} steps are too many to follow in a chain of {self.mdp.n_states:,} "
                "states. Take fewer, or ask for stationary_distribution()."
            )
        if work_by_squaring < work_by_stepping:
            power = self._absorbing.toarray()
            for binary_digit in reversed(f"{steps:b}"):
                if binary_digit == "1":
                    current = current @ power
                power = power @ power
                power /= power.sum(axis=1, keepdims=True)  # or its rounding would double each time
        else:
            transposed = self._absorbing.T
            for _ in range(steps):
                current = transposed @ current
        return self._merge_copies(current) / current.sum()

    def stationary_distribution(self, *, start: Hashable = None) -> np.ndarray:
        """The long-run share of time in each state. Periodic chains have one too.

        Args:
            start: The first state's label. It matters only if the chain has several recurrent
                classes. By default the start distribution is used.
        """
        # These load SciPy's graph and factorization modules, which is slow.
        from robomdp.mdp.solvers.graphs import recurrent_classes
        from robomdp.mdp.solvers.stationary import long_run_distribution

        n_states = self.mdp.n_states
        if start is not None or self.mdp.start is not None:
            first = trajectories.start_distribution(self.mdp, start)
        else:
            first = np.full(n_states, 1 / n_states)
            classes = recurrent_classes(self._absorbing, np.zeros(self._absorbing.shape[0]))
            members = np.unique(classes[classes >= 0] % n_states)  # one state of each class
            if len(members) > 1:
                raise ModelError(
                    "The chain has several stationary distributions, since it never passes "
                    f"between {self.states[members[0]]!r} and {self.states[members[1]]!r}. "
                    "Name the first state with start=."
                )
        return self._merge_copies(long_run_distribution(self._absorbing, self._extend(first)))

    def overview(self) -> dict[str, object]:
        """The states in brief, as they are printed."""
        return self.mdp.overview() | {"Actions": None, "Rewards": None, "Discount": None}

    def to_arrow(self) -> pa.Table:
        """One row for each transition: `state`, `next_state`, `probability` and `terminated`."""
        return self.mdp.to_arrow().drop_columns(["action", "reward"])

    @cached_property
    def _absorbing(self) -> scipy.sparse.csr_array:
        """P, with an absorbing state wherever an episode would end.

        A transition that terminates in s' leads to a copy of it, numbered S + s', because other
        transitions into s' may continue.
        """
        sparse = scipy.sparse
        arrays = solver_arrays(self.mdp, with_rewards=False)
        matrix = arrays.matrix + sparse.diags_array((~arrays.has_action).astype(float))
        if arrays.ending is not None:
            ending = sparse.diags_array(arrays.has_action.astype(float)) @ self.mdp.ending
            is_reached = (ending.sum(axis=0) > 0).astype(float)
            # Copies that nothing reaches lead back, so as not to count as recurrent classes.
            from_copies = [sparse.diags_array(1 - is_reached), sparse.diags_array(is_reached)]
            matrix = sparse.block_array([[matrix, ending], from_copies])
        matrix = sparse.csr_array(matrix)
        matrix.eliminate_zeros()
        return matrix

    def _extend(self, distribution: np.ndarray) -> np.ndarray:
        """Add zeros for the copies in `_absorbing`."""
        return np.pad(distribution, (0, self._absorbing.shape[0] - len(distribution)))

    def _merge_copies(self, distribution: np.ndarray) -> np.ndarray:
        return distribution.reshape(-1, self.mdp.n_states).sum(axis=0)


class MarkovRewardProcess(MarkovChain):
    """A Markov chain with rewards. Give them in exactly one of three forms.

    Args:
        P: The transition probabilities P[s, s'], dense or sparse.
        states: A hashable label for each state. By default 0 to S - 1.
        terminal: The states that end an episode, as labels or as a mask [s].
        start: The distribution of the first state, as an array or as {label: probability}.
        state_reward: R(s), received on leaving s. An array, or {label: reward}.
        arrival_reward: R(s'), received on reaching s'. An array, or {label: reward}.
        transition_reward: R(s, s'), laid out like P.

    Example:
        >>> process = robomdp.MarkovRewardProcess([[0, 1], [0, 1]], state_reward=[0, 1])
        >>> process.evaluate(discount=0.5).values.round(6).tolist()
        [1.0, 2.0]
    """

    def __init__(
        self,
        P: MatrixLike,
        states: Sequence[Hashable] | None = None,
        terminal: StateSet | None = None,
        start: PerState | None = None,
        *,
        state_reward: PerState | None = None,
        arrival_reward: PerState | None = None,
        transition_reward: MatrixLike | None = None,
    ) -> None:
        if state_reward is None and arrival_reward is None and transition_reward is None:
            raise ModelError(
                "A reward process needs state_reward=, arrival_reward= or transition_reward=."
            )
        if transition_reward is not None:
            transition_reward = _with_one_action("transition_reward", transition_reward)
        self.mdp = FiniteMDP(
            _with_one_action("P", P),
            states=states,
            actions=[None],
            terminal=terminal,
            start=start,
            state_reward=state_reward,
            arrival_reward=arrival_reward,
            transition_reward=transition_reward,
        )

    @property
    def R(self) -> np.ndarray:
        """R[s], the expected reward of the next step."""
        return np.where(self.mdp.available, solver_arrays(self.mdp).rewards, 0.0)[:, 0]

    def evaluate(
        self,
        discount: float | None = None,
        tolerance: float | None = None,
        *,
        horizon: int | None = None,
        criterion: Criterion | None = None,
        final_values: PerState | None = None,
        unknown_value: float | None = None,
    ) -> Evaluation:
        """The values of the states. `robomdp.solve` describes the arguments in full.

        Args:
            discount: The discount per step, from 0 to 1.
            tolerance: The largest error allowed in any value, in units of reward.
            horizon: The number of steps, if it is finite.
            criterion: How rewards add up over time.
            final_values: With a horizon, each state's value after the last step.
            unknown_value: The value of a state whose future is not known.
        """
        return evaluate(
            self.mdp,
            "uniform",
            discount,
            tolerance,
            horizon=horizon,
            criterion=criterion,
            final_values=final_values,
            unknown_value=unknown_value,
        )

    def overview(self) -> dict[str, object]:
        """The states and rewards in brief, as they are printed."""
        return self.mdp.overview() | {"Actions": None}

    def to_arrow(self) -> pa.Table:
        """The columns of `MarkovChain.to_arrow`, and `reward`."""
        return self.mdp.to_arrow().drop_columns(["action"])


def _with_one_action(name: str, table: Any) -> Any:
    """Turn table[s, s'] into the layout of a `FiniteMDP` with one action."""
    table = table if inputs.is_sparse(table) else inputs.numbers(name, table)
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        raise ModelError(f"{name}[s, s'] must be square, not of shape {table.shape}.")
    return table if inputs.is_sparse(table) else table[:, None, :]
