"""The one place that resolves `robot=`, to a local or a remote world."""

import numpy as np

from robomdp.config import ConfigLike, load_config
from robomdp.errors import ConfigError
from robomdp.robots.sim.engines import default_engine
from robomdp.runtime.local_robots import REMOTE, open_robot
from robomdp.runtime.local_world import LocalWorld
from robomdp.runtime.world import World
from robomdp.task.actions import FEET
from robomdp.task.task import Task

MAX_ROBOTS = 16_384


def open_world(
    robot: str | None = None, config: ConfigLike = None, action_set: str = FEET, count: int = 1
) -> World:
    """Open `count` robots. A server uses its own config, and refuses a different one."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_ROBOTS:
        raise ConfigError(f"The number of robots is {count!r}. Give 1 to {MAX_ROBOTS:,}.")
    robot = str(robot or default_engine())  # a port may come as a Path
    count = int(count)
    if robot.startswith(REMOTE):
        from robomdp.service.client.remote_world import RemoteWorld

        expected = None if config is None else load_config(config)
        return RemoteWorld(robot, action_set, count, expected)
    task = Task(load_config(config), action_set)
    opened = open_robot(robot, task, count)
    try:
        return LocalWorld(task, opened)
    except BaseException:
        opened.close()
        raise
