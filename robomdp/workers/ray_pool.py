"""A crew on a Ray cluster."""

import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from robomdp.errors import RobomdpError
from robomdp.workers.bundle import Parcel
from robomdp.workers.cluster import Cluster
from robomdp.workers.player import Job, Plan, Played, Player

# In a worker process: the latest run's player, and the folder of its files.
_players: dict[uuid.UUID, tuple[Player, tempfile.TemporaryDirectory]] = {}


class RayCrew:
    def __init__(self, plan: Plan, address: str) -> None:
        parcel = Parcel.pack(plan)
        self._cluster = Cluster(address)
        self.size = self._cluster.cores
        self._run = uuid.uuid4(), self._cluster.share(parcel)
        self._tasks: list[Any] = []

    def give(self, job: Job) -> None:
        self._tasks.append(self._cluster.start(_play, *self._run, job))

    def finished(self, timeout_s: float) -> Iterator[Played]:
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


def _play(run: uuid.UUID, parcel: Parcel, job: Job) -> Played:
    if run not in _players:
        while _players:
            _, (player, folder) = _players.popitem()
            player.close()
            folder.cleanup()
        folder = tempfile.TemporaryDirectory(prefix="robomdp-")
        _players[run] = Player(parcel.unpack(Path(folder.name))), folder
    return _players[run][0].play(job)
