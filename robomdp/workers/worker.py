"""What a worker is told, what it does, and what it sends back."""

from dataclasses import dataclass
from functools import partial

from robomdp.config import Config
from robomdp.envs.opening import open_world
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor, Behaviour, load_behaviour
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import Observer
from robomdp.runtime.results import Episode


@dataclass(frozen=True)
class RunSettings:
    """What all episodes of a run have in common."""

    robot: str
    config: Config | None  # None if the robot is a server, which has its own
    action_set: str
    policy: Behaviour  # or "file.py:function"
    epsilon: float
    keeps_rows: bool


@dataclass(frozen=True)
class Job:
    """Episodes that follow one another in the run, to be played at once."""

    number: int  # of the first
    seeds: tuple[int, ...]
    steps: int  # at most, in all


@dataclass(frozen=True)
class JobResult:
    number: int
    episodes: list[Episode]
    rows: Transitions | None


class EpisodeWorker:
    """Plays whole episodes and writes nothing, so that one which is lost can be played again."""

    def __init__(self, plan: RunSettings) -> None:
        self._open = partial(open_world, plan.robot, plan.config, plan.action_set)
        self._world = self._open(1)
        self._actor = Actor(load_behaviour(plan.policy), self._world.description, plan.epsilon)
        self._keeps_rows = plan.keeps_rows

    def play(self, job: Job) -> JobResult:
        if self._world.count != len(job.seeds):
            self._world.close()
            self._world = self._open(len(job.seeds))
        collector = _RowCollector()
        with self._world.observed_by(collector):
            episodes = list(EpisodeLoop(self._world).run(self._actor, job.seeds, job.steps))
        rows = Transitions.join(collector.rows) if self._keeps_rows else None
        return JobResult(job.number, episodes, rows)

    def close(self) -> None:
        self._world.close()


class _RowCollector(Observer):
    def __init__(self) -> None:
        self.rows: list[Transitions] = []

    def on_step(self, rows: Transitions) -> None:
        self.rows.append(rows)
