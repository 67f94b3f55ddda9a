"""Counting distinct rows, with the sum and spread of a value over each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.estimation.grouping import group_rows, moments

_FEWEST_ROWS_TO_MERGE = 1 << 19


@dataclass(frozen=True)
class GroupStatistics:
    keys: Sequence[np.ndarray]  # integer columns
    count: np.ndarray
    total: np.ndarray
    spread: np.ndarray  # the sum of squared deviations from the mean

    def __len__(self) -> int:
        return len(self.count)

    @classmethod
    def of(cls, keys: Sequence[np.ndarray], values: np.ndarray | None = None) -> Self:
        """Count the distinct rows of `keys`, which come out in no particular order."""
        first, groups = group_rows(keys, ordered=False)
        values = np.zeros(len(groups)) if values is None else np.asarray(values, np.float64)
        centres = values[first]  # squares taken about a member lose no digits to a large mean
        count, offsets, squares = moments(groups, values, centres)
        return cls.about_centres([key[first] for key in keys], count, centres, offsets, squares)

    @classmethod
    def about_centres(
        cls,
        keys: Sequence[np.ndarray],
        count: np.ndarray,
        centres: np.ndarray,
        offsets: np.ndarray,
        squares: np.ndarray,
    ) -> Self:
        """From each group's sums of (value - centre) and of that squared."""
        spread = np.maximum(squares - offsets**2 / count, 0)
        return cls(keys, count.astype(np.int64), count * centres + offsets, spread)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Add counts up. The rows come out in ascending order."""
        keys = [_joined(columns) for columns in zip(*(part.keys for part in parts), strict=True)]
        count = np.concatenate([part.count for part in parts])
        total = np.concatenate([part.total for part in parts])
        spread = np.concatenate([part.spread for part in parts])
        first, groups = group_rows(keys)
        sums = pooled(groups, count, total, spread)
        return cls([key[first] for key in keys], sums[0].astype(np.int64), sums[1], sums[2])


def _joined(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([column for column in columns if len(column)] or columns)


def pooled(
    groups: np.ndarray, count: np.ndarray, total: np.ndarray, spread: np.ndarray, size: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, total and spread of each group of samples, by the law of total variance."""
    groups = groups.astype(np.intp, copy=False)
    group_count, group_total = np.bincount(groups, count, size), np.bincount(groups, total, size)
    between = total / count - (group_total / np.maximum(group_count, 1))[groups]
    return group_count, group_total, np.bincount(groups, spread + count * between**2, size)


class RunningCounts:
    """Takes counts batch by batch, and merges them whenever that could halve their size."""

    def __init__(self) -> None:
        self._parts: list[GroupStatistics] = []

    def add(self, counts: GroupStatistics) -> None:
        self._parts.append(counts)
        if sum(map(len, self._parts)) > 2 * len(self._parts[0]) + _FEWEST_ROWS_TO_MERGE:
            self._parts = [self.merged()]

    def merged(self) -> GroupStatistics:
        return GroupStatistics.merge(self._parts)
