"""All that a client needs to know about a task, and the check of its actions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robomdp.errors import ActionError
from robomdp.estimation.grid import Grid
from robomdp.logs.header import Header, Meaning
from robomdp.robots.senses import Entry
from robomdp.task.kinematics import Kinematics
from robomdp.task.mirror import Mirror


@dataclass(frozen=True)
class Description:
    header: Header
    entries: tuple[Entry, ...]
    action_set: str
    action_bounds_rad: tuple[tuple[float, float], ...]  # empty if the actions are finite
    gaits: dict[str, tuple[int, ...]]
    tick_s: float
    ticks_per_step: int
    max_steps: int | None
    real_time: bool
    max_distance_m: float | None  # how far hardware may walk before it must be brought back
    kinematics: Kinematics
    mirror: Mirror | None  # None if the body has no left-right symmetry

    @property
    def meaning(self) -> Meaning:
        return self.header.meaning

    @property
    def step_s(self) -> float:
        return round(self.tick_s * self.ticks_per_step, 9)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.meaning.state_names, self.header.grid, self.header.summaries)

    @cached_property
    def action_limits_rad(self) -> np.ndarray:
        """`[2, joint]`: the lowest and the highest targets."""
        return np.array(self.action_bounds_rad, np.float32).T

    def checked(self, actions: object, count: int) -> np.ndarray:
        """A private copy of one action for each of `count` robots, or an `ActionError`."""
        try:
            given = np.array(actions, np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ActionError(f"The action {actions!r} is not numeric. {self._remedy}") from error
        shape = () if self.meaning.finite_actions else (len(self.meaning.action_names),)
        if given.shape != (count, *shape):
            found = (
                given.shape[1:]
                if given.shape[:1] == (count,)
                else f"{given.shape} for {count} robots"
            )
            raise ActionError(f"The action has shape {found}. {self._remedy}")
        if self.meaning.finite_actions:
            for action in given.tolist():
                if not (0 <= action < len(self.meaning.action_names) and action.is_integer()):
                    raise ActionError(f"There is no action {action:g}. {self._remedy}")
            return given.astype(np.int32)
        targets = given.clip(-1e30, 1e30).astype(np.float32)
        low, high = self.action_limits_rad
        if not (valid := (low <= targets) & (targets <= high)).all():
            robot, joint = np.argwhere(~valid)[0]
            raise ActionError(
                f"{self.meaning.action_names[joint]} is {given[robot, joint]:g}. "
                f"Give an angle from {low[joint]:g} to {high[joint]:g} rad."
            )
        return targets

    @property
    def _remedy(self) -> str:
        size = len(self.meaning.action_names)
        if self.meaning.finite_actions:
            return f"Give a whole number from 0 to {size - 1}."
        return f"Give {size} joint angles in rad."
