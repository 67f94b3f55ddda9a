"""The program's side of the device process: starting it, calling it, and replacing a dead one."""

import atexit
import itertools
import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from robomdp.errors import RobomdpError, RobotError
from robomdp.robots.hardware.process.loop import PROCESS_DIED, STILL_POWERED, Controller, Supervisor
from robomdp.robots.hardware.process.messages import (
    OPENING,
    Closed,
    DeviceReply,
    DeviceRequest,
    LatestTargets,
    MessagePipe,
    OpenDevice,
    Warn,
)
from robomdp.robots.hardware.process.safety import Event

_POLL_S = 0.05  # on Windows, Ctrl-C does not interrupt a wait
_CLOSED = "The connection to the robot is closed. Open it again."
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class _Connection:
    """One device process, from its start to its end. `on_death` runs if it ends abruptly."""

    def __init__(self, opening: OpenDevice, on_death: Callable[[LatestTargets], None]) -> None:
        self._on_death = on_death
        self._numbers = itertools.count(OPENING + 1)
        self._replies: dict[int, SimpleQueue[DeviceReply | None]] = {OPENING: SimpleQueue()}
        self._last_targets = LatestTargets(None)
        self._is_open = False
        self._end_reason = PROCESS_DIED
        self._has_ended = False
        # Not through `multiprocessing`, which would import the program's main module again. The
        # program's own import path goes along, since a driver may have been found through it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,
            creationflags=_NO_CONSOLE,
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._pipe = MessagePipe(self.process.stdout, self.process.stdin, self._receive)
        self._pipe.start()
        try:
            self._pipe.send(opening)
            self.info = self._await_reply(OPENING)
        except BaseException:
            self.close()
            raise

    def call(self, event: Event | None, method: str = "", *arguments: object) -> Any:
        number = next(self._numbers)
        self._replies[number] = SimpleQueue()
        self._pipe.send(DeviceRequest(number, event, method, arguments))
        return self._await_reply(number)

    def close(self) -> None:
        """Returns once the port is free."""
        self._pipe.send(DeviceRequest(next(self._numbers), Event.EXIT))
        self._pipe.close()
        number = next(self._numbers)
        self._replies[number] = SimpleQueue()
        with suppress(RobotError):
            self._await_reply(number)  # none comes, so this waits for the end

    def _await_reply(self, number: int) -> Any:
        replies = self._replies[number]
        reply = None
        try:
            while reply is None and not (self._has_ended and replies.empty()):
                with suppress(Empty):
                    reply = replies.get(timeout=_POLL_S)
        finally:
            del self._replies[number]
        if reply is None:
            raise RobotError(self._end_reason)
        if reply.error:
            raise reply.error
        return reply.value

    def _receive(self, message: LatestTargets | DeviceReply | Warn | Closed | None) -> None:
        match message:
            case LatestTargets():
                self._last_targets = message
            case DeviceReply():
                self._is_open |= message.number == OPENING and not message.error
                replies = self._replies.get(message.number)
                if replies:
                    replies.put(message)
            case Warn():
                _warn(message.text)
            case Closed():
                self._is_open = False
                self._end_reason = f"{message.reason} {_CLOSED}"
            case None:
                self._end()

    def _end(self) -> None:
        try:
            self._pipe.close()
            self.process.wait()
            if self._is_open:
                self._on_death(self._last_targets)
        finally:
            self._has_ended = True
            for replies in list(self._replies.values()):
                replies.put(None)


class DeviceProcess:
    """A controller that runs in a device process. Any thread may call these methods."""

    def __init__(self, make_controller: Callable[[Supervisor], Controller]) -> None:
        self._parent_pid = os.getpid()
        self._opening = OpenDevice(make_controller)
        self._connection = _Connection(self._opening, self._replace)
        self.info = self._connection.info
        atexit.register(self.close)
        _exit_cleanly_on_signals()

    @property
    def pid(self) -> int:
        return self._connection.process.pid

    def call(self, event: Event | None, method: str, *arguments: object) -> Any:
        """Run one of the controller's methods, if the state allows `event`."""
        if self._is_forked:
            raise RobotError("This robot was opened by another process. Use it in that one.")
        try:
            return self._connection.call(event, method, *arguments)
        except RobomdpError:
            raise
        except BaseException:  # Ctrl-C, or whatever else a signal handler raises
            self.stop()
            raise

    def stop(self) -> None:
        """Returns once the body is down and the servos are released."""
        if not self._is_forked:
            with suppress(RobotError):  # it has ended, and so is down already
                self._connection.call(Event.STOP)

    def close(self) -> None:
        closed = None
        while closed is not self._connection and not self._is_forked:  # it may die meanwhile
            closed = self._connection
            closed.close()
        atexit.unregister(self.close)

    @property
    def _is_forked(self) -> bool:
        return os.getpid() != self._parent_pid

    def _replace(self, last_targets: LatestTargets) -> None:
        """A new process lowers the robot. Calls to the old one fail only once it has."""
        try:
            self._connection = _Connection(
                replace(self._opening, last_targets=last_targets), self._replace
            )
        except (RobomdpError, OSError, RuntimeError) as error:
            _warn(f"{PROCESS_DIED} {STILL_POWERED} {error}")


def _warn(text: str) -> None:
    try:
        # `warn` would show this only once, and a second robot left powered needs it too.
        warnings.warn_explicit(text, UserWarning, __file__, lineno=0, module=__name__)
    except Warning:  # under `-W error`, and this thread has no caller to raise it to
        print(text, file=sys.stderr)


def _exit_cleanly_on_signals() -> None:
    """By default these signals would end the program before it had logged its last steps."""
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda caught, _frame: sys.exit(128 + caught))
