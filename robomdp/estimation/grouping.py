"""Finding the distinct rows of integer columns, as `numpy.unique(axis=0)` does, but faster."""

from collections.abc import Sequence

import numpy as np

_MAX_COLUMN_RANGE = 1 << 31  # a column with a wider range is replaced by its ranks
_MAX_KEY_RANGE = 1 << 63
_BLOCK_ROWS = 1 << 15
_MAX_TABLE_SLOTS_PER_ROW = 4  # beyond this, sorting is faster than a table of all possible keys


def group_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows in ascending order: by the first column, then the second, and so on.

    Returns:
        The row at which each group first occurs, and each row's group.
    """
    # Each row becomes one integer key, with a digit for each column.
    keys = np.zeros(len(columns[0]), np.uint8)
    key_range = 1
    if not len(keys):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    for column in columns:
        low = int(column.min())
        base = int(column.max()) - low + 1
        if base == 1:
            continue
        if base > _MAX_COLUMN_RANGE:
            distinct, column = np.unique(column, return_inverse=True)
            low = 0
            base = len(distinct)
        if key_range * base >= _MAX_KEY_RANGE:  # renumber the keys so far, or they would overflow
            first_rows, keys = _group_keys(keys, key_range)
            key_range = len(first_rows)
            if key_range == len(keys):  # all rows differ already
                return first_rows, keys
        key_range *= base
        # Narrow keys are quicker. A sum may wrap around, and subtracting `low` undoes that.
        keys = keys.astype(np.min_scalar_type(key_range), copy=False)
        keys *= base
        np.add(keys, column, out=keys, dtype=keys.dtype, casting="unsafe")
        if low:
            keys -= np.array(low).astype(keys.dtype)
    return _group_keys(keys, key_range)


def _group_keys(keys: np.ndarray, key_range: int) -> tuple[np.ndarray, np.ndarray]:
    if key_range <= _MAX_TABLE_SLOTS_PER_ROW * len(keys):
        return _group_by_table(keys.astype(np.intp), key_range)
    if key_range << len(keys).bit_length() <= _MAX_KEY_RANGE:
        return _group_by_sorting(keys.astype(np.int64))
    # Asking `unique` for the first rows would make it use a stable sort, which is far slower.
    distinct, groups = np.unique(keys, return_inverse=True)
    return _first_rows(groups, len(distinct)), groups


def _group_by_table(keys: np.ndarray, key_range: int) -> tuple[np.ndarray, np.ndarray]:
    first_row = _first_rows(keys, key_range)
    used_keys = np.flatnonzero(first_row < len(keys))
    if len(used_keys) == key_range:
        return first_row, keys
    group_of_key = np.empty(key_range, np.intp)
    group_of_key[used_keys] = np.arange(len(used_keys))
    return first_row[used_keys], group_of_key.take(keys)


def _first_rows(keys: np.ndarray, key_range: int) -> np.ndarray:
    """Where each key first occurs, or the number of rows if it never does."""
    n_rows = len(keys)
    first_row = np.full(key_range, n_rows)
    size = max(_BLOCK_ROWS, 4 * key_range)
    for start in range(0, n_rows, size):
        block = keys[start : start + size]
        np.minimum.at(first_row, block, np.arange(start, start + len(block)))
        if first_row.max() < n_rows:
            break
    return first_row


def _group_by_sorting(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the keys in place, with the row number in their low bits: `argsort` is far slower."""
    n_rows = len(keys)
    row_bits = n_rows.bit_length()
    keys <<= row_bits
    rows = np.arange(n_rows)
    keys |= rows
    keys.sort()
    np.bitwise_and(keys, (1 << row_bits) - 1, out=rows)
    keys >>= row_bits
    starts_group = np.ones(n_rows, bool)
    np.not_equal(keys[1:], keys[:-1], out=starts_group[1:])
    starts = np.flatnonzero(starts_group)
    groups = keys  # reuses their memory, since new memory costs as much as the sort
    groups[rows] = np.repeat(np.arange(len(starts)), np.diff(starts, append=n_rows))
    return rows[starts], groups
