"""Compiled twins of the loops in `loops.py`, and the ledger's. They release the GIL."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from robomdp.mdp.solvers.compiled import jit

_BLOCK = 2048  # values that stay in the first-level cache while every edge passes over them
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing


@jit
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


@jit
def append_digit(keys: np.ndarray, column: np.ndarray, low: int, size: int) -> bool:
    """Returns whether every digit lay in its range."""
    largest = np.uint64(0)
    for row in range(len(keys)):
        digit = np.int64(column[row]) - low
        keys[row] = keys[row] * size + digit
        largest = max(largest, np.uint64(digit))
    return bool(largest < np.uint64(size))


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        operands = [address, *map(cgutils.int32_t, (0, 3, 1))]  # to read, soon, as data
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), operands
        )

    return types.void(array, index), emit


@njit(inline="always")
def _home(key: int, mask: np.uint64) -> np.uint64:
    return (np.uint64(key) * _GOLDEN) >> np.uint64(40) & mask


@jit
def enter(
    keys: np.ndarray,
    values: np.ndarray,
    start: int,
    slots: np.ndarray,
    entries: np.ndarray,
    size: int,
) -> tuple[int, int]:
    """Add rows to a ledger until it is full. Returns the next row and the ledger's size."""
    mask, last = np.uint64(len(slots) - 1), np.uint64(len(keys) - 1)
    for row in range(np.uint64(start), np.uint64(len(keys))):
        # Memory is the cost, so ask early for the slot and then the entry of rows to come.
        _prefetch(slots, _home(keys[min(row + np.uint64(32), last)], mask))
        _prefetch(entries, slots[_home(keys[min(row + np.uint64(16), last)], mask)])
        key = keys[row]
        slot = _home(key, mask)
        while slots[slot] and entries[slots[slot]].key != key:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if size + 1 == len(entries):
                return int(np.int64(row)), size
            slots[slot] = size = size + 1
            entry = entries[size]
            entry.key, entry.centre = key, values[row]
            entry.count, entry["sum"], entry.squares = 0, 0.0, 0.0
        entry = entries[slots[slot]]
        offset = values[row] - entry.centre
        entry.count += 1
        entry["sum"] += offset
        entry.squares += offset * offset
    return len(keys), size


@jit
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


@jit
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
