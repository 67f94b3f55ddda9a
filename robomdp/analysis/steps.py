"""The transitions that `check` and `compare` hold in memory, in the order in which they ran."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.indexed import IndexedTransitions
from robomdp.estimation.model import EstimatedModel

MAX_ROWS = 500_000
MAX_NUMBERS = 50_000_000  # rows times columns
SEGMENT_STEPS = 2_000  # a longer episode is sampled in segments of this length
# If a larger share of the rows do not start in the state where the previous row ended, the table
# is taken to be shuffled.
_MAX_BREAK_SHARE = 0.25


@dataclass(frozen=True)
class Steps:
    """Discretized transitions. Every array that a method returns has one entry for each row."""

    rows: IndexedTransitions  # sorted by episode, in order of first appearance, and then by step
    n_actions: int
    is_complete: bool  # False if the rows are only a sample of the source

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def pair(self) -> np.ndarray:
        """The state-action pair, as state * n_actions + action."""
        return self.rows.state.astype(np.int64) * self.n_actions + self.rows.action

    @cached_property
    def outcome(self) -> np.ndarray:
        """The next state and the termination flag, as 2 * next_state + terminated."""
        return 2 * self.rows.next_state.astype(np.int64) + self.rows.terminated

    @cached_property
    def has_previous(self) -> np.ndarray:
        """Whether the row above holds the previous step of the same episode."""
        rows = self.rows
        is_consecutive = (np.diff(rows.episode) == 0) & (np.diff(rows.step) == 1)
        is_linked = is_consecutive & (rows.state[1:] == rows.next_state[:-1])
        if is_linked.sum() < (1 - _MAX_BREAK_SHARE) * is_consecutive.sum():
            is_linked[:] = False
        return np.concatenate([[False], is_linked])

    @cached_property
    def has_next(self) -> np.ndarray:
        """Whether the row below holds the next step of the same episode."""
        return np.roll(self.has_previous, -1)

    def lagged(self, values: np.ndarray, lag: int = 1) -> np.ndarray:
        """The entry of `values` from `lag` steps earlier, or -1 if there is no such step."""
        for _ in range(lag):
            values = np.where(self.has_previous, np.roll(values, 1), -1)
        return values

    def is_on_policy(self, actions: np.ndarray) -> np.ndarray:
        """Whether the model counts the row, and its action is `actions[state]`."""
        return self.rows.is_counted & (self.rows.action == actions[self.rows.state])

    def td_targets(self, values: np.ndarray, discount: float) -> np.ndarray:
        """The temporal-difference target r + γ V(s'), or r alone if the step terminated."""
        rows = self.rows
        assert rows.reward is not None
        return rows.reward + discount * np.where(rows.terminated, 0, values[rows.next_state])


def sample_steps(
    batches: Iterable[IndexedTransitions],
    model: EstimatedModel,
    random: np.random.Generator,
    keep_raw: bool = False,
) -> Steps:
    """Keep all rows or, if they exceed the memory limits, a random sample of episodes.

    Each episode gets a random key, and those with the lowest keys are kept (bottom-k sampling).
    `keep_raw` also keeps the unbinned actions and next states.
    """
    salt = random.integers(1 << 63, dtype=np.uint64)
    kept: list[IndexedTransitions] = []
    key_limit: np.uint64 | None = None
    for batch in batches:
        if not keep_raw:
            batch = replace(batch, next_columns={}, action_columns={})
        # Only a late step can start in a state that the model lacks, and no test needs that step.
        is_kept = batch.state >= 0
        if key_limit is not None:
            is_kept &= _random_keys(batch, salt) < key_limit
        kept.append(batch[is_kept])
        n_columns = len(batch.columns) + len(batch.next_columns)
        max_rows = max(min(MAX_ROWS, MAX_NUMBERS // n_columns), 2 * SEGMENT_STEPS)
        if sum(map(len, kept)) > max_rows:
            rows = IndexedTransitions.join(kept)
            keys = _random_keys(rows, salt)
            key_limit = np.partition(keys, max_rows)[max_rows]
            kept = [rows[keys < key_limit]]
    rows = IndexedTransitions.join(kept)
    order = np.argsort(rows.episode, kind="stable")
    return Steps(rows[order], model.n_actions, is_complete=key_limit is None)


def _random_keys(rows: IndexedTransitions, salt: np.uint64) -> np.ndarray:
    """Hash each row's episode and segment, so that its key does not depend on the batching."""
    keys = (rows.episode.astype(np.uint64) << np.uint64(32)) + salt
    keys += (rows.step // SEGMENT_STEPS).astype(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the multipliers of SplitMix64
        keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(factor)
    return keys


def renumber(
    batches: Iterable[IndexedTransitions], source: EstimatedModel, target: EstimatedModel
) -> Iterator[IndexedTransitions]:
    """Convert state and action indices between two models that have the same discretizer.

    A state or action that `target` lacks becomes -1.
    """
    states = np.append(target.states.find(source.cells), -1)  # so that -1 stays -1
    actions = CellIndex(target.action_cells).find(source.action_cells)
    for rows in batches:
        yield replace(
            rows,
            state=states[rows.state],
            action=actions[rows.action],
            next_state=states[rows.next_state],
        )


def evenly_spaced_segments(n_rows: int, max_rows: int) -> np.ndarray:
    """A mask that selects up to about `max_rows` rows, in segments of consecutive steps."""
    segment = np.arange(n_rows) // SEGMENT_STEPS
    return segment % math.ceil(n_rows / max_rows) == 0


def equal_blocks(n_rows: int, n_blocks: int) -> np.ndarray:
    """Cut the rows into up to `n_blocks` blocks of equal length, and give each row's block."""
    return np.arange(n_rows) * min(n_blocks, n_rows) // n_rows


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value minus the mean of its group."""
    means = np.bincount(groups, values) / np.bincount(groups).clip(1)
    return values - means[groups]
