"""Divides a run into jobs for workers, and logs their episodes in the order of the run."""

import math
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from types import FrameType
from typing import Protocol, Self

from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode
from robomdp.runtime.world import World
from robomdp.workers.worker import Job, JobResult

ATTEMPTS = 3  # the run ends when this many workers have died on the same job
_JOBS_AHEAD = 8  # for each worker. It limits the memory of results that wait for an earlier job
_POLL_S = 0.1
INTERRUPTS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    if hasattr(signal, name)
]


class WorkerPool(Protocol):
    """Returns the result of each job exactly once, even if its worker is killed."""

    @property
    def size(self) -> int: ...

    def submit(self, job: Job) -> None: ...

    def finished(self, timeout_s: float) -> Iterator[JobResult]:
        """The finished jobs, after waiting this long for one. Raises a job's error."""

    def close(self) -> None: ...


class Scheduler:
    """Gives the same episodes as one `EpisodeLoop`. The world only publishes their rows."""

    def __init__(
        self,
        pool: WorkerPool,
        world: World,
        seeds: Iterable[int],
        steps: int | None,
        episodes_per_job: int,
    ) -> None:
        self._pool = pool
        self._world = world
        self._episodes_per_job = episodes_per_job
        self._max_episode_steps = world.description.max_steps or 0
        self._seeds = iter(seeds)
        self._steps_left = steps or math.inf
        # Numbers of episodes.
        self._submitted = 0
        self._unfinished = 0
        self._published = 0
        self._unpublished: dict[int, JobResult] = {}  # by their first episode

    def run(self, observer: RunObserver) -> Iterator[Episode]:
        """On Ctrl-C or an error, it first yields every finished episode, and then raises."""
        with _DeferredInterrupts() as interrupts:
            try:
                while self._submit_jobs():
                    is_interrupted = bool(interrupts.pending)
                    for result in self._pool.finished(0 if is_interrupted else _POLL_S):
                        self._unpublished[result.first_episode] = result
                        self._unfinished -= len(result.episodes)
                        steps = sum(episode.steps for episode in result.episodes)
                        self._steps_left -= steps
                        observer.on_progress(steps)
                    if is_interrupted:
                        interrupts.deliver()
                    while self._published in self._unpublished:
                        yield from self._publish(self._published)
            finally:
                for first_episode in sorted(self._unpublished):
                    yield from self._publish(first_episode)

    def _submit_jobs(self) -> bool:
        """Submit each episode whose limit of steps is already known. False when the run is over."""
        most_ahead = _JOBS_AHEAD * self._pool.size * self._episodes_per_job
        while self._submitted - self._published < most_ahead:
            # Any unfinished episode may still run to its time limit.
            free_steps = self._steps_left - self._unfinished * self._max_episode_steps
            steps = int(max(0, min(free_steps, self._episodes_per_job * self._max_episode_steps)))
            # The run's last episode may be cut short. Where is known only once the others are over.
            rounded = math.floor if self._unfinished else math.ceil
            seeds = tuple(islice(self._seeds, rounded(steps / self._max_episode_steps)))
            if not seeds:
                break
            self._pool.submit(Job(self._submitted, seeds, steps))
            self._submitted += len(seeds)
            self._unfinished += len(seeds)
        return self._submitted > self._published

    def _publish(self, first_episode: int) -> list[Episode]:
        result = self._unpublished.pop(first_episode)
        if result.rows:
            self._world.publish(result.rows)
        self._published += len(result.episodes)
        return result.episodes


class _DeferredInterrupts:
    """Holds Ctrl-C and similar signals back, so that none interrupts receiving or logging a result.

    The program's own handlers get them at `deliver`, or at the end.
    """

    def __init__(self) -> None:
        self.pending: list[int] = []
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in INTERRUPTS:
                handler = signal.getsignal(number)
                if callable(handler):
                    self._handlers[number] = handler
                    signal.signal(number, self._hold)
        return self

    def deliver(self) -> None:
        numbers = self.pending
        self.pending = []
        for number in numbers:
            self._handlers[number](number, None)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self.deliver()

    def _hold(self, number: int, _frame: FrameType | None) -> None:
        self.pending.append(number)
