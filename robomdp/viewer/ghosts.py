"""A second robot to compare a log with: another log, or a simulator that repeats the first."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from robomdp.config import Config, ConfigLike, load_config
from robomdp.config.loading import bundled_names
from robomdp.errors import RobomdpError
from robomdp.logs.transitions import UNKNOWN_SEED
from robomdp.robots.channels import YAW
from robomdp.robots.sim.engine_interface import GroundTruth
from robomdp.viewer.log_index import EpisodeOrder
from robomdp.viewer.logged_robot import LoggedRobot
from robomdp.viewer.scene import Pose

MAX_REPLAYED_STEPS = 2000  # of each episode


class Ghost(Protocol):
    config: Config  # to draw it by
    text: str  # what it is, or why it is not there

    def pose(self, order: EpisodeOrder, episode: int, time_s: float) -> Pose | None:
        """At this time of the log's episode, had it started at the origin, facing along x."""


class LogGhost:
    """The episode with the same seed if there is one, and otherwise the episodes in turn."""

    def __init__(self, robot: LoggedRobot) -> None:
        self._robot = robot
        self.config = robot.builder.config
        self.text = f"The purple ghost is {robot.path}."
        self._poses = lru_cache(1)(robot.poses)
        threading.Thread(target=robot.log.read_through, daemon=True).start()

    def pose(self, order: EpisodeOrder, episode: int, time_s: float) -> Pose | None:
        own = self._robot.log.order
        seed = order.columns.seed[order.starts[episode]]
        same_seed = np.flatnonzero(own.columns.seed[own.starts[:-1]] == seed)
        if len(same_seed) and seed != UNKNOWN_SEED:
            episode = int(same_seed[0])
        episode %= own.episodes
        timing = self.config.timing
        index, tick = divmod(_tick_at(time_s, timing.tick_s), timing.ticks_per_step)
        if index >= len(own.places(episode)):
            return None
        torso, angles_rad = self._poses(own, episode, index)
        return _seen_from(own.path(episode)[0], torso[tick]), angles_rad[tick]


class ReplayGhost:
    """A config's simulator, given the log's actions. Each episode is replayed when it is shown."""

    def __init__(self, robot: LoggedRobot, config: Config, name: str) -> None:
        self._robot = robot
        self.config = config
        self._name = name
        self.text = ""
        self._replayed: tuple[range, GroundTruth | None] = range(0), None
        self._thread: threading.Thread | None = None

    def pose(self, order: EpisodeOrder, episode: int, time_s: float) -> Pose | None:
        places = order.places(episode)[:MAX_REPLAYED_STEPS]
        replayed, truth = self._replayed
        if replayed != places:
            if not (self._thread and self._thread.is_alive()):
                self.text = f"Replaying this episode in the simulator of {self._name}…"
                self._thread = threading.Thread(
                    target=self._replay, args=(order, places), daemon=True
                )
                self._thread.start()
            return None
        tick = _tick_at(time_s, self.config.timing.tick_s)
        if truth is None or tick >= len(truth.pose):
            return None
        return truth.pose[tick], truth.angles_rad[tick]

    def _replay(self, order: EpisodeOrder, places: range) -> None:
        from robomdp.learning.fitting.replay import replay_episode

        log = self._robot.log
        truth = None
        try:
            truth = replay_episode(self.config, log.header, log.rows(order, places))
            self.text = (
                f"The purple ghost is the simulator of {self._name}, given the same actions."
            )
        except RobomdpError as error:
            self.text = f"There is no ghost. {error}"
        self._replayed = places, truth


def open_ghost(name: str, robot: LoggedRobot, config: ConfigLike) -> Ghost:
    if name.lower().endswith(".toml") or (name in bundled_names() and not Path(name).exists()):
        return ReplayGhost(robot, load_config(name), name)
    return LogGhost(LoggedRobot(Path(name), config))


def started_at(start: np.ndarray, torso: np.ndarray) -> np.ndarray:
    """The pose of a torso that began at the origin, had it begun at this x, y and heading."""
    position_m = complex(*start[:2]) + complex(*torso[:2]) * np.exp(1j * start[2])
    return np.array([position_m.real, position_m.imag, *torso[2:YAW], torso[YAW] + start[2]])


def _seen_from(start: np.ndarray, torso: np.ndarray) -> np.ndarray:
    """The reverse of `started_at`."""
    origin_m = -complex(*start[:2]) * np.exp(-1j * start[2])
    return started_at(np.array([origin_m.real, origin_m.imag, -start[2]]), torso)


def _tick_at(time_s: float, tick_s: float) -> int:
    """The tick that ends nearest to this time."""
    return max(round(time_s / tick_s) - 1, 0)
