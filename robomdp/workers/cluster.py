"""Joining a Ray cluster, and running tasks on it."""

import importlib.metadata
import os
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from robomdp.errors import ConfigError, RobomdpError, ServiceError
from robomdp.workers.scheduler import ATTEMPTS

try:
    import ray
except ImportError as error:
    raise ConfigError("Ray is not installed. Install robomdp with its `ray` extra.") from error

_REMEDY = "Check the address, or start a cluster with `ray start --head`."


class Cluster:
    """Ray runs a task again if its worker or its node dies, and delivers one result."""

    def __init__(self, address: str) -> None:
        # A connection that the caller has made is used, and stays open.
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            _connect(address)
        self._task = ray.remote(max_retries=ATTEMPTS - 1, scheduling_strategy="SPREAD")(_call)
        self._version = importlib.metadata.version("robomdp")
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 0)))

    def share(self, value: object) -> ray.ObjectRef:
        """Send an argument of many tasks only once."""
        return ray.put(value)

    def start(
        self, function: "Callable[..., Any] | ray.ObjectRef", *arguments: object
    ) -> ray.ObjectRef:
        return self._task.remote(self._version, function, *arguments)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Results keep the order of the items, so that rounding is the same on any cluster."""
        shared = self.share(function)
        running: deque[ray.ObjectRef] = deque()
        for item in items:
            running.append(self.start(shared, item))
            if len(running) > self.cores:
                yield self.result(running.popleft())
        yield from map(self.result, running)

    def done(self, tasks: list[ray.ObjectRef], timeout_s: float) -> list[ray.ObjectRef]:
        """The tasks that have ended, after waiting this long for one."""
        ray.wait(tasks, timeout=timeout_s)
        return ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]

    def result(self, task: ray.ObjectRef) -> Any:
        try:
            return ray.get(task)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, RobomdpError):
                raise cause from None
            raise ServiceError(
                f"A task has failed on the Ray cluster: {str(error).strip().splitlines()[-1]} "
                "Check that every node has robomdp, and what your own code imports."
            ) from error

    def cancel(self, task: ray.ObjectRef) -> None:
        ray.cancel(task)

    def close(self) -> None:
        if self._owns_connection:
            ray.shutdown()


def _connect(address: str) -> None:
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ConfigError(f"'{address}' is not a Ray address. Give HOST:PORT, or auto.")
        try:  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise ServiceError(f"No Ray cluster answers at {address}. {_REMEDY}") from error
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level="error")
    except (ConnectionError, RuntimeError, ValueError, ImportError) as error:
        raise ServiceError(f"Cannot join Ray at {address}: {error} {_REMEDY}") from error
    if threading.current_thread() is threading.main_thread():
        # Ray's own handler would exit without logging the finished episodes.
        signal.signal(signal.SIGTERM, on_sigterm)


def _call(version: str, function: Callable[..., Any], *arguments: object) -> Any:
    own = importlib.metadata.version("robomdp")
    if own != version:
        raise ServiceError(f"A node has robomdp {own}, not {version}. Install the same on all.")
    return function(*arguments)
