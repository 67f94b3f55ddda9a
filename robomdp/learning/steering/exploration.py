"""The random commands under which a robot explores its steps."""

import cmath
import itertools
from collections.abc import Iterator

import numpy as np

from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import CommandSource, best_velocities
from robomdp.runtime.limits.distance import PlanarPose
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable

_RAMP_STEPS = 2  # between two commands, since abrupt changes make feet slip
_FEWEST_STEPS = 3
_MOST_STEPS = 5
_SLOWEST = 0.1  # as a share of the fastest command in a direction
_FASTEST = 1.0
# Some commands are the task's own, and last longer. The trial and `check` depend on its steps.
_DEFAULT_PERIOD = 20
_DEFAULT_STEPS = 10


def random_direction(steps: StepTable, random: np.random.Generator) -> np.ndarray:
    """A command far beyond reach. Its direction is uniform, in units of the longest strides."""
    direction = random.standard_normal(3)
    return 4 * direction / np.linalg.norm(direction) * steps.longest_strides / steps.step_s


class RandomCommands(CommandSource):
    """Holds each command for a few steps. Of a direction and its reverse it takes the homeward one.

    The commands are within the reach of `actor`, which may be replaced at any time.
    """

    def __init__(self, description: Description, actor: Actor, random: np.random.Generator) -> None:
        self.actor = actor
        self._description = description
        self._random = random
        self._pose = PlanarPose()
        self._commands = self._generate()

    def next_command(self) -> np.ndarray:
        return next(self._commands)

    def on_step(self, rows: Transitions) -> None:
        (velocity,) = best_velocities(rows, self._description.header)
        self._pose = self._pose.after(velocity * self._description.step_s)

    def _generate(self) -> Iterator[np.ndarray]:
        assert self._description.steps
        command = np.zeros(3)
        for number in itertools.count(_DEFAULT_PERIOD // 2):
            earlier = command
            if number % _DEFAULT_PERIOD:
                direction = self._homeward(random_direction(self._description.steps, self._random))
                command = self._random.uniform(_SLOWEST, _FASTEST) * self.actor.within_reach(
                    direction
                )
                length = int(self._random.integers(_FEWEST_STEPS, _MOST_STEPS, endpoint=True))
            else:
                command = np.array(self._description.header.default_command)
                length = _DEFAULT_STEPS
            yield from np.linspace(earlier, command, _RAMP_STEPS + 2)[1:-1]
            yield from [command] * length

    def _homeward(self, command: np.ndarray) -> np.ndarray:
        outward_m = self._pose.position_m * cmath.exp(-1j * self._pose.heading_rad)
        leads_away = outward_m.real * command[0] + outward_m.imag * command[1] > 0
        return -command if leads_away else command
