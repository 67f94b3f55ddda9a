"""Hands steps to `Watch` calls, without ever making a world wait for one."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from robomdp.errors import ServiceError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.observers import Observer
from robomdp.service.limits import MAX_WATCHERS
from robomdp.task.description import Description

MAX_WAITING_STEPS = 8  # for each watcher. Older ones are dropped
_SENDING_PERIOD_S = 0.02  # so that watching a fast simulator takes little of its time
_PAUSE_S = 1.0  # after which a watcher of any world turns to another
_POLL_S = 0.1  # for a watcher that has left
_FIRST_ROBOT = np.array([0])  # unlike a slice, this copies, so the batch is not kept in memory


class WatchedWorld(Observer):
    def __init__(
        self, world_id: int, policy: str, description: Description, watchers: "Watchers"
    ) -> None:
        self.id = world_id
        self.policy = policy
        self.description = description
        self.is_closed = False
        self._watchers = watchers

    def on_step(self, rows: Transitions) -> None:
        for watcher in self._watchers.present:
            watcher.offer(self, rows)

    def close(self) -> None:
        self.is_closed = True


class Watcher:
    def __init__(self, world_id: int) -> None:
        self._wanted_id = world_id
        self._followed: WatchedWorld | None = None
        self._offered_at_s = 0.0
        self._taken_at_s = 0.0
        self._waiting: deque[tuple[WatchedWorld, Transitions]] = deque(maxlen=MAX_WAITING_STEPS)
        self._has_news = threading.Event()

    def offer(self, world: WatchedWorld, rows: Transitions) -> None:
        if self._wanted_id not in (0, world.id):
            return
        now_s = time.monotonic()
        other = None if self._followed is world else self._followed
        if other and not other.is_closed and now_s - self._offered_at_s < _PAUSE_S:
            return
        self._followed = world
        self._offered_at_s = now_s
        self._waiting.append((world, rows if len(rows) == 1 else rows[_FIRST_ROBOT]))
        self._has_news.set()

    def take(self) -> list[tuple[WatchedWorld, Transitions]]:
        """The steps since the last call. It waits a moment if there are none."""
        time.sleep(max(self._taken_at_s + _SENDING_PERIOD_S - time.monotonic(), 0))
        self._has_news.wait(_POLL_S)
        self._has_news.clear()
        self._taken_at_s = time.monotonic()
        return [self._waiting.popleft() for _ in range(len(self._waiting))]


class Watchers:
    def __init__(self) -> None:
        self.present: tuple[Watcher, ...] = ()  # replaced whole, so that worlds need no lock
        self._lock = threading.Lock()

    @contextmanager
    def added(self, world_id: int) -> Iterator[Watcher]:
        watcher = Watcher(world_id)
        with self._lock:
            if len(self.present) >= MAX_WATCHERS:
                raise ServiceError(f"The server has {MAX_WATCHERS} watchers already. Close one.")
            self.present = (*self.present, watcher)
        try:
            yield watcher
        finally:
            with self._lock:
                self.present = tuple(other for other in self.present if other is not watcher)
