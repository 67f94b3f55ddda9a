"""What a worker is told, what it does, and what it sends back."""

from dataclasses import dataclass

from robomdp.config import Config
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from robomdp.task.actor import Actor, Behaviour, load_behaviour
from robomdp.task.episodes import EpisodeLoop
from robomdp.task.results import Episode
from robomdp.worlds import open_world


@dataclass(frozen=True)
class Plan:
    """What all episodes of a run have in common."""

    engine: str
    config: Config
    action_set: str
    policy: Behaviour  # or "file.py:function"
    epsilon: float
    keeps_rows: bool


@dataclass(frozen=True)
class Job:
    number: int
    seed: int
    steps: int  # at most


@dataclass(frozen=True)
class Played:
    number: int
    episode: Episode
    rows: Transitions | None


class Player:
    """Plays whole episodes and writes nothing, so that one which is lost can be played again."""

    def __init__(self, plan: Plan) -> None:
        self._world = open_world(plan.engine, plan.config, plan.action_set)
        self._actor = Actor(load_behaviour(plan.policy), self._world.description, plan.epsilon)
        self._keeps_rows = plan.keeps_rows

    def play(self, job: Job) -> Played:
        self._world.recorder = notebook = _Notebook()
        (episode,) = EpisodeLoop(self._world).run(self._actor, [job.seed], job.steps)
        rows = Transitions.join(notebook.rows) if self._keeps_rows else None
        return Played(job.number, episode, rows)

    def close(self) -> None:
        self._world.close()


class _Notebook(Recorder):
    """A recorder with no file."""

    def __init__(self) -> None:
        self.rows: list[Transitions] = []

    def record(self, transitions: Transitions) -> None:
        self.rows.append(transitions)

    def close(self) -> None:
        self.rows.clear()
