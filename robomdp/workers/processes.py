"""A pool of processes on this machine."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from robomdp.errors import ConfigError, RobomdpError, RobotError
from robomdp.user_code import UserFunction
from robomdp.workers.bundle import pickled, user_code_of
from robomdp.workers.scheduler import ATTEMPTS
from robomdp.workers.worker import EpisodeWorker, Job, JobResult, RunSettings


class ProcessPool:
    """Each worker has a pipe of its own, so that its death can harm no other's messages."""

    def __init__(self, plan: RunSettings, size: int) -> None:
        self.size, self._plan = size, pickled(plan)
        self._runs_user_code = bool(user_code_of(plan)) or isinstance(plan.policy, UserFunction)
        self._is_served = plan.config is None
        self._processes: dict[Connection, multiprocessing.process.BaseProcess] = {}
        self._jobs: dict[Connection, Job] = {}
        self._backlog: deque[Job] = deque()
        self._deaths: Counter[Job] = Counter()
        try:
            for _ in range(size):
                self._hire()
        except BaseException:
            self.close()
            raise

    def give(self, job: Job) -> None:
        self._backlog.append(job)
        self._fill_idle()

    def finished(self, timeout_s: float) -> Iterator[JobResult]:
        ready, errors = wait(list(self._jobs), timeout_s), []
        for pipe in [pipe for pipe in self._jobs if pipe in ready]:
            job = self._jobs.pop(pipe)
            try:
                answer = pipe.recv()
            except (EOFError, OSError):
                answer = self._replace(pipe, job)
            self._fill_idle()
            if isinstance(answer, JobResult):
                yield answer
            elif answer:
                errors.append(answer)
        if errors:
            raise errors[0]

    def close(self) -> None:
        for pipe in list(self._processes):
            self._dismiss(pipe)

    def _hire(self) -> None:
        # A fork starts at once, but is unsafe beside threads, which users' libraries may hide.
        is_alone = threading.active_count() == 1 and not (self._runs_user_code or self._is_served)
        way = "fork" if is_alone and sys.platform == "linux" else "spawn"
        try:
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context(way).Process(  # type: ignore[attr-defined]
                target=_work, args=(self._plan, theirs), daemon=True
            )
            with theirs:
                process.start()
        except OSError as error:
            raise ConfigError(f"Cannot start {self.size} workers ({error}). Use fewer.") from error
        self._processes[ours] = process

    def _fill_idle(self) -> None:
        for pipe in self._processes:
            if self._backlog and pipe not in self._jobs:
                self._jobs[pipe] = self._backlog.popleft()
                with suppress(OSError):  # it has died, as its next answer will show
                    pipe.send(self._jobs[pipe])

    def _replace(self, pipe: Connection, job: Job) -> RobotError | None:
        exit_code = self._dismiss(pipe)
        self._deaths[job] += 1
        if self._is_served:  # the server has logged its steps, and must not take them again
            return RobotError(
                f"A worker died on episode {job.number}, with exit code {exit_code}. Run with one "
                "worker to see why."
            )
        if self._deaths[job] == ATTEMPTS:
            return RobotError(
                f"{ATTEMPTS} workers died on episode {job.number}, the last with exit code "
                f"{exit_code}. Run with one worker to see why. In a script, call run() under "
                '`if __name__ == "__main__":`.'
            )
        self._backlog.appendleft(job)
        self._hire()
        return None

    def _dismiss(self, pipe: Connection) -> int | None:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode


def _work(plan: bytes, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            player = EpisodeWorker(pickle.loads(plan))
            while True:
                pipe.send(player.play(pipe.recv()))
        except RobomdpError as error:
            pipe.send(error)
            threading.Event().wait()  # to be dismissed


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
