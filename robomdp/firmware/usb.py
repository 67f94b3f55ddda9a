"""MicroPython's console as a binary stream."""

import gc
import select
import sys

import micropython

from .board import Stream

_MAX_READ = 128  # a flood of bytes must not keep the core from its timers
_CTRL_C = 3
_REPLIES_PER_COLLECTION = 50


class Console(Stream):
    def __init__(self) -> None:
        micropython.kbd_intr(-1)  # or the byte 03 in a frame would interrupt the firmware
        arrivals = select.poll()
        arrivals.register(sys.stdin, select.POLLIN)
        self._poll = arrivals.ipoll  # type: ignore[attr-defined]
        self._read_into = sys.stdin.buffer.readinto  # type: ignore[union-attr]
        self._replies = 0
        self._buffer = memoryview(bytearray(_MAX_READ))
        self._slots = [self._buffer[at : at + 1] for at in range(_MAX_READ)]

    @micropython.native
    def read(self) -> bytes:
        """A longer read would block until it was filled, so this takes one byte at a time.

        That is a large part of a request's time, so the loop allocates nothing.
        """
        poll, read_into = self._poll, self._read_into
        count, wait_ms = 0, 1
        for slot in self._slots:
            for _ in poll(wait_ms):
                count += read_into(slot)
                break
            else:  # nothing more has arrived
                break
            wait_ms = 0
        return bytes(self._buffer[:count]) if count else b""

    def write(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        # Collect now, while no request waits. An automatic collection would delay one by 12 ms.
        self._replies = (self._replies + 1) % _REPLIES_PER_COLLECTION
        if not self._replies:
            gc.collect()

    def close(self) -> None:
        micropython.kbd_intr(_CTRL_C)
