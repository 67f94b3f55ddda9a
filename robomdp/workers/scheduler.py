"""Handing out a run's episodes, and logging them in their own order, whoever played them."""

import math
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Protocol

from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode
from robomdp.runtime.world import World
from robomdp.workers.worker import Job, JobResult

ATTEMPTS = 3  # an episode that has cost this many workers their lives ends the run
_AHEAD = 8  # jobs for each worker that may wait for an earlier one, which bounds memory
_POLL_S = 0.1


class WorkerPool(Protocol):
    """Workers. Each job comes back exactly once, even if its worker is killed."""

    @property
    def size(self) -> int: ...

    def give(self, job: Job) -> None: ...

    def finished(self, timeout_s: float) -> Iterator[JobResult]:
        """The episodes that are done, after waiting this long for one. Raises what they raised."""

    def close(self) -> None: ...


class Scheduler:
    """Gives the episodes that one `EpisodeLoop` would. Of the world it uses only the log."""

    def __init__(
        self, pool: WorkerPool, world: World, seeds: Iterable[int], steps: int | None, at_once: int
    ) -> None:
        self._pool, self._world, self._at_once = pool, world, at_once
        self._longest = world.description.max_steps or 0
        self._seeds, self._steps_left = iter(seeds), steps or math.inf
        self._given = self._kept = self._under_way = 0  # episodes
        self._early: dict[int, JobResult] = {}

    def run(self, observer: RunObserver) -> Iterator[Episode]:
        """Ctrl-C or a fault first yields every episode that was finished, and then goes on up."""
        with _interrupts_held() as interrupted:
            try:
                while self._hand_out():
                    is_last_call = interrupted.is_set()
                    for played in self._pool.finished(0 if is_last_call else _POLL_S):
                        self._early[played.number] = played
                        self._under_way -= len(played.episodes)
                        steps = sum(episode.steps for episode in played.episodes)
                        self._steps_left -= steps
                        observer.on_progress(steps)
                    if is_last_call:
                        raise KeyboardInterrupt
                    while self._kept in self._early:
                        yield from self._keep(self._kept)
            finally:
                for number in sorted(self._early):
                    yield from self._keep(number)

    def _hand_out(self) -> bool:
        """Start each episode of which it is certain where the run cuts it. False at the end."""
        while self._given - self._kept < _AHEAD * self._pool.size * self._at_once:
            spare = self._steps_left - self._under_way * self._longest
            steps = int(max(0, min(spare, self._at_once * self._longest)))
            certain = (math.floor if self._under_way else math.ceil)(steps / self._longest)
            if not (seeds := tuple(islice(self._seeds, certain))):
                break
            self._pool.give(Job(self._given, seeds, steps))
            self._given += len(seeds)
            self._under_way += len(seeds)
        return self._given > self._kept

    def _keep(self, number: int) -> list[Episode]:
        played = self._early.pop(number)
        if played.rows:
            self._world.publish(played.rows)
        self._kept += len(played.episodes)
        return played.episodes


@contextmanager
def _interrupts_held() -> Iterator[threading.Event]:
    """Turn Ctrl-C and its like into a flag, lest they strike while an episode changes hands."""
    interrupted, usual = threading.Event(), signal.default_int_handler
    is_main = threading.current_thread() is threading.main_thread()
    held = [n for n in signal.valid_signals() if is_main and signal.getsignal(n) is usual]
    for number in held:
        signal.signal(number, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        for number in held:
            signal.signal(number, usual)
