"""The space of gaits that is searched."""

import math
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.config.steps import StepsConfig
from robomdp.learning.tuning.constraints import MAX_SERVO_SPEED, MIN_TO_LIMIT_RAD
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.simulation import servo_speeds
from robomdp.robots.body.bounding_shapes import leg_lengths_m
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.scaled_servos import simulated_servos
from robomdp.runtime.limits.steering import LONGEST_STEP_S
from robomdp.task.step_paths import end_placements, foot_paths, group_of_leg

MIN_STEP_S = 0.1  # quicker reversals wear gears out, and leave a policy little time
MAX_STEP_S = 4.0
MIN_TICKS = 4  # fewer cannot draw an arc
MAX_TICKS = 500
OTHER_AXES_SPEED = 1 / 3  # sideways and turning steps start at this fraction of the forward speed
_TRIED_STRIDES = np.geomspace(0.04, 1, 14)  # as fractions of a leg's length
_INTERPOLATED_STRIDES = np.geomspace(0.04, 1, 600)
_OVERRUN_PENALTY = 8  # steep enough that a stride passes a bound only if all strides do
_LIFTING_RAD = 0.5  # about how far a knee turns in a swing, up and down together
_HEADROOM = 0.02
_ANGLE_DECIMALS = 4


class Coordinates(NamedTuple):
    """A point of the search. Zero is the first guess, and 1 a large change."""

    restraint: float = 0.0  # above zero, the stride is shorter than the joints allow
    duration: float = 0.0
    lift: float = 0.0
    duty: float = 0.0
    height: float = 0.0
    spread: float = 0.0  # every foot further from its hip
    end_spread: float = 0.0  # the front and rear feet further than the middle ones
    splay: float = 0.0  # the front feet turned forward about their hips, and the rear backward


class GaitSpace:
    """Maps coordinates to gaits, in units of the body's size and its servos' speed."""

    def __init__(self, config: Config, body: Body) -> None:
        self._config = config
        self._body = body
        self._servos = simulated_servos(config, body)
        self.leg_m = float(leg_lengths_m(body).mean())
        feet_m = body.stand_feet_m
        from_centre_m = feet_m[:, 0] - feet_m[:, 0].mean()
        self._frontness = from_centre_m / max(np.abs(from_centre_m).max(), 1e-9)  # -1 to 1
        self._sides = np.sign(feet_m[:, 1] - feet_m[:, 1].mean())
        self.radius_m = float(np.hypot(*feet_m[:, :2].T).mean())
        self._distances_m, self._directions_rad, self._heights_m = self._first_stance()
        # The first guess is the time that the slowest servo takes for a radian, but no less than
        # that of a pendulum, which grows with the square root of the leg's length.
        radian_s = 1 / self._servos.max_speed_rad_s.min()
        # Steering needs steps that end soon, but very slow servos cannot lift a foot in that time.
        is_quick = _LIFTING_RAD * radian_s <= LONGEST_STEP_S
        self._longest_step_s = LONGEST_STEP_S if is_quick else min(2 * radian_s, MAX_STEP_S)
        self._step_s = min(max(radian_s, 0.35 * math.sqrt(self.leg_m)), self._longest_step_s)
        # Nor is it much shorter than the time that is fastest without physics.
        durations = np.linspace(-2, 4, 7)
        gaits = [self.gait(Coordinates(duration=duration)) for duration in durations]
        fastest = max(gaits, key=lambda gait: gait.steps.forward_m / gait.step_s)
        self._step_s = max(self._step_s, 0.7 * fastest.step_s)

    def gait(self, point: Coordinates) -> Gait:
        ticks = self.ticks(self._step_s * math.exp(0.25 * point.duration))
        levels = {"levels": self._config.steps.levels} if self._config.steps else {}
        placeholder = StepsConfig(forward_m=1, left_m=0, turn_rad=0, lift_m=1, duty=0.5, **levels)
        gait = Gait(self._config, self.stance(point), placeholder, ticks).with_steps(
            lift_m=0.09 * self.leg_m * math.exp(0.2 * point.lift),
            duty=0.5 + abs(0.04 + 0.03 * point.duty),
        )
        stride_m = self._longest_stride_m(gait) * math.exp(-0.2 * max(point.restraint, 0))
        return gait.with_steps(
            forward_m=stride_m,
            left_m=OTHER_AXES_SPEED * stride_m * bool(self._body.steered.all()),
            turn_rad=OTHER_AXES_SPEED * stride_m / self.radius_m,
        )

    def _first_stance(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each foot's distance from its hip, its direction from straight out, and its depth.

        A wide, low stance with legs that point outward makes a longer step for the same turn of
        the hips. So the first guess moves that way, unless the stance is such already.
        """
        x_m, y_m, _ = (self._body.stand_feet_m - self._body.hips_m).T
        distances_m = np.hypot(x_m, y_m)
        distances_m += np.clip(0.65 * self.leg_m - distances_m, 0, 0.04 * self.leg_m)
        directions_rad = np.arctan2(x_m, self._sides * y_m)
        sizes_rad = np.abs(directions_rad)
        directions_rad = np.sign(directions_rad) * np.clip(0.45, 0.7 * sizes_rad, sizes_rad)
        heights_m = -self._body.stand_feet_m[:, 2]
        heights_m = np.clip(0.33 * self.leg_m, math.exp(-0.2) * heights_m, heights_m)
        return distances_m, directions_rad, heights_m

    def _longest_stride_m(self, gait: Gait) -> float:
        """The longest forward stride within the joints' speeds and limits. It takes no physics."""
        body = gait.body
        strides = np.outer(self.leg_m * _TRIED_STRIDES, (1, 0, 0)).repeat(2, axis=0)
        swinging = np.arange(len(strides)) % 2
        start = end_placements(strides, 1 - swinging)
        end = end_placements(strides, swinging)
        groups = group_of_leg(self._config, body)
        feet_m = foot_paths(body.stand_feet_m, groups, gait.steps, gait.ticks, start, end, swinging)
        feet_m = feet_m.reshape(len(_TRIED_STRIDES), 2 * gait.ticks, -1, 3)  # whole cycles
        angles_rad = body.reach_quickly(feet_m)

        twice_rad = np.tile(angles_rad, (1, 2, 1))
        speeds = servo_speeds(self._servos, self._config.timing.tick_s, twice_rad)
        overrun = speeds[:, 2 * gait.ticks :].max(axis=1) / MAX_SERVO_SPEED - 1
        to_limits_rad = np.array([body.to_limits_rad(cycle).min() for cycle in angles_rad])
        overrun = np.maximum(overrun, 2 * (MIN_TO_LIMIT_RAD - to_limits_rad))
        errors_m = np.abs((body.feet(angles_rad) - feet_m) * body.steered).max(axis=(1, 2, 3))
        overrun += 20 * errors_m / self.leg_m

        overrun = np.interp(_INTERPOLATED_STRIDES, _TRIED_STRIDES, overrun) + _HEADROOM
        worth = np.log(_INTERPOLATED_STRIDES) - _OVERRUN_PENALTY * overrun.clip(min=0)
        return self.leg_m * _INTERPOLATED_STRIDES.item(worth.argmax())

    def ticks(self, step_s: float) -> int:
        """The nearest allowed length of a step. A slow bus needs whole periods of its readings."""
        timing = self._config.timing
        period_s = timing.tick_s * timing.ticks_per_reading
        shortest_s = max(MIN_STEP_S, MIN_TICKS * timing.tick_s)
        fewest = math.ceil(round(shortest_s / period_s, 6))
        most = min(
            int(round(self._longest_step_s / period_s, 6)), MAX_TICKS // timing.ticks_per_reading
        )
        return max(fewest, min(round(step_s / period_s), most)) * timing.ticks_per_reading

    def stance(self, point: Coordinates) -> Body:
        """The body with its feet moved. Both sides change alike."""
        spread = point.spread + point.end_spread * (np.abs(self._frontness) - 0.5)
        distances_m = self._distances_m + 0.06 * self.leg_m * spread
        directions_rad = self._directions_rad + 0.2 * point.splay * self._frontness
        feet_m = self._body.hips_m.copy()
        feet_m[:, 0] += distances_m * np.sin(directions_rad)
        feet_m[:, 1] += distances_m * np.cos(directions_rad) * self._sides
        feet_m[:, 2] = -self._heights_m * math.exp(0.2 * point.height)
        stand_rad = self._body.reach_quickly(feet_m).round(_ANGLE_DECIMALS)
        return self._body.standing_at(self._body.clamp(stand_rad))
