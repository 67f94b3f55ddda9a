"""Decoding a batch of ROS messages field by field, with NumPy, instead of message by message.

`rosbags` parses the type's definition. Fields are named as in PlotJuggler: `/twist/linear/x`,
`/data[0]`, and `/hip/position` for the entry of `position` that `name` calls "hip".
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from robomdp.errors import DataError
from robomdp.logs.bags.bag import Field, MessageBatch, Topic
from robomdp.logs.bags.cursor import Cursor, Location
from robomdp.logs.flatten import MAX_ENTRIES

NAME_LISTS = ("name", "names", "joint_names")  # name the entries of the arrays beside them
OWN_NAMES = ("name", "child_frame_id")  # name a message that is an entry of an array
MAX_BYTE_ENTRIES = 256  # a longer array of bytes is an image or the like, and is passed over

_DTYPES = {
    "bool": "u1",
    "byte": "i1",
    "char": "u1",
    "float32": "f4",
    "float64": "f8",
    **{f"int{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
}
_PLACEHOLDER = "structure_needs_at_least_one_member"  # in some definitions of empty messages
_CDR_HEADER_BYTES = 4
_MAX_PADDING_BYTES = 7
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "

Locations = Iterator[tuple[str, Location]]  # a name may come several times, for different rows


class RosDecoder:
    def __init__(self, topic: Topic) -> None:
        self._is_cdr = topic.encoding == "cdr"
        package, _, name = topic.type_name.replace("::", "/").rpartition("/")
        self._type_name = f"{package}/{name}" if "/" in package else f"{package}/msg/{name}"
        try:
            self._types = _definitions(topic, self._type_name)
        except TypesysError as error:
            raise DataError(f"the definition of {topic.type_name} cannot be parsed") from error

    def decode(self, batch: MessageBatch, is_wanted: Callable[[str], bool]) -> dict[str, Field]:
        parts: dict[str, list[Field]] = {}
        for cursor in self._cursors(batch):
            for name, location in self._message(self._type_name, "", cursor, ()):
                if len(location.rows) and is_wanted(name):
                    parts.setdefault(name, []).append(location.read())
            if (cursor.ends - cursor.positions > _MAX_PADDING_BYTES * self._is_cdr).any():
                raise ValueError("a message is longer than its type says")
        return {name: _merged(fields) for name, fields in parts.items()}

    def _cursors(self, batch: MessageBatch) -> Iterator[Cursor]:
        """One for each byte order that occurs."""
        rows = np.arange(len(batch.starts))
        if not self._is_cdr:
            yield Cursor(batch.data, rows, batch.starts, batch.ends, None, "<")
            return
        origins = batch.starts + _CDR_HEADER_BYTES
        kinds = Location(batch.data, rows, batch.starts, ">u2").read().values
        if (kinds > 1).any():
            raise ValueError("a message is not in plain CDR")
        for kind, byte_order in enumerate("><"):
            if (kinds == kind).any():
                cursor = Cursor(batch.data, rows, origins, batch.ends, origins, byte_order)
                yield cursor.take(kinds == kind)

    def _message(
        self, type_name: str, path: str, cursor: Cursor, names: Sequence[Field]
    ) -> Locations:
        """`names[i]` holds the name of entry `i` of the arrays in this message."""
        fields = [item for item in self._types[type_name][1] if item[0] != _PLACEHOLDER]
        if self._is_cdr and not fields:  # an empty message takes one byte
            cursor.skip(1)
        for field, (kind, detail) in fields:
            if kind in (Nodetype.BASE, Nodetype.NAME):
                yield from self._single((kind, detail), f"{path}/{field}", cursor, names)
            else:
                entry, size = detail
                is_fixed = kind == Nodetype.ARRAY
                counts = np.full(len(cursor.rows), size) if is_fixed else cursor.length()
                if entry[0] == Nodetype.NAME or entry[1][0] == "string":
                    entries = self._entries(entry, f"{path}/{field}", cursor, counts, names)
                    if field in NAME_LISTS and entry[0] == Nodetype.BASE:
                        names = [location.read() for _, location in entries]
                    else:
                        yield from entries
                else:
                    own_names = () if is_fixed else names
                    yield from _numbers(entry[1][0], path, field, cursor, counts, own_names)

    def _single(self, node: Any, path: str, cursor: Cursor, names: Sequence[Field]) -> Locations:
        kind, detail = node
        if kind == Nodetype.NAME:
            yield from self._message(detail, path, cursor, names)
        elif detail[0] == "string":
            yield path, cursor.string()
        else:
            dtype = _dtype(detail[0], cursor)
            positions = cursor.skip(np.dtype(dtype).itemsize)
            yield path, Location(cursor.data, cursor.rows, positions, dtype)

    def _entries(
        self, node: Any, path: str, cursor: Cursor, counts: np.ndarray, names: Sequence[Field]
    ) -> Locations:
        """The entries of an array of strings or messages."""
        if counts.max() > MAX_ENTRIES:
            raise DataError(
                f"its array {path} has {counts.max():,} entries, and the limit is {MAX_ENTRIES:,}"
            )
        for index in range(counts.max()):
            has_entry = counts > index
            inner = cursor.take(has_entry)
            members = list(self._single(node, "", inner, names))
            cursor.catch_up(has_entry, inner)
            keys = [location for name, location in members if name[1:] in OWN_NAMES]
            if keys and keys[0].lengths is not None:
                key = keys[0].read()
                for name, location in members:
                    if location is not keys[0]:
                        yield from _by_name(key, path, name, location)
            else:
                yield from ((f"{path}[{index}]{name}", location) for name, location in members)


def _numbers(
    base: str, path: str, field: str, cursor: Cursor, counts: np.ndarray, names: Sequence[Field]
) -> Locations:
    """The entries of an array of numbers."""
    dtype = _dtype(base, cursor)
    size = np.dtype(dtype).itemsize
    starts = cursor.skip(size, counts)
    if counts.max() > (MAX_BYTE_ENTRIES if size == 1 else MAX_ENTRIES):
        return
    for index in range(counts.max()):
        entry = Location(cursor.data, cursor.rows, starts + index * size, dtype)
        entry = entry.take(counts > index)
        if index < len(names):
            yield from _by_name(names[index], path, f"/{field}", entry)
        else:
            yield f"{path}/{field}[{index}]", entry


def _by_name(key: Field, before: str, after: str, location: Location) -> Locations:
    """Split a field by the name that each message gives it."""
    texts = key.texts or ()
    codes = key.values
    if key.rows is not location.rows:
        at = np.searchsorted(key.rows, location.rows).clip(max=len(key.rows) - 1)
        codes = np.where(key.rows[at] == location.rows, codes[at], -1)
    for code, text in enumerate(texts):
        yield f"{before}/{text.strip('/')}{after}", location.take(codes == code)


def _dtype(base: str, cursor: Cursor) -> str:
    if base not in _DTYPES:
        raise DataError(f"it has a field of the type {base}")
    return cursor.byte_order + _DTYPES[base]


def _merged(parts: Sequence[Field]) -> Field:
    if len(parts) == 1:
        return parts[0]
    values = []
    texts: list[str] = []
    for part in parts:
        values.append(part.values + len(texts))
        texts += part.texts or ()
    rows = np.concatenate([part.rows for part in parts])
    order = np.argsort(rows, kind="stable")
    return Field(rows[order], np.concatenate(values)[order], texts or None)


def _definitions(topic: Topic, type_name: str) -> dict[str, Any]:
    """The fields of the topic's type and of the types within it, by type name."""
    text = topic.schema.decode()
    if not text.strip():  # before Iron, ROS 2 stored no definitions in SQLite
        types = dict(get_typestore(Stores.ROS2_HUMBLE).fielddefs)
        if type_name not in types:
            raise DataError(
                f"the file does not define its type {topic.type_name}. `ros2 bag convert` to "
                "MCAP, on a computer that has the type, adds the definition"
            )
        return types
    types = dict(get_typestore(Stores.EMPTY).fielddefs)  # times and durations
    if not topic.is_idl:
        return types | get_types_from_msg(text, type_name)
    text = re.sub(r"(?m)^\s*#include.*", "", text)  # the included files follow in the text
    first, *others = text.split(_IDL_SEPARATOR)
    for part in [first, *(other.partition("\n")[2] for other in others)]:
        if part.strip():
            types |= get_types_from_idl(part)
    return types
