"""MCAP files. The `mcap` library parses the records, except for the messages, which are many."""

import io
import struct
from collections.abc import Collection, Iterator
from typing import BinaryIO

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import StreamReader, get_chunk_data_stream

from robomdp.logs.bags.bag import BATCH_BYTES, Bag, MessageBatch, Topic, numbers_at

_MAGIC = b"\x89MCAP0\r\n"
_PREFIX = struct.Struct("<BQ")  # of every record: its opcode and its length
# Where the parts of a message's record begin.
_CHANNEL_ID_AT = 9
_LOG_TIME_AT = 15
_DATA_AT = 31


class McapFile(Bag):
    format_name = "MCAP"
    repair = "If its recording was interrupted, run `mcap recover` on it."

    def _read_topics(self) -> dict[int, Topic]:
        with self.path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise self.damaged("it does not begin as MCAP does")
            file.seek(-len(_MAGIC), io.SEEK_END)
            if file.read() != _MAGIC:
                raise self.damaged("its end is missing")
            file.seek(0)
            summary = SeekingReader(file).get_summary()
            schemas = summary.schemas if summary else {}
            channels = summary.channels if summary else {}
            if not channels or any(
                item.schema_id not in {0, *schemas} for item in channels.values()
            ):
                file.seek(0)  # the summary is optional, and so is each of its parts
                for record in StreamReader(file).records:
                    if isinstance(record, Schema):
                        schemas[record.id] = record
                    elif isinstance(record, Channel):
                        channels[record.id] = record
        self._channels_by_chunk = {
            index.chunk_start_offset: set(index.message_index_offsets)
            for index in (summary.chunk_indexes if summary else ())
        }
        return {
            number: _topic(item, schemas.get(item.schema_id)) for number, item in channels.items()
        }

    def _read_chunks(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]:
        with self.path.open("rb") as file:
            loose = bytearray()  # the records of messages that are in no chunk
            for position, opcode, length in self._records(file):
                channels = self._channels_by_chunk.get(position)
                if opcode == Opcode.CHUNK and not (channels and channels.isdisjoint(topic_ids)):
                    yield _messages(self._unpack_chunk(file, length))
                elif opcode == Opcode.MESSAGE:
                    self.require_small_chunk(length)
                    loose += _PREFIX.pack(opcode, length) + file.read(length)
                    if len(loose) >= BATCH_BYTES:
                        yield _messages(bytes(loose))
                        loose.clear()
            if loose:
                yield _messages(bytes(loose))

    def _records(self, file: BinaryIO) -> Iterator[tuple[int, int, int]]:
        """Each record's position, opcode and length, with the file at its contents."""
        size = file.seek(0, io.SEEK_END)
        position = len(_MAGIC)
        while True:
            file.seek(position)
            opcode, length = _PREFIX.unpack(file.read(_PREFIX.size))
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return
            if position + length > size or opcode == 0:
                raise self.damaged(f"there is no valid record at byte {position:,}")
            if position in self._channels_by_chunk and opcode != Opcode.CHUNK:
                raise self.damaged(f"there is no chunk at byte {position:,}")
            yield position, opcode, length
            position += _PREFIX.size + length

    def _unpack_chunk(self, file: BinaryIO, length: int) -> bytes:
        self.require_small_chunk(length)
        chunk = Chunk.read(ReadDataStream(io.BytesIO(file.read(length))))
        self.require_small_chunk(chunk.uncompressed_size)
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        return stream.read(size)


def _topic(channel: Channel, schema: Schema | None) -> Topic:
    if schema is None:
        return Topic(channel.topic, "", channel.message_encoding, b"")
    is_idl = schema.encoding.endswith("idl")
    return Topic(channel.topic, schema.name, channel.message_encoding, schema.data, is_idl)


def _messages(data: bytes) -> MessageBatch:
    """Find the messages among the records in `data`."""
    boundaries = [0]
    position = 0
    size = len(data)
    read_prefix = _PREFIX.unpack_from
    while position < size:
        position += 9 + read_prefix(data, position)[1]
        boundaries.append(position)
    if position > size:
        raise ValueError("a record runs past the end of its chunk")
    edges = np.array(boundaries)
    is_message = numbers_at(data, "u1", edges[:-1]) == Opcode.MESSAGE
    records = edges[:-1][is_message]
    return MessageBatch(
        data,
        starts=records + _DATA_AT,
        ends=edges[1:][is_message],
        topic_ids=numbers_at(data, "<u2", records + _CHANNEL_ID_AT),
        received_ns=numbers_at(data, "<i8", records + _LOG_TIME_AT),
    )
