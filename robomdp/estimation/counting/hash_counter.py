"""Counting a long stream in one hash table, so that batches need no merging."""

import math
from collections.abc import Sequence

import numpy as np

from robomdp.estimation import kernels
from robomdp.estimation.counting.group_statistics import GroupStatistics

CAPACITY = 1 << 20  # distinct rows. A full ledger is emptied into `GroupStatistics`
_ENTRY = np.dtype(
    [(name, float) for name in ("centre", "sum", "squares")] + [("key", int), ("count", int)]
)


class HashCounter:
    """Rows are packed into one integer, by the ranges that their columns have shown so far."""

    def __init__(self) -> None:
        self._slots = np.zeros(2 * CAPACITY, np.uint32)
        self._entries = np.empty(CAPACITY + 1, _ENTRY)  # from 1, since 0 marks an empty slot
        self._size = 0
        self._ranges: list[range] = []
        self._keys = np.empty(0, np.int64)

    def add(
        self, columns: Sequence[np.ndarray], values: np.ndarray | None
    ) -> list[GroupStatistics]:
        """Count these rows. Returns whatever the ledger cannot keep."""
        rows, spilled = len(columns[0]), []
        if len(self._keys) < rows:
            self._keys = np.empty(rows, np.int64)
        keys = self._keys[:rows]
        if not self._pack(columns, keys):
            spilled += self.emptied()
            if not (self._widen(columns) and self._pack(columns, keys)):
                return [*spilled, GroupStatistics.of(columns, values)]
        values = np.zeros(rows) if values is None else np.ascontiguousarray(values, float)
        done = 0
        while True:
            done, self._size = kernels.enter(
                keys, values, done, self._slots, self._entries, self._size
            )
            if done == rows:
                return spilled
            spilled += self.emptied()

    def emptied(self) -> list[GroupStatistics]:
        entries, self._size = self._entries[1 : self._size + 1], 0
        if not len(entries):
            return []
        self._slots[:] = 0
        digits = np.unravel_index(entries["key"], [len(span) for span in self._ranges])
        keys = [
            (digit + span.start).astype(
                np.uint8 if span.start >= 0 and span.stop <= 256 else np.int64
            )
            for digit, span in zip(digits, self._ranges, strict=True)
        ]
        fields = (entries[name] for name in ("count", "centre", "sum", "squares"))
        return [GroupStatistics.about_centres(keys, *fields)]

    def _pack(self, columns: Sequence[np.ndarray], keys: np.ndarray) -> bool:
        keys[:] = 0
        return bool(self._ranges) and all(
            kernels.append_digit(keys, np.ascontiguousarray(column), span.start, len(span))
            for column, span in zip(columns, self._ranges, strict=True)
        )

    def _widen(self, columns: Sequence[np.ndarray]) -> bool:
        """Take in these columns' ranges, unless the keys would then overflow."""
        ends = [(int(column.min()), int(column.max()) + 1) for column in columns]
        for place, span in enumerate(self._ranges):
            ends[place] = min(ends[place][0], span.start), max(ends[place][1], span.stop)
        if fits := len(ends) < 64 and math.prod(high - low for low, high in ends) < 1 << 62:
            self._ranges = [range(*pair) for pair in ends]
        return fits
