"""A pool on a Ray cluster."""

import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robomdp.errors import RobomdpError
from robomdp.workers.bundle import JobBundle
from robomdp.workers.cluster import Cluster
from robomdp.workers.worker import EpisodeWorker, Job, JobResult, RunSettings

# In a worker process: the latest run's player, and the folder of its files.
_players: dict[uuid.UUID, tuple[EpisodeWorker, tempfile.TemporaryDirectory]] = {}


class RayPool:
    def __init__(self, plan: RunSettings, address: str) -> None:
        bundle = JobBundle.pack(plan)
        self._cluster = Cluster(address)
        self.size = self._cluster.cores
        self._run = uuid.uuid4(), self._cluster.share(bundle)
        self._tasks: list[Any] = []

    def give(self, job: Job) -> None:
        self._tasks.append(self._cluster.start(_play, *self._run, job))

    def finished(self, timeout_s: float) -> Iterator[JobResult]:
        errors = []
        for task in self._cluster.done(self._tasks, timeout_s):
            self._tasks.remove(task)
            try:
                yield self._cluster.result(task)
            except RobomdpError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def close(self) -> None:
        for task in self._tasks:
            self._cluster.cancel(task)
        self._cluster.close()


def _play(run: uuid.UUID, bundle: JobBundle, job: Job) -> JobResult:
    if run not in _players:
        while _players:
            _, (player, folder) = _players.popitem()
            player.close()
            folder.cleanup()
        folder = tempfile.TemporaryDirectory(prefix="robomdp-")
        _players[run] = EpisodeWorker(bundle.unpack(Path(folder.name))), folder
    return _players[run][0].play(job)
