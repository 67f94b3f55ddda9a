"""The one place that resolves `robot=`."""

import math
import re
from functools import cache

import numpy as np

from robomdp.config import ConfigLike, load_config
from robomdp.errors import ConfigError, unknown
from robomdp.files import PathLike
from robomdp.robots.engines import ENGINES, default_engine, open_simulator, open_stage
from robomdp.robots.seam import Robot
from robomdp.robots.simulator import Simulator
from robomdp.robots.watching import Camera, Film, Stage, Window, has_screen
from robomdp.service.memory import world_bytes
from robomdp.task.actions import FEET
from robomdp.task.description import Description
from robomdp.task.episodes import episode_count
from robomdp.task.stepper import Stepper, distance_limit
from robomdp.task.task import Task
from robomdp.task.world import World

REMOTE, VIRTUAL = "grpc://", "virtual"
_PORT = re.compile(r"COM\d+|.*[/\\].*", re.IGNORECASE)
MAX_ROBOTS = 16_384
MAX_ON_PYBULLET, MAX_SERVED_ON_PYBULLET = 256, 16  # each robot takes about 30 MB there
_WIDEST_BATCH = 64
_MOST_STEPS_AHEAD = 32_000  # a batch's rows wait in memory until their episode's turn comes


def open_world(
    robot: str | None = None, config: ConfigLike = None, action_set: str = FEET, count: int = 1
) -> World:
    """Open `count` robots. A server's own config rules: one that differs from it is refused."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_ROBOTS:
        raise ConfigError(f"The number of robots is {count!r}. Give 1 to {MAX_ROBOTS:,}.")
    robot, count = str(robot or default_engine()), int(count)  # a port may come as a Path
    if robot.startswith(REMOTE):
        from robomdp.service.remote import RemoteWorld

        expected = None if config is None else load_config(config)
        return RemoteWorld(robot, action_set, count, expected)
    task = Task(load_config(config), action_set)
    return Stepper(task, _open_robot(robot, task, count))


def batch_size(
    robot: str | None, config: ConfigLike, episodes: int | None, steps: int | None, workers: int = 1
) -> int:
    """How many episodes of a run each worker should play at once.

    Only MuJoCo gains by it. Users' functions get one at a time, as they may keep a memory.
    """
    if (robot or default_engine()) != "mujoco":
        return 1
    task = load_config(config)
    if (longest := task.episode.max_steps) == "unlimited" or task.features or task.reward.function:
        return 1
    each = (episode_count(episodes, steps, longest) or math.ceil((steps or 0) / longest)) / workers
    widest = max(1, min(_WIDEST_BATCH, _MOST_STEPS_AHEAD // longest))
    return math.ceil(each / math.ceil(each / widest))  # even rounds leave no robot idle in the last


def _require_count(robot: str, count: int, most_on_pybullet: int) -> None:
    if robot == "pybullet" and count > most_on_pybullet:
        raise ConfigError(
            f"{count} robots are too many for pybullet. Ask for {most_on_pybullet} or fewer, or "
            "use mujoco, which is made for batches."
        )
    if robot not in ENGINES and count != 1:
        raise ConfigError(f"{robot} is one robot, not {count}. Use a simulator for a batch.")


def _open_robot(robot: str, task: Task, count: int) -> Robot:
    if robot not in (*ENGINES, VIRTUAL) and not _PORT.fullmatch(robot):
        others = "Or give a serial port (/dev/ttyACM0, COM3), or grpc://HOST:PORT."
        raise ConfigError(f"{unknown('robot', robot, [*ENGINES, VIRTUAL])} {others}")
    _require_count(robot, count, MAX_ON_PYBULLET)
    if robot in ENGINES:
        return open_simulator(robot, task.config, task.body, count)
    if robot == VIRTUAL:
        from firmware_sim import open_virtual

        return open_virtual(task.config, task.body)
    from robomdp.robots.hardware import open_hardware

    return open_hardware(robot, task.config, task.body)


def render_modes(world: World) -> list[str]:
    """The Gymnasium render modes that work for this robot on this machine."""
    if not (isinstance(world, Stepper) and isinstance(world.robot, Simulator)):
        return []
    return ["human", "rgb_array"] if has_screen() else ["rgb_array"]


def show_window(world: World) -> None:
    simulator, task = _simulation(world)
    if not has_screen():
        raise ConfigError("There is no screen (DISPLAY is not set). Use --video FILE.gif instead.")
    stage = _stage(simulator, task, window=True)
    simulator.watchers.append(Window(stage, task.config.timing.tick_s))


def film(world: World, path: PathLike) -> None:
    """Film the start of the run. The file is written when the world closes."""
    simulator, task = _simulation(world)
    Film.require_writable(path)
    stage = _stage(simulator, task)
    simulator.watchers.append(Film(stage, task.config.timing.tick_s, path))


def mount_camera(world: World) -> Camera:
    simulator, task = _simulation(world)
    simulator.watchers.append(camera := Camera(_stage(simulator, task)))
    return camera


def _stage(simulator: Simulator, task: Task, window: bool = False) -> Stage:
    return open_stage(simulator.info.name, task.body, task.config.simulation.roughness_m, window)


def _simulation(world: World) -> tuple[Simulator, Task]:
    if isinstance(world, Stepper) and isinstance(world.robot, Simulator):
        return world.robot, world.task
    raise ConfigError(f"Only a simulator in this process can be drawn. Use {' or '.join(ENGINES)}.")


class ServedWorlds:
    """What a server hands to its clients: a simulator each, or in turn the one real robot."""

    def __init__(self, robot: str | None = None, config: ConfigLike = None) -> None:
        if robot and robot.startswith(REMOTE):
            raise ConfigError(f"{robot} is a server already. Serve a simulator or a serial port.")
        self.name, loaded = robot or default_engine(), load_config(config)
        self._task = cache(lambda action_set: Task(loaded, action_set))
        # Opened now to fail early, and kept so that nobody else takes a real robot's port.
        self._robot = _open_robot(self.name, self._task(FEET), 1)
        self._limit = distance_limit(self._task(FEET), self._robot)  # outlives every client

    def describe(self, action_set: str) -> Description:
        return self._task(action_set).describe(self._robot.info)

    def memory_bytes(self, count: int) -> int:
        _require_count(self.name, count, MAX_SERVED_ON_PYBULLET)
        if self._robot.info.real_time:
            return 0
        return world_bytes(self.name, self._task(FEET).config, count)

    def open(self, action_set: str, count: int) -> World:
        task = self._task(action_set)
        if self._robot.info.real_time and count == 1:
            self._robot.stop()  # clears a fault from when nobody held it, such as a clock being set
            return Stepper(task, self._robot, borrowed=True, limit=self._limit)
        return Stepper(task, _open_robot(self.name, task, count))

    def batch_size(self, episodes: int | None, steps: int | None) -> int:
        return batch_size(self.name, self._task(FEET).config, episodes, steps)

    def close(self) -> None:
        self._robot.close()
