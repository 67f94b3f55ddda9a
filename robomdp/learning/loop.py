"""Collect, estimate, solve, and collect again with the result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from robomdp.config import ConfigLike
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, DataError, RobotError, ServiceError
from robomdp.estimation.model import EstimatedModel
from robomdp.files import PathLike
from robomdp.learning.baselines import find_baselines
from robomdp.learning.folder import LearnFolder
from robomdp.learning.online.learner import Learner
from robomdp.learning.online.prior import Prior
from robomdp.learning.result import LearningResult
from robomdp.learning.training_run import Lesson, require_same_robot
from robomdp.learning.trials import FULL_TRIAL_STEPS, Trials
from robomdp.runtime.episodes import EpisodeLoop, episode_count, seed_or_random
from robomdp.runtime.observers import RunObserver

DEFAULT_STEPS = 500
SHORTEST_ROUND = 10
ROUND_SHARE = 1 / 8  # of the steps so far, so that all fits together cost a few times the last
TRIAL_STEPS, HARDWARE_TRIAL_STEPS = 300, FULL_TRIAL_STEPS


def learn(
    out: PathLike,
    steps: int = DEFAULT_STEPS,
    *,
    robot: str | None = None,
    config: ConfigLike = None,
    prior: PathLike | EstimatedModel | None = None,
    symmetry: bool = True,
    trial_steps: int | None = None,
    seed: int | None = None,
    retrace: bool = False,
    brought_back: bool = False,
    observer: RunObserver | None = None,
) -> LearningResult:
    """Take `steps` more steps, and leave log/, model.npz, policy.npz and trial/ in `out`.

    Fits happen between episodes, so none can make a step late. After Ctrl-C or a fault the same
    call goes on from the last logged step. A policy that has won a trial stays saved meanwhile.

    Args:
        prior: A model of the same states and actions to start from, usually from simulation.
        symmetry: Learn from each step's mirror image too, as far as the data agrees with it.
        trial_steps: How long the robot then walks with the policy, to measure its return. By
            default 300 steps, and on hardware one episode of at most 50. With 0 it does not.
            Up to three earlier policies that did better get the same trial, and may be kept. In a
            simulator the baselines get it too.
        brought_back: Tell a server that its robot has been carried back to its start.
    """
    path, seed, observer = Path(out), seed_or_random(seed), observer or RunObserver()
    episode_count(None, steps, None)
    if trial_steps is not None and trial_steps < 0:
        raise ConfigError(f"The trial has {trial_steps} steps. Give 0 or more.")
    lesson = trial = None
    # On matrices this small more threads only wait, and they spin on while the robot moves.
    with threadpool_limits(1):
        try:
            with open_world(robot, config) as world:
                description = world.description
                loop = EpisodeLoop(world, observer, retrace, brought_back)
                start = None if prior is None else Prior(prior, description)
                learner = Learner(description, symmetry, start)
                folder = LearnFolder(path)
                require_same_robot(folder, description.header)
                world.log_to(path / "log", "learning", seed)
                assert world.recorder
                folder.repair()
                baselines = find_baselines(description)
                if description.is_hardware:
                    learner.rehearse()
                lesson = Lesson(folder, learner)
                with suppress(DataError):  # a log of late steps only, which new ones may mend
                    lesson.refit()
                seeds = lesson.new_seeds(seed)
                observer.on_begin("learning", description, steps)
                for length in _rounds(lesson.steps, steps):
                    actor = lesson.fit.explorer if lesson.fit else learner.first_actor()
                    list(loop.run(actor, seeds, length))
                    world.recorder.flush()
                    lesson.refit()
                    observer.on_status(f"predicted return {folder.curve[-1].predicted_return:.2f}")

                if trial_steps is None and description.is_hardware:
                    trial_steps, seeds = HARDWARE_TRIAL_STEPS, islice(seeds, 1)
                if length := TRIAL_STEPS if trial_steps is None else trial_steps:
                    trials = Trials(world, loop, observer, folder, length, seeds, seed)
                    trial = trials.choose(lesson.latest)
                    if trial and not description.is_hardware:  # hardware moves only as asked
                        baselines = [trials.measure(baseline) for baseline in baselines]
                else:
                    folder.save_untried(lesson.latest)
        except (KeyboardInterrupt, RobotError, ServiceError):
            if lesson:  # the robot is at rest by now, and the log is closed
                with suppress(DataError):  # which would hide the cause
                    lesson.refit()
            raise
    return LearningResult.of(folder, lesson, trial, baselines, description)


def _rounds(done: int, steps: int) -> Iterator[int]:
    while steps:
        yield (length := min(max(SHORTEST_ROUND, int(ROUND_SHARE * done)), steps))
        done, steps = done + length, steps - length
