"""A pool of worker processes on this machine."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from robomdp.errors import ConfigError, RobomdpError, RobotError
from robomdp.runtime.world import World
from robomdp.user_code import UserFunction
from robomdp.workers.bundle import pickled
from robomdp.workers.scheduler import ATTEMPTS, INTERRUPTS
from robomdp.workers.worker import EpisodeWorker, Job, JobResult, RunSettings

_PARENT_CHECK_PERIOD_S = 0.2
_KILL_SIGNAL = getattr(signal, "SIGKILL", signal.SIGTERM)  # Windows has no SIGKILL


class ProcessPool:
    """Each worker has a pipe of its own, so that one worker's death affects only its own job.

    The executors of concurrent.futures and loky do not fit. When one worker dies they fail every
    job, without telling which one it was running, and their workers outlive a killed parent.
    """

    def __init__(self, settings: RunSettings, size: int, world: World) -> None:
        """`world` has these settings and is still unused. Forked workers start with a copy."""
        self.size = size
        self._settings = pickled(settings)
        self._runs_user_code = bool(settings.user_functions) or isinstance(
            settings.policy, UserFunction
        )
        self._is_served = settings.config is None
        self._processes: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, Job] = {}
        self._waiting: deque[Job] = deque()
        self._deaths: Counter[Job] = Counter()
        try:
            for _ in range(size):
                self._start_worker(world)
        except BaseException:
            self.close()
            raise

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._dispatch()

    def finished(self, timeout_s: float) -> Iterator[JobResult]:
        ready = wait(list(self._running), timeout_s)
        errors = []
        for pipe in [pipe for pipe in self._running if pipe in ready]:
            job = self._running.pop(pipe)
            try:
                answer = pipe.recv()
            except (EOFError, OSError):
                answer = self._replace_dead_worker(pipe, job)
            self._dispatch()
            if isinstance(answer, JobResult):
                yield answer
            elif answer:
                errors.append(answer)
        if errors:
            raise errors[0]

    def close(self) -> None:
        for process in self._processes.values():  # so that they all exit at the same time
            _kill(process)
        for pipe in list(self._processes):
            self._remove_worker(pipe)

    def _start_worker(self, world: World | None = None) -> None:
        # A fork starts at once, but is unsafe beside threads, which users' libraries may hide.
        may_have_threads = threading.active_count() > 1 or self._runs_user_code or self._is_served
        if sys.platform == "linux" and not may_have_threads:
            process_type = multiprocessing.get_context("fork").Process
        else:
            # Unlike "spawn" in multiprocessing, loky does not run the user's script again.
            from loky.backend import get_context

            process_type = get_context("loky").Process
            world = None
        try:
            ours, theirs = multiprocessing.Pipe()
            arguments = self._settings, world, theirs, os.getpid()
            process = process_type(target=_work, args=arguments, daemon=True)
            with theirs:
                process.start()
        except OSError as error:
            raise ConfigError(f"Cannot start {self.size} workers ({error}). Use fewer.") from error
        self._processes[ours] = process

    def _dispatch(self) -> None:
        """Give waiting jobs to idle workers."""
        for pipe in self._processes:
            if self._waiting and pipe not in self._running:
                self._running[pipe] = self._waiting.popleft()
                with suppress(OSError):  # it has died, which `finished` will notice
                    pipe.send(self._running[pipe])

    def _replace_dead_worker(self, pipe: Connection, job: Job) -> RobotError | None:
        """Queue its job again for a new worker, or return the reason why the run must end."""
        _kill(self._processes[pipe])
        exit_code = self._remove_worker(pipe)
        self._deaths[job] += 1
        if self._is_served:  # the server has logged its steps, and must not take them again
            return RobotError(
                f"A worker died on episode {job.first_episode}, with exit code {exit_code}. Run "
                "with one worker to see why."
            )
        if self._deaths[job] == ATTEMPTS:
            return RobotError(
                f"{ATTEMPTS} workers died on episode {job.first_episode}, the last with exit code "
                f"{exit_code}. Run with one worker to see why."
            )
        self._waiting.appendleft(job)
        self._start_worker()
        return None

    def _remove_worker(self, pipe: Connection) -> int | None:
        process = self._processes.pop(pipe)
        process.join()
        pipe.close()
        return process.exitcode


def _kill(process: BaseProcess) -> None:
    """loky's processes have no `kill`."""
    if process.pid and process.is_alive():
        with suppress(OSError):  # it has just ended
            os.kill(process.pid, _KILL_SIGNAL)


def _work(settings: bytes, world: World | None, pipe: Connection, parent_pid: int) -> None:
    gc.freeze()  # or a garbage collection would copy the memory that a fork shares
    for number in INTERRUPTS:  # a terminal sends them to every process, and the parent handles them
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            worker = EpisodeWorker(pickle.loads(settings), world)
            while True:
                pipe.send(worker.run(pipe.recv()))
        except RobomdpError as error:
            pipe.send(error)
            threading.Event().wait()  # until the parent ends this process


def _exit_with_parent(parent_pid: int) -> None:
    parent = multiprocessing.parent_process()
    if parent and sys.platform == "win32":
        parent.join()
    else:  # loky cannot join the parent here, but an orphan gets a new parent id
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_CHECK_PERIOD_S)
    os._exit(1)
