"""Running a policy for some episodes, from opening the robot to the summary."""

from robomdp.config import ConfigLike
from robomdp.errors import DataError
from robomdp.files import PathLike
from robomdp.task.actor import RANDOM, Actor, PolicyLike, action_set_for, load_behaviour
from robomdp.task.audience import Audience
from robomdp.task.episodes import EpisodeLoop, episode_count, episode_seeds, seed_or_random
from robomdp.task.results import Episode, Summary, summarize
from robomdp.worlds import film, open_world, show_window


def run(
    policy: PolicyLike = RANDOM,
    *,
    robot: str | None = None,
    config: ConfigLike = None,
    actions: str | None = None,
    epsilon: float = 0,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    log: PathLike | None = None,
    view: bool = False,
    video: PathLike | None = None,
    retrace: bool = False,
    audience: Audience | None = None,
) -> Summary:
    """Run a policy: "random", a gait, a policy or its file, a function or "file.py:function".

    `actions="joints"` gives random and your own policies continuous actions. With no seed one is
    drawn, and the summary tells it. `retrace` lets hardware walk back by itself.
    """
    behaviour, seed = load_behaviour(policy), seed_or_random(seed)
    audience = audience or Audience()
    with open_world(robot, config, actions or action_set_for(behaviour)) as world:
        description = world.description
        actor = Actor(behaviour, description, epsilon)
        count = episode_count(episodes, steps, description.max_steps)
        if view:
            show_window(world)
        if video is not None:
            film(world, video)
        if log is not None:
            world.log_to(log, actor.name, seed)
        done: list[Episode] = []
        audience.begin(
            actor.name, description, steps or (count or 0) * (description.max_steps or 0)
        )
        try:
            done += EpisodeLoop(world, audience, retrace).run(
                actor, episode_seeds(seed, count), steps
            )
        finally:
            if done:
                summary = summarize(done, description, actor.name, seed, actor.predicted_return)
                audience.conclude(summary)
    if not done:
        raise DataError("Every episode was discarded, so there is no result. Run again.")
    return summary
