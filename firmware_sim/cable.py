"""A cable that delays and damages what it carries."""

import random
from collections import deque
from collections.abc import Callable, Mapping

from robomdp.firmware.board import Stream

_SPLIT_S = 0.002
_LATE_S = 0.05


class CableDirection:
    """One direction. Bytes never overtake each other."""

    def __init__(self, faults: Mapping[str, float], generator: random.Random) -> None:
        self._faults = faults
        self._random = generator
        self._in_transit: deque[tuple[float, bytes]] = deque()

    @property
    def next_arrival_s(self) -> float:
        return self._in_transit[0][0] if self._in_transit else float("inf")

    def send(self, data: bytes, due_s: float) -> None:
        if self.happens("lost"):
            return
        if self.happens("corrupt"):
            at = self._random.randrange(len(data))
            dropped = self._random.randrange(2)
            added = self._random.randbytes(self._random.randrange(1 - dropped, 2))
            data = data[:at] + added + data[at + dropped :]
        if self.happens("late"):
            due_s += _LATE_S
        if self.happens("split"):
            at = self._random.randrange(len(data) + 1)
            self._in_transit.append((due_s, data[:at]))
            data = data[at:]
            due_s += _SPLIT_S
        self._in_transit.append((due_s, data))

    def arrived(self, now_s: float) -> bytes:
        data = b""
        while self.next_arrival_s <= now_s:
            data += self._in_transit.popleft()[1]
        return data

    def happens(self, fault: str) -> bool:
        return self._random.random() < self._faults[fault]


class Cable(Stream):
    """The firmware uses it as a `Stream`, and the port calls `from_host` and `to_host`."""

    def __init__(self, faults: dict[str, float], seed: int, now_s: Callable[[], float]) -> None:
        self.faults = faults
        self.now_s = now_s
        self.baud: int | None = None  # the host's, if the port can tell
        generator = random.Random(seed)
        self._requests = CableDirection(faults, generator)
        self._replies = CableDirection(faults, generator)

    @property
    def next_arrival_s(self) -> float:
        return min(self._requests.next_arrival_s, self._replies.next_arrival_s)

    def from_host(self, data: bytes) -> None:
        self._requests.send(data, self.now_s())
        if self._replies.happens("echo"):
            self._replies.send(data, self.now_s())

    def to_host(self) -> bytes:
        return self._replies.arrived(self.now_s())

    def read(self) -> bytes:
        return self._requests.arrived(self.now_s())

    def write(self, data: bytes) -> None:
        self.write_at(data, self.now_s())

    def write_at(self, data: bytes, moment_s: float) -> None:
        self._replies.send(data, moment_s + self.faults["latency"])
