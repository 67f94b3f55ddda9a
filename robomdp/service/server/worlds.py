"""Opens the worlds that a server gives to its clients."""

from functools import cache, cached_property

from robomdp.config import ConfigLike, load_config
from robomdp.errors import ConfigError
from robomdp.robots.sim.engines import default_engine
from robomdp.runtime.local_robots import REMOTE, batch_size, open_robot, require_count
from robomdp.runtime.local_world import LocalWorld, distance_limit
from robomdp.runtime.world import World
from robomdp.service.server.memory import channel_bytes, move_bytes, world_bytes
from robomdp.task.actions import FEET
from robomdp.task.description import Description
from robomdp.task.task import Task

MAX_SERVED_ON_PYBULLET = 16  # each robot takes about 30 MB there


class ServedWorlds:
    """A simulator for each client, or the one real robot for each in turn."""

    def __init__(self, robot: str | None = None, config: ConfigLike = None) -> None:
        if robot and robot.startswith(REMOTE):
            raise ConfigError(f"{robot} is a server already. Serve a simulator or a serial port.")
        self.name = robot or default_engine()
        loaded = load_config(config)
        self.urdf = loaded.body.urdf
        self._task = cache(lambda action_set: Task(loaded, action_set))
        # Opened now to fail early, and kept so that nobody else takes a real robot's port.
        self._robot = open_robot(self.name, self._task(FEET), 1)
        self._limit = distance_limit(self._task(FEET), self._robot)  # shared by all clients

    def describe(self, action_set: str) -> Description:
        return self._task(action_set).describe(self._robot.info)

    @cached_property
    def _description(self) -> Description:
        return self.describe(FEET)

    def memory_bytes(self, count: int) -> int:
        """The memory that a world of `count` robots takes. Refuses a count that is too large."""
        require_count(self.name, count, MAX_SERVED_ON_PYBULLET)
        if self._robot.info.is_hardware:
            return 0
        config = self._task(FEET).config
        robots_bytes = world_bytes(self.name, config, count)
        return robots_bytes + channel_bytes(self._description, count) + move_bytes(config)

    def open(self, action_set: str, count: int) -> World:
        # Names of the same action set share one task, and with it one cache of moves.
        task = self._task(self._task(action_set).actions.name)
        if self._robot.info.is_hardware and count == 1:
            # Clears any fault from the time when no client held it, such as a jump of the clock.
            self._robot.stop()
            return LocalWorld(task, self._robot, borrowed=True, limit=self._limit)
        return LocalWorld(task, open_robot(self.name, task, count))

    def batch_size(self, episodes: int | None, steps: int | None) -> int:
        return batch_size(self.name, self._task(FEET).config, episodes, steps)

    def close(self) -> None:
        self._robot.close()
