"""A pool of workers on a Ray cluster."""

import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robomdp.errors import RobomdpError
from robomdp.workers.bundle import JobBundle
from robomdp.workers.cluster import Cluster
from robomdp.workers.worker import EpisodeWorker, Job, JobResult, RunSettings

# In a worker process: the latest run's worker, and the folder of its files.
_workers: dict[uuid.UUID, tuple[EpisodeWorker, tempfile.TemporaryDirectory]] = {}


class RayPool:
    def __init__(self, settings: RunSettings, address: str) -> None:
        bundle = JobBundle.pack(settings)
        self._cluster = Cluster(address)
        self.size = self._cluster.cores
        self._run_id = uuid.uuid4()
        self._bundle = self._cluster.share(bundle)
        self._tasks: list[Any] = []

    def submit(self, job: Job) -> None:
        self._tasks.append(self._cluster.start(_run_job, self._run_id, self._bundle, job))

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


def _run_job(run_id: uuid.UUID, bundle: JobBundle, job: Job) -> JobResult:
    if run_id not in _workers:
        while _workers:
            _, (worker, folder) = _workers.popitem()
            worker.close()
            folder.cleanup()
        folder = tempfile.TemporaryDirectory(prefix="robomdp-")
        _workers[run_id] = EpisodeWorker(bundle.unpack(Path(folder.name))), folder
    worker, _ = _workers[run_id]
    return worker.run(job)
