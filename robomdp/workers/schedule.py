"""Handing out a run's episodes, and logging them in their own order, whoever played them."""

import math
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from robomdp.task.audience import Audience
from robomdp.task.results import Episode
from robomdp.task.world import World
from robomdp.workers.player import Job, Played

ATTEMPTS = 3  # an episode that has cost this many workers their lives ends the run
_AHEAD = 8  # episodes for each worker that may wait for an earlier one, which bounds memory
_POLL_S = 0.1


class Crew(Protocol):
    """Workers. Each job comes back exactly once, even if its worker is killed."""

    @property
    def size(self) -> int: ...

    def give(self, job: Job) -> None: ...

    def finished(self, timeout_s: float) -> Iterator[Played]:
        """The episodes that are done, after waiting this long for one. Raises what they raised."""

    def close(self) -> None: ...


class Schedule:
    """Gives the episodes that one `EpisodeLoop` would. Of the world it uses only the log."""

    def __init__(self, crew: Crew, world: World, seeds: Iterable[int], steps: int | None) -> None:
        self._crew, self._recorder = crew, world.recorder
        self._longest = world.description.max_steps or 0
        self._seeds, self._steps_left = iter(seeds), steps or math.inf
        self._given = self._kept = 0
        self._early: dict[int, Played] = {}

    def run(self, audience: Audience) -> Iterator[Episode]:
        """Ctrl-C or a fault first yields every episode that was finished, and then goes on up."""
        with _interrupts_held() as interrupted:
            try:
                while self._hand_out():
                    is_last_call = interrupted.is_set()
                    for played in self._crew.finished(0 if is_last_call else _POLL_S):
                        self._early[played.number] = played
                        self._steps_left -= played.episode.steps
                        audience.advance(played.episode.steps)
                    if is_last_call:
                        raise KeyboardInterrupt
                    while self._kept in self._early:
                        yield self._keep(self._kept)
            finally:
                yield from map(self._keep, sorted(self._early))

    def _hand_out(self) -> bool:
        """Start each episode of which it is certain where the run cuts it. False at the end."""
        while self._given - self._kept < _AHEAD * self._crew.size:
            under_way = self._given - self._kept - len(self._early)
            spare = self._steps_left - under_way * self._longest
            is_certain = spare >= (self._longest if under_way else 1)
            if not is_certain or (seed := next(self._seeds, None)) is None:
                break
            self._crew.give(Job(self._given, seed, int(min(spare, self._longest))))
            self._given += 1
        return self._given > self._kept

    def _keep(self, number: int) -> Episode:
        played = self._early.pop(number)
        if self._recorder and played.rows:
            self._recorder.record(played.rows)
        self._kept += 1
        return played.episode


@contextmanager
def _interrupts_held() -> Iterator[threading.Event]:
    """Turn Ctrl-C into a flag, so that it cannot strike while an episode changes hands."""
    interrupted, usual = threading.Event(), signal.default_int_handler
    is_main = threading.current_thread() is threading.main_thread()
    held = [n for n in (signal.SIGINT, signal.SIGTERM) if is_main and signal.getsignal(n) is usual]
    for number in held:
        signal.signal(number, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        for number in held:
            signal.signal(number, usual)
