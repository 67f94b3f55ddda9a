"""The learned policy beside the scripted tripod, on the same commands."""

from collections.abc import Iterator
from itertools import tee

from robomdp.estimation.policy import Policy
from robomdp.learning.folder import Checkpoint
from robomdp.learning.steering.tracking import (
    STEPS_PER_COMMAND,
    Tracking,
    measure_tracking,
    predict_tracking,
    trial_commands,
)
from robomdp.runtime.actor import TRIPOD, Actor
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.world import World
from robomdp.task.description import Description

LEARNED = "learned"
WITH_GAINS = "tripod_with_gains"
_PREDICTED_COMMANDS = 10


def measure_all(
    world: World,
    loop: EpisodeLoop,
    observer: RunObserver,
    policy: Policy,
    steps: int,
    seeds: Iterator[int],
) -> dict[str, Tracking]:
    """Each walks for about `steps` steps. The tripod's gains are fitted on these very commands."""
    description = world.description
    assert description.steps
    learned = Actor(policy, description)
    tripod = Actor(TRIPOD, description)
    commands = trial_commands(description.steps, learned, max(1, steps // STEPS_PER_COMMAND))
    observer.on_begin("commands", description, 3 * len(commands) * STEPS_PER_COMMAND)
    first, second, third = tee(seeds, 3)
    scripted = measure_tracking(world, loop, tripod, first, commands)
    return {
        LEARNED: measure_tracking(world, loop, learned, second, commands),
        TRIPOD: scripted,
        WITH_GAINS: measure_tracking(world, loop, tripod, third, commands, scripted.gains),
    }


def predict_tripod(description: Description, learned: Checkpoint) -> dict[str, Tracking]:
    """How the model expects the scripted tripod to do, where the robot is not to walk it."""
    steps = description.steps
    assert steps
    assert learned.model.motion
    commands = trial_commands(steps, Actor(learned.policy, description), _PREDICTED_COMMANDS)
    return {
        TRIPOD: predict_tracking(
            steps.scripted_tracker(), learned.model.motion.velocities, commands
        )
    }
