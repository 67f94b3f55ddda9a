"""Counting a long stream in one hash table, so that its batches need no merging."""

import math
from collections.abc import Sequence

import numpy as np

from robomdp.estimation.counting import hash_kernels
from robomdp.estimation.counting.group_statistics import GroupStatistics

CAPACITY = 1 << 21  # distinct rows; a full table is flushed
_MAX_KEY_RANGE = 1 << 62
_SUMS = ("shift", "shifted_sum", "shifted_squares")  # see `GroupStatistics.from_shifted_sums`
_ENTRY = np.dtype([(name, float) for name in _SUMS] + [("key", int), ("count", int)])


class HashCounter:
    """Each row is packed into one integer key, by the ranges that the columns have shown so far."""

    def __init__(self) -> None:
        self._slots = np.zeros(2 * CAPACITY, np.uint32)  # indices into `_entries`; 0 if empty
        self._entries = np.empty(CAPACITY + 1, _ENTRY)  # used from index 1 on
        self._size = 0
        self._ranges: list[range] = []
        self._key_buffer = np.empty(0, np.int64)

    def add(
        self, columns: Sequence[np.ndarray], values: np.ndarray | None
    ) -> list[GroupStatistics]:
        """Count these rows. Returns whatever the table cannot keep."""
        n_rows = len(columns[0])
        if len(self._key_buffer) < n_rows:
            self._key_buffer = np.empty(n_rows, np.int64)
        keys = self._key_buffer[:n_rows]
        flushed = []
        if not self._pack(columns, keys):
            flushed += self.flush()
            if not (self._widen_ranges(columns) and self._pack(columns, keys)):
                return [*flushed, GroupStatistics.of(columns, values)]
        values = np.zeros(n_rows) if values is None else np.ascontiguousarray(values, float)
        next_row = 0
        while True:
            next_row, self._size = hash_kernels.insert(
                keys, values, next_row, self._slots, self._entries, self._size
            )
            if next_row == n_rows:
                return flushed
            flushed += self.flush()

    def flush(self) -> list[GroupStatistics]:
        """Empty the table, and return what it held, if anything."""
        if not self._size:
            return []
        entries = self._entries[1 : self._size + 1]
        entries = entries.take(np.argsort(entries["key"]))
        self._size = 0
        self._slots[:] = 0
        keys = entries["key"].copy()
        columns: list[np.ndarray] = []
        for span in reversed(self._ranges):  # several times quicker than `numpy.unravel_index`
            higher = keys // len(span)
            keys -= higher * len(span) - span.start
            columns.insert(0, keys.astype(_narrowest_type(span)))
            keys = higher
        sums = (entries[name] for name in _SUMS)
        return [GroupStatistics.from_shifted_sums(columns, entries["count"], *sums)]

    def _pack(self, columns: Sequence[np.ndarray], keys: np.ndarray) -> bool:
        """Write each row's key into `keys`. Returns False if a value is outside its range."""
        keys[:] = 0
        return bool(self._ranges) and all(
            hash_kernels.append_digit(keys, np.ascontiguousarray(column), span.start, len(span))
            for column, span in zip(columns, self._ranges, strict=True)
        )

    def _widen_ranges(self, columns: Sequence[np.ndarray]) -> bool:
        """Make the ranges cover these columns. Returns False if the keys would then overflow."""
        ranges = [range(int(column.min()), int(column.max()) + 1) for column in columns]
        for index, old in enumerate(self._ranges):
            new = ranges[index]
            ranges[index] = range(min(new.start, old.start), max(new.stop, old.stop))
        key_range = math.prod(span.stop - span.start for span in ranges)
        if key_range >= _MAX_KEY_RANGE:
            return False
        self._ranges = ranges
        return True


def _narrowest_type(span: range) -> type:
    if span.start >= 0 and span.stop <= 1 << 8:
        return np.uint8
    return np.int32 if span.start >= 0 and span.stop <= 1 << 31 else np.int64
