"""Collect, estimate, solve, and collect again with the result."""

from dataclasses import dataclass
from pathlib import Path

from robomdp.config import ConfigLike
from robomdp.estimation.estimate import estimate
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.files import PathLike
from robomdp.learning.planning import best_policy, exploring_policy
from robomdp.logs.reader import log_paths
from robomdp.task.actor import RANDOM, Actor
from robomdp.task.audience import Audience
from robomdp.task.episodes import EpisodeLoop, episode_count, episode_seeds, seed_or_random
from robomdp.task.results import Summary, summarize
from robomdp.worlds import open_world

DEFAULT_STEPS = 3000
ROUND_STEPS = 50
TRIAL_STEPS = 300
EPSILON = 0.05
CURIOSITY = 0.5


@dataclass(frozen=True)
class Learned:
    model: EstimatedModel
    policy: Policy
    trial: Summary  # the policy at work, on episodes that it did not learn from


def learn(
    out: PathLike,
    steps: int = DEFAULT_STEPS,
    *,
    robot: str | None = None,
    config: ConfigLike = None,
    seed: int | None = None,
    retrace: bool = False,
    audience: Audience | None = None,
) -> Learned:
    """Take `steps` more steps, and leave log/, model.npz, policy.npz and trial/ in `out`."""
    folder, seed, audience = Path(out), seed_or_random(seed), audience or Audience()
    episode_count(None, steps, None)
    with open_world(robot, config) as world:
        description, loop = world.description, EpisodeLoop(world, audience, retrace)
        world.log_to(folder / "log", "learning", seed)
        assert world.recorder
        model = estimate(folder / "log") if log_paths(folder / "log") else None
        seeds = episode_seeds(seed, first=model.n_transitions if model else 0)
        audience.begin("learning", description, steps)
        for done in range(0, steps, ROUND_STEPS):
            behaviour = exploring_policy(model, CURIOSITY * (1 - done / steps)) if model else RANDOM
            actor = Actor(behaviour, description, EPSILON)
            list(loop.run(actor, seeds, min(ROUND_STEPS, steps - done)))
            world.recorder.flush()
            model = estimate(folder / "log")
        assert model
        policy = best_policy(model)
        model.save(folder / "model.npz")
        policy.save(folder / "policy.npz")
        actor = Actor(policy, description)
        world.log_to(folder / "trial", actor.name, seed)
        audience.begin("trial", description, TRIAL_STEPS)
        trial = list(loop.run(actor, seeds, TRIAL_STEPS))
    return Learned(
        model, policy, summarize(trial, description, actor.name, seed, actor.predicted_return)
    )
