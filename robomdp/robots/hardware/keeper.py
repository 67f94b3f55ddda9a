"""The one thread that talks to a device, and that sees to it on every way out."""

import atexit
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from robomdp.errors import RobotError

Result = TypeVar("Result")
HEARTBEAT_S = 0.04
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Keeper:
    """Runs jobs in turn, `heartbeat` when there are none, and `finish` once at the end.

    Signals are handled in the main thread, so Ctrl-C never cuts a frame or a lowering short.
    """

    def __init__(self, heartbeat: Callable[[], None], finish: Callable[[], None]) -> None:
        self._heartbeat, self._finish = heartbeat, finish
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._lock = threading.RLock()
        self._finished = threading.Event()
        self.closed = False
        self._thread = threading.Thread(target=self._serve, name="robomdp port", daemon=True)
        self._thread.start()
        atexit.register(self.close)
        _catch_fatal_signals()

    def run(self, job: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()
        with self._lock:
            if self.closed:
                raise RobotError("The connection to the robot is closed. Open it again.")
            self._jobs.put((job, future))
        return future.result()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._jobs.put(None)
        if self._thread.is_alive():  # it is not in a forked child
            self._finished.wait()
        atexit.unregister(self.close)  # only now, in case the wait is interrupted

    def _serve(self) -> None:
        try:
            while entry := self._next_job():
                job, future = entry
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)
            self._finish()
        finally:
            self._finished.set()

    def _next_job(self) -> tuple[Callable[[], Any], Future[Any]] | None:
        while True:
            try:
                return self._jobs.get(timeout=HEARTBEAT_S)
            except Empty:
                self._heartbeat()


def _catch_fatal_signals() -> None:
    """Unless the program handles them, they would end it without running its exit handlers."""
    if threading.current_thread() is threading.main_thread():
        for number in _FATAL_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda caught, _frame: sys.exit(128 + caught))
