"""The stages of tuning: search, verify, lengthen the strides, and check every move."""

import math
from collections.abc import Callable

import numpy as np

from robomdp.config.steps import MAX_LEVELS
from robomdp.errors import ConfigError
from robomdp.learning.tuning.constraints import Constraints, Margin, violated
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.search import POPULATION, GaitSearch
from robomdp.learning.tuning.space import GaitSpace
from robomdp.learning.tuning.trials import Trials
from robomdp.learning.tuning.verification import Verifier
from robomdp.task.step_checks import all_moves, extreme_moves

Progress = Callable[[float, str], None]
_FIRST_CALIBRATION = 8  # the gaits of earlier generations are too unlike the last
_MIN_ATTEMPTS = 4
_MAX_ATTEMPTS = 10
_NEAR_MARGIN = -0.1  # the search sees a larger failure by itself
_HOPELESS_MARGIN = -0.3
_MIN_RECOVERY_GENERATIONS = 2
_MAX_RECOVERY_GENERATIONS = 8
_ATTEMPTS_AT_FULL_SPEED = 3
_SLOWING = 0.03  # each later attempt lowers the speed by this fraction more


class Tuner:
    """Searches on the first engine, and verifies on all."""

    def __init__(
        self,
        space: GaitSpace,
        constraints: Constraints,
        trials: Trials,
        random: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._space = space
        self._quick = Verifier(constraints, trials.of_first_engine)
        self._full = Verifier(constraints, trials.of_all_engines)
        self._progress = progress
        self._search = GaitSearch(space, constraints, trials.randomized[0], random)

    def run(self, budget: int, is_short: bool) -> Gait:
        """The fastest gait found that passes every trial.

        Raises:
            ConfigError: There is none.
        """
        self._explore(budget // POPULATION, self._quick if is_short else self._full)
        self._progress(budget % POPULATION, "verifying")
        passed = self._verified()
        longer = self._quick.lengthened(passed, tries=3 if is_short else 5)
        gait = _with_levels_for_cap(self._full.backed_off(longer, passed))
        checked, failures = self._full.shortened(gait, all_moves)
        if not failures and checked.steps != gait.steps:
            failures = violated(self._full.margins(checked))
        if failures:
            raise _no_gait_error(failures[0])
        return checked

    def _explore(self, generations: int, calibrator: Verifier) -> None:
        search = self._search
        calibrations = (generations // 3, 2 * generations // 3)
        for generation in range(1, generations + 1):
            search.run_generation()
            best = search.best()
            if generation in calibrations and generation >= _FIRST_CALIBRATION:
                search.calibrate(best, calibrator.all_margins(self._space.gait(best.point)))
            self._progress(POPULATION, f"{best.speed_m_s:.2f} m/s")

    def _verified(self) -> Gait:
        """Back off to gaits with wider margins, and then to slower ones, until one passes."""
        search = self._search
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            best = search.best()
            gait, failures = self._full.shortened(self._space.gait(best.point), extreme_moves)
            failures = failures or violated(self._full.margins(gait))
            if not failures:
                return gait
            if failures[0].size < _HOPELESS_MARGIN and attempt >= _MIN_ATTEMPTS:
                break
            if failures[0].size > _NEAR_MARGIN or search.expects_to_pass(best):
                search.reject(best, failures)
                if attempt > _ATTEMPTS_AT_FULL_SPEED and best.speed_m_s > 0:
                    slowing = _SLOWING * (attempt - _ATTEMPTS_AT_FULL_SPEED)
                    search.max_speed_m_s = best.speed_m_s * (1 - slowing)
            self._recover(best.speed_m_s)
        raise _no_gait_error(failures[0])

    def _recover(self, failed_m_s: float) -> None:
        """Search on, until the best gait is nearly as fast as the one that has failed."""
        search = self._search
        for generation in range(1, _MAX_RECOVERY_GENERATIONS + 1):
            search.run_generation()
            is_fast = search.best().speed_m_s > 0.95 * min(failed_m_s, search.max_speed_m_s)
            if is_fast and generation >= _MIN_RECOVERY_GENERATIONS:
                break


def _with_levels_for_cap(gait: Gait) -> Gait:
    """Give hardware enough stride lengths for the shortest to keep within its speed cap."""
    if gait.source.hardware is None:
        return gait
    top_m_s = gait.actions.table.speeds_m_s.max()
    needed = min(math.ceil(top_m_s / gait.source.hardware.max_speed_m_s), MAX_LEVELS)
    return gait.with_levels(max(needed, gait.steps.levels))


def _no_gait_error(failure: Margin) -> ConfigError:
    return ConfigError(
        f"No gait was found that is safe for this robot. In the nearest one, {failure.text}. "
        f"{failure.constraint.value} A larger --budget may also help."
    )
