"""Counts of a part of the data. They are keyed by whole cells, so any parts can be added up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from robomdp.estimation.counting.group_statistics import GroupStatistics, RunningStatistics
from robomdp.estimation.counting.transition_counts import TransitionCounts, distinct_cells
from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer


@dataclass(frozen=True)
class PartialCounts:
    """The lists hold statistics that are still to be added up, and may be empty."""

    transitions: list[GroupStatistics]  # of rewards, by state, action, next state, terminated, late
    starts: list[GroupStatistics]  # by state
    action_values: dict[int, GroupStatistics]  # by action, for each index of a binned column

    @classmethod
    def merge(cls, parts: Iterable[Self]) -> Self | None:
        """Add up a stream of parts, so that each list has one item. None if there is no part."""
        transitions = RunningStatistics()
        starts = RunningStatistics()
        action_values: dict[int, RunningStatistics] = {}
        is_empty = True
        for part in parts:
            is_empty = False
            for statistics in part.transitions:
                transitions.add(statistics)
            for statistics in part.starts:
                starts.add(statistics)
            for index, statistics in part.action_values.items():
                action_values.setdefault(index, RunningStatistics()).add(statistics)
        if is_empty:
            return None
        merged_values = {index: running.merged() for index, running in action_values.items()}
        return cls([transitions.merged()], [starts.merged()], merged_values)

    @classmethod
    def from_counts(cls, counts: TransitionCounts, discretizer: Discretizer) -> Self:
        keys = [
            *counts.cells[counts.state].T,
            *counts.action_cells[counts.action].T,
            *counts.cells[counts.next_state].T,
            counts.terminated,
            counts.late,
        ]
        transitions = GroupStatistics(keys, counts.count, counts.reward_sum, counts.reward_spread)
        began = np.flatnonzero(counts.start_count)
        zeros = np.zeros(len(began))
        starts = GroupStatistics([*counts.cells[began].T], counts.start_count[began], zeros, zeros)
        uses = np.bincount(counts.action, counts.count)
        action_values = {
            index: GroupStatistics(
                [*counts.action_cells.T], uses, counts.action_sum[:, index], np.zeros_like(uses)
            )
            for index in discretizer.actions.binned_indices
        }
        return cls([transitions], [starts], action_values)

    def with_sorted_labels(self, discretizer: Discretizer) -> Self:
        """Renumber the discretizer's texts alphabetically, so that row order has no effect."""
        state = discretizer.state_texts
        action = discretizer.action_texts
        return type(self)(
            [_renumbered(statistics, state + action + state) for statistics in self.transitions],
            [_renumbered(statistics, state) for statistics in self.starts],
            {index: _renumbered(values, action) for index, values in self.action_values.items()},
        )

    def to_counts(self, discretizer: Discretizer) -> TransitionCounts:
        """Replace each cell by its index among all cells. The parts must have been merged."""
        (transitions,) = self.transitions
        (starts,) = self.starts
        *keys, terminated, late = transitions.keys
        width = discretizer.width
        size = len(transitions)
        state_keys = keys[:width]
        action_keys = keys[width:-width]
        next_state_keys = keys[-width:]
        columns = zip(state_keys, next_state_keys, starts.keys, strict=True)
        cells, indices = distinct_cells([np.concatenate(pieces) for pieces in columns], 2 * size)
        state, next_state, start = np.split(indices, [size, 2 * size])
        action_cells, action = distinct_cells(action_keys, size)
        action_sum = np.zeros(action_cells.shape)
        for index, values in self.action_values.items():
            action_sum[:, index] = values.total
        start_count = np.zeros(len(cells), np.int64)
        start_count[start] = starts.count
        return TransitionCounts(
            cells=cells,
            start_count=start_count,
            action_cells=action_cells,
            action_sum=action_sum,
            state=state,
            action=action,
            next_state=next_state,
            terminated=terminated.astype(bool),
            late=late.astype(bool),
            count=transitions.count,
            reward_sum=transitions.total,
            reward_spread=transitions.spread,
        )


def _renumbered(
    statistics: GroupStatistics, texts_by_key: Sequence[Sequence[str] | None]
) -> GroupStatistics:
    keys = list(statistics.keys)
    for index, texts in enumerate(texts_by_key):
        if texts:
            rank = np.argsort(sorted(range(len(texts)), key=texts.__getitem__))
            codes = keys[index].astype(np.int64)
            keys[index] = np.where(codes == ABSENT, ABSENT, rank.take(codes, mode="clip"))
    return GroupStatistics.merge([replace(statistics, keys=keys)])
