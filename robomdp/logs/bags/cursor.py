"""Reading ROS 1 and CDR data at one place in each of many messages at once."""

from dataclasses import dataclass, replace

import numpy as np

from robomdp.logs.bags.bag import Field, numbers_at

MAX_TEXT_BYTES = 256  # a longer string is no label, and is cut off


@dataclass
class Cursor:
    """Each array has an entry for each message."""

    data: bytes
    rows: np.ndarray  # the messages' numbers in their batch
    positions: np.ndarray
    ends: np.ndarray
    origins: np.ndarray | None  # CDR aligns each number, counting from here. ROS 1 does not
    byte_order: str

    def take(self, mask: np.ndarray) -> "Cursor":
        """A cursor in some of the messages. If that is all of them, it is this one."""
        if mask.all():
            return self
        return replace(
            self,
            rows=self.rows[mask],
            positions=self.positions[mask],
            ends=self.ends[mask],
            origins=None if self.origins is None else self.origins[mask],
        )

    def catch_up(self, mask: np.ndarray, taken: "Cursor") -> None:
        """Move on as far as a cursor from `take` has."""
        if taken is not self:
            self.positions = self.positions.copy()
            self.positions[mask] = taken.positions

    def skip(self, item_bytes: int, counts: np.ndarray | int = 1) -> np.ndarray:
        """Pass over numbers, and return where they begin."""
        starts = self.positions
        if self.origins is not None and item_bytes > 1:
            padding = (self.origins - starts) & (min(item_bytes, 8) - 1)
            starts = starts + padding * (counts > 0)
        self.positions = starts + item_bytes * counts
        if (self.positions > self.ends).any():
            raise ValueError("a message is shorter than its type says")
        return starts

    def length(self) -> np.ndarray:
        """Read the length of a string or a sequence."""
        lengths = numbers_at(self.data, f"{self.byte_order}u4", self.skip(4)).astype(np.int64)
        if (lengths > self.ends - self.positions).any():
            raise ValueError("a message is shorter than its type says")
        return lengths

    def string(self) -> "Location":
        lengths = self.length()
        return Location(self.data, self.rows, self.skip(1, lengths), "S", lengths)


@dataclass(frozen=True)
class Location:
    """Where a field is, in the messages that have it. Only the wanted ones are then read."""

    data: bytes
    rows: np.ndarray
    positions: np.ndarray
    dtype: str
    lengths: np.ndarray | None = None  # of a string

    def take(self, mask: np.ndarray) -> "Location":
        if mask.all():
            return self
        lengths = None if self.lengths is None else self.lengths[mask]
        return Location(self.data, self.rows[mask], self.positions[mask], self.dtype, lengths)

    def read(self) -> Field:
        if self.lengths is None:
            return Field(self.rows, numbers_at(self.data, self.dtype, self.positions))
        lengths = np.minimum(self.lengths, MAX_TEXT_BYTES)
        codes = np.zeros(len(lengths), np.int64)
        texts: list[str] = []
        for length in np.flatnonzero(np.bincount(lengths)):
            has_length = lengths == length
            distinct, inverse = self._strings(self.positions[has_length], length)
            codes[has_length] = len(texts) + inverse
            texts += [text.decode(errors="replace") for text in distinct]
        return Field(self.rows, codes, texts)

    def _strings(self, positions: np.ndarray, length: int) -> tuple[list[bytes], np.ndarray | int]:
        """The distinct strings of one length, without CDR's final zero, and each row's index."""
        if length == 0:
            return [b""], 0
        strings = numbers_at(self.data, f"S{length}", positions)
        if strings.tobytes() == strings[:1].tobytes() * len(strings):
            return [strings[0]], 0
        distinct, inverse = np.unique(strings, return_inverse=True)
        return distinct.tolist(), inverse
