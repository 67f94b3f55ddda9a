"""A model's outcomes with their weights, from which P̂ and R̂ follow."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from robomdp.errors import ConfigError
from robomdp.estimation.counting.group_statistics import pooled
from robomdp.estimation.counting.transition_counts import TransitionCounts

MAX_PRIOR_ENTRIES = 20_000_000


@dataclass(frozen=True)
class WeightedOutcomes:
    """Outcomes of state-action pairs. Each one's probability is its share of its pair's weight."""

    pair: np.ndarray  # state * n_actions + action
    next_state: np.ndarray
    terminated: np.ndarray
    weight: np.ndarray
    count: np.ndarray
    reward: np.ndarray  # the mean
    variance: np.ndarray  # about that mean, dividing by the count

    def where(self, mask: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[mask] for field in fields(self)))

    def plus(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.append(getattr(self, name), getattr(other, name)) for name in names))

    def reward_moments(self, n_pairs: int) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mean reward and its variance. Both are 0 for a pair with no outcome."""
        weight, total, spread = pooled(
            self.pair, self.weight, self.weight * self.reward, self.weight * self.variance, n_pairs
        )
        weight[weight == 0] = 1
        return total / weight, spread / weight


def transition_weights(counts: TransitionCounts) -> np.ndarray:
    """The counts, with late steps left out in a way that keeps the probability of termination.

    Where a late step led says little, but whether it terminated is a fact, and falls tend to make
    steps late. So in a pair that has terminated, the on-time steps that did not terminate are
    scaled up to stand for the late ones too. If there are none, the late ones are kept.
    """
    count = counts.count.astype(np.float64)
    if not counts.late.any():
        return count
    key = counts.state.astype(np.int64) * len(counts.action_cells) + counts.action
    _, pair = np.unique(key, return_inverse=True)

    def total_in_pair(mask: np.ndarray) -> np.ndarray:
        return np.bincount(pair, count * mask)[pair]

    is_on_time = ~counts.late & ~counts.terminated
    has_terminated = total_in_pair(counts.terminated) > 0
    n_on_time = total_in_pair(is_on_time)
    n_late = total_in_pair(counts.late)
    scale = np.where(is_on_time & has_terminated, 1 + n_late / np.maximum(n_on_time, 1), 1.0)
    return count * np.where(counts.late, has_terminated & (n_on_time == 0), scale)


def prior_outcomes(
    pseudo_count: float, pairs: np.ndarray, is_terminal: np.ndarray, reward: np.ndarray
) -> WeightedOutcomes:
    """Give every state `pseudo_count` as a successor of each of `pairs`, at `reward[pair]`."""
    n_states = len(is_terminal)
    size = len(pairs) * n_states
    if size > MAX_PRIOR_ENTRIES:
        raise ConfigError(
            f"A prior fills every row: {len(pairs)} pairs by {n_states} states is more than "
            f"{MAX_PRIOR_ENTRIES} entries. Use fewer bins, or no prior."
        )
    pair = np.repeat(pairs, n_states)
    return WeightedOutcomes(
        pair=pair,
        next_state=np.tile(np.arange(n_states), len(pairs)),
        terminated=np.tile(is_terminal, len(pairs)),
        weight=np.full(size, pseudo_count),
        count=np.zeros(size, np.int64),
        reward=reward[pair],
        variance=np.zeros(size),
    )
