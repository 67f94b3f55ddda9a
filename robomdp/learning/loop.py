"""`learn`: collect steps, fit a model, solve it, and collect more steps with the result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from robomdp.config import ConfigLike, load_config
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, DataError, RobotError, ServiceError
from robomdp.estimation.model import EstimatedModel
from robomdp.files import PathLike
from robomdp.learning.baselines import find_baselines
from robomdp.learning.faults.learning import FaultLearning
from robomdp.learning.folder import LearnFolder
from robomdp.learning.online.learner import Learner
from robomdp.learning.online.prior import PriorModel, load_prior
from robomdp.learning.online.task_rewards import reward_weights
from robomdp.learning.result import LearningResult, collect_result
from robomdp.learning.steering.comparison import measure_all, predict_tripod
from robomdp.learning.steering.exploration import RandomCommands
from robomdp.learning.steering.learner import SteeringLearner
from robomdp.learning.steering.tracking import Tracking
from robomdp.learning.training_run import TrainingRun, require_same_robot
from robomdp.learning.trials import FULL_TRIAL_STEPS, TrialRunner
from robomdp.runtime.episodes import EpisodeLoop, episode_count, seed_or_random
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.viewers.page_link import PageOptions, show_on_page
from robomdp.task.description import Description

DEFAULT_STEPS = 500
ROUND_SHARE = 1 / 8  # of the steps so far, so that all fits together cost a few times the last
TRIAL_STEPS = 300
HARDWARE_TRIAL_STEPS = FULL_TRIAL_STEPS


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
    view: bool = False,
    observer: RunObserver | None = None,
) -> LearningResult:
    """Learn a walking policy on a robot, save it in a folder, and measure it in a trial.

    On a tuned config it learns what every step does, and the policy follows any command. With
    fault gaits the policy also gets a bank of simulated faults, and notices them. Given that bank
    as the prior, it adapts to a robot whose damage is not in it.

    The model is fitted between episodes, so fitting cannot make a step late. After Ctrl-C or a
    fault, the same call continues from the last logged step. A policy that has won a trial stays
    saved until another beats it.

    Args:
        out: The folder for log/, model.npz, policy.npz and trial/.
        steps: How many steps to add to the folder's log.
        robot: A simulator's name, a serial port or a grpc:// address. By default the config's.
        config: A bundled config's name, a TOML file or a dict. By default "hexapod".
        prior: A model of the same states and actions to start from, usually from simulation.
        symmetry: Learn from each step's mirror image too, as far as the data agrees with it.
        trial_steps: How many steps the robot then walks with the policy, to measure its return.
            By default 300, and on hardware one episode of at most 50. With 0 there is no trial.
            Up to three earlier policies that did better get the same trial, and may be kept. In a
            simulator the baselines get it too, and on a tuned config each then follows a fixed set
            of commands for as long.
        seed: Makes a simulated run repeatable. By default it is random.
        retrace: At its distance limit, let a real robot walk back instead of being carried.
        brought_back: Tell a server that its robot has been carried back to its start.
        view: Watch the robot, the model and the learning curve on a page in the browser.
        observer: Is told of the progress, as the terminal's progress bar is.

    Returns:
        The saved model and policy, the trial, the learning curve and the baselines.

    Example:
        >>> learned = robomdp.learn("first-steps", 20, robot="mujoco", seed=0, trial_steps=10)
        >>> learned.model.n_transitions, learned.trial.steps
        (20, 10)
    """
    path = Path(out)
    seed = seed_or_random(seed)
    observer = observer or RunObserver()
    episode_count(None, steps, None)  # rejects an invalid number of steps
    if trial_steps is not None and trial_steps < 0:
        raise ConfigError(f"The trial has {trial_steps} steps. Give 0 or more.")
    loaded = None if config is None else load_config(config)
    if loaded and loaded.steps and loaded.steps.fault_gaits:
        shared: dict[str, Any] = {
            "steps": steps,
            "robot": robot,
            "symmetry": symmetry,
            "trial_steps": trial_steps,
            "seed": seed,
            "retrace": retrace,
            "brought_back": brought_back,
            "observer": observer,
        }
        with threadpool_limits(1):
            return FaultLearning(path, config=loaded, **shared).run(
                prior,
                lambda folder, sound, model: learn(folder, config=sound, prior=model, **shared),
            )
    training = None
    trial = None
    tracking: dict[str, Tracking] = {}
    # More threads gain nothing on matrices this small, and busy-wait while the robot moves.
    with threadpool_limits(1):
        try:
            with open_world(robot, config) as world:
                description = world.description
                loop = EpisodeLoop(world, observer, retrace, brought_back)
                learner = _make_learner(description, symmetry, prior)
                is_steering = isinstance(learner, SteeringLearner)
                folder = LearnFolder(path)
                require_same_robot(folder, description.header)
                if view:
                    show_on_page(world, "learning", PageOptions(model=path / "model.npz"))
                world.log_to(path / "log", "learning", seed)
                assert world.recorder
                folder.repair()
                baselines = find_baselines(description)
                if description.is_hardware:
                    learner.warm_up()
                training = TrainingRun(folder, learner)
                with suppress(DataError):  # the log has only late steps; new ones may be usable
                    training.refit()
                seeds = training.new_seeds(seed)
                observer.on_begin("learning", description, steps)
                commands = None
                if is_steering:
                    random = np.random.default_rng([seed, training.steps])
                    commands = RandomCommands(description, learner.first_actor(), random)
                for length in _round_lengths(training.steps, steps, learner):
                    actor = training.fit.explorer if training.fit else learner.first_actor()
                    if commands:
                        commands.actor = actor
                    list(loop.run(actor, seeds, length, commands))
                    world.recorder.flush()
                    training.refit()
                    observer.on_status(f"predicted return {folder.curve[-1].predicted_return:.2f}")

                world.set_commands(None)
                if trial_steps is None and description.is_hardware:
                    trial_steps = HARDWARE_TRIAL_STEPS
                    seeds = islice(seeds, 1)
                elif trial_steps is None:
                    trial_steps = TRIAL_STEPS
                if trial_steps:
                    trials = TrialRunner(world, loop, observer, folder, trial_steps, seeds, seed)
                    trial = trials.choose(training.latest)
                    if trial and not description.is_hardware:  # hardware moves only as asked
                        baselines = [trials.measure(baseline) for baseline in baselines]
                        if is_steering:
                            policy = trial.checkpoint.policy
                            tracking = measure_all(
                                world, loop, observer, policy, trial_steps, trials.seeds
                            )
                else:
                    folder.save_untried(training.latest)
        except (KeyboardInterrupt, RobotError, ServiceError):
            if training:  # the robot is at rest by now, and the log is closed
                with suppress(DataError):  # it would hide the original error
                    training.refit()
            raise
    if is_steering and not tracking:
        tracking = predict_tripod(description, training.latest)
    return collect_result(folder, training, trial, baselines, tracking, description)


def _make_learner(
    description: Description, symmetry: bool, prior: PathLike | EstimatedModel | None
) -> Learner | SteeringLearner:
    """Steps with a reward of the user's own, or with no command, are a task like any other."""
    if description.fault_steps:
        raise ConfigError("The server's config has fault gaits. Give the same config here too.")
    model = None if prior is None else load_prior(prior, description)
    if description.is_steerable and reward_weights(description):
        return SteeringLearner(description, symmetry, model)
    return Learner(description, symmetry, None if model is None else PriorModel(model, description))


def _round_lengths(done: int, steps_left: int, learner: Learner | SteeringLearner) -> Iterator[int]:
    while steps_left:
        shortest = learner.shortest_round if done else learner.first_round
        length = min(max(shortest, int(ROUND_SHARE * done)), steps_left)
        yield length
        done += length
        steps_left -= length
