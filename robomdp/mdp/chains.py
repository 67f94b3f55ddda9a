"""Markov chains, and Markov reward processes: chains that pay."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from robomdp.errors import ConfigError, ModelError
from robomdp.mdp import inputs, trajectories
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.policies import action_probabilities, with_policy_fixed
from robomdp.mdp.solution import Evaluation
from robomdp.mdp.solving import evaluate

# Work is counted in entries of a sparse product. A dense one gets through many in the same time.
_WORK_PER_STEP, _DENSE_SPEEDUP, _MOST_WORK = 5_000, 10, 10**11


class MarkovChain:
    """States, and the probabilities P[s, s'] of moving between them, dense or sparse.

    The other arguments are those of `FiniteMDP`. Once an episode has ended, the chain stays put.
    """

    def __init__(
        self,
        P: Any,
        states: Sequence[Hashable] | None = None,
        terminal: Iterable[Hashable] | None = None,
        start: Any = None,
    ) -> None:
        self.mdp = FiniteMDP(_with_one_action("P", P), None, states, [None], terminal, None, start)

    @classmethod
    def from_outcomes(cls, outcomes: Iterable[Sequence[Any]], **keywords: Any) -> Self:
        """Build it from (state, next state, probability[, reward]), as `FiniteMDP` does."""
        lines = ((state, None, *rest) for state, *rest in outcomes)
        return cls._around(FiniteMDP.from_outcomes(lines, **keywords))

    @classmethod
    def under(cls, mdp: FiniteMDP, policy: Any = "uniform") -> Self:
        """What is left of a decision process once its policy is fixed: P^π, and R^π."""
        return cls._around(with_policy_fixed(mdp, action_probabilities(mdp, policy)))

    @classmethod
    def _around(cls, mdp: FiniteMDP) -> Self:
        chain = cls.__new__(cls)
        chain.mdp = mdp
        return chain

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.mdp.n_states} states>"

    @property
    def P(self) -> scipy.sparse.csr_array:
        return self.mdp.P

    @property
    def states(self) -> Sequence[Hashable]:
        return self.mdp.states

    def successors(self, state: Hashable) -> dict[Hashable, float]:
        return self.mdp.successors(state, None)

    def sample(
        self, steps: int, *, start: Hashable = None, seed: trajectories.Seed = None
    ) -> trajectories.Trajectory:
        return trajectories.sample(self.mdp, "uniform", steps, start=start, seed=seed)

    def probability(self, states: Sequence[Hashable]) -> float:
        """The chance of passing through these states, given the first."""
        return trajectories.probability(self.mdp, "uniform", states, [None] * (len(states) - 1))

    def distribution(self, steps: int, *, start: Hashable = None) -> np.ndarray:
        """Where the chain is after `steps` steps from `start`, or from its start distribution."""
        steps = inputs.whole_number("steps", steps, least=0)
        shares = self._unfolded(trajectories.first_states(self.mdp, start))
        size = len(shares)
        by_squaring = steps.bit_length() * size**3 // _DENSE_SPEEDUP
        by_stepping = steps * (self._endless.nnz + _WORK_PER_STEP)
        if min(by_squaring, by_stepping) > _MOST_WORK:
            raise ConfigError(
                f"{steps:,} steps are too many to follow in a chain of {self.mdp.n_states:,} "
                "states. Take fewer, or ask for stationary_distribution()."
            )
        if by_squaring < by_stepping:
            power = self._endless.toarray()
            for digit in reversed(f"{steps:b}"):
                shares = shares @ power if digit == "1" else shares
                power = power @ power
                power /= power.sum(axis=1, keepdims=True)  # or its rounding would double each time
        else:
            backwards = self._endless.T
            for _ in range(steps):
                shares = backwards @ shares
        return self._folded(shares) / shares.sum()

    def stationary_distribution(self, *, start: Hashable = None) -> np.ndarray:
        """The long-run share of time in each state. Periodic chains have one too.

        The start matters, and is needed, only if the chain has several closed classes.
        """
        from robomdp.mdp.solvers.graphs import recurrent_classes
        from robomdp.mdp.solvers.stationary import long_run_distribution

        n_states = self.mdp.n_states
        if start is not None or self.mdp.start is not None:
            first = trajectories.first_states(self.mdp, start)
        else:
            first = np.full(n_states, 1 / n_states)
            classes = recurrent_classes(self._endless, np.zeros(self._endless.shape[0]))
            homes = np.unique(classes[classes >= 0] % n_states)
            if len(homes) > 1:
                raise ModelError(
                    "The chain has several stationary distributions, since it never passes "
                    f"between {self.states[homes[0]]!r} and {self.states[homes[1]]!r}. "
                    "Name the first state with start=."
                )
        return self._folded(long_run_distribution(self._endless, self._unfolded(first)))

    @cached_property
    def _endless(self) -> scipy.sparse.csr_array:
        """P with states that stay put where it would end.

        A transition that terminates in s' leads to S + s', since s' itself may go on.
        """
        sparse, table = scipy.sparse, self.mdp.table(with_rewards=False)
        going = table.matrix + sparse.diags_array((table.widths == 0).astype(float))
        if table.ending is not None:
            ending = sparse.diags_array((table.widths > 0).astype(float)) @ self.mdp.ending
            reached = (ending.sum(axis=0) > 0).astype(float)
            # Copies that nothing reaches lead back, so as not to count as closed classes.
            below = [sparse.diags_array(1 - reached), sparse.diags_array(reached)]
            going = sparse.block_array([[going, ending], below])
        going = sparse.csr_array(going)
        going.eliminate_zeros()
        return going

    def _unfolded(self, shares: np.ndarray) -> np.ndarray:
        return np.pad(shares, (0, self._endless.shape[0] - len(shares)))

    def _folded(self, shares: np.ndarray) -> np.ndarray:
        return shares.reshape(-1, self.mdp.n_states).sum(axis=0)


class MarkovRewardProcess(MarkovChain):
    """A chain with rewards, in one of three forms.

    Args:
        state_reward: R(s), paid on leaving s. An array, or {label: reward}.
        arrival_reward: R(s'), paid on reaching s'.
        transition_reward: R(s, s'), laid out like P.
    """

    def __init__(
        self,
        P: Any,
        states: Sequence[Hashable] | None = None,
        terminal: Iterable[Hashable] | None = None,
        start: Any = None,
        *,
        state_reward: Any = None,
        arrival_reward: Any = None,
        transition_reward: Any = None,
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
        return np.where(self.mdp.available, self.mdp.table().rewards, 0.0)[:, 0]

    def evaluate(
        self, discount: float | None = None, tolerance: float | None = None, **keywords: Any
    ) -> Evaluation:
        """The values of the states. Takes the keywords of `robomdp.evaluate`."""
        return evaluate(self.mdp, "uniform", discount, tolerance, **keywords)


def _with_one_action(name: str, table: Any) -> Any:
    table = table if inputs.is_sparse(table) else inputs.numbers(name, table)
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        raise ModelError(f"{name}[s, s'] must be square, not of shape {table.shape}.")
    return table if inputs.is_sparse(table) else table[:, None, :]
