"""The transitions that the checks hold in memory, each linked to the one before it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.indexed import IndexedTransitions
from robomdp.estimation.model import EstimatedModel

MOST_ROWS = 500_000
MOST_NUMBERS = 50_000_000  # rows times columns
LONGEST_STRETCH = 2_000  # a longer episode is sampled in pieces of this many steps
_MOST_BREAKS = 0.25  # with more rows that do not begin where the last one ended, order is chance


@dataclass(frozen=True)
class Steps:
    rows: IndexedTransitions  # by episode in order of appearance, then by step
    n_actions: int
    is_whole: bool  # or else a sample of the source

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def pair(self) -> np.ndarray:
        return self.rows.state.astype(np.int64) * self.n_actions + self.rows.action

    @cached_property
    def outcome(self) -> np.ndarray:
        """The next state, told apart by whether the step terminated."""
        return 2 * self.rows.next_state.astype(np.int64) + self.rows.terminated

    @cached_property
    def follows(self) -> np.ndarray:
        """Whether each row is the step after the row above."""
        rows = self.rows
        is_next = (np.diff(rows.episode) == 0) & (np.diff(rows.step) == 1)
        joins = is_next & (rows.state[1:] == rows.next_state[:-1])
        if joins.sum() < (1 - _MOST_BREAKS) * is_next.sum():
            joins[:] = False
        return np.concatenate([[False], joins])

    def earlier(self, values: np.ndarray, lag: int = 1) -> np.ndarray:
        """What `values` held `lag` steps before, or -1 where the log does not say."""
        for _ in range(lag):
            values = np.where(self.follows, np.roll(values, 1), -1)
        return values

    def taking(self, actions: np.ndarray) -> np.ndarray:
        """Whether each row is counted, and took the one of `actions[state]`."""
        return self.rows.is_counted & (self.rows.action == actions[self.rows.state])

    def targets(self, values: np.ndarray, discount: float) -> np.ndarray:
        """Each step's reward, plus the discounted value of where it led."""
        rows = self.rows
        assert rows.reward is not None
        return rows.reward + discount * np.where(rows.terminated, 0, values[rows.next_state])


def gather(
    batches: Iterable[IndexedTransitions], model: EstimatedModel, random: np.random.Generator
) -> Steps:
    """Keep every row or, past the limits, episodes drawn at random up to those limits."""
    salt = random.integers(1 << 63, dtype=np.uint64)
    kept: list[IndexedTransitions] = []
    bar: np.uint64 | None = None  # only lots below it stay
    for batch in batches:
        batch = replace(batch, next_columns={}, action_columns={})
        # Only a late step can lack a state, and where it led is never used.
        wanted = batch.state >= 0
        if bar is not None:
            wanted &= _lots(batch, salt) < bar
        kept.append(batch[wanted])
        most = max(min(MOST_ROWS, MOST_NUMBERS // len(batch.columns)), 2 * LONGEST_STRETCH)
        if sum(map(len, kept)) > most:
            lots = _lots(rows := IndexedTransitions.join(kept), salt)
            bar = np.partition(lots, most)[most]
            kept = [rows[lots < bar]]
    rows = IndexedTransitions.join(kept)
    return Steps(rows[np.argsort(rows.episode, kind="stable")], model.n_actions, bar is None)


def renumbered(
    batches: Iterable[IndexedTransitions], own: EstimatedModel, other: EstimatedModel
) -> Iterator[IndexedTransitions]:
    """Number states and actions as another model of the same cells does, or else as -1."""
    states = np.append(other.states.find(own.cells), -1)
    actions = CellIndex(other.action_cells).find(own.action_cells)
    for rows in batches:
        yield replace(
            rows,
            state=states[rows.state],
            action=actions[rows.action],
            next_state=states[rows.next_state],
        )


def _lots(rows: IndexedTransitions, salt: np.uint64) -> np.ndarray:
    """One random number for each episode or stretch, whichever batch its rows come in."""
    lots = (rows.episode.astype(np.uint64) << np.uint64(32)) + salt
    lots += (rows.step // LONGEST_STRETCH).astype(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's mixing
        lots = (lots ^ (lots >> np.uint64(30))) * np.uint64(factor)
    return lots


def some_stretches(rows: int, most: int) -> np.ndarray:
    """Mark about `most` of so many rows at most, in stretches that are spread evenly."""
    return np.arange(rows) // LONGEST_STRETCH % math.ceil(rows / most) == 0


def second_half(steps: Steps, random: np.random.Generator) -> tuple[np.ndarray, str]:
    """Split the rows in two, and say by what: "episodes", or "stretches" if those are too few.

    Of every two neighbours one goes each way, so that both halves span the whole log.
    """

    def dealt(unit: np.ndarray) -> np.ndarray:
        return (unit % 2 == 1) ^ (random.random(unit[-1] // 2 + 1) < 0.5)[unit // 2]

    episode = np.unique(steps.rows.episode, return_inverse=True)[1]
    if episode[-1] >= 9 and 0.35 < (half := dealt(episode)).mean() < 0.65:
        return half, "episodes"
    return dealt(np.arange(len(steps)) * min(20, len(steps)) // len(steps)), "stretches"


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value, less the mean of its group."""
    return values - (np.bincount(groups, values) / np.bincount(groups).clip(1))[groups]
