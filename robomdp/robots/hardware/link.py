"""Requests and replies over a serial port that may lose, delay or garble either."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from robomdp.errors import ConfigError, RobotError
from robomdp.robots.serial_port import adapter_serial, is_virtual, open_port

ReplyT = TypeVar("ReplyT")
VIRTUAL_SERIAL = "virtual"
_PACKET_GAP_S = 0.0012  # a little over a USB frame


class NoReplyError(RobotError):
    """The port is there, but the device does not answer."""


class Transfer(NamedTuple):
    """One write or one read. A read may hold part of a frame, or several."""

    time_s: float  # by `time.perf_counter`
    direction: Literal["sent", "received"]
    data: bytes


class Link:
    """An open serial port, with retries. One thread at a time may use it."""

    def __init__(self, name: str, baud: int, retry_s: float) -> None:
        self.name = name
        self.baud = baud
        self._retry_s = retry_s
        self.requests = self.retries = 0
        self.sent_at_s = 0.0
        self.trace: deque[Transfer] | None = None
        self._open()

    def start_trace(self, max_transfers: int = 1000) -> None:
        """From now on, keep the latest transfers in `trace`."""
        self.trace = deque(maxlen=max_transfers)

    def _open(self) -> None:
        self._port = open_port(self.name, self.baud)
        self.virtual = is_virtual(self.name, self._port)

    def usb_serial(self) -> str | None:
        """A virtual device has a fixed one, so its calibration is never used on a real robot."""
        return VIRTUAL_SERIAL if self.virtual else adapter_serial(self.name)

    def reopen_if_lost(self) -> None:
        if not self._port.is_open:
            self._open()

    def set_baud(self, baud: int) -> None:
        try:
            self._port.baudrate = self.baud = baud
        except ValueError as error:
            raise ConfigError(
                f"{self.name} cannot run at {baud:,} baud. Choose another."
            ) from error
        except OSError as error:
            raise self._lost() from error

    def send(self, request: bytes) -> None:
        """Write the request in one piece."""
        try:
            self._port.write(request)
        except OSError as error:
            raise self._lost() from error
        self.sent_at_s = time.perf_counter()
        if self.trace is not None:
            self.trace.append(Transfer(self.sent_at_s, "sent", request))

    def ask(
        self,
        request: bytes,
        find_reply: Callable[[bytes], ReplyT | None],
        patience_s: float,
        busy_s: float = 0,
        reply_s: float = 0,
    ) -> ReplyT:
        """Hand what arrives to `find_reply` until it returns the reply to this very request.

        The request is repeated, at doubling intervals, so it must be safe to obey twice. After
        `patience_s` with no reply, this raises `NoReplyError`. The request is not repeated within
        `reply_s`, the time that a slow device may need, since copies would slow it further.

        On a half-duplex line, give `busy_s`: how long the request and its replies may occupy the
        line. The request is then repeated each time that the line is sure to be free again.
        """
        self.requests += 1
        self.send(request)
        start_s = time.perf_counter() + busy_s
        retry_after_s = max(self._retry_s, reply_s)
        while True:
            # Taken before reading, so that a pause of this process does not count as silence.
            waited_s = time.perf_counter() - start_s
            data = self._receive()
            reply = find_reply(data)
            if reply is not None:
                return reply
            if waited_s > patience_s and (not data or waited_s > 2 * patience_s):
                raise NoReplyError(
                    f"No answer from {self.name} for {patience_s:g} s. Check its cable and power."
                )
            if waited_s > retry_after_s and not data:
                self.retries += 1
                self.send(request)
                pause_s = busy_s + self._retry_s if busy_s else min(waited_s, patience_s / 4)
                retry_after_s = waited_s + pause_s
            if data and busy_s:
                self._await_next_packet()

    def listen(self, find_reply: Callable[[bytes], ReplyT | None], duration_s: float) -> None:
        """Hand what arrives to `find_reply`, until it returns something or the time is up."""
        end_s = time.perf_counter() + duration_s
        time_is_up = False
        while find_reply(self._receive()) is None and not time_is_up:
            time_is_up = time.perf_counter() > end_s

    def close(self) -> None:
        with suppress(OSError):
            self._port.close()

    def _await_next_packet(self) -> None:
        """Busy-wait for the rest of a long reply, since a thread that sleeps wakes late."""
        end_s = time.perf_counter() + _PACKET_GAP_S
        with suppress(OSError):  # the next read reports it
            while not self._port.in_waiting and time.perf_counter() < end_s:  # type: ignore[attr-defined]
                pass

    def _receive(self) -> bytes:
        try:
            if not self._port.is_open:
                raise self._lost()
            first = self._port.read(1)  # only this one is waited for
            waiting = self._port.in_waiting if first else 0  # type: ignore[attr-defined]
            data = first + self._port.read(waiting) if waiting else first
        except OSError as error:
            raise self._lost() from error
        if data and self.trace is not None:
            self.trace.append(Transfer(time.perf_counter(), "received", data))
        return data

    def _lost(self) -> RobotError:
        self.close()  # or Linux would give the board another name when it comes back
        return RobotError(f"The port {self.name} has vanished. Check the cable.")
