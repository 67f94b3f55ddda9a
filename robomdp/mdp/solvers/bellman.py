"""Bellman sweeps that remember which actions cannot be the best."""

from typing import NamedTuple

import numpy as np

from robomdp.mdp.solvers import kernels
from robomdp.mdp.solvers.problem import ModelArrays


class Sweep(NamedTuple):
    """What one sweep made of the values v."""

    values: np.ndarray  # Tv
    low: float  # min(Tv - v)
    high: float  # max(Tv - v)
    least: float  # min(Tv)
    greatest: float  # max(Tv)
    changed: int  # states whose action changed
    noise: float  # the most that rounding has moved an entry of Tv


class BellmanOperator:
    """Applies the Bellman operator T, and keeps the greedy policy.

    When values change by Δ, no action's value rises by more than γ max Δ. So an action that led
    by more than that still leads, and the other rows of its state need not be read. As values
    settle, a sweep over all actions comes to cost as much as a sweep over one.
    """

    def __init__(self, table: ModelArrays, discount: float) -> None:
        self._table, self._discount = table, discount
        self._n_states = n = len(table.available)
        self.policy = np.empty(n, np.int64)
        self._rivals = np.empty(n)
        self._bounds = table.rewards.copy()  # what each action is worth at values of zero
        self._drift = 0.0
        best = table.fixed_values.copy()
        kernels.choose_by_reward.over_states(
            n, table.rewards.size, table.rewards, table.available, self.policy, self._rivals, best
        )
        least, greatest = float(best.min()), float(best.max())
        self.last = Sweep(best, least, greatest, least, greatest, n, 0.0)
        self.swept = np.zeros(n)  # the v of the last sweep
        self._size = max(-least, greatest)

        self.policy_entries = int(table.widths.sum())
        index = table.rows.starts.dtype
        starts = (np.cumsum(table.widths) - table.widths).astype(index)
        self._held = kernels.PolicyRows(
            actions=np.full(n, -1),
            rewards=np.zeros(n),
            staying=np.zeros(n),
            starts=starts,
            middles=starts.copy(),
            ends=starts.copy(),
            columns=np.empty(self.policy_entries, np.uint32),
            probabilities=np.empty(self.policy_entries),
        )
        self._stale = n

    def policy_rows(self) -> kernels.PolicyRows:
        table, work = self._table, self.policy_entries * self._stale // self._n_states
        if self._stale:
            kernels.copy_policy_rows.over_states(
                self._n_states, work, table.rows, table.rewards, self.policy, self._held
            )
        self._stale = 0
        return self._held

    def sweep(self, values: np.ndarray | None = None) -> Sweep:
        """Back up `values`, or else the result of the last sweep."""
        table, last = self._table, self.last
        if values is None:
            values, rise, least, greatest = last.values, last.high, last.least, last.greatest
        else:
            rise = float((values - self.swept).max())
            least, greatest = float(values.min()), float(values.max())
        size = max(-least, greatest)
        if table.can_end:
            rise, greatest = max(rise, 0.0), max(greatest, 0.0)
        margin = 2 * table.rounding * (size + self._size + abs(self._drift))
        self._drift += self._discount * rise + margin
        # Full rows are long enough to be read where they lie.
        if table.rows.columns.size and self._stale > self._n_states // 32:
            self.policy_rows()

        improved = np.empty(self._n_states)
        parts = kernels.sweep.over_states(
            self._n_states,
            table.n_entries if last.changed else self.policy_entries,
            table.rows,
            table.rewards,
            table.available,
            self._held,
            self.policy,
            self._rivals,
            self._bounds,
            self._drift,
            self._discount * greatest + margin,
            margin,
            self._discount,
            values,
            improved,
        )
        lows, highs, leasts, greatests, changes = zip(*parts, strict=True)
        least, greatest, changed = min(leasts), max(greatests), int(sum(changes))
        self.swept, self._size = values, max(size, -least, greatest)
        self._stale = min(self._stale + changed, self._n_states)
        noise = table.rounding * self._size + table.reward_error
        self.last = Sweep(improved, min(lows), max(highs), least, greatest, changed, noise)
        return self.last
