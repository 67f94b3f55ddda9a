"""Longer trials of one gait on every engine, and the changes that bring it to its bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.errors import ConfigError
from robomdp.learning.tuning.constraints import Constraint, Constraints, Violation
from robomdp.learning.tuning.gait import STRIDE_KEYS, Gait, GaitSpace
from robomdp.learning.tuning.manoeuvres import BY_STRIDE, CHANGING, manoeuvres_of, plan_walk
from robomdp.learning.tuning.simulation import WalkMeasures, WalkSimulator
from robomdp.task.step_checks import all_moves, check_moves, extreme_moves
from robomdp.task.step_table import StepTable

_CYCLES = 6
_MAX_BACK_OFFS = 20
_FIRST_FACTORS = {"forward_m": 1.08, "left_m": 1.4, "turn_rad": 1.4}
_GEOMETRY = (Constraint.REACH, Constraint.CLEARANCE, Constraint.BELLY)


def measure_gait(
    gait: Gait, manoeuvres: Sequence[str], simulator: WalkSimulator, seeds: Sequence[int]
) -> dict[str, WalkMeasures]:
    """The mean over the seeds, by manoeuvre. Sideways and turning speeds lose their signs."""
    walks = [plan_walk(gait, name, _CYCLES, seed) for name in manoeuvres for seed in seeds]
    unsigned = [
        one._replace(left_m_s=abs(one.left_m_s), turn_rad_s=abs(one.turn_rad_s))
        for one in simulator.measure(walks, [*seeds] * len(manoeuvres))
    ]
    return {
        name: WalkMeasures.mean(unsigned[index * len(seeds) : (index + 1) * len(seeds)])
        for index, name in enumerate(manoeuvres)
    }


@dataclass(frozen=True)
class Verifier:
    """Tries gaits on each simulator, under the conditions that the seeds draw."""

    space: GaitSpace
    constraints: Constraints
    simulators: Sequence[WalkSimulator]
    seeds: Sequence[int]

    def backed_off(self, gait: Gait) -> Gait:
        """Slow the gait down until it passes every trial.

        Raises:
            ConfigError: It never does.
        """
        return self._backed_off(gait, extreme_moves)

    def checked_on_all_moves(self, gait: Gait) -> Gait:
        """A gait that has passed the trials, backed off if any pair of actions needs it."""
        if self._geometry_violations(gait, all_moves):
            return self._backed_off(gait, all_moves)
        return gait

    def lengthened(self, gait: Gait, key: str, tries: int) -> Gait:
        """Lengthen one stride of a gait that passes, for as long as it passes."""
        factor = _FIRST_FACTORS[key]
        for _ in range(tries):
            longer = gait.scaled(factor, key)
            if longer.steps == gait.steps:  # it is zero, or at its bound
                break
            if self._violations(longer, [*BY_STRIDE[key], CHANGING], extreme_moves):
                factor = math.sqrt(factor)
            else:
                gait = longer
        return gait

    def _backed_off(self, gait: Gait, moves: Callable[[StepTable], np.ndarray]) -> Gait:
        for attempt in range(_MAX_BACK_OFFS):
            violations = self._violations(gait, manoeuvres_of(gait), moves)
            if not violations:
                return gait
            gait = self._remedied(gait, violations, attempt)
        worst = max(violations, key=lambda violation: violation.excess)
        raise ConfigError(
            f"No gait is safe for this robot. Even at a slow pace, {worst.text}. "
            f"{worst.constraint.value}"
        )

    def _violations(
        self, gait: Gait, manoeuvres: Sequence[str], moves: Callable[[StepTable], np.ndarray]
    ) -> list[Violation]:
        """Those of the first check that has any."""
        violations = self._geometry_violations(gait, moves)
        for simulator in self.simulators:
            if violations:
                break
            for name, measures in measure_gait(gait, manoeuvres, simulator, self.seeds).items():
                violations += self.constraints.of_walk(measures, name)
        return violations

    def _geometry_violations(
        self, gait: Gait, moves: Callable[[StepTable], np.ndarray]
    ) -> list[Violation]:
        constraints = self.constraints
        check = check_moves(
            gait.actions,
            gait.body,
            constraints.clearance,
            moves(gait.actions.table),
            constraints.min_gap_m,
        )
        return constraints.of_moves(gait.body, check)

    def _remedied(self, gait: Gait, violations: Sequence[Violation], attempt: int) -> Gait:
        """Change what bears on each violation, and by more with each attempt."""
        change = 0.02 + 0.01 * attempt
        constraints = {violation.constraint for violation in violations}
        if Constraint.LIFT in constraints:
            gait = gait.scaled(1 + 2 * change, "lift_m")
        elif attempt > 3 and not constraints.isdisjoint(_GEOMETRY):
            gait = gait.scaled(1 - change, "lift_m")
        if Constraint.SUPPORT in constraints:
            gait = gait.with_steps(duty=gait.steps.duty + change / 4)
        failed = {one.manoeuvre for one in violations if one.constraint != Constraint.LIFT}
        too_long = [key for key, names in BY_STRIDE.items() if failed.intersection(names)]
        gait = gait.scaled(1 - change, *(too_long or (STRIDE_KEYS if failed else ())))
        # Lifting a foot takes speed and torque too, which no shorter stride saves.
        if attempt % 4 == 3 and constraints & {Constraint.SERVO_SPEED, Constraint.TORQUE}:
            period_s = gait.source.timing.tick_s * gait.source.timing.ticks_per_reading
            gait = replace(gait, ticks=self.space.ticks(gait.step_s + period_s))
        return gait
