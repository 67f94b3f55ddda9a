"""Numbering a model's states and actions: those in its counts, and those of its known rows."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from robomdp.errors import ConfigError, DataError, unknown
from robomdp.estimation.counting.transition_counts import TransitionCounts, distinct_cells
from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes, transition_weights
from robomdp.estimation.discretize.cells import StateLabels
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.validation import KnownRow
from robomdp.logs.header import Meaning

MAX_PAIRS = 100_000_000
_PROBABILITY_TOLERANCE = 1e-6


class Numbering:
    """A model's states and actions, and its counted transitions in terms of them."""

    def __init__(
        self,
        counts: TransitionCounts,
        discretizer: Discretizer,
        meaning: Meaning,
        known: Sequence[KnownRow],
        keeps_unvisited: bool = False,
    ) -> None:
        weight = transition_weights(counts)
        if not weight.any():
            raise DataError(
                f"All {counts.count.sum()} steps were late, so none can be used. Lengthen the "
                "step, or find what slows the loop."
            )
        kept = slice(None) if weight.all() else np.flatnonzero(weight)
        is_used = np.full(len(counts.cells), keeps_unvisited)
        is_used[counts.state[kept]] = True
        is_used[counts.next_state[kept]] = True
        labels = [label for row in known for label in (row.state, row.next_state)]
        cells, indices = _with_cells_of(labels, counts.cells[is_used], discretizer.state_cell)
        state = np.zeros(len(counts.cells), np.int64)
        state[is_used] = indices
        self.states = StateLabels(cells, discretizer)
        self.start_count = np.bincount(indices, counts.start_count[is_used], len(cells))

        self.actions: list[Hashable]
        if meaning.finite_actions:
            self.actions = _finite_action_labels(meaning)
            self.action_cells = np.arange(len(self.actions))[:, None]
            action = counts.action_cells[:, 0].astype(np.int64)
        else:
            labels = [row.action for row in known]
            self.action_cells, action = _with_cells_of(
                labels, counts.action_cells, discretizer.action_cell
            )
            self.actions = [discretizer.action_label(cell) for cell in self.action_cells.tolist()]
        self.n_pairs = len(cells) * len(self.actions)
        if self.n_pairs > MAX_PAIRS:
            raise DataError(
                f"{len(cells)} states and {len(self.actions)} actions make more than "
                f"{MAX_PAIRS} pairs. Use fewer bins."
            )
        self.outcomes = WeightedOutcomes(
            pair=state[counts.state] * len(self.actions) + action[counts.action],
            next_state=state[counts.next_state],
            terminated=counts.terminated,
            weight=weight,
            count=np.where(counts.late, 0, counts.count),
            reward=counts.reward_sum / counts.count,
            variance=counts.reward_spread / counts.count,
        )
        self.outcomes = self.outcomes.where(kept)

    def known_outcomes(
        self, known: Sequence[KnownRow], logged_reward: np.ndarray
    ) -> WeightedOutcomes:
        """A row that names no reward gets `logged_reward[pair]`, which is NaN if never tried."""
        for row in known:
            if row.action not in self.actions:
                raise ConfigError(unknown("action in a known row", row.action, self.actions))
        states = np.array([self.states.index(row.state) for row in known])
        pair = states * len(self.actions) + [self.actions.index(row.action) for row in known]
        probability = np.array([row.probability for row in known])
        rewards = np.array([row.reward for row in known], np.float64)
        rewards = np.where(np.isnan(rewards), logged_reward[pair], rewards)
        totals = np.bincount(pair, probability)[pair]
        for row, total, reward in zip(known, totals, rewards, strict=True):
            subject = f"The known rows of state {row.state!r} and action {row.action!r}"
            if abs(total - 1) > _PROBABILITY_TOLERANCE:
                raise ConfigError(f"{subject} add up to {total:g}. List every outcome, to reach 1.")
            if np.isnan(reward):
                raise ConfigError(f"{subject} name no reward, and the data has none. Add it.")
        return WeightedOutcomes(
            pair=pair,
            next_state=np.array([self.states.index(row.next_state) for row in known]),
            terminated=np.array([row.terminated for row in known]),
            weight=probability,
            count=np.zeros(len(known), np.int64),
            reward=rewards,
            variance=np.zeros(len(known)),
        )


def _finite_action_labels(meaning: Meaning) -> list[Hashable]:
    """The actions' names, as integers if all of them are numbers."""
    names = meaning.action_names
    is_numbered = all(name.removeprefix("-").isdecimal() for name in names)
    return [int(name) if is_numbered else name for name in names]


def _with_cells_of(
    labels: Sequence[Any], cells: np.ndarray, cell_of: Callable[[Any], list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Add the cells of some labels to `cells`. Also returns the new index of each old cell."""
    if not labels:
        return cells, np.arange(len(cells))
    try:
        all_cells = np.vstack([cells, np.array([cell_of(label) for label in labels], np.int64)])
    except ValueError as error:
        raise ConfigError(
            f"A known row has a label that is not of this model's form ({error}). Write states "
            "and actions as `model.states` and `model.actions` show them."
        ) from None
    distinct, indices = distinct_cells([*all_cells.T], len(all_cells))
    return distinct, indices[: len(cells)].astype(np.int64)
