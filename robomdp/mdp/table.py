"""A model as the solvers see it: bare arrays, with no labels."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from robomdp.mdp.kernels import Rows, back_up_all

EPSILON = float(np.finfo(float).eps)
# Smaller inputs are copied. Larger ones are used where they lie, to save time and memory.
COPIED_ENTRIES = 1 << 19
SMALL_STATES = 64


@dataclass
class Table:
    rows: Rows  # the mass that does not terminate
    rewards: np.ndarray  # [s, a]
    available: np.ndarray  # [s, a]; other rows and rewards may hold anything
    widths: np.ndarray  # [s], at least the length of the state's longest row; 0 with no action
    resting: np.ndarray  # [s], the value of a state that has no action, and 0 elsewhere
    ending: np.ndarray | None  # [s * A + a], the chance of terminating
    leaks: bool  # whether episodes can end at all
    rounding: float  # the error of one backup, relative to the largest value
    reward_error: float = 0.0  # of rewards that were computed

    @property
    def n_entries(self) -> int:
        return self.rows.probabilities.size

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return as_matrix(self.rows, len(self.available), self.available)

    def action_values(self, values: np.ndarray, discount: float) -> np.ndarray:
        q = np.empty(self.available.shape)
        back_up_all.over_states(
            len(q), self.n_entries, self.rows, self.rewards, self.available, discount, values, q
        )
        return q


def sparse_rows(matrix: Any) -> Rows:
    small = matrix.data.size <= COPIED_ENTRIES
    if matrix.indptr.dtype != matrix.indices.dtype:
        matrix = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    index = np.uint32 if small or matrix.indices.itemsize == 4 else np.uint64
    starts, columns = (
        array.astype(index) if small else np.ascontiguousarray(array).view(index)
        for array in (matrix.indptr, matrix.indices)
    )
    return Rows(starts, columns, np.array(matrix.data, float, copy=small or None, order="C"))


def dense_rows(array: np.ndarray) -> Rows:
    n_states = array.shape[-1]
    if n_states <= SMALL_STATES and array.size <= COPIED_ENTRIES:
        return Rows(*_full_pattern(array.size, n_states), array.flatten())
    flat = array.reshape(-1, n_states)
    sample = flat[:: max(1, len(flat) // 37) | 1]
    if array.size <= COPIED_ENTRIES or np.count_nonzero(sample) < sample.size / 8:
        return sparse_rows(sparse.csr_array(flat))
    index = np.uint32 if array.size < 2**31 else np.uint64
    starts = np.arange(0, array.size + 1, n_states, dtype=index)
    return Rows(starts, np.empty(0, index), flat.ravel())


@lru_cache(maxsize=8)
def _full_pattern(size: int, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, size + 1, n_states, dtype=np.uint32)
    return starts, np.arange(size, dtype=np.uint32) % np.uint32(n_states)


def as_matrix(rows: Rows, n_states: int, kept: np.ndarray | None = None) -> sparse.csr_array:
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
    matrix = sparse.csr_array((data, columns, starts), shape=(len(starts) - 1, n_states))
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    return matrix


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_at(table: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # SciPy answers an empty request with a sparse matrix.
    return table[rows, columns] if len(rows) else np.zeros(0)
