"""A group-by: for each distinct row of keys, its count, and the sum and spread of a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.estimation.grouping import group_rows

_MIN_ROWS_TO_MERGE = 1 << 19


@dataclass(frozen=True)
class GroupStatistics:
    """The groups are distinct, and in ascending order."""

    keys: Sequence[np.ndarray]  # integer columns
    count: np.ndarray
    total: np.ndarray
    spread: np.ndarray  # the sum of squared deviations from the mean

    def __len__(self) -> int:
        return len(self.count)

    @classmethod
    def of(cls, keys: Sequence[np.ndarray], values: np.ndarray | None = None) -> Self:
        """Group the rows of `keys`."""
        first_rows, groups = group_rows(keys)
        group_keys = [key.take(first_rows) for key in keys]
        count = np.bincount(groups)
        if values is None:
            return cls(group_keys, count, np.zeros(len(count)), np.zeros(len(count)))
        values = np.asarray(values, np.float64)
        shift = values[first_rows]
        shifted = shift.take(groups)  # changed in place below, since new memory is slow
        np.subtract(values, shifted, out=shifted)
        shifted_sum = np.bincount(groups, shifted)
        shifted_squares = np.bincount(groups, np.square(shifted, out=shifted))
        return cls.from_shifted_sums(group_keys, count, shift, shifted_sum, shifted_squares)

    @classmethod
    def from_shifted_sums(
        cls,
        keys: Sequence[np.ndarray],
        count: np.ndarray,
        shift: np.ndarray,
        shifted_sum: np.ndarray,
        shifted_squares: np.ndarray,
    ) -> Self:
        """From each group's sums of (value - shift) and of its square.

        With one of the group's own values as its shift, a large mean costs the spread no digits.
        """
        spread = np.maximum(shifted_squares - shifted_sum**2 / count, 0)
        return cls(keys, count.astype(np.int64), count * shift + shifted_sum, spread)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Add up the groups that have the same keys. The parts need not be in order."""
        columns = zip(*(part.keys for part in parts), strict=True)
        keys = [_concatenate_nonempty(pieces) for pieces in columns]
        first_rows, groups = group_rows(keys)
        count, total, spread = pooled(
            groups,
            np.concatenate([part.count for part in parts], dtype=np.float64),
            np.concatenate([part.total for part in parts]),
            np.concatenate([part.spread for part in parts]),
        )
        return cls([key.take(first_rows) for key in keys], count.astype(np.int64), total, spread)


def _concatenate_nonempty(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """An empty piece must not widen the type of the result."""
    return np.concatenate([piece for piece in pieces if len(piece)] or pieces)


def pooled(
    groups: np.ndarray, count: np.ndarray, total: np.ndarray, spread: np.ndarray, size: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, total and spread of each group of samples, by the law of total variance."""
    groups = groups.astype(np.intp, copy=False)
    group_count = np.bincount(groups, count, size)
    group_total = np.bincount(groups, total, size)
    terms = (group_total / np.maximum(group_count, 1)).take(groups)  # in place from here on
    terms -= total / count
    np.square(terms, out=terms)
    terms *= count
    terms += spread
    return group_count, group_total, np.bincount(groups, terms, size)


class RunningStatistics:
    """Takes statistics batch by batch, and merges them whenever that could halve their size."""

    def __init__(self) -> None:
        self._parts: list[GroupStatistics] = []

    def add(self, statistics: GroupStatistics) -> None:
        self._parts.append(statistics)
        if sum(map(len, self._parts)) > 2 * len(self._parts[0]) + _MIN_ROWS_TO_MERGE:
            self._parts = [self.merged()]

    def merged(self) -> GroupStatistics:
        return self._parts[0] if len(self._parts) == 1 else GroupStatistics.merge(self._parts)
