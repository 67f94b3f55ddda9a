"""The device process. Its argument is its parent's ID, and its messages use standard I/O."""

import gc
import os
import signal
import sys
import time
from contextlib import closing, suppress
from queue import SimpleQueue

import psutil

from robomdp.robots.hardware.process.loop import DeviceLoop, StopCause
from robomdp.robots.hardware.process.messages import (
    OPENING,
    Closed,
    DeviceReply,
    DeviceRequest,
    MessagePipe,
    OpenDevice,
    Warn,
    portable_error,
)
from robomdp.robots.hardware.process.safety import Event
from robomdp.robots.hardware.process.watchdog import Watchdog

_TERMINAL_SIGNALS = ("SIGINT", "SIGQUIT", "SIGHUP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGBREAK")
_SHORTEST_SLEEP_S = 2.0
_LAST_MESSAGES_S = 1.0

_PARENT_ENDED = StopCause(Event.EXIT, "The program has ended.")
_TERMINATED = StopCause(Event.EXIT, "The process that drives the robot was told to end (SIGTERM).")
_SUSPENDED = StopCause(Event.FAULT, "The program was suspended, so the robot was lowered.")
_SLEPT = StopCause(
    Event.FAULT, "The computer slept, or its clock was set, so the robot was lowered."
)


class ParentWatch:
    """Asks the operating system whether the program still runs.

    Silence would not tell, since the program may only be busy. Neither would the pipe, since the
    program's forked children keep it open.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._clock_offset_s = _clock_offset_s()
        self.ending: StopCause | None = None

    def __call__(self) -> StopCause | None:
        status = self._status()
        if self.ending or status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD):
            return self.ending or _PARENT_ENDED
        if status == psutil.STATUS_STOPPED:
            return _SUSPENDED
        earlier_s = self._clock_offset_s
        self._clock_offset_s = _clock_offset_s()
        return _SLEPT if self._clock_offset_s - earlier_s > _SHORTEST_SLEEP_S else None

    def _status(self) -> str:
        try:
            return psutil.Process(self._pid).status()
        except psutil.NoSuchProcess:
            return psutil.STATUS_DEAD


def _clock_offset_s() -> float:
    """The monotonic clock stands still while the computer sleeps, and the wall clock does not."""
    return time.time() - time.monotonic()


class DeviceProcessMain:
    def __init__(self, parent_pid: int) -> None:
        incoming = os.fdopen(os.dup(0), "rb", buffering=0)
        outgoing = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)  # a driver may print
        self._pipe = MessagePipe(incoming, outgoing, self._receive)
        self._watch = ParentWatch(parent_pid)
        self._watchdog = Watchdog()
        self._loop = DeviceLoop(self._send, self._feed_watchdog_and_watch)
        self._openings: SimpleQueue[OpenDevice | None] = SimpleQueue()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._terminate)
        self._pipe.start()
        opening = self._openings.get()
        if opening:
            self._serve(opening)
        self._pipe.close(_LAST_MESSAGES_S)

    def _serve(self, opening: OpenDevice) -> None:
        try:
            self._loop.controller = opening.make_controller(self._loop)
        except Exception as error:
            self._send(DeviceReply(OPENING, error=portable_error(error)))
            return
        with closing(self._loop.controller) as controller:
            self._watchdog.start(controller.hang_limit_s)
            if opening.last_targets:
                self._loop.take_over(opening.last_targets)
            try:  # only now, so that a failed reading cannot prevent the lowering above
                info = controller.describe()
            except Exception as error:
                self._send(DeviceReply(OPENING, error=portable_error(error)))
                return
            gc.freeze()  # or a full collection would delay a tick
            self._send(DeviceReply(OPENING, info))
            self._loop.run()
        self._send(Closed(self._loop.reason))

    def _feed_watchdog_and_watch(self) -> StopCause | None:
        self._watchdog.feed()
        return self._watch()

    def _receive(self, message: OpenDevice | DeviceRequest | None) -> None:
        if isinstance(message, DeviceRequest):
            self._loop.submit(message)
            return
        if message is None:
            self._watch.ending = _PARENT_ENDED
        self._openings.put(message)

    def _terminate(self, *_: object) -> None:
        self._watch.ending = _TERMINATED

    def _send(self, message: object) -> None:
        self._watchdog.feed()
        if isinstance(message, Warn) and self._watch():  # the program may never show it
            with suppress(OSError):
                print(message.text, file=sys.stderr, flush=True)
        else:
            self._pipe.send(message)


def main() -> None:
    for name in _TERMINAL_SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    DeviceProcessMain(parent_pid=int(sys.argv[1])).run()


if __name__ == "__main__":
    main()
