"""The search over gaits: CMA-ES on short walks, corrected by the longer trials of verification."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.learning.tuning.constraints import Constraint, Constraints, Margin
from robomdp.learning.tuning.manoeuvres import FORWARD, manoeuvres_of, plan_walk
from robomdp.learning.tuning.simulation import WalkMeasures
from robomdp.learning.tuning.space import Coordinates, GaitSpace
from robomdp.learning.tuning.trials import GaitTrial
from robomdp.task.step_checks import longest_moves

POPULATION = 12
_CYCLES = 2
_BOUND = 6.0
_PENALTY = 2.5  # far beyond a bound, each further 1% costs as much as 2.5% of the speed
_PENALTY_GROWTH = 1.5  # with each gait that fails verification
_SOFTNESS = 0.015  # the penalty sets in about this far before a bound
_CRAWL_M_S = 1e-3
_SAFETY = 0.005  # added to the correction of a constraint that has failed

MarginKey = tuple[Constraint, str | None]  # with its manoeuvre


def score(speed_m_s: float, margins: Mapping[MarginKey, float], weight: float = _PENALTY) -> float:
    """The logarithm of the speed, less a smooth penalty for each constraint's smallest margin."""
    smallest: dict[Constraint, float] = {}
    for (constraint, _), margin in margins.items():
        smallest[constraint] = min(margin, smallest.get(constraint, margin))
    penalties = _SOFTNESS * np.logaddexp(0, -np.array([*smallest.values()]) / _SOFTNESS)
    return math.log(max(speed_m_s, _CRAWL_M_S)) - weight * float(penalties.sum())


def by_key(margins: Sequence[Margin]) -> dict[MarginKey, float]:
    """The smallest margin of each constraint in each manoeuvre."""
    largest_first = sorted(margins, key=lambda margin: -margin.size)
    return {(margin.constraint, margin.manoeuvre): margin.size for margin in largest_first}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A gait that the search has tried."""

    point: Coordinates
    speed_m_s: float
    margins: dict[MarginKey, float]


class GaitSearch:
    """Every gait meets the same conditions, so that luck does not decide between them."""

    def __init__(
        self,
        space: GaitSpace,
        constraints: Constraints,
        trial: GaitTrial,
        random: np.random.Generator,
    ) -> None:
        from cmaes import CMA

        self._space = space
        self._constraints = constraints
        self._simulator = trial.simulator
        # Walking forward meets all of the trial's conditions, and each other manoeuvre one.
        others = [name for name in manoeuvres_of(space.gait(Coordinates())) if name != FORWARD]
        self._seeds = {FORWARD: list(trial.seeds)}
        self._seeds |= {name: [seed] for name, seed in zip(others, itertools.cycle(trial.seeds))}
        self._optimizer = CMA(
            mean=np.array(Coordinates()),
            sigma=0.8,
            bounds=np.tile([-_BOUND, _BOUND], (len(Coordinates._fields), 1)),
            seed=int(random.integers(2**32)),
            population_size=POPULATION,
        )
        self._candidates: list[Candidate] = []
        self._corrections: dict[MarginKey, float] = {}  # verified margins, less those seen here
        self._weight = _PENALTY
        self.max_speed_m_s = math.inf

    def run_generation(self) -> None:
        points = [Coordinates(*self._optimizer.ask()) for _ in range(POPULATION)]
        tried = self._try(points)
        self._optimizer.tell([(np.array(one.point), -self._score(one)) for one in tried])
        self._candidates += tried

    def best(self) -> Candidate:
        """The best so far. One that should meet every constraint goes before all others."""
        return max(self._candidates, key=lambda one: (self.expects_to_pass(one), self._score(one)))

    def calibrate(self, candidate: Candidate, verified: Sequence[Margin]) -> None:
        """Take other gaits' margins to differ from their verified ones as this one's do."""
        for key, margin in by_key(verified).items():
            correction = margin - candidate.margins[key]
            # Support fails abruptly, so having some to spare says nothing of other gaits.
            if key[0] == Constraint.SUPPORT and margin >= 0:
                correction = min(correction, 0)
            self._corrections[key] = correction

    def reject(self, candidate: Candidate, violated: Sequence[Margin]) -> None:
        """Drop a gait that has failed verification, and ask more of others where it failed."""
        self._candidates.remove(candidate)
        self._weight *= _PENALTY_GROWTH
        for key, margin in by_key(violated).items():
            correction = margin - candidate.margins[key] - _SAFETY
            self._corrections[key] = min(correction, self._corrections.get(key, math.inf))

    def expects_to_pass(self, candidate: Candidate) -> bool:
        """Whether it should meet every constraint."""
        return min(self._corrected(candidate).values()) >= 0

    def _corrected(self, candidate: Candidate) -> dict[MarginKey, float]:
        margins = {
            key: margin + self._corrections.get(key, 0) for key, margin in candidate.margins.items()
        }
        too_fast = Constraint.SERVO_SPEED, None
        return margins | {too_fast: 1 - candidate.speed_m_s / self.max_speed_m_s}

    def _score(self, candidate: Candidate) -> float:
        return score(candidate.speed_m_s, self._corrected(candidate), self._weight)

    def _try(self, points: Sequence[Coordinates]) -> list[Candidate]:
        gaits = [self._space.gait(point) for point in points]
        runs = [(name, seed) for name, seeds in self._seeds.items() for seed in seeds]
        walks = [plan_walk(gait, name, _CYCLES, seed) for gait in gaits for name, seed in runs]
        measured = iter(self._simulator.measure(walks, [seed for _, seed in runs] * len(gaits)))
        candidates = []
        for point, gait in zip(points, gaits, strict=True):
            measures = {
                name: WalkMeasures.mean([next(measured) for _ in seeds])
                for name, seeds in self._seeds.items()
            }
            margins = self._constraints.of_moves(gait, longest_moves(gait.actions.table))
            for manoeuvre, walk in measures.items():
                # Firm support wanes by degrees, which gives the search a slope to follow.
                cautious = walk._replace(supported=walk.firmly_supported)
                margins += self._constraints.of_walk(cautious, manoeuvre)
            candidates.append(Candidate(point, measures[FORWARD].forward_m_s, by_key(margins)))
        return candidates
