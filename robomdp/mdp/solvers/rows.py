"""Transition probabilities as compressed sparse rows, to and from the forms that users have.

SciPy loads `scipy.sparse` on first use. That is slow, and a small discounted model avoids it.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

# Smaller inputs are copied. Larger ones are used in place, to save time and memory.
COPIED_ENTRIES = 1 << 19
SMALL_STATES = 64


class SparseRows(NamedTuple):
    """Compressed sparse rows, numbered s * A + a. Full rows are stored without `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    probabilities: np.ndarray


def listed_rows(
    pairs: np.ndarray, successors: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
) -> SparseRows:
    """Add up the weights that are listed for each pair and successor, in any order."""
    keys = pairs.astype(np.int64) * shape[1] + successors
    order = np.argsort(keys, kind="stable")  # quick if they are nearly in order
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sums = np.add.reduceat(weights[order].astype(float, copy=False), firsts)
    kept = order[firsts[sums != 0]]
    starts = np.zeros(shape[0] + 1, np.uint32)
    np.cumsum(np.bincount(pairs[kept], minlength=shape[0]), out=starts[1:])
    return SparseRows(starts, successors[kept].astype(np.uint32), sums[sums != 0])


def list_entries(
    rows: SparseRows, available: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inverse of `listed_rows`: the pair, successor and weight of each available entry."""
    pairs = np.repeat(np.arange(available.size), np.diff(rows.starts).astype(np.int64))
    kept = np.flatnonzero(available.ravel()[pairs])
    successors = rows.columns[kept] if rows.columns.size else kept % len(available)
    return pairs[kept], successors.astype(np.int64), rows.probabilities[kept]


def divided(rows: SparseRows, totals: np.ndarray) -> SparseRows:
    """Divide each row by its own total."""
    divisors = np.repeat(totals, np.diff(rows.starts).astype(np.int64))
    quotients = np.divide(rows.probabilities[: len(divisors)], divisors, out=divisors)
    return rows._replace(probabilities=quotients)


def sparse_rows(matrix: Any) -> SparseRows:
    """From a SciPy CSR matrix."""
    small = matrix.data.size <= COPIED_ENTRIES
    if matrix.indptr.dtype != matrix.indices.dtype:
        matrix = scipy.sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    index = np.uint32 if small or matrix.indices.itemsize == 4 else np.uint64
    starts, columns = (
        array.astype(index) if small else np.ascontiguousarray(array).view(index)
        for array in (matrix.indptr, matrix.indices)
    )
    return SparseRows(starts, columns, np.array(matrix.data, float, copy=small or None, order="C"))


def dense_rows(array: np.ndarray) -> SparseRows:
    """From an array whose last axis is the next state."""
    n_states = array.shape[-1]
    if n_states <= SMALL_STATES and array.size <= COPIED_ENTRIES:
        return SparseRows(*_full_pattern(array.size, n_states), array.flatten())
    flat = array.reshape(-1, n_states)
    # About 37 rows show whether it is mostly zeros. An odd stride usually varies the action.
    stride = max(1, len(flat) // 37) | 1
    sample = flat[::stride]
    if array.size <= COPIED_ENTRIES or np.count_nonzero(sample) < sample.size / 8:
        return sparse_rows(scipy.sparse.csr_array(flat))
    index = np.uint32 if array.size < 2**31 else np.uint64
    starts = np.arange(0, array.size + 1, n_states, dtype=index)
    return SparseRows(starts, np.empty(0, index), flat.ravel())


@lru_cache(maxsize=8)
def _full_pattern(size: int, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, size + 1, n_states, dtype=np.uint32)
    return starts, np.arange(size, dtype=np.uint32) % np.uint32(n_states)


def as_matrix(
    rows: SparseRows, n_states: int, kept: np.ndarray | None = None
) -> scipy.sparse.csr_array:
    """Copy rows into SciPy's form, with no stored zeros or duplicates, emptying those not kept."""
    signed = f"i{rows.starts.itemsize}"
    starts = rows.starts.view(signed).copy()
    data = rows.probabilities[: starts[-1]].copy()
    if rows.columns.size or not data.size:
        columns = rows.columns[: len(data)].view(signed).copy()
    else:
        columns = np.arange(len(data), dtype=signed) % n_states
    if kept is not None:
        data[np.repeat(~kept.ravel(), np.diff(starts))] = 0
    matrix = scipy.sparse.csr_array((data, columns, starts), shape=(len(starts) - 1, n_states))
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    return matrix


def entry_rows(matrix: scipy.sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_at(table: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # For no indices at all, SciPy would return a sparse matrix.
    return table[rows, columns] if len(rows) else np.zeros(0)
