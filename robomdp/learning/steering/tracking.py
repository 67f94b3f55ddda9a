"""Measuring how well a policy follows a fixed set of commands."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from robomdp.display import Displayable
from robomdp.estimation.command_tracker import STAND, CommandTracker
from robomdp.learning.steering.exploration import random_direction
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import CommandList, best_velocities
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.world import World
from robomdp.task.step_table import StepTable

STEPS_PER_COMMAND = 30
SETTLING_STEPS = 4  # after a change of command, which do not count
SLOWEST_SHARE = 0.2  # of the fastest velocity in the command's direction
FASTEST_SHARE = 0.7
# Forward, left and turn, in units of the longest strides. A short trial takes the first few.
_FAST_DIRECTIONS = (
    *((1, 0, 0), (0, 1, 0), (0, 0, -1), (1, 0, 0.25), (-1, 0, 0)),
    *((0, -1, 0), (0, 0, 1), (1, 0, -0.25), (1, 0.5, 0), (-1, 0, 0.25)),
)

Velocities = tuple[tuple[float, float, float], ...]


@dataclass(frozen=True, repr=False)
class Tracking(Displayable):
    """How well a policy followed some commands, each of which it held for 30 steps.

    An error is the mean distance between commanded and achieved velocity, as a share of the mean
    size of the commands.

    Attributes:
        commands: m/s forward, m/s to the left and rad/s to the left, for each command.
        velocities: The mean velocity under each, after its first 4 steps.
        linear_error: The error of the velocity over the floor.
        turning_error: The error of the turning rate.
        source: "true" if measured in a simulator, or "predicted" by the model.

    Example:
        >>> learned = robomdp.learn("steer", 100, robot="mujoco", config="omni", trial_steps=60)
        >>> len(learned.tracking["learned"].commands)
        2
    """

    commands: Velocities
    velocities: Velocities
    linear_error: float
    turning_error: float
    source: str

    @classmethod
    def of(cls, commands: np.ndarray, by_step: np.ndarray, source: str) -> "Tracking":
        """Work out the errors of a walk.

        Args:
            commands: `[command, 3]`, in m/s and rad/s.
            by_step: `[step, 3]`: the velocity during each step.
            source: Where those velocities come from.
        """
        held = by_step.reshape(len(commands), STEPS_PER_COMMAND, 3)
        velocities = held[:, SETTLING_STEPS:].mean(axis=1)

        def error(axes: slice) -> float:
            wanted = np.linalg.norm(commands[:, axes], axis=1).sum()
            missed = np.linalg.norm((velocities - commands)[:, axes], axis=1).sum()
            return float(missed / wanted) if wanted else 0.0

        return cls(
            commands=tuple(map(tuple, commands.tolist())),
            velocities=tuple(map(tuple, velocities.tolist())),
            linear_error=error(slice(0, 2)),
            turning_error=error(slice(2, 3)),
            source=source,
        )

    @property
    def gains(self) -> tuple[float, ...]:
        """For each axis, the ratio of achieved to commanded velocity, by least squares."""
        commands = np.array(self.commands)
        squares = (commands**2).sum(axis=0)
        products = (commands * self.velocities).sum(axis=0)
        return tuple(np.divide(products, squares, np.ones(3), where=products > 0).tolist())

    def overview(self) -> dict[str, object]:
        """The number of commands and the two errors, as they are printed."""
        return {
            "Commands": len(self.commands),
            "Linear error": f"{self.linear_error:.1%} ({self.source})",
            "Turning error": f"{self.turning_error:.1%} ({self.source})",
        }


def trial_commands(steps: StepTable, actor: Actor, count: int) -> np.ndarray:
    """`[command, 3]`, in directions that are always the same, well within the actor's reach.

    Random directions mix all three axes, and so are slow on each. Every other command therefore is
    one of the fast ones.
    """
    random = np.random.default_rng(0)
    fast_directions = np.array(_FAST_DIRECTIONS) * 4 * steps.longest_strides / steps.step_s
    commands = []
    for number in range(count):
        if number % 2:
            direction = random_direction(steps, random)
            share = random.uniform(SLOWEST_SHARE, FASTEST_SHARE)
        else:
            direction = fast_directions[number // 2 % len(fast_directions)]
            share = FASTEST_SHARE
        commands.append(share * actor.within_reach(direction))
    return np.array(commands)


def measure_tracking(
    world: World,
    loop: EpisodeLoop,
    actor: Actor,
    seeds: Iterable[int],
    commands: np.ndarray,
    gains: tuple[float, ...] = (1.0, 1.0, 1.0),
) -> Tracking:
    """Walk through the commands in a simulator. The actor gets them divided by `gains`."""
    source = CommandList(np.repeat(commands / gains, STEPS_PER_COMMAND, axis=0))
    world.has_time_limit = False
    try:
        list(loop.run(actor, seeds, len(commands) * STEPS_PER_COMMAND, source))
    finally:
        world.has_time_limit = True
        world.set_commands(None)
    velocities = best_velocities(Transitions.join(source.rows), world.description.header)
    return Tracking.of(commands, velocities, world.description.turning_source)


def predict_tracking(
    tracker: CommandTracker, velocities: np.ndarray, commands: np.ndarray
) -> Tracking:
    """Walk through the commands in a model with `velocities[previous action, action, 3]`."""
    actions = [STAND]
    for step, command in enumerate(np.repeat(commands, STEPS_PER_COMMAND, axis=0)):
        (action,), _ = tracker.act(command[None], np.array([step == 0]))
        actions.append(action)
    return Tracking.of(commands, velocities[actions[:-1], actions[1:]], "predicted")
