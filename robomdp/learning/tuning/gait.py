"""A candidate gait, and the space of gaits that is searched."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from robomdp.config import Config
from robomdp.config.steps import StepsConfig
from robomdp.robots.body.bounding_shapes import leg_lengths_m
from robomdp.robots.body.kinematics import Body
from robomdp.task.actions import FEET
from robomdp.task.steps import StepActions

STRIDE_KEYS = ("forward_m", "left_m", "turn_rad")
MAX_TURN_RAD_S = 2.5  # faster turns are of no use, and make the grid of turns coarse
MAX_TURN_RAD = 1.0
MIN_STEP_S = 0.1  # quicker reversals wear gears out, and leave a policy little time
MAX_STEP_S = 2.0
MIN_TICKS = 4  # fewer cannot draw an arc
MAX_DUTY = 0.85
# While forward steps are searched, the others make this fraction of their speed.
_OTHER_AXES_SPEED = 0.4
_DIGITS = 3
_ANGLE_DECIMALS = 4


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

    @cached_property
    def actions(self) -> StepActions:
        timing = self.source.timing.model_copy(update={"ticks_per_step": self.ticks})
        changes = {"steps": self.steps, "timing": timing, "hardware": None}
        return StepActions(FEET, self.source.model_copy(update=changes), self.body)

    def with_steps(self, **values: float) -> Self:
        """The gait with other values for some keys of `[steps]`, kept within their bounds."""
        highest = {"duty": MAX_DUTY, "turn_rad": min(MAX_TURN_RAD, MAX_TURN_RAD_S * self.step_s)}
        bounded = {key: min(value, highest.get(key, value)) for key, value in values.items()}
        rounded = {key: float(f"{value:.{_DIGITS}g}") for key, value in bounded.items()}
        return replace(self, steps=self.steps.model_copy(update=rounded))

    def with_levels(self, levels: int) -> Self:
        return replace(self, steps=self.steps.model_copy(update={"levels": levels}))

    def scaled(self, factor: float, *keys: str) -> Self:
        """The gait with these keys of `[steps]` multiplied by the factor."""
        return self.with_steps(**{key: factor * getattr(self.steps, key) for key in keys})


class Coordinates(NamedTuple):
    """A point of the search. Zero is the first guess, and 1 a large change."""

    speed: float
    duration: float
    lift: float
    duty: float
    height: float
    end_spread: float  # of the front and rear feet, outward
    middle_spread: float
    splay: float  # the front feet forward, and the rear feet backward


class GaitSpace:
    """Maps coordinates to gaits, in units of the body's size and its servos' speed."""

    def __init__(self, config: Config, body: Body) -> None:
        self._config = config
        self._body = body
        self._leg_m = float(leg_lengths_m(body).mean())
        feet_m = body.stand_feet_m
        from_centre_m = feet_m[:, 0] - feet_m[:, 0].mean()
        self._frontness = from_centre_m / max(np.abs(from_centre_m).max(), 1e-9)  # -1 to 1
        self._sides = np.sign(feet_m[:, 1] - feet_m[:, 1].mean())
        self._radius_m = float(np.hypot(*feet_m[:, :2].T).mean())

        free_rad_s = config.servo.per_joint(body.joint_names).max_speed_rad_s
        forward_m_s = np.abs(body.jacobian(body.stand_rad)[:, 0]) * free_rad_s
        slowest_leg_m_s = np.maximum.reduceat(forward_m_s, body.first_joints).min()
        # As with a pendulum, the time for a step grows with the square root of the leg's length.
        self._step_s = 0.4 * math.sqrt(self._leg_m)
        self._speed_m_s = min(0.5 * slowest_leg_m_s, 0.4 * self._leg_m / self._step_s)

    def gait(self, point: Coordinates) -> Gait:
        ticks = self.ticks(self._step_s * math.exp(0.3 * point.duration))
        step_s = ticks * self._config.timing.tick_s
        stride_m = self._speed_m_s * math.exp(0.3 * point.speed) * step_s
        stride_m = float(np.clip(stride_m, 0.01 * self._leg_m, 2 * self._leg_m))
        levels = {"levels": self._config.steps.levels} if self._config.steps else {}
        placeholder = StepsConfig(forward_m=1, left_m=0, turn_rad=0, lift_m=1, duty=0.5, **levels)
        return Gait(self._config, self.stance(point), placeholder, ticks).with_steps(
            forward_m=stride_m,
            left_m=_OTHER_AXES_SPEED * stride_m * bool(self._body.steered.all()),
            turn_rad=_OTHER_AXES_SPEED * stride_m / self._radius_m,
            lift_m=0.1 * self._leg_m * math.exp(0.3 * point.lift),
            duty=0.5 + abs(0.08 + 0.06 * point.duty),
        )

    def ticks(self, step_s: float) -> int:
        """The nearest allowed length of a step. A slow bus needs whole periods of its readings."""
        timing = self._config.timing
        period_s = timing.tick_s * timing.ticks_per_reading
        shortest_s = max(MIN_STEP_S, MIN_TICKS * timing.tick_s)
        fewest = math.ceil(round(shortest_s / period_s, 6))
        most = min(int(MAX_STEP_S / period_s), 500 // timing.ticks_per_reading)
        return max(fewest, min(round(step_s / period_s), most)) * timing.ticks_per_reading

    def stance(self, point: Coordinates) -> Body:
        """The body with its feet moved. Both sides change alike."""
        unit_m = 0.08 * self._leg_m
        ends = np.abs(self._frontness)
        spread = ends * point.end_spread + (1 - ends) * point.middle_spread
        offsets = [
            point.splay * self._frontness,
            spread * self._sides,
            np.full_like(ends, -point.height),
        ]
        feet_m = self._body.stand_feet_m + unit_m * np.column_stack(offsets)
        stand_rad = self._body.reach_quickly(feet_m).round(_ANGLE_DECIMALS)
        return self._body.standing_at(self._body.clamp(stand_rad))
