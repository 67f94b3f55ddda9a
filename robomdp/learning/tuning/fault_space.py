"""The space of gaits that spare one leg, and first guesses in it that take no physics."""

import itertools
import math

import numpy as np

from robomdp.config import Config
from robomdp.config.steps import FaultGait
from robomdp.learning.tuning.space import OTHER_AXES_SPEED
from robomdp.robots.body.bounding_shapes import leg_lengths_m
from robomdp.robots.body.kinematics import Body
from robomdp.task.fault_steps import travel_and_swing

STEPS_PER_CYCLE = 3
BACKWARD_SPEED = 0.5  # of the forward speed
_LEAST_RAISE = 0.08  # of a leg's length, so that a leg that locked while down clears the floor
_FIRST_STRIDE = 0.35  # of the sound gait's
_GAP_CLOSING = 0.25  # the neighbours of the spared leg start this share of the way toward it
_TRIED_SHIFTS = np.linspace(-0.2, 0.2, 9)  # of a leg's length
_SHIFT_COST = 0.15  # the margin of stability that a shift must gain, for each m
_SHARED_COORDINATES = 4


class FaultGaitSpace:
    """Maps points to gaits near a first guess. Zero is the guess, and 1 a large change.

    A point holds the stride, the lift, the duty factor and the height, and then for each working
    leg its phase and its foot's shift forward and to the left.
    """

    def __init__(self, guess: FaultGait, body: Body) -> None:
        self._guess = guess
        self._leg_m = float(leg_lengths_m(body).mean())
        self.size = _SHARED_COORDINATES + 3 * len(guess.phases)

    def gait(self, point: np.ndarray) -> FaultGait:
        guess = self._guess
        stride, lift, duty, height = point[:_SHARED_COORDINATES].tolist()
        phases, *shifts = point[_SHARED_COORDINATES:].reshape(3, -1)
        shifts_m = np.array(guess.shifts_m) + 0.05 * self._leg_m * np.transpose(shifts)
        changes = {
            "lift_m": round(guess.lift_m * math.exp(0.15 * lift), 4),
            "duty": round(min(max(guess.duty + 0.025 * duty, 0.5), 0.9), 3),
            "raise_m": round(guess.raise_m + 0.03 * self._leg_m * abs(height), 4),
            "phases": tuple(((guess.phases + 0.025 * phases) % 1).round(3).tolist()),
            "shifts_m": tuple(map(tuple, (shifts_m.round(4) + 0.0).tolist())),
        }
        return with_scaled_strides(guess.model_copy(update=changes), math.exp(0.2 * stride))


def with_scaled_strides(gait: FaultGait, factor: float) -> FaultGait:
    keys = ("forward_m", "backward_m", "left_m", "turn_rad")
    return gait.model_copy(update={key: round(factor * getattr(gait, key), 4) for key in keys})


def mirrored_gait(gait: FaultGait, spared: int, opposite_legs: tuple[int, ...]) -> FaultGait:
    """The gait that spares the opposite leg."""
    legs = range(len(opposite_legs))
    working = [leg for leg in legs if leg != spared]
    sources = [working.index(opposite_legs[leg]) for leg in legs if leg != opposite_legs[spared]]
    shifts_m = [gait.shifts_m[source] for source in sources]
    changes = {
        "phases": tuple(gait.phases[source] for source in sources),
        "shifts_m": tuple((forward_m, 0.0 - left_m) for forward_m, left_m in shifts_m),
    }
    return gait.model_copy(update=changes)


def first_guesses(config: Config, body: Body, spared: int, count: int) -> list[FaultGait]:
    """The legs lift at even intervals. These orders and shifts of the body are the most stable."""
    assert config.steps
    leg_m = float(leg_lengths_m(body).mean())
    feet_m = np.delete(body.stand_feet_m[:, :2], spared, axis=0)
    legs = len(feet_m)
    duty = max(config.reward.min_feet_down / legs + 0.04, 0.55)
    stride_m = _FIRST_STRIDE * config.steps.forward_m
    to_gap_m = body.stand_feet_m[spared, :2] - feet_m
    distances_m = np.linalg.norm(to_gap_m, axis=1, keepdims=True)
    closing_m = _GAP_CLOSING * to_gap_m * (distances_m < 1.1 * distances_m.min())
    body_shifts_m = leg_m * np.array(list(itertools.product(_TRIED_SHIFTS, repeat=2)))
    costs_m = _SHIFT_COST * np.linalg.norm(body_shifts_m, axis=1)

    ranked = []
    for order in itertools.permutations(range(1, legs)):
        phases = np.array([0, *order]) / legs
        margins_m = _static_margins_m(feet_m + closing_m, phases, duty, stride_m, body_shifts_m)
        best = np.argmax(margins_m - costs_m)
        ranked.append((margins_m[best] - costs_m[best], phases, closing_m - body_shifts_m[best]))
    ranked.sort(key=lambda entry: -entry[0])
    other_m = OTHER_AXES_SPEED * stride_m
    return [
        FaultGait(
            steps_per_cycle=STEPS_PER_CYCLE,
            forward_m=stride_m,
            backward_m=BACKWARD_SPEED * stride_m,
            left_m=other_m * bool(config.steps.left_m),
            turn_rad=other_m / float(np.hypot(*feet_m.T).mean()) * bool(config.steps.turn_rad),
            lift_m=1.2 * config.steps.lift_m,
            duty=duty,
            raise_m=_LEAST_RAISE * leg_m,
            phases=phases.tolist(),
            shifts_m=shifts_m.tolist(),
        )
        for _, phases, shifts_m in ranked[:count]
    ]


def _static_margins_m(
    feet_m: np.ndarray, phases: np.ndarray, duty: float, stride_m: float, centres_m: np.ndarray
) -> np.ndarray:
    """How far each of `centres_m[:, 2]` stays inside the feet that are down, walking forward."""
    travel, swing = travel_and_swing(np.arange(0.01, 1, 0.025), phases, duty)
    angles_rad = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    directions = np.array([np.cos(angles_rad), np.sin(angles_rad)])
    placed_m = feet_m + travel[..., None] * [STEPS_PER_CYCLE * stride_m, 0]
    extents_m = np.where(swing[..., None] < 1, -np.inf, placed_m @ directions).max(axis=1)
    return (extents_m.min(axis=0) - centres_m @ directions).min(axis=1)
