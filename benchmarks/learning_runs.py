"""Single runs of any learner, judged alike and cached so that a long benchmark resumes."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

import robomdp
import robomdp.learning
from benchmarks import learning_peers
from robomdp.envs.opening import open_world
from robomdp.learning.baselines import TITLES, baseline_actor, find_baselines
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.results import Summary, summarize

OURS = "robomdp"
JUDGE_SEED = 999
_DECADE = (10, 12.5, 16, 20, 25, 32, 40, 50, 63, 80)
CHECKPOINTS = [10, 20, 30, 40, 50, 60, 80, *(int(n * 10**e) for e in (1, 2, 3) for n in _DECADE)]


@dataclass(frozen=True)
class Run:
    method: str
    robot: str
    config: dict
    seed: int
    budget: int
    target: float | None = None  # a run stops once its policy earns this return
    settings: dict = field(default_factory=dict)  # for ours, `prior` is the config to learn it on
    episodes: int = 3  # to judge a policy


class Bench:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        cache.mkdir(parents=True, exist_ok=True)
        sources = sorted(Path(robomdp.learning.__file__).parent.rglob("*.py"))
        self._version = _digest([path.read_text() for path in sources])

    def remembered(self, key: object, work):
        path = self._cache / f"{_digest(key)}.json"
        if not path.exists():
            path.write_text(json.dumps({"key": key, "result": work()}))
        return json.loads(path.read_text())["result"]

    def curve(self, run: Run) -> list[dict]:
        """The judged policy at each checkpoint or, with no target, at every third from the last."""
        key = [asdict(run), self._version if run.method == OURS else None]
        return self.remembered(key, lambda: list(self._judged(run)))

    def steps_needed(self, run: Run) -> float:
        last = self.curve(run)[-1]
        return last["steps"] if last["return"] >= run.target else np.inf

    def _judged(self, run: Run) -> Iterator[dict]:
        checkpoints = [*(n for n in CHECKPOINTS if n < run.budget), run.budget]
        checkpoints = checkpoints if run.target is not None else checkpoints[-7::3]
        if run.method == OURS:
            policies = self._ours(run, checkpoints)
        else:
            where = run.robot, run.config, run.seed
            policies = learning_peers.train(run.method, run.settings, *where, checkpoints)
        for steps, policy in zip(checkpoints, policies, strict=True):
            first_look = run.target is not None  # one episode is enough to see that it falls short
            summary = judge(policy, run.robot, run.config, 1 if first_look else run.episodes)
            if first_look and summary.discounted_return >= 0.9 * run.target:
                summary = judge(policy, run.robot, run.config, run.episodes)
            yield {
                "steps": steps,
                "return": summary.discounted_return,
                "predicted": summary.predicted_return,
                "speed": summary.speed,
                "supported": summary.supported,
            }
            if first_look and summary.discounted_return >= run.target:
                return

    def _ours(self, run: Run, checkpoints: list[int]) -> Iterator:
        settings = {"robot": run.robot, "trial_steps": 0} | run.settings
        if "prior" in settings:
            folder = self._cache / _digest([run.robot, settings["prior"], self._version])
            if not (folder / "done").exists():
                robomdp.learn(folder, 1000, robot=run.robot, config=settings["prior"], seed=500)
                (folder / "done").touch()
            settings["prior"] = folder / "model.npz"
        with tempfile.TemporaryDirectory() as out:
            for steps in np.diff([0, *checkpoints]).tolist():
                yield robomdp.learn(out, steps, config=run.config, seed=run.seed, **settings).policy


def judge(policy, robot: str, config: dict, episodes: int, seed: int = JUDGE_SEED):
    """Every config here rewards the true speed, so the return is the true one."""
    return robomdp.run(policy, robot=robot, config=config, episodes=episodes, seed=seed)


def judge_baselines(robot: str | None, config: dict | str, episodes: int) -> dict[str, Summary]:
    """What needs no learning, by title, on the episodes that `judge` plays."""
    summaries = {}
    with open_world(robot, config) as world:
        description = world.description
        for baseline in find_baselines(description):
            seeds = episode_seeds(JUDGE_SEED, episodes)
            played = list(EpisodeLoop(world).run(baseline_actor(baseline, description), seeds))
            summary = summarize(played, description, baseline.name, JUDGE_SEED)
            summaries[TITLES[baseline.name]] = summary
    return summaries


def _digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
