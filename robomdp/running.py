"""Running a policy for some episodes, from opening the robot to the summary."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace

from robomdp.config import ConfigLike, load_config
from robomdp.envs.opening import open_world
from robomdp.errors import DataError
from robomdp.files import PathLike
from robomdp.runtime.actor import RANDOM, Actor, PolicyLike, action_set_for, load_behaviour
from robomdp.runtime.default_log import LogChoice, start_log
from robomdp.runtime.episodes import EpisodeLoop, episode_count, episode_seeds, seed_or_random
from robomdp.runtime.local_robots import batch_size
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode, Summary, summarize
from robomdp.runtime.viewers import Video, Window
from robomdp.user_code import UserFunction
from robomdp.workers.pool import check_parallel_run, start_pool
from robomdp.workers.scheduler import Scheduler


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
    log: LogChoice = None,
    view: bool = False,
    video: PathLike | None = None,
    retrace: bool = False,
    brought_back: bool = False,
    workers: int = 1,
    ray: str | None = None,
    observer: RunObserver | None = None,
) -> Summary:
    """Run a policy: "random", a gait, a policy or its file, a function or "file.py:function".

    `actions="joints"` gives random and your own policies continuous actions. With no seed one is
    drawn, and the summary tells it. `workers` processes, or the Ray cluster at `ray`, play the same
    simulated episodes sooner.

    `retrace` lets hardware walk back by itself at its distance limit. `brought_back` tells a server
    that its robot has been carried back to its start. With no `log`, hardware is logged to a new
    folder in runs/hardware, which the summary tells. `log=False` keeps nothing.
    """
    behaviour, seed = load_behaviour(policy), seed_or_random(seed)
    observer, config = observer or RunObserver(), None if config is None else load_config(config)
    is_watched = view or video is not None
    if is_spread := workers != 1 or ray is not None:
        check_parallel_run(robot, workers, ray, is_watched)

    def at_once(players: int) -> int:
        is_single = is_watched or isinstance(behaviour, UserFunction)
        return 1 if is_single else batch_size(robot, config, episodes, steps, players)

    action_set, robots = actions or action_set_for(behaviour), 1 if is_spread else at_once(1)
    with ExitStack() as stack:
        world = stack.enter_context(open_world(robot, config, action_set, robots))
        description = world.description
        actor = Actor(behaviour, description, epsilon)
        count = episode_count(episodes, steps, description.max_steps)
        most_steps = steps or (count or 0) * (description.max_steps or 0)
        if is_spread:  # before the log and the progress bar start their threads
            workers = min(workers, math.ceil(most_steps / (description.max_steps or 1)))
            is_logged = log not in (None, False)
            pool = start_pool(robot, world, policy, behaviour, epsilon, is_logged, workers, ray)
            stack.enter_context(closing(pool))
        if view:
            world.add_observer(Window(world))
        if video is not None:
            world.add_observer(Video(world, video))
        folder = start_log(world, log, actor.name, seed)
        done: list[Episode] = []
        observer.on_begin(actor.name, description, most_steps)
        seeds = episode_seeds(seed, count)
        try:
            if is_spread:
                done += Scheduler(pool, world, seeds, steps, at_once(pool.size)).run(observer)
            else:
                done += EpisodeLoop(world, observer, retrace, brought_back).run(actor, seeds, steps)
        finally:
            if done:
                summary = summarize(done, description, actor.name, seed, actor.predicted_return)
                summary = replace(summary, log=str(folder) if folder else None)
                observer.on_summary(summary)
    if not done:
        raise DataError("Every episode was discarded, so there is no result. Run again.")
    return summary
