"""ROS 1 bags. `rosbags` reads the structure, and NumPy finds the messages in each chunk."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from rosbags.rosbag1.reader import Header, Reader, RecordType, read_bytes, read_uint32

from robomdp.logs.bags.bag import Bag, MessageBatch, Topic, numbers_at

_INDEX_ENTRY = np.dtype([("seconds", "<u4"), ("nanoseconds", "<u4"), ("offset", "<u4")])
# A message's header has the fields op, conn and time, of 8, 13 and 17 bytes, in any order.
_MESSAGE_HEADER_BYTES = 38
_PLACES_OF_OP = (0, 13, 17, 30)
_MESSAGE_OP = int.from_bytes(b"\x04\x00\x00\x00op=\x02", "little")


class _ReaderWithoutIndex(Reader):
    """`Reader` would keep a Python object for every message, which takes seconds and gigabytes."""

    def read_index_data(self, pos: int, indexes: Any) -> None:
        pass


class Ros1Bag(Bag):
    format_name = "a ROS 1 bag"
    repair = "If its recording was interrupted, run `rosbag reindex` on it."

    def _read_topics(self) -> dict[int, Topic]:
        with _ReaderWithoutIndex(self.path) as reader:
            return {
                item.id: Topic(item.topic, item.msgtype, "ros1", item.msgdef.data.encode())
                for item in reader.connections
            }

    def _read_chunks(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]:
        with _ReaderWithoutIndex(self.path) as reader, self.path.open("rb") as file:
            for info in reader.chunk_infos:
                if info.connection_counts.keys().isdisjoint(topic_ids):
                    continue
                file.seek(info.pos)
                self.require_small_chunk(Header.read(file, RecordType.CHUNK).get_uint32("size"))
                chunk = reader.chunks[info.pos]
                self.require_small_chunk(chunk.datasize)
                file.seek(chunk.datapos)
                data = chunk.decompressor(read_bytes(file, chunk.datasize))
                indexes = {}  # one for each connection follows the chunk
                for _ in info.connection_counts:
                    connection = Header.read(file, RecordType.IDXDATA).get_uint32("conn")
                    entries = read_bytes(file, read_uint32(file))
                    indexes[connection] = np.frombuffer(entries, _INDEX_ENTRY)
                yield _messages(data, indexes)


def _messages(data: bytes, indexes: dict[int, np.ndarray]) -> MessageBatch:
    entries = np.concatenate(list(indexes.values()))
    topic_ids = np.repeat(list(indexes), [len(index) for index in indexes.values()])
    records = entries["offset"].astype(np.int64)
    while not (is_message := _is_message(data, records)).all():
        # An index may point at the connection record that comes before a topic's first message.
        records[~is_message] = _contents(data, records[~is_message])[1]
    starts, ends = _contents(data, records)
    if (ends > len(data)).any():
        raise ValueError("a message runs past the end of its chunk")
    received_ns = entries["seconds"].astype(np.int64) * 10**9 + entries["nanoseconds"]
    return MessageBatch(data, starts, ends, topic_ids, received_ns).take(np.argsort(starts))


def _is_message(data: bytes, records: np.ndarray) -> np.ndarray:
    has_op = [numbers_at(data, "<u8", records + 4 + at) == _MESSAGE_OP for at in _PLACES_OF_OP]
    return np.any(has_op, axis=0) & (numbers_at(data, "<u4", records) == _MESSAGE_HEADER_BYTES)


def _contents(data: bytes, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the data of each record begin and end. Header and data each follow their length."""
    starts = records + 4 + numbers_at(data, "<u4", records) + 4
    return starts, starts + numbers_at(data, "<u4", starts - 4)
