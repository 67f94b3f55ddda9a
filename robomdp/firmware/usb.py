"""MicroPython's console as a binary stream."""

import select
import sys

import micropython

from .board import Stream

_MAX_READ = 256  # a flood of bytes must not keep the core from its timers
_CTRL_C = 3


class Console(Stream):
    def __init__(self) -> None:
        micropython.kbd_intr(-1)  # or the byte 03 in a frame would interrupt the firmware
        self._arrivals = select.poll()
        self._arrivals.register(sys.stdin, select.POLLIN)

    def read(self) -> bytes:
        data, wait_ms = b"", 1
        # A longer read would block until it was filled.
        while len(data) < _MAX_READ and self._arrivals.poll(wait_ms):
            byte = sys.stdin.buffer.read(1)
            if not byte:
                break
            data, wait_ms = data + byte, 0
        return data

    def write(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)

    def close(self) -> None:
        micropython.kbd_intr(_CTRL_C)
