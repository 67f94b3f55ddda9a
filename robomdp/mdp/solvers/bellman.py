"""Bellman sweeps with action elimination: they skip the actions that cannot be the best."""

from typing import NamedTuple

import numpy as np

from robomdp.mdp.solvers import kernels
from robomdp.mdp.solvers.problem import ModelArrays


class Sweep(NamedTuple):
    """The result of applying the Bellman operator T to the values v."""

    values: np.ndarray  # Tv
    min_change: float  # min(Tv - v)
    max_change: float  # max(Tv - v)
    min_value: float  # min(Tv)
    max_value: float  # max(Tv)
    n_changed: int  # states whose action changed
    noise: float  # a bound on the rounding error of each entry of Tv


class BellmanOperator:
    """Applies the Bellman operator T, and keeps the greedy policy.

    When values change by Δ, no action's value rises by more than γ max Δ. So an action that led
    by more than that still leads, and the other rows of its state need not be read. As values
    converge, a sweep over all actions comes to cost as much as a sweep over one.
    """

    def __init__(self, model: ModelArrays, discount: float) -> None:
        n = model.n_states
        self._model = model
        self._discount = discount
        self._n_states = n
        self.policy = np.empty(n, np.int64)
        # These two are stored less the drift, which is the most that any action value has risen.
        self._second_best = np.empty(n)
        self._q_bounds = model.rewards.copy()
        self._drift = 0.0

        # The first sweep starts from values of zero.
        best = model.fixed_values.copy()
        kernels.choose_by_reward.over_states(
            n,
            model.rewards.size,
            model.rewards,
            model.available,
            self.policy,
            self._second_best,
            best,
        )
        min_value = float(best.min())
        max_value = float(best.max())
        self.last = Sweep(best, min_value, max_value, min_value, max_value, n, 0.0)
        self.last_input = np.zeros(n)  # the v of the last sweep
        self._largest = max(-min_value, max_value)  # of |v| and |Tv| in the last sweep

        self._policy_entries = int(model.widths.sum())
        starts = (np.cumsum(model.widths) - model.widths).astype(model.rows.starts.dtype)
        self._cache = kernels.PolicyRows(
            actions=np.full(n, -1),
            rewards=np.zeros(n),
            staying=np.zeros(n),
            starts=starts,
            middles=starts.copy(),
            ends=starts.copy(),
            columns=np.empty(self._policy_entries, np.uint32),
            probabilities=np.empty(self._policy_entries),
        )
        self._n_stale = n  # at most this many cached rows are not the policy's

    def policy_rows(self) -> kernels.PolicyRows:
        """The rows of the greedy policy."""
        if self._n_stale:
            model = self._model
            work = self._policy_entries * self._n_stale // self._n_states
            kernels.copy_policy_rows.over_states(
                self._n_states, work, model.rows, model.rewards, self.policy, self._cache
            )
        self._n_stale = 0
        return self._cache

    def sweep(self, values: np.ndarray | None = None) -> Sweep:
        """Back up `values`, or else the result of the last sweep."""
        model = self._model
        last = self.last
        if values is None:
            values = last.values
            rise = last.max_change
            min_value = last.min_value
            max_value = last.max_value
        else:
            rise = float((values - self.last_input).max())
            min_value = float(values.min())
            max_value = float(values.max())
        largest_input = max(-min_value, max_value)
        if model.can_end:  # termination is a successor whose value stays 0
            rise = max(rise, 0.0)
            max_value = max(max_value, 0.0)
        margin = 2 * model.rounding * (largest_input + self._largest + abs(self._drift))
        self._drift += self._discount * rise + margin
        # Full rows are long enough to be read quickly without the cache.
        if model.rows.columns.size and self._n_stale > self._n_states // 32:
            self.policy_rows()

        improved = np.empty(self._n_states)
        parts = kernels.sweep.over_states(
            self._n_states,
            model.n_entries if last.n_changed else self._policy_entries,
            model.rows,
            model.rewards,
            model.available,
            self._cache,
            self.policy,
            self._second_best,
            self._q_bounds,
            self._drift,
            self._discount * max_value + margin,
            margin,
            self._discount,
            values,
            improved,
        )
        min_changes, max_changes, min_values, max_values, counts = zip(*parts, strict=True)
        min_value = min(min_values)
        max_value = max(max_values)
        n_changed = int(sum(counts))
        self.last_input = values
        self._largest = max(largest_input, -min_value, max_value)
        self._n_stale = min(self._n_stale + n_changed, self._n_states)
        noise = model.rounding * self._largest + model.reward_error
        self.last = Sweep(
            improved, min(min_changes), max(max_changes), min_value, max_value, n_changed, noise
        )
        return self.last
