"""Opening simulators and hardware by name, and how many robots to step at once."""

import math
import re

from robomdp.config import ConfigLike, load_config
from robomdp.errors import ConfigError, unknown
from robomdp.robots.interface import Robot
from robomdp.robots.sim.engines import ENGINES, default_engine, open_simulator
from robomdp.runtime.episodes import episode_count
from robomdp.task.task import Task

REMOTE = "grpc://"
VIRTUAL = "virtual"
MAX_ON_PYBULLET = 256  # each robot takes about 30 MB there
_PORT = re.compile(r"COM\d+|.*[/\\].*", re.IGNORECASE)
_WIDEST_BATCH = 64
_MAX_WAITING_STEPS = 32_000  # a batch's rows wait in memory until their episode's turn comes


def open_robot(robot: str, task: Task, count: int) -> Robot:
    if robot not in (*ENGINES, VIRTUAL) and not _PORT.fullmatch(robot):
        others = "Or give a serial port (/dev/ttyACM0, COM3), or grpc://HOST:PORT."
        raise ConfigError(f"{unknown('robot', robot, [*ENGINES, VIRTUAL])} {others}")
    require_count(robot, count, MAX_ON_PYBULLET)
    if robot in ENGINES:
        return open_simulator(robot, task.config, task.body, count)
    if robot == VIRTUAL:
        from firmware_sim import open_virtual

        return open_virtual(task.config, task.body)
    from robomdp.robots.hardware.robot import open_hardware

    return open_hardware(robot, task.config, task.body)


def require_count(robot: str, count: int, most_on_pybullet: int) -> None:
    if robot == "pybullet" and count > most_on_pybullet:
        raise ConfigError(
            f"{count} robots are too many for pybullet. Ask for {most_on_pybullet} or fewer, or "
            "use mujoco, which is made for batches."
        )
    if robot not in ENGINES and count != 1:
        raise ConfigError(f"{robot} is one robot, not {count}. Use a simulator for a batch.")


def batch_size(
    robot: str | None, config: ConfigLike, episodes: int | None, steps: int | None, workers: int = 1
) -> int:
    """How many episodes of a run each worker should play at once.

    Only MuJoCo is faster in batches. A user's function gets one at a time, as it may keep state.
    """
    if (robot or default_engine()) != "mujoco":
        return 1
    loaded = load_config(config)
    max_steps = loaded.episode.max_steps
    if max_steps == "unlimited" or loaded.features or loaded.reward.function:
        return 1
    total = episode_count(episodes, steps, max_steps) or math.ceil((steps or 0) / max_steps)
    per_worker = total / workers
    widest = max(1, min(_WIDEST_BATCH, _MAX_WAITING_STEPS // max_steps))
    rounds = math.ceil(per_worker / widest)
    return math.ceil(per_worker / rounds)  # rounds of equal size leave few robots idle
