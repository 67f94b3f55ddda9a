"""From a tally to weighted outcomes: late steps, rows known in advance, and the prior."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from robomdp.errors import ConfigError, DataError, unknown
from robomdp.estimation.counting.group_statistics import pooled
from robomdp.estimation.counting.transition_counts import TransitionCounts, distinct_cells
from robomdp.estimation.discretize.cells import StateLabels
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.recipe import KnownRow
from robomdp.logs.header import Meaning

MOST_PAIRS = 100_000_000
MOST_PRIOR_ENTRIES = 20_000_000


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

    def where(self, mask: np.ndarray) -> Self:
        return type(self)(*(getattr(self, item.name)[mask] for item in fields(self)))

    def plus(self, other: Self) -> Self:
        names = [item.name for item in fields(self)]
        return type(self)(*(np.append(getattr(self, n), getattr(other, n)) for n in names))

    def reward_moments(self, pairs: int) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mean reward and its variance, or zeros."""
        weight, total, spread = pooled(
            self.pair, self.weight, self.weight * self.reward, self.weight * self.variance, pairs
        )
        weight[weight == 0] = 1
        return total / weight, spread / weight


class Numbering:
    """A model's states and actions, and its tally's rows in terms of them."""

    def __init__(
        self,
        tally: TransitionCounts,
        discretizer: Discretizer,
        meaning: Meaning,
        known: Sequence[KnownRow],
    ) -> None:
        weight = _weights(tally)
        kept = np.flatnonzero(weight)
        is_used = np.zeros(len(tally.cells), bool)
        is_used[tally.state[kept]] = is_used[tally.next_state[kept]] = True
        if not is_used.any():
            raise DataError(
                f"All {tally.count.sum()} steps were late, so none can be used. Lengthen the "
                "step, or find what slows the loop."
            )
        labels = [label for row in known for label in (row.state, row.next_state)]
        cells, places = _extended(tally.cells[is_used], labels, discretizer.state_cell)
        state = np.zeros(len(tally.cells), np.int64)
        state[is_used] = places
        self.states = StateLabels(cells, discretizer)
        self.start_count = np.bincount(places, tally.start_count[is_used], len(cells))

        self.actions: list[Hashable]
        if meaning.finite_actions:
            self.actions = action_labels(meaning)
            self.action_cells = np.arange(len(self.actions))[:, None]
            action = tally.action_cells[:, 0].astype(np.int64)
        else:
            labels = [row.action for row in known]
            self.action_cells, action = _extended(
                tally.action_cells, labels, discretizer.action_cell
            )
            self.actions = [discretizer.action_label(cell) for cell in self.action_cells.tolist()]
        self.pairs = len(cells) * len(self.actions)
        if self.pairs > MOST_PAIRS:
            raise DataError(
                f"{len(cells)} states and {len(self.actions)} actions make more than "
                f"{MOST_PAIRS} pairs. Use fewer bins."
            )
        self.entries = WeightedOutcomes(
            pair=state[tally.state] * len(self.actions) + action[tally.action],
            next_state=state[tally.next_state],
            terminated=tally.terminated,
            weight=weight,
            count=np.where(tally.late, 0, tally.count),
            reward=tally.reward_sum / tally.count,
            variance=tally.reward_spread / tally.count,
        )
        if len(kept) < len(weight):
            self.entries = self.entries.where(kept)

    def known_entries(
        self, known: Sequence[KnownRow], logged_reward: np.ndarray
    ) -> WeightedOutcomes:
        """`logged_reward[pair]` stands in where a row names no reward; it is NaN if untried."""
        for row in known:
            if row.action not in self.actions:
                raise ConfigError(unknown("action in a known row", row.action, self.actions))
        states = np.array([self.states.index(row.state) for row in known])
        pair = states * len(self.actions) + [self.actions.index(row.action) for row in known]
        probability = np.array([row.probability for row in known])
        reward = np.array([row.reward for row in known], np.float64)
        reward = np.where(np.isnan(reward), logged_reward[pair], reward)
        for row, total, paid in zip(
            known, np.bincount(pair, probability)[pair], reward, strict=True
        ):
            subject = f"The known rows of state {row.state!r} and action {row.action!r}"
            if abs(total - 1) > 1e-6:
                raise ConfigError(f"{subject} add up to {total:g}. List every outcome, to reach 1.")
            if np.isnan(paid):
                raise ConfigError(f"{subject} name no reward, and the data has none. Add it.")
        return WeightedOutcomes(
            pair=pair,
            next_state=np.array([self.states.index(row.next_state) for row in known]),
            terminated=np.array([row.terminated for row in known]),
            weight=probability,
            count=np.zeros(len(known), np.int64),
            reward=reward,
            variance=np.zeros(len(known)),
        )


def action_labels(meaning: Meaning) -> list[Hashable]:
    """A finite action's label is its name, or its number where the names are only numbers."""
    names = meaning.action_names
    is_numbered = all(name.removeprefix("-").isdecimal() for name in names)
    return [int(name) if is_numbered else name for name in names]


def _extended(
    cells: np.ndarray, labels: Sequence[Any], cell_of: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Add the cells of some labels, and say where the old cells are now."""
    if not labels:
        return cells, np.arange(len(cells))
    try:
        every = np.vstack([cells, np.array([cell_of(label) for label in labels], np.int64)])
    except ValueError as error:
        raise ConfigError(
            f"A known row has a label that is not of this model's form ({error}). Write states "
            "and actions as `model.states` and `model.actions` show them."
        ) from None
    distinct, places = distinct_cells([*every.T], len(every))
    return distinct, places[: len(cells)].astype(np.int64)


def _weights(tally: TransitionCounts) -> np.ndarray:
    """Leave late steps out without moving the chance of termination.

    Where a late step led says little, but whether it terminated is a fact, and falls tend to make
    steps late. So in a pair that has terminated, the punctual steps that went on are scaled up to
    stand for the late ones too. If there are none, the late ones stand for themselves.
    """
    count = tally.count.astype(np.float64)
    if not tally.late.any():
        return count
    key = tally.state.astype(np.int64) * len(tally.action_cells) + tally.action
    pair = np.unique(key, return_inverse=True)[1]
    is_punctual = ~tally.late & ~tally.terminated
    ended, late, punctual = (
        np.bincount(pair, count * mask)[pair]
        for mask in (tally.terminated, tally.late, is_punctual)
    )
    scale = np.where(is_punctual & (ended > 0), 1 + late / np.maximum(punctual, 1), 1.0)
    return count * np.where(tally.late, (ended > 0) & (punctual == 0), scale)


def prior_entries(
    pseudo_count: float, pairs: np.ndarray, is_terminal: np.ndarray, reward: np.ndarray
) -> WeightedOutcomes:
    """Give every state `pseudo_count` as a successor of each of `pairs`."""
    states = len(is_terminal)
    if (size := len(pairs) * states) > MOST_PRIOR_ENTRIES:
        raise ConfigError(
            f"A prior fills every row: {len(pairs)} pairs by {states} states is more than "
            f"{MOST_PRIOR_ENTRIES} entries. Use fewer bins, or no prior."
        )
    pair = np.repeat(pairs, states)
    return WeightedOutcomes(
        pair=pair,
        next_state=np.tile(np.arange(states), len(pairs)),
        terminated=np.tile(is_terminal, len(pairs)),
        weight=np.full(size, pseudo_count),
        count=np.zeros(size, np.int64),
        reward=reward[pair],
        variance=np.zeros(size),
    )
