"""What all kinds of bag have in common: topics, and batches of messages that are still encoded."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robomdp.errors import FileError, RobomdpError

BATCH_BYTES = 8 << 20  # large enough that NumPy's cost for each call does not matter
MAX_CHUNK_BYTES = 1 << 30  # recorders write chunks of about 1 MB


@dataclass(frozen=True)
class Topic:
    """One topic with one type of message."""

    name: str
    type_name: str
    encoding: str  # of its messages, as MCAP names it: "ros1", "cdr", "json" or "protobuf"
    schema: bytes  # the type's definition; empty if the file has none
    is_idl: bool = False  # the definition is in IDL, and not in the .msg format


class MessageBatch(NamedTuple):
    """Message `i` is `data[starts[i]:ends[i]]`."""

    data: bytes
    starts: np.ndarray
    ends: np.ndarray
    topic_ids: np.ndarray
    received_ns: np.ndarray

    def take(self, rows: np.ndarray) -> "MessageBatch":
        return MessageBatch(self.data, *(column[rows] for column in self[1:]))


class Field(NamedTuple):
    """One number or string of a message type, in those messages of a batch that have it."""

    rows: np.ndarray  # ascending
    values: np.ndarray  # numbers, or indices into `texts`
    texts: Sequence[str] | None = None


class Bag(ABC):
    """A subclass fills in `topics` when it is opened. Several ids may have the same topic."""

    format_name: str
    repair: str  # what to do about a damaged file

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.reading():
            self.topics = self._read_topics()

    def batches(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]:
        """The messages of these topics and perhaps of others, in the order of the file."""
        with self.reading():
            parts: list[MessageBatch] = []
            size = 0
            for part in self._read_chunks(topic_ids):
                parts.append(part)
                size += len(part.data)
                if size >= BATCH_BYTES:
                    yield _join(parts)
                    parts = []
                    size = 0
            if parts:
                yield _join(parts)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except RobomdpError:
            raise
        except PermissionError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror}. Check it.") from error
        except Exception as error:  # the libraries and their decompressors raise many kinds
            raise self.damaged(str(error).rstrip(".")[:200] or type(error).__name__) from error

    def damaged(self, problem: str) -> FileError:
        return FileError(
            f"{self.path} is damaged, cut short or not {self.format_name} ({problem}). "
            f"{self.repair}"
        )

    def require_small_chunk(self, size: int) -> None:
        if size > MAX_CHUNK_BYTES:
            raise FileError(
                f"{self.path} has a chunk of {size:,} bytes, and the limit is {MAX_CHUNK_BYTES:,}. "
                "Unless the file is damaged, write it again with smaller chunks."
            )

    @abstractmethod
    def _read_topics(self) -> dict[int, Topic]: ...

    @abstractmethod
    def _read_chunks(self, topic_ids: Collection[int]) -> Iterator[MessageBatch]: ...


def numbers_at(data: bytes, dtype: str, positions: np.ndarray) -> np.ndarray:
    """The numbers that begin at these bytes, which need not be aligned."""
    count = max(len(data) - np.dtype(dtype).itemsize + 1, 0)
    at_every_byte: np.ndarray = np.ndarray(count, dtype, data, strides=(1,))
    return at_every_byte[positions]


def in_batches(messages: Iterable[tuple[int, int, bytes]]) -> Iterator[MessageBatch]:
    """Gather messages that come one by one, each as its topic's id, its time and its bytes."""
    gathered = []
    size = 0
    for message in messages:
        gathered.append(message)
        size += len(message[2]) + 100  # Python's own memory for each
        if size >= BATCH_BYTES:
            yield _batch_of(gathered)
            gathered = []
            size = 0
    if gathered:
        yield _batch_of(gathered)


def _batch_of(messages: Sequence[tuple[int, int, bytes]]) -> MessageBatch:
    topic_ids, received_ns, contents = zip(*messages, strict=True)
    sizes = np.fromiter(map(len, contents), np.int64)
    ends = sizes.cumsum()
    times = np.array(received_ns, np.int64)
    return MessageBatch(b"".join(contents), ends - sizes, ends, np.array(topic_ids), times)


def _join(parts: Sequence[MessageBatch]) -> MessageBatch:
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(len(part.data) for part in parts[:-1])])
    shifts = np.repeat(offsets, [len(part.starts) for part in parts])
    return MessageBatch(
        b"".join(part.data for part in parts),
        np.concatenate([part.starts for part in parts]) + shifts,
        np.concatenate([part.ends for part in parts]) + shifts,
        np.concatenate([part.topic_ids for part in parts]),
        np.concatenate([part.received_ns for part in parts]),
    )
