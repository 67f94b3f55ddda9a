"""Where a run's commands come from, and the velocities that they are compared with."""

from abc import ABC, abstractmethod

import numpy as np

from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.runtime.observers import Observer
from robomdp.terms.rewards import VELOCITY_TERMS


class CommandSource(Observer, ABC):
    """Gives one robot a command for each step, and sees the steps that it takes."""

    is_finished = False  # the step under the latest command is the run's last

    @abstractmethod
    def next_command(self) -> np.ndarray:
        """m/s forward, m/s to the left and rad/s to the left."""


class CommandList(CommandSource):
    """Gives `commands[step, 3]` in order, and keeps the steps that were taken for them."""

    def __init__(self, commands: np.ndarray) -> None:
        self._commands = commands
        self.rows: list[Transitions] = []

    def next_command(self) -> np.ndarray:
        return self._commands[len(self.rows) % len(self._commands)]

    def on_step(self, rows: Transitions) -> None:
        self.rows.append(rows)


def sensed_velocities(rows: Transitions, header: Header) -> np.ndarray:
    """`[row, 3]`: the body's mean velocity in each step, as the reward sees it."""
    assert rows.reward_terms is not None
    return rows.reward_terms[:, [header.term_names.index(name) for name in VELOCITY_TERMS]]


def best_velocities(rows: Transitions, header: Header) -> np.ndarray:
    """`[row, 3]`: the true velocities if the steps hold them, and otherwise the sensed ones."""
    if "true_velocity" in rows.channels:
        return rows.channels["true_velocity"].astype(float)
    return sensed_velocities(rows, header)
