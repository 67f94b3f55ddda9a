"""Decoding JSON and Protobuf messages, one by one. Fields are named as those of ROS messages."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from robomdp.logs.bags.bag import Field, MessageBatch, Topic
from robomdp.logs.bags.ros_decoder import NAME_LISTS, OWN_NAMES
from robomdp.logs.flatten import MAX_ENTRIES


class ObjectDecoder:
    def __init__(self, topic: Topic) -> None:
        self._parse = json.loads if topic.encoding == "json" else _protobuf_parser(topic)

    def decode(self, batch: MessageBatch, is_wanted: Callable[[str], bool]) -> dict[str, Field]:
        cells: dict[str, dict[int, Any]] = {}
        for row, (start, end) in enumerate(zip(batch.starts, batch.ends, strict=True)):
            for name, value in _leaves(self._parse(batch.data[start:end]), "", ()):
                if is_wanted(name):
                    cells.setdefault(name, {})[row] = value
        return {name: _field(by_row) for name, by_row in cells.items()}


def _field(by_row: dict[int, Any]) -> Field:
    rows = np.array(list(by_row))
    values = np.array(list(by_row.values()))
    if values.dtype.kind in "biuf":
        return Field(rows, values)
    texts, codes = np.unique(values.astype(str), return_inverse=True)
    return Field(rows, codes, texts.tolist())


def _leaves(value: Any, path: str, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        lists = [key for key in NAME_LISTS if isinstance(value.get(key), list)]
        names = value[lists[0]] if lists else names
        for key, member in value.items():
            if key in lists:
                continue
            is_named = isinstance(member, list) and 0 < len(member) <= len(names)
            if is_named and not isinstance(member[0], dict | list):
                for name, entry in zip(names, member, strict=False):
                    yield from _leaves(entry, f"{path}/{name}/{key}", ())
            else:
                yield from _leaves(member, f"{path}/{key}", names)
    elif isinstance(value, list):
        for index, entry in enumerate(value if len(value) <= MAX_ENTRIES else ()):
            members = entry if isinstance(entry, dict) else {}
            keys = [key for key in OWN_NAMES if isinstance(members.get(key), str)]
            place = f"/{members.pop(keys[0])}" if keys else f"[{index}]"
            yield from _leaves(entry, path + place, names)
    elif isinstance(value, int | float | str):
        yield path, value


def _protobuf_parser(topic: Topic) -> Callable[[bytes], Any]:
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import Message

    files = descriptor_pb2.FileDescriptorSet.FromString(topic.schema).file
    message_class = message_factory.GetMessages(list(files))[topic.type_name]

    def plain(value: Any) -> Any:
        """Unlike `MessageToDict`, this keeps zeros, and 64-bit integers as numbers."""
        if isinstance(value, Message):
            return {
                field.name: plain(getattr(value, field.name))
                for field in value.DESCRIPTOR.fields
                if not field.has_presence or value.HasField(field.name)
            }
        if isinstance(value, int | float | str | bytes):
            return value
        if hasattr(value, "items"):
            return {str(key): plain(member) for key, member in value.items()}
        return [plain(entry) for entry in value]

    return lambda data: plain(message_class.FromString(data))
