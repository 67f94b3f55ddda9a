"""Conversions between NumPy and Arrow.

Arrow's own conversions import pandas. That import is slow, stalls the robot's thread, and fails
while the interpreter exits.
"""

import numpy as np
import pyarrow as pa


def to_arrow(column: np.ndarray) -> pa.Array:
    """Turn each axis after the first into a level of fixed-size lists."""
    values = np.packbits(column, bitorder="little") if column.dtype == bool else column.ravel()
    buffers = [None, pa.py_buffer(values)]
    array = pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), column.size, buffers)
    for size in reversed(column.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def to_numpy(array: pa.Array) -> np.ndarray:
    """Undo `to_arrow`."""
    shape = [len(array)]
    while pa.types.is_fixed_size_list(array.type):
        size = array.type.list_size
        shape.append(size)
        array = array.values.slice(array.offset * size, len(array) * size)  # `flatten` is slower
    return from_arrow(array)[0].reshape(shape)


def from_arrow(column: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, and a mask of the nulls or None. Nulls become 0. Without any, it is a view."""
    validity, data = column.buffers()
    rows = slice(column.offset, column.offset + len(column))

    def bits(buffer: pa.Buffer) -> np.ndarray:
        whole_bytes = np.frombuffer(buffer, np.uint8)[rows.start // 8 : rows.stop // 8 + 1]
        unpacked = np.unpackbits(whole_bytes, bitorder="little").view(bool)
        first_bit = rows.start % 8
        return unpacked[first_bit : first_bit + len(column)]

    if not len(column):
        return np.zeros(0, np.int64), None
    if pa.types.is_boolean(column.type):
        array = bits(data)
    else:
        name = str(column.type).replace("halffloat", "f2").replace("float", "f4")
        array = np.frombuffer(data, np.dtype(name), rows.stop)[rows]
    if not column.null_count:
        return array, None
    missing = ~bits(validity)
    return np.where(missing, array.dtype.type(0), array), missing
