"""Samples from a device that has its own pace, collected by a background thread."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Generic, TypeVar

from robomdp.errors import RobomdpError, RobotError

Sample = TypeVar("Sample")
_KEPT_SAMPLES = 4096
_POLL_S = 0.005
_CLOSING_S = 1.0


class Feed(ABC, Generic[Sample]):
    """Keeps the latest samples. A failure of the thread is raised to whoever asks for them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._samples: deque[Sample] = deque(maxlen=_KEPT_SAMPLES)
        self._lock = threading.Lock()
        self._failure: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A device that hangs is left to its thread, which releases it if it ever returns."""
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSING_S)

    def now_s(self) -> float:
        """The clock of the samples' times."""
        return time.perf_counter()

    def wait(self) -> None:
        """Give the device a moment to send more."""
        time.sleep(_POLL_S)

    def take(self) -> list[Sample]:
        """The samples since the last call, oldest first."""
        if self._failure:
            raise RobotError(self._failure)
        with self._lock:
            samples = list(self._samples)
            self._samples.clear()
        return samples

    def add(self, sample: Sample) -> None:
        with self._lock:
            self._samples.append(sample)

    @abstractmethod
    def receive(self) -> None:
        """Wait briefly for the device, and `add` what it has sent."""

    def release(self) -> None:
        """Let go of the device."""

    def _run(self) -> None:
        try:
            while not self._closing.is_set():
                self.receive()
        except RobomdpError as error:
            self._failure = str(error)
        except Exception as error:
            self._failure = f"The {self.name} has failed ({error}). Check it, and start again."
        finally:
            self.release()
