"""Which runs can be spread, and over whom."""

import os

import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.sim.engines import ENGINES
from robomdp.runtime.actor import Behaviour, PolicyLike
from robomdp.runtime.local_robots import REMOTE
from robomdp.runtime.local_world import LocalWorld
from robomdp.runtime.world import World
from robomdp.user_code import UserFunction
from robomdp.workers.scheduler import WorkerPool
from robomdp.workers.worker import RunSettings

MAX_WORKERS = 512


def check_parallel_run(robot: str | None, workers: int, ray: str | None, is_watched: bool) -> None:
    """Refuse before any robot is opened."""
    if not isinstance(workers, int | np.integer) or not 1 <= workers <= MAX_WORKERS:
        raise ConfigError(f"The number of workers is {workers!r}. Give 1 to {MAX_WORKERS}.")
    if ray is not None and workers != 1:
        raise ConfigError(
            "Give workers or ray, not both: a Ray run uses every core of its cluster."
        )
    if robot and robot not in ENGINES and not (str(robot).startswith(REMOTE) and ray is None):
        raise _unshared(robot)
    if is_watched:
        raise ConfigError("Workers cannot be watched or filmed. Use one worker for that.")


def _unshared(robot: str) -> ConfigError:
    return ConfigError(f"Workers cannot share {robot}. Use {' or '.join(ENGINES)}, or one worker.")


def start_pool(
    robot: str | None,
    world: World,
    policy: PolicyLike,
    behaviour: Behaviour,
    epsilon: float,
    keeps_rows: bool,
    workers: int,
    ray: str | None,
) -> WorkerPool:
    """Start workers that each have a world like this one. `behaviour` is `policy`, loaded."""
    description, robot = world.description, robot or world.description.header.robot
    if description.is_hardware:
        raise _unshared(robot)
    if description.max_steps is None:
        raise ConfigError(
            "Workers share a run by episodes, and this task's have no time limit. "
            "Set episode.max_steps, or use one worker."
        )
    # Each worker loads the user's file for itself, as what it defines may not be picklable.
    is_file = isinstance(behaviour, UserFunction) and isinstance(policy, str | os.PathLike)
    config, actions = (
        world.task.config if isinstance(world, LocalWorld) else None,
        description.action_set,
    )
    plan = RunSettings(
        robot, config, actions, str(policy) if is_file else behaviour, epsilon, keeps_rows
    )
    if ray is not None:
        from robomdp.workers.ray_pool import RayPool

        return RayPool(plan, ray)
    from robomdp.workers.processes import ProcessPool

    return ProcessPool(plan, int(workers))
