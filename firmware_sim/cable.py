"""A cable that delays and damages what it carries."""

import random
from collections import deque
from collections.abc import Callable, Mapping

from robomdp.firmware.board import Stream

_SPLIT_S, _LATE_S = 0.002, 0.05


class CableDirection:
    """One direction. Bytes never overtake each other."""

    def __init__(self, faults: Mapping[str, float], chance: random.Random) -> None:
        self._faults, self._chance = faults, chance
        self._underway: deque[tuple[float, bytes]] = deque()

    @property
    def next_arrival_s(self) -> float:
        return self._underway[0][0] if self._underway else float("inf")

    def send(self, data: bytes, due_s: float) -> None:
        if self.happens("lost"):
            return
        if self.happens("corrupt"):
            at, dropped = self._chance.randrange(len(data)), self._chance.randrange(2)
            added = self._chance.randbytes(self._chance.randrange(1 - dropped, 2))
            data = data[:at] + added + data[at + dropped :]
        if self.happens("late"):
            due_s += _LATE_S
        if self.happens("split"):
            at = self._chance.randrange(len(data) + 1)
            self._underway.append((due_s, data[:at]))
            data, due_s = data[at:], due_s + _SPLIT_S
        self._underway.append((due_s, data))

    def arrived(self, now_s: float) -> bytes:
        data = b""
        while self.next_arrival_s <= now_s:
            data += self._underway.popleft()[1]
        return data

    def happens(self, fault: str) -> bool:
        return self._chance.random() < self._faults[fault]


class Cable(Stream):
    """To the firmware, a stream. The port's side is `from_host` and `to_host`."""

    def __init__(self, faults: dict[str, float], seed: int, now_s: Callable[[], float]) -> None:
        self.faults, self.now_s = faults, now_s
        self.baud: int | None = None  # the host's, if the port can tell
        chance = random.Random(seed)
        self._requests, self._replies = (
            CableDirection(faults, chance),
            CableDirection(faults, chance),
        )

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
