"""The messages between a program and its device process, and the pipes that carry them."""

import pickle
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import IO, Any

import numpy as np

from robomdp.errors import RobomdpError, RobotError, public_type
from robomdp.robots.hardware.process.safety import Event

_LENGTH_BYTES = 4
OPENING = 0  # the number of the reply to `OpenDevice`


@dataclass(frozen=True)
class LatestTargets:
    """The latest joint targets, or None unless all servos are powered. Sent at every tick."""

    angles_rad: np.ndarray | None


@dataclass(frozen=True)
class OpenDevice:
    """The first message. `make_controller` takes the `Supervisor`."""

    make_controller: Callable[..., Any]
    last_targets: LatestTargets | None = None  # of a device process that died


@dataclass(frozen=True)
class DeviceRequest:
    number: int
    event: Event | None  # None for a call that moves nothing
    method: str = ""  # of the controller
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class DeviceReply:
    number: int
    value: Any = None
    error: RobomdpError | None = None


@dataclass(frozen=True)
class Warn:
    """The program should show this as a warning."""

    text: str


@dataclass(frozen=True)
class Closed:
    """The last message: the robot is down, and the port is free."""

    reason: str


def portable_error(error: Exception) -> RobomdpError:
    """An error that the program can unpickle. A bug in a driver keeps its traceback, as a note."""
    if isinstance(error, RobomdpError):
        return public_type(error)(str(error))
    wrapped = RobotError(f"The driver failed with {type(error).__name__}: {error}.")
    wrapped.add_note("".join(traceback.format_exception(error)))
    return wrapped


class MessagePipe:
    """Reads and writes in threads, so `send` never blocks and Ctrl-C cuts no message short.

    `receive` is called with each message, and with None once the other process has gone. The files
    must be unbuffered: a buffer's lock would stay locked in a forked child.
    """

    def __init__(
        self, incoming: IO[bytes], outgoing: IO[bytes], receive: Callable[[Any], None]
    ) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._receive = receive
        self._unsent: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, name="robomdp send", daemon=True)

    def start(self) -> None:
        self._writer.start()
        threading.Thread(target=self._read_all, name="robomdp receive", daemon=True).start()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        self._unsent.put(len(data).to_bytes(_LENGTH_BYTES) + data)

    def close(self, patience_s: float = 0) -> None:
        """Send what is waiting, and nothing after it."""
        self._unsent.put(b"")
        self._writer.join(patience_s)

    def _write_all(self) -> None:
        with suppress(OSError), self._outgoing:  # the reader reports that the other end has gone
            for data in iter(self._unsent.get, b""):
                while data:
                    data = data[self._outgoing.write(data) :]

    def _read_all(self) -> None:
        try:
            with suppress(EOFError, OSError), self._incoming:
                while True:
                    size = int.from_bytes(self._read(_LENGTH_BYTES))
                    self._receive(pickle.loads(self._read(size)))
        finally:
            self._receive(None)

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            part = self._incoming.read(size - len(data))
            if not part:
                raise EOFError
            data += part
        return data
