"""A candidate gait."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from robomdp.config import Config
from robomdp.config.steps import StepsConfig
from robomdp.robots.body.kinematics import Body
from robomdp.task.actions import FEET
from robomdp.task.steps import StepActions

STRIDE_KEYS = ("forward_m", "left_m", "turn_rad")
MAX_TURN_RAD_S = 2.5  # faster turns are of no use, and make the grid of turns coarse
MAX_TURN_RAD = 1.0
MAX_DUTY = 0.85
_DIGITS = 3


@dataclass(frozen=True)
class Gait:
    """All that `tune` chooses. Its numbers are rounded as they will be written."""

    source: Config
    body: Body  # in the gait's stance
    steps: StepsConfig
    ticks: int

    @property
    def step_s(self) -> float:
        return self.ticks * self.source.timing.tick_s

    @property
    def config(self) -> Config:
        """With this gait's steps and timing. Its stance is in `body` alone."""
        timing = self.source.timing.model_copy(update={"ticks_per_step": self.ticks})
        changes = {"steps": self.steps, "timing": timing, "hardware": None}
        return self.source.model_copy(update=changes)

    @cached_property
    def actions(self) -> StepActions:
        return StepActions(FEET, self.config, self.body)

    def with_steps(self, **values: float) -> Self:
        """The gait with other values for some keys of `[steps]`, kept within their bounds."""
        highest = {"duty": MAX_DUTY, "turn_rad": min(MAX_TURN_RAD, MAX_TURN_RAD_S * self.step_s)}
        bounded = {key: min(value, highest.get(key, value)) for key, value in values.items()}
        rounded = {key: float(f"{value:.{_DIGITS}g}") for key, value in bounded.items()}
        return replace(self, steps=self.steps.model_copy(update=rounded))

    def with_levels(self, levels: int) -> Self:
        return replace(self, steps=self.steps.model_copy(update={"levels": levels}))

    def blended(self, other: Self, share_kept: float, *keys: str) -> Self:
        """The gait with these keys of `[steps]` moved toward the other's."""
        values = {
            key: share_kept * getattr(self.steps, key)
            + (1 - share_kept) * getattr(other.steps, key)
            for key in keys
        }
        return self.with_steps(**values)

    def scaled(self, factor: float, *keys: str) -> Self:
        """The gait with these keys of `[steps]` multiplied by the factor."""
        return self.with_steps(**{key: factor * getattr(self.steps, key) for key in keys})
