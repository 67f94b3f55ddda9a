"""The compiled loops of `HashCounter`. They release the GIL."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from robomdp.mdp.solvers.compiled import jit

_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HASH_SHIFT = np.uint64(40)  # keeps the product's 24 highest bits, which are the best mixed
# Waiting for memory is the main cost, so ask for it this many rows before it is needed.
_SLOT_LOOKAHEAD = np.uint64(32)
_ENTRY_LOOKAHEAD = np.uint64(16)


@jit
def append_digit(keys: np.ndarray, column: np.ndarray, low: int, base: int) -> bool:
    """Append `column - low` to each key. Returns whether every such digit is in range(base)."""
    largest = np.uint64(0)
    for row in range(len(keys)):
        digit = np.int64(column[row]) - low
        keys[row] = keys[row] * base + digit
        largest = max(largest, np.uint64(digit))
    return bool(largest < np.uint64(base))


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Have the processor start loading `array[index]` into its cache."""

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
def _hash(key: int, mask: np.uint64) -> np.uint64:
    return (np.uint64(key) * _FIBONACCI_MULTIPLIER) >> _HASH_SHIFT & mask


@jit
def insert(
    keys: np.ndarray,
    values: np.ndarray,
    start: int,
    slots: np.ndarray,
    entries: np.ndarray,
    size: int,
) -> tuple[int, int]:
    """Add the rows from `start` on to a hash table with linear probing, until it is full.

    Returns:
        The first row that was not added, and the number of entries in the table.
    """
    mask = np.uint64(len(slots) - 1)
    last_row = np.uint64(len(keys) - 1)
    for row in range(np.uint64(start), np.uint64(len(keys))):
        _prefetch(slots, _hash(keys[min(row + _SLOT_LOOKAHEAD, last_row)], mask))
        _prefetch(entries, slots[_hash(keys[min(row + _ENTRY_LOOKAHEAD, last_row)], mask)])
        key = keys[row]
        slot = _hash(key, mask)
        while slots[slot] and entries[slots[slot]].key != key:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if size + 1 == len(entries):
                return int(np.int64(row)), size
            size += 1
            slots[slot] = size
            entry = entries[size]
            entry.key = key
            entry.shift = values[row]
            entry.count = 0
            entry.shifted_sum = 0.0
            entry.shifted_squares = 0.0
        entry = entries[slots[slot]]
        shifted = values[row] - entry.shift
        entry.count += 1
        entry.shifted_sum += shifted
        entry.shifted_squares += shifted * shifted
    return len(keys), size
