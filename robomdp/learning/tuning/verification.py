"""Longer trials of one gait, and the changes of its strides that bring it to its bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.learning.tuning.constraints import Constraints, Margin, violated
from robomdp.learning.tuning.gait import STRIDE_KEYS, Gait
from robomdp.learning.tuning.manoeuvres import BY_STRIDE, CHANGING, FORWARD, manoeuvres_of
from robomdp.learning.tuning.trials import GaitTrial
from robomdp.task.step_checks import extreme_moves
from robomdp.task.step_table import StepTable

_FIRST_FACTORS = {"forward_m": 1.06, "left_m": 1.3, "turn_rad": 1.4}
_SHORTENINGS = (1, 0.98, 0.95, 0.9, 0.8)


@dataclass(frozen=True)
class Verifier:
    """A gait passes if it meets the constraints in every trial."""

    constraints: Constraints
    trials: Sequence[GaitTrial]

    def margins(self, gait: Gait, manoeuvres: Sequence[str] = ()) -> list[Margin]:
        """Of these manoeuvres, or else all. Trials end with the first that fails."""
        margins: list[Margin] = []
        for trial in self.trials:
            margins += self._margins_in(trial, gait, manoeuvres or manoeuvres_of(gait))
            if violated(margins):
                break
        return margins

    def all_margins(self, gait: Gait) -> list[Margin]:
        """Of all manoeuvres in all trials, whether or not one fails."""
        names = manoeuvres_of(gait)
        return [margin for trial in self.trials for margin in self._margins_in(trial, gait, names)]

    def shortened(
        self, gait: Gait, moves: Callable[[StepTable], np.ndarray]
    ) -> tuple[Gait, list[Margin]]:
        """The gait with strides that suit these moves, and any constraint that none meet."""
        for factor in _SHORTENINGS:
            shorter = gait.scaled(factor, *STRIDE_KEYS)
            failures = violated(self.constraints.of_moves(shorter, moves(shorter.actions.table)))
            if not failures:
                break
        return shorter, failures

    def lengthened(self, gait: Gait, tries: int) -> Gait:
        """Lengthen each stride in turn, for as long as the gait passes."""
        for key in STRIDE_KEYS:
            factor = _FIRST_FACTORS[key]
            for _ in range(tries):
                longer = gait.scaled(factor, key)
                if longer.steps == gait.steps:  # it is zero, or at its bound
                    break
                if self._passes(longer, [*BY_STRIDE[key], CHANGING]):
                    gait = longer
                else:
                    factor = math.sqrt(factor)
        return gait

    def backed_off(self, longer: Gait, passed: Gait) -> Gait:
        """Bring the strides that fail back toward those of a gait that has passed."""
        for share_kept in (0.5, 0.0, None):
            if longer.steps == passed.steps:
                break
            failed = {margin.manoeuvre for margin in violated(self.margins(longer))}
            if not failed:
                return longer
            if share_kept is not None:
                keys = [key for key, names in BY_STRIDE.items() if failed.intersection(names)]
                longer = longer.blended(passed, share_kept, *(keys or STRIDE_KEYS))
        return passed

    def _margins_in(self, trial: GaitTrial, gait: Gait, manoeuvres: Sequence[str]) -> list[Margin]:
        measured = trial.measure(gait, [FORWARD] if trial.is_long else manoeuvres)
        return [
            margin
            for name, measures in measured.items()
            for margin in self.constraints.of_walk(measures, name)
        ]

    def _passes(self, gait: Gait, manoeuvres: Sequence[str]) -> bool:
        if violated(self.constraints.of_moves(gait, extreme_moves(gait.actions.table))):
            return False
        return not violated(self.margins(gait, manoeuvres))
