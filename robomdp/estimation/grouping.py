"""The three loops that touch every row, in NumPy. Large jobs switch to their compiled twins.

Both forms give the same numbers, bit for bit.
"""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

SMALL_BATCH = 4096
ROWS_WORTH_COMPILING = 4_000_000  # NumPy spends on this many about what Numba takes to load
_MOST_COMPILED_EDGES = 128  # beyond this, a binary search beats comparing with every edge
_rows_so_far = 0


def _compiled(rows: int) -> ModuleType | None:
    global _rows_so_far
    if rows < SMALL_BATCH:
        return None
    _rows_so_far += rows
    if _rows_so_far < ROWS_WORTH_COMPILING:
        return None
    from robomdp.estimation import kernels

    return kernels


def bin_indices(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the edges at or below each value."""
    if len(edges) <= _MOST_COMPILED_EDGES and (kernels := _compiled(len(values))):
        return kernels.bin_indices(np.ascontiguousarray(values), edges)
    return edges.searchsorted(values, "right").astype(np.uint8 if len(edges) < 256 else np.int32)


def group_rows(
    columns: Sequence[np.ndarray], ordered: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Find the distinct rows of integer columns: where each first occurs, and each row's group.

    If `ordered`, groups ascend by the first column, then by the second, and so on.
    """
    rows = len(columns[0])
    keys, span = np.zeros(rows, np.int64), 1
    if not rows:
        return keys, keys
    kernels = _compiled(rows)
    for column in columns:
        low, high = int(column.min()), int(column.max())
        if low == high:
            continue
        size = high - low + 1
        if size > 1 << 31:
            first, column = _distinct(column.astype(np.int64), kernels, ordered)
            low, size = 0, len(first)
        if span * size >= 1 << 63:  # renumber the keys so far, so that none can overflow
            first, groups = _distinct(keys, kernels, ordered)
            keys, span = groups.astype(np.int64), len(first)
        if kernels:
            kernels.append_digit(keys, np.ascontiguousarray(column), low, size)
        else:
            keys = keys * size + (column.astype(np.int64) - low)
        span *= size
    return _distinct(keys, kernels, ordered)


def _distinct(
    keys: np.ndarray, kernels: ModuleType | None, ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    if not kernels:
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    first, groups = kernels.distinct(keys)
    if not ordered:
        return first, groups
    order = np.argsort(keys[first])
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return first[order], rank[groups]


def moments(groups: np.ndarray, values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each group: its rows, and the sums of (value - centre) and of that squared."""
    if kernels := _compiled(len(groups)):
        return kernels.moments(groups, np.ascontiguousarray(values), centres).T
    offsets = values - centres[groups]
    return np.stack([np.bincount(groups, weights) for weights in (None, offsets, offsets**2)])
