"""A worker that runs episodes, the jobs that it gets, and the results that it returns."""

from dataclasses import dataclass

from robomdp.config import Config
from robomdp.envs.opening import open_world
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor, Behaviour, load_behaviour
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import Observer
from robomdp.runtime.results import Episode
from robomdp.runtime.world import World


@dataclass(frozen=True)
class RunSettings:
    """What all episodes of a run have in common."""

    robot: str
    config: Config | None  # None if the robot is a server, which has its own
    action_set: str
    policy: Behaviour  # or "file.py:function"
    epsilon: float
    returns_rows: bool  # whether the run is logged
    command: tuple[float, ...] | None = None  # in place of the config's

    @property
    def user_functions(self) -> list[str]:
        """Every "file.py:function" that these settings name."""
        named: list[object] = [self.policy]
        if self.config:
            named += [self.config.reward.function, *self.config.features.values()]
        return [name for name in named if isinstance(name, str) and ".py:" in name]


@dataclass(frozen=True)
class Job:
    """Consecutive episodes of a run, which one worker runs as a batch."""

    first_episode: int  # its number in the run
    seeds: tuple[int, ...]
    max_steps: int  # of all these episodes together


@dataclass(frozen=True)
class JobResult:
    first_episode: int
    episodes: list[Episode]
    rows: Transitions | None


class EpisodeWorker:
    """Runs whole episodes. It writes no file, so a job that is lost can safely be run again."""

    def __init__(self, settings: RunSettings, world: World | None = None) -> None:
        """`world` is an unused world with these settings, which saves the time to open one."""
        self._settings = settings
        self._world = world
        self._actor: Actor | None = None

    def run(self, job: Job) -> JobResult:
        settings = self._settings
        world = self._world_with(len(job.seeds))
        if self._actor is None:
            behaviour = load_behaviour(settings.policy)
            self._actor = Actor(behaviour, world.description, settings.epsilon)
        world.set_commands(settings.command)
        collector = _RowCollector()
        with world.observed_by(collector):
            episodes = list(EpisodeLoop(world).run(self._actor, job.seeds, job.max_steps))
        rows = Transitions.join(collector.rows) if settings.returns_rows else None
        return JobResult(job.first_episode, episodes, rows)

    def close(self) -> None:
        if self._world:
            self._world.close()
            self._world = None

    def _world_with(self, robots: int) -> World:
        if self._world is None or self._world.count != robots:
            self.close()
            settings = self._settings
            self._world = open_world(settings.robot, settings.config, settings.action_set, robots)
        return self._world


class _RowCollector(Observer):
    def __init__(self) -> None:
        self.rows: list[Transitions] = []

    def on_step(self, rows: Transitions) -> None:
        self.rows.append(rows)
