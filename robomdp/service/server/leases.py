"""Which call holds which world, and when it has to give that up."""

import itertools
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from robomdp.errors import ConfigError, RobomdpError, RobotError, ServiceError
from robomdp.logs.recorder import prepare_folder
from robomdp.runtime.world import World
from robomdp.service import limits
from robomdp.service.server.disk_space import ReservingRecorder, require_reserve
from robomdp.service.server.memory import return_free_memory
from robomdp.task.actions import FEET
from robomdp.task.description import Description

_HANDOVER_S = 1.0  # a client that has just left may still be flushing its log
_journal = logging.getLogger(__name__)


class WorldFactory(Protocol):
    def describe(self, action_set: str) -> Description: ...

    def memory_bytes(self, count: int) -> int:
        """What a world of `count` robots takes. Refuses a number that it cannot open."""

    def open(self, action_set: str, count: int) -> World: ...

    def batch_size(self, episodes: int | None, steps: int | None) -> int: ...


@dataclass(eq=False)
class Lease:
    """One call's claim to a world. It may lose the world, and take a new one under the same id."""

    id: int
    action_set: str
    count: int
    memory_bytes: int
    policy: str
    seed: int | None
    world: World | None = field(default=None, repr=False)
    idle_since_s: float | None = None  # None while the server works for it
    is_carried: bool = False  # the robot may be in a person's hands
    loss: str = ""  # why it has no world


class Leases:
    """Hands out the one real robot, or simulators within a budget of memory.

    A call that has been stopped or has idled keeps its world only until another needs the room.
    One whose robot is being carried keeps it.
    """

    def __init__(self, factory: WorldFactory, log: Path | None, budget_bytes: int) -> None:
        self.factory, self.log = factory, log
        description = factory.describe(FEET)
        if log:
            prepare_folder(log, description.header)
            require_reserve(log)
        self._is_hardware = description.is_hardware
        self._idle_limit_s = limits.IDLE_LIMIT_S
        if self._is_hardware:  # by then it has lain down
            self._idle_limit_s = description.header.config["hardware"]["idle_limit_s"]
        self._budget_bytes = budget_bytes
        self._require_within_budget(1, factory.memory_bytes(1))
        self._holders: set[Lease] = set()
        self._changed = threading.Condition()  # guards the holders and their fields
        self._ids = itertools.count(1 + secrets.randbits(48))  # unlike those before a restart

    def log_of(self, description: Description) -> Path | None:
        """Other action sets go to subfolders, since their rows cannot be pooled with the rest."""
        if self.log is None or description.action_set == FEET:
            return self.log
        return self.log / description.action_set

    @contextmanager
    def lease(
        self,
        action_set: str,
        count: int,
        policy: str = "a client's",
        seed: int | None = None,
        extra_bytes: int = 0,
    ) -> Iterator[Lease]:
        """A lease with no world yet. A bad request is refused here, before it can evict anyone."""
        limits.require_batch(count)
        self.factory.describe(limits.checked_name(action_set))
        memory_bytes = self.factory.memory_bytes(count) + extra_bytes
        self._require_within_budget(count, memory_bytes)
        lease = Lease(next(self._ids), action_set, count, memory_bytes, policy, seed)
        try:
            yield lease
        finally:
            self._release(lease)

    def open_world(self, lease: Lease) -> None:
        for world in self._admit(lease):
            try:
                world.close()
            except RobomdpError as error:  # no fault of the newcomer's
                _journal.error("%s", error)
        return_free_memory()
        try:
            lease.world = self.factory.open(lease.action_set, lease.count)
            if folder := self.log_of(lease.world.description):
                lease.world.log_to(folder, lease.policy, lease.seed, ReservingRecorder)
        except BaseException:
            self._release(lease)
            raise

    @contextmanager
    def using(self, lease: Lease) -> Iterator[World]:
        """The lease's world, which nobody can take meanwhile. Its idle time starts afterwards."""
        with self._changed:
            if (world := lease.world) is None:
                raise RobotError(lease.loss)
            lease.idle_since_s = None
        try:
            yield world
        finally:
            with self._changed:
                lease.idle_since_s = time.monotonic()
                self._changed.notify_all()

    def stop(self, reason: str, world_id: int = 0) -> int:
        """Stop one world, or with 0 all of them. Returns how many."""
        with self._changed:
            worlds = self._worlds(world_id)
            for lease in self._holders:
                if lease.world in worlds:
                    lease.is_carried = False
        for world in worlds:
            world.stop(reason)
        return len(worlds)

    def flush(self) -> None:
        for world in self._worlds():
            if world.recorder:
                world.recorder.flush()

    def _worlds(self, world_id: int = 0) -> list[World]:
        with self._changed:
            leases = [lease for lease in self._holders if world_id in (0, lease.id)]
            return [lease.world for lease in leases if lease.world]

    def _admit(self, lease: Lease) -> list[World]:
        """Make it a holder. Returns the worlds that others have lost to it, still open."""
        with self._changed:
            if self._is_hardware:
                self._changed.wait_for(lambda: self._to_evict(lease) is not None, _HANDOVER_S)
            if (evicted := self._to_evict(lease)) is None:
                raise ServiceError(self._refusal(lease))
            worlds = [self._evict(holder) for holder in evicted]
            lease.idle_since_s = None
            self._holders.add(lease)
        return worlds

    def _to_evict(self, newcomer: Lease) -> list[Lease] | None:
        """Those who must go to make room, the longest idle first. None if all would not do."""
        candidates = sorted(filter(self._may_evict, self._holders), key=_idle_s, reverse=True)
        for count in range(len(candidates) + 1):
            if self._fits(newcomer, self._holders.difference(candidates[:count])):
                return candidates[:count]
        return None

    def _fits(self, newcomer: Lease, others: set[Lease]) -> bool:
        if self._is_hardware:
            return not others
        return _memory_bytes(others) + newcomer.memory_bytes <= self._budget_bytes

    def _may_evict(self, lease: Lease) -> bool:
        if lease.world is None or lease.idle_since_s is None or lease.is_carried:
            return False
        return lease.world.stop_message is not None or _idle_s(lease) >= self._idle_limit_s

    def _evict(self, lease: Lease) -> World:
        world = lease.world
        assert world is not None
        cause = world.stop_message or (
            f"This client sent nothing for {_idle_s(lease):.0f} s. Reset to go on."
        )
        taken = "the robot" if self._is_hardware else "its place on the server"
        lease.loss = f"Another client has taken {taken}. {cause}"
        lease.world = None
        self._holders.remove(lease)
        return world

    def _release(self, lease: Lease) -> None:
        with self._changed:
            lease.idle_since_s = None  # so that nobody else closes it too
        try:
            if lease.world:
                lease.world.close()
        finally:
            with self._changed:
                lease.world = None
                self._holders.discard(lease)
                self._changed.notify_all()
            return_free_memory()

    def _require_within_budget(self, count: int, memory_bytes: int) -> None:
        if not self._is_hardware and memory_bytes > self._budget_bytes:
            raise ConfigError(
                f"A world of {count} takes about {memory_bytes >> 20} MiB, and the server has "
                f"{self._budget_bytes >> 20} for all its worlds. Ask for fewer robots, or start "
                "it with a larger --memory-gib."
            )

    def _refusal(self, lease: Lease) -> str:
        if any(holder.is_carried for holder in self._holders):
            return (
                "The robot is busy: another client waits for a person to carry it back. Try again "
                "later. If you can see that nobody is touching it, end that with Client.stop()."
            )
        if self._is_hardware:
            return (
                "The robot is busy: another client holds it. Try again when that one has closed "
                f"or has idled for {self._idle_limit_s:g} s, or end its hold with Client.stop()."
            )
        return (
            f"The server is full: its worlds take {_memory_bytes(self._holders) >> 20} of its "
            f"{self._budget_bytes >> 20} MiB, and this one needs {lease.memory_bytes >> 20}. "
            "Close one, wait, or start the server with a larger --memory-gib."
        )


def _idle_s(lease: Lease) -> float:
    return 0.0 if lease.idle_since_s is None else time.monotonic() - lease.idle_since_s


def _memory_bytes(leases: set[Lease]) -> int:
    return sum(lease.memory_bytes for lease in leases)
