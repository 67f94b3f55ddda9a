"""The random commands under which a robot explores its steps."""

import itertools
from collections.abc import Iterator

import numpy as np

from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import CommandSource
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable

_FEWEST_STEPS = 3
_MOST_STEPS = 7
_SLOWEST = 0.15  # as a share of the fastest command in a direction
# Some commands are the task's own, and last longer. The trial and `check` depend on its steps.
_DEFAULT_PERIOD = 12
_DEFAULT_STEPS = 12


def random_direction(steps: StepTable, random: np.random.Generator) -> np.ndarray:
    """A command far beyond reach. Its direction is uniform, in units of the longest strides."""
    direction = random.standard_normal(3)
    return 4 * direction / np.linalg.norm(direction) * steps.longest_strides / steps.step_s


class RandomCommands(CommandSource):
    """Holds each command for a few steps, and then its reverse, to keep a robot near its start."""

    def __init__(self, description: Description, actor: Actor, random: np.random.Generator) -> None:
        self._commands = self._generate(description, actor, random)

    def next_command(self) -> np.ndarray:
        return next(self._commands)

    @staticmethod
    def _generate(
        description: Description, actor: Actor, random: np.random.Generator
    ) -> Iterator[np.ndarray]:
        assert description.steps
        for number in itertools.count():
            # More than 1 is cut off, so that the fastest steps are tried often.
            share = min(random.uniform(_SLOWEST, 1 + _SLOWEST), 1)
            command = share * actor.within_reach(random_direction(description.steps, random))
            length = int(random.integers(_FEWEST_STEPS, _MOST_STEPS, endpoint=True))
            if number % _DEFAULT_PERIOD == _DEFAULT_PERIOD // 2:
                command = np.array(description.header.default_command)
                length = _DEFAULT_STEPS
            yield from [command] * length + [-command] * length
