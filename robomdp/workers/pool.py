"""Checks that a run can be shared between workers, and starts a pool of them."""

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
    """Refuse a run that workers cannot share, before any robot is opened."""
    if not isinstance(workers, int | np.integer) or not 1 <= workers <= MAX_WORKERS:
        raise ConfigError(f"The number of workers is {workers!r}. Give 1 to {MAX_WORKERS}.")
    if ray is not None and workers != 1:
        raise ConfigError(
            "Give workers or ray, not both: a Ray run uses every core of its cluster."
        )
    is_simulator = not robot or robot in ENGINES
    is_served = str(robot).startswith(REMOTE)
    if not (is_simulator or (is_served and ray is None)):
        raise _cannot_share(str(robot))
    if is_watched:
        raise ConfigError("Workers cannot be watched or filmed. Use one worker for that.")


def _cannot_share(robot: str) -> ConfigError:
    return ConfigError(f"Workers cannot share {robot}. Use {' or '.join(ENGINES)}, or one worker.")


def start_pool(
    robot: str | None,
    world: World,
    policy: PolicyLike,
    behaviour: Behaviour,
    epsilon: float,
    returns_rows: bool,
    workers: int,
    ray: str | None,
) -> WorkerPool:
    """Start workers that each have a world like this one. `behaviour` is `policy`, loaded."""
    description = world.description
    robot = robot or description.header.robot
    if description.is_hardware:
        raise _cannot_share(robot)
    if description.max_steps is None:
        raise ConfigError(
            "Workers share a run by episodes, and this task's have no time limit. "
            "Set episode.max_steps, or use one worker."
        )
    # Each worker loads the user's file for itself, as what it defines may not be picklable.
    is_file = isinstance(behaviour, UserFunction) and isinstance(policy, str | os.PathLike)
    settings = RunSettings(
        robot=robot,
        config=world.task.config if isinstance(world, LocalWorld) else None,
        action_set=description.action_set,
        policy=str(policy) if is_file else behaviour,
        epsilon=epsilon,
        returns_rows=returns_rows,
        command=tuple(world.commands[0].tolist()) if description.is_steerable else None,
    )
    if ray is not None:
        from robomdp.workers.ray_pool import RayPool

        return RayPool(settings, ray)
    from robomdp.workers.processes import ProcessPool

    return ProcessPool(settings, int(workers), world)
