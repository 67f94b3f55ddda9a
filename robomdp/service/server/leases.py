"""Leases: which call holds which world, and when a call can be evicted for another."""

import itertools
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from robomdp.errors import ConfigError, RobomdpError, RobotError, ServiceError
from robomdp.logs.recorder import prepare_folder
from robomdp.runtime.world import World
from robomdp.service import limits
from robomdp.service.server.disk_space import ServerRecorder, require_free_space
from robomdp.service.server.memory import return_free_memory
from robomdp.service.server.watchers import WatchedWorld, Watchers
from robomdp.service.server.worlds import ServedWorlds
from robomdp.task.actions import FEET
from robomdp.task.description import Description

_HANDOVER_S = 1.0  # a client that has just left may still be flushing its log
_logger = logging.getLogger(__name__)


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
    eviction_message: str = ""  # why it has no world


class Leases:
    """Hands out the one real robot, or simulators within a budget of memory.

    A call that has been stopped or idle can be evicted when another call needs its robot or its
    memory. A call whose robot is being carried is never evicted.
    """

    def __init__(self, worlds: ServedWorlds, log: Path | None, budget_bytes: int) -> None:
        self.worlds = worlds
        self.log = log
        self.watchers = Watchers()
        description = worlds.describe(FEET)
        if log:
            prepare_folder(log, description.header)
            require_free_space(log)
        self._is_hardware = description.is_hardware
        self._idle_limit_s = limits.IDLE_LIMIT_S
        if self._is_hardware:  # after this time, the robot has lain down
            self._idle_limit_s = description.header.config["hardware"]["idle_limit_s"]
        self._budget_bytes = budget_bytes
        self._require_within_budget(1, worlds.memory_bytes(1))
        self._holders: set[Lease] = set()
        self._abandoned: Lease | None = None  # its call ended while its robot was being carried
        self._lock = threading.RLock()  # guards the holders and their fields
        self._changed = threading.Condition(self._lock)
        # A random start, so that an id from before a restart matches no new world.
        self._ids = itertools.count(1 + secrets.randbits(48))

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
        self.worlds.describe(limits.checked_name(action_set))
        memory_bytes = self.worlds.memory_bytes(count) + extra_bytes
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
            except RobomdpError as error:  # the new client did not cause this, so it is not told
                _logger.error("%s", error)
        return_free_memory()
        try:
            lease.world = self.worlds.open(lease.action_set, lease.count)
            watched = WatchedWorld(lease.id, lease.policy, lease.world.description, self.watchers)
            lease.world.add_observer(watched)
            folder = self.log_of(lease.world.description)
            if folder:
                lease.world.log_to(folder, lease.policy, lease.seed, ServerRecorder)
        except BaseException:
            self._release(lease)
            raise

    def begin_use(self, lease: Lease) -> World:
        """Return the lease's world, and protect it from eviction until `end_use`."""
        with self._lock:
            if lease.world is None:
                raise RobotError(lease.eviction_message)
            lease.idle_since_s = None
            return lease.world

    def end_use(self, lease: Lease) -> None:
        with self._lock:
            lease.idle_since_s = time.monotonic()
            if self._is_hardware:  # calls never wait for a simulator
                self._changed.notify_all()

    @contextmanager
    def using(self, lease: Lease) -> Iterator[World]:
        world = self.begin_use(lease)
        try:
            yield world
        finally:
            self.end_use(lease)

    def require_put_down(self, brought_back: bool) -> None:
        """Call this before a reset. A robot that may still be in a person's hands stays down."""
        with self._lock:
            if brought_back:
                self._abandoned = None
            if self._abandoned:
                raise RobotError(
                    "An earlier client left while a person was to carry the robot. Once it lies at "
                    "its start, say so with --brought-back (brought_back=True), or call "
                    "Client.stop()."
                )

    def end_carrying(self, world_id: int = 0) -> None:
        """Somebody has seen that the robot is in nobody's hands."""
        with self._lock:
            for lease in self._holders:
                if world_id in (0, lease.id):
                    lease.is_carried = False
            if self._abandoned and world_id in (0, self._abandoned.id):
                self._abandoned = None

    def stop(self, reason: str, world_id: int = 0) -> int:
        """Stop one world, or with 0 all of them. Returns how many."""
        worlds = self._open_worlds(world_id)
        for world in worlds:
            world.stop(reason)
        return len(worlds)

    def flush(self) -> None:
        for world in self._open_worlds():
            if world.recorder:
                world.recorder.flush()

    def _open_worlds(self, world_id: int = 0) -> list[World]:
        with self._lock:
            leases = [lease for lease in self._holders if world_id in (0, lease.id)]
            return [lease.world for lease in leases if lease.world]

    def _admit(self, lease: Lease) -> list[World]:
        """Make it a holder. Returns the worlds of evicted holders, for the caller to close."""
        with self._lock:
            if self._is_hardware:
                self._changed.wait_for(lambda: self._to_evict(lease) is not None, _HANDOVER_S)
            evicted = self._to_evict(lease)
            if evicted is None:
                raise ServiceError(self._refusal_message(lease))
            worlds = [self._evict(holder) for holder in evicted]
            lease.idle_since_s = None
            self._holders.add(lease)
        return worlds

    def _to_evict(self, newcomer: Lease) -> list[Lease] | None:
        """The holders to evict, the longest idle first. None if no eviction makes enough room."""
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
        lease.eviction_message = f"Another client has taken {taken}. {cause}"
        lease.world = None
        self._holders.remove(lease)
        return world

    def _release(self, lease: Lease) -> None:
        with self._lock:
            lease.idle_since_s = None  # prevents an eviction, which would close it too
        try:
            if lease.world:
                lease.world.close()
        finally:
            with self._lock:
                lease.world = None
                self._holders.discard(lease)
                if lease.is_carried:
                    self._abandoned = lease
                self._changed.notify_all()
            return_free_memory()

    def _require_within_budget(self, count: int, memory_bytes: int) -> None:
        if not self._is_hardware and memory_bytes > self._budget_bytes:
            raise ConfigError(
                f"A world of {count} takes about {memory_bytes >> 20} MiB, and the server has "
                f"{self._budget_bytes >> 20} for all its worlds. Ask for fewer robots, or start "
                "it with a larger --memory-gib."
            )

    def _refusal_message(self, lease: Lease) -> str:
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
