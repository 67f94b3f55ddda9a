"""The demo: a simulated hexapod, served over gRPC, learns its steps and walks a figure of eight."""

import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robomdp.config.loading import STEERABLE
from robomdp.envs.opening import open_world
from robomdp.estimation.policy import Policy
from robomdp.learning.loop import learn
from robomdp.learning.result import LearningResult
from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import CommandList
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.viewers.video import Video
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds

RADIUS_M = 0.3  # of each loop of the eight
_SHARE_OF_REACH = 0.9
_STANDING_STEPS = 3  # before and after


@dataclass(frozen=True)
class FigureOfEight:
    length_m: float
    duration_s: float
    gap_m: float  # between its start and its end. The policy never sees where it is


@dataclass(frozen=True)
class Demo:
    learned: LearningResult
    eight: FigureOfEight


def run_demo(out: Path, seed: int, observer: RunObserver) -> Demo:
    # The client keeps the log, so the server needs none.
    with (
        closing(ServedWorlds(config=STEERABLE)) as worlds,
        Server(worlds, "127.0.0.1:0", log=None) as server,
    ):
        learned = learn(out, robot=server.url, seed=seed, observer=observer)
    return Demo(learned, _walk_eight(learned.policy, out / "walk.gif", seed, observer))


def _walk_eight(policy: Policy, video: Path, seed: int, observer: RunObserver) -> FigureOfEight:
    """A whole circle to the left, and then one to the right."""
    with open_world(None, STEERABLE) as world:
        step_s = world.description.step_s
        reach_rad_s = [abs(policy.within_reach((9, 0, side * 9 / RADIUS_M))[2]) for side in (1, -1)]
        circle_steps = math.ceil(2 * math.pi / (_SHARE_OF_REACH * min(reach_rad_s) * step_s))
        turn_rad_s = 2 * math.pi / (circle_steps * step_s)
        speed_m_s = RADIUS_M * turn_rad_s
        commands = np.repeat(
            [(0, 0, 0), (speed_m_s, 0, turn_rad_s), (speed_m_s, 0, -turn_rad_s), (0, 0, 0)],
            [_STANDING_STEPS, circle_steps, circle_steps, _STANDING_STEPS],
            axis=0,
        )
        source = CommandList(commands)
        world.has_time_limit = False
        world.add_observer(Video(world, video))
        observer.on_begin("eight", world.description, len(commands))
        actor = Actor(policy, world.description)
        list(EpisodeLoop(world, observer).run(actor, episode_seeds(seed), len(commands), source))
    start_m, end_m = (source.rows[step].channels["pose"][0, :2] for step in (0, -1))
    return FigureOfEight(
        length_m=4 * math.pi * RADIUS_M,
        duration_s=2 * circle_steps * step_s,
        gap_m=float(np.linalg.norm(end_m - start_m)),
    )
