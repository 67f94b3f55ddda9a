"""Compiled twins of the loops in `loops.py`. They release the GIL."""

import numpy as np
from numba import njit

_BLOCK = 2048  # values that stay in the first-level cache while every edge passes over them
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing


@njit(cache=True, nogil=True)
def bin_indices(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.empty(len(values), np.uint8)
    below = np.empty(_BLOCK, np.int64)  # as wide as a comparison's result, so that it vectorizes
    for start in range(0, len(values), _BLOCK):
        block, result = values[start : start + _BLOCK], bins[start : start + _BLOCK]
        below[:] = 0
        for edge in edges:
            for row in range(len(block)):
                below[row] += block[row] >= edge
        for row in range(len(block)):
            result[row] = below[row]
    return bins


@njit(cache=True, nogil=True)
def append_digit(keys: np.ndarray, column: np.ndarray, low: int, size: int) -> None:
    for row in range(len(keys)):
        keys[row] = keys[row] * size + (np.int64(column[row]) - low)


@njit(cache=True, nogil=True)
def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the keys in order of appearance, through a hash table that is at most half full."""
    bits = 1
    while 1 << bits < 2 * len(keys):
        bits += 1
    shift, mask = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    table = np.zeros(1 << bits, np.uint32)  # a group's number plus 1, or 0 where empty
    found, first = np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.int64)
    groups = np.empty(len(keys), np.uint32)
    size = 0
    for row in range(len(keys)):
        key = keys[row]
        slot = (np.uint64(key) * _GOLDEN) >> shift
        while table[slot] and found[table[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            first[size] = row
            size += 1
            table[slot], found[size] = size, key
        groups[row] = table[slot] - 1
    return first[:size].copy(), groups.view(np.int32)


@njit(cache=True, nogil=True)
def moments(groups: np.ndarray, values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(centres), 4))  # the centre sits beside the sums, in one cache line
    sums[:, 3] = centres
    for row in range(len(groups)):
        group = np.uint32(groups[row])
        offset = values[row] - sums[group, 3]
        sums[group, 0] += 1
        sums[group, 1] += offset
        sums[group, 2] += offset * offset
    return sums[:, :3]
