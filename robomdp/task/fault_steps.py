"""The steps of the gaits that spare one leg. The formulas are in docs/methods/faults.md."""

from collections.abc import Sequence

import numpy as np

from robomdp.config.steps import FaultGait, StepsConfig
from robomdp.task.step_paths import placed_feet
from robomdp.task.step_table import StepTable, stride_levels

LEVELS = 3  # stride lengths in each direction


class FaultStepTable:
    """The actions that follow those of the `StepTable`: by gait, then by part, then by stride.

    A gait's cycle takes several steps, which are its parts. Each attribute has a row for each of
    these actions, the first of which has the index `first_action`.

    Attributes:
        gaits: The gait's index in `steps.fault_gaits`.
        parts: The step's place in the cycle.
        levels: `[action, 3]`: the stride in levels.
        strides: `[action, 3]`: m forward, m to the left and rad to the left, in one step.
        allowed: Whether it keeps within hardware's speed cap.
    """

    def __init__(self, steps: StepsConfig, leg_names: Sequence[str], tripod: StepTable) -> None:
        self.first_action = len(tripod.strides)
        self.spared_legs = tuple(steps.fault_gaits)
        self._gaits = tuple(steps.fault_gaits.values())
        self._leg_names = tuple(leg_names)
        grid = stride_levels(LEVELS, steps.longest_strides)
        cycles = [
            (index, part)
            for index, gait in enumerate(self._gaits)
            for part in range(gait.steps_per_cycle)
        ]
        self.gaits, self.parts = np.repeat(cycles, len(grid), axis=0).T
        self.levels = np.tile(grid, (len(cycles), 1))
        ahead = np.array([(gait.forward_m, gait.left_m, gait.turn_rad) for gait in self._gaits])
        back = np.array([(gait.backward_m, gait.left_m, gait.turn_rad) for gait in self._gaits])
        longest = np.where(self.levels > 0, ahead[self.gaits], back[self.gaits])
        self.strides = self.levels / LEVELS * longest
        self.allowed = tripod.speed_m_s(self.strides / tripod.step_s) <= tripod.max_speed_m_s
        self._weights = tripod.weights

    @property
    def names(self) -> list[str]:
        """Such as "without left_front 0:forward+3 left+0 turn+0"."""
        rows = zip(self.gaits.tolist(), self.parts.tolist(), self.levels.tolist(), strict=True)
        return [
            f"without {self.spared_legs[gait]} {part}:forward{x:+} left{y:+} turn{turn:+}"
            for gait, part, (x, y, turn) in rows
        ]

    def cycle(self, gait: int, levels: Sequence[int]) -> np.ndarray:
        """The actions of one cycle of a gait, with this stride."""
        is_chosen = (self.gaits == gait) & (self.levels == levels).all(axis=1)
        return self.first_action + np.flatnonzero(is_chosen)

    def capped(self, action: int) -> int:
        """The action itself, or else the nearest allowed one in its place. It may be standing."""
        row = action - self.first_action
        is_alike = (self.gaits == self.gaits[row]) & (self.parts == self.parts[row])
        rows = np.flatnonzero(is_alike & self.allowed)
        errors_m = np.linalg.norm((self.strides[rows] - self.strides[row]) * self._weights, axis=1)
        return self.first_action + int(rows[errors_m.argmin()]) if len(rows) else StepTable.STAND

    def feet_m(
        self, stand_feet_m: np.ndarray, actions: np.ndarray, progress: np.ndarray
    ) -> np.ndarray:
        """`[action, time, leg, 3]` in a steady walk, at each `progress[time]` through the step."""
        rows = actions - self.first_action
        feet_m = np.empty((len(rows), len(progress), *stand_feet_m.shape))
        for index in np.unique(self.gaits[rows]):
            own = self.gaits[rows] == index
            spared = self._leg_names.index(self.spared_legs[index])
            steps = self.parts[rows[own], None] + progress
            feet_m[own] = _steady_feet_m(
                self._gaits[index], spared, stand_feet_m, steps, self.strides[rows[own]]
            )
        return feet_m


def travel_and_swing(
    cycles: np.ndarray, phases: np.ndarray, duty: float
) -> tuple[np.ndarray, np.ndarray]:
    """At each of `cycles[...]`, two arrays `[..., leg]`.

    They are how far a foot is ahead of its stance, in strides of a whole cycle, and the progress
    of its swing, which is 1 while it is down.
    """
    since_lift_off = (cycles[..., None] - phases) % 1
    swing = np.minimum(since_lift_off / (1 - duty), 1)
    return swing - since_lift_off - duty / 2, swing


def _steady_feet_m(
    gait: FaultGait, spared: int, stand_feet_m: np.ndarray, steps: np.ndarray, strides: np.ndarray
) -> np.ndarray:
    """At `steps[action, time]` from the cycle's start. The spared leg keeps its standing pose."""
    is_working = np.arange(len(stand_feet_m)) != spared
    shifts_m = np.column_stack([gait.shifts_m, np.full(len(gait.shifts_m), -gait.raise_m)])
    travel, swing = travel_and_swing(steps / gait.steps_per_cycle, np.array(gait.phases), gait.duty)
    placements = travel[..., None] * strides[:, None, None] * gait.steps_per_cycle
    working_m = placed_feet(
        stand_feet_m[is_working] + shifts_m, np.arange(len(shifts_m)), placements
    )
    working_m[..., 2] += gait.lift_m * np.sin(np.pi * swing)
    feet_m = np.tile(stand_feet_m, (*steps.shape, 1, 1))
    feet_m[..., is_working, :] = working_m
    return feet_m
