"""Running a policy for some episodes, from opening the robot to the summary."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from robomdp.config import ConfigLike, load_config
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, DataError
from robomdp.estimation.policy import Policy
from robomdp.files import PathLike
from robomdp.runtime.actor import (
    RANDOM,
    TRIPOD,
    Actor,
    PolicyLike,
    action_set_for,
    load_behaviour,
    steerable_config,
)
from robomdp.runtime.default_log import LogChoice, start_log
from robomdp.runtime.episodes import EpisodeLoop, episode_count, episode_seeds, seed_or_random
from robomdp.runtime.local_robots import REMOTE, batch_size
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode, Summary, summarize
from robomdp.runtime.viewers.page_link import PageOptions, page_options, show_on_page
from robomdp.runtime.viewers.video import Video
from robomdp.runtime.waypoints import Waypoints, checked_waypoints
from robomdp.runtime.world import World
from robomdp.user_code import UserFunction
from robomdp.workers.pool import check_parallel_run, start_pool
from robomdp.workers.scheduler import Scheduler


def run(
    policy: PolicyLike | None = None,
    *,
    robot: str | None = None,
    config: ConfigLike = None,
    command: ArrayLike | None = None,
    to: ArrayLike | None = None,
    actions: str | None = None,
    epsilon: float = 0,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    log: LogChoice = None,
    view: bool | PageOptions = False,
    video: PathLike | None = None,
    retrace: bool = False,
    brought_back: bool = False,
    workers: int = 1,
    ray: str | None = None,
    observer: RunObserver | None = None,
) -> Summary:
    """Run a policy for some episodes, and measure its speed and return.

    Args:
        policy: "random"; the gait "tripod", "ripple" or "wave"; "excite", a walk out and back for
            `fit`; a `Policy` or its file; or a function of the state, which may be given as
            "file.py:function". By default "random", or "tripod" with `command` or `to`.
        robot: "pybullet", "mujoco", "virtual", a serial port or "grpc://HOST:PORT". By default
            pybullet, or MuJoCo where pybullet is not installed.
        config: A bundled config's name, a TOML file, a dict of the same shape or a `Config`.
            By default "hexapod", "omni" for a run that is steered, or "omni-faults" for a bank.
        command: The velocity to follow: m/s forward, m/s to the left and rad/s to the left. One
            beyond reach is scaled down along its direction. It takes a tuned config, on which
            the default is top speed forward.
        to: A point (x, y) to walk to, or several in order: m forward and m to the left of the
            start. The run is one episode, which ends when the robot stands at the last.
        actions: "joints" gives the random policy and your own function joint targets, in rad.
        epsilon: The probability of a random action in place of the policy's.
        episodes: How many episodes to run. By default, one.
        steps: How many steps to run, in place of a number of episodes.
        seed: Repeats a simulated run. Without it a seed is drawn, which the summary holds.
        log: The folder to add the transitions to. Without it a simulator keeps nothing, and
            hardware gets a new folder in runs/hardware. False keeps nothing.
        view: Watch on a page in the browser. The run starts once the page is up.
        video: Film the first 20 s into this .gif, .webp or .png file.
        retrace: Let hardware walk back to its start by itself when it reaches its distance limit.
        brought_back: Tell a server that its robot has been carried back to its start.
        workers: How many processes share the simulated episodes. The result does not depend on it.
        ray: The address of a Ray cluster to share them, or "auto".
        observer: Follows the run's progress. An `Operator` can also discard episodes on hardware.

    Returns:
        The speed, the return and the counts of the whole run.

    Example:
        >>> summary = robomdp.run("tripod", robot="mujoco", steps=40, seed=0, log="runs/tripod")
        >>> summary.steps, round(summary.speed, 2)
        (40, 0.15)
        >>> robomdp.run("tripod", robot="mujoco", config="omni", to=(0.5, 0.2), seed=0).arrived
        True
    """
    is_steered = command is not None or to is not None
    if policy is None:
        policy = TRIPOD if is_steered else RANDOM
    behaviour = load_behaviour(policy)
    seed = seed_or_random(seed)
    observer = observer or RunObserver()
    needs_steps = is_steered or (isinstance(behaviour, Policy) and behaviour.follows_commands)
    if config is None and needs_steps and not str(robot).startswith(REMOTE):
        config = steerable_config(behaviour)
    config = None if config is None else load_config(config)
    is_watched = bool(view) or video is not None
    is_parallel = workers != 1 or ray is not None
    if is_parallel:
        check_parallel_run(robot, workers, ray, is_watched)
    points_m = None if to is None else checked_waypoints(to)
    if points_m and (command is not None or is_parallel or episodes not in (None, 1)):
        raise ConfigError(
            "A run to waypoints is one episode that makes its own commands. Leave out the command, "
            "the episodes and the workers."
        )

    def episodes_at_once(processes: int) -> int:
        is_single = is_watched or bool(points_m) or isinstance(behaviour, UserFunction)
        return 1 if is_single else batch_size(robot, config, episodes, steps, processes)

    action_set = actions or action_set_for(behaviour)
    robots = 1 if is_parallel else episodes_at_once(1)
    with ExitStack() as stack:
        world = stack.enter_context(open_world(robot, config, action_set, robots))
        description = world.description
        actor = Actor(behaviour, description, epsilon)
        if is_steered:
            actor.require_commands()
            world.set_commands(command)
        scaled = None if command is None else _scaled_command(command, world, actor)
        waypoints = Waypoints(points_m, actor, description) if points_m else None
        if waypoints:
            world.has_time_limit = False
            episodes = None
            steps = waypoints.most_steps if steps is None else steps
        count = episode_count(episodes, steps, description.max_steps)
        most_steps = steps or (count or 0) * (description.max_steps or 0)
        if is_parallel:  # before the log and the progress bar start their threads
            workers = min(workers, math.ceil(most_steps / (description.max_steps or 1)))
            is_logged = log not in (None, False)
            pool = start_pool(robot, world, policy, behaviour, epsilon, is_logged, workers, ray)
            stack.enter_context(closing(pool))
        if video is not None:
            world.add_observer(Video(world, video))
        if view:
            show_on_page(world, actor.name, page_options(view, policy))
        folder = start_log(world, log, actor.name, seed)
        done: list[Episode] = []
        observer.on_begin(actor.name, description, most_steps)
        seeds = episode_seeds(seed, 1 if waypoints else count)
        try:  # `+=` keeps the episodes that were yielded before an error
            if is_parallel:
                scheduler = Scheduler(pool, world, seeds, steps, episodes_at_once(pool.size))
                done += scheduler.run(observer)
            else:
                loop = EpisodeLoop(world, observer, retrace, brought_back)
                done += loop.run(actor, seeds, steps, waypoints)
        finally:
            if done:
                predicted = None if is_steered else actor.predicted_return
                summary = summarize(done, description, actor.name, seed, predicted)
                summary = replace(
                    summary, log=str(folder) if folder else None, scaled_command=scaled
                )
                if waypoints:
                    summary = replace(
                        summary,
                        distance_to_goal_m=waypoints.distance_to_goal_m,
                        arrived=waypoints.is_finished,
                    )
                observer.on_summary(summary)
    if not done:
        raise DataError("Every episode was discarded, so there is no result. Run again.")
    return summary


def _scaled_command(
    asked: ArrayLike, world: World, actor: Actor
) -> tuple[float, float, float] | None:
    """What the robot will follow in place of a command that is beyond reach, or else None."""
    followed = actor.within_reach(world.commands[0])
    return None if np.allclose(followed, asked) else tuple(followed.tolist())
