"""The search over gaits, by CMA-ES."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from robomdp.learning.tuning.constraints import Constraints, Violation
from robomdp.learning.tuning.gait import Coordinates, Gait, GaitSpace
from robomdp.learning.tuning.manoeuvres import FORWARD, manoeuvres_of, plan_walk
from robomdp.learning.tuning.simulation import WalkSimulator
from robomdp.task.step_checks import check_moves, moves_between

POPULATION = 12
_CYCLES = 3
_BOUND = 5.0
_PENALTY = 3.0  # a bound exceeded by 1% costs as much as 3% of the speed
_CRAWL_M_S = 1e-3

Progress = Callable[[float, str], None]


def score(speed_m_s: float, violations: Iterable[Violation]) -> float:
    """The logarithm of the speed, less a penalty for the worst violation of each constraint."""
    worst: dict[object, float] = {}
    for violation in violations:
        worst[violation.constraint] = max(violation.excess, worst.get(violation.constraint, 0))
    return math.log(max(speed_m_s, _CRAWL_M_S)) - _PENALTY * sum(worst.values())


def search(
    space: GaitSpace,
    constraints: Constraints,
    simulator: WalkSimulator,
    budget: int,
    random: np.random.Generator,
    progress: Progress,
) -> Gait:
    """The gait at the centre of the last generation, which luck has favoured least."""
    from cmaes import CMA

    size = len(Coordinates._fields)
    optimizer = CMA(
        mean=np.zeros(size),
        sigma=0.8,
        bounds=np.tile([-_BOUND, _BOUND], (size, 1)),
        seed=int(random.integers(2**32)),
        population_size=POPULATION,
    )
    for _ in range(budget // POPULATION):
        points = [optimizer.ask() for _ in range(POPULATION)]
        gaits = [space.gait(Coordinates(*point)) for point in points]
        scores, speeds_m_s = _judge(gaits, constraints, simulator, random)
        optimizer.tell([(point, -value) for point, value in zip(points, scores, strict=True)])
        progress(POPULATION, f"{speeds_m_s[np.argmax(scores)]:.2f} m/s")
    return space.gait(Coordinates(*optimizer.mean))


def _judge(
    gaits: Sequence[Gait],
    constraints: Constraints,
    simulator: WalkSimulator,
    random: np.random.Generator,
) -> tuple[list[float], list[float]]:
    """Each gait's score and speed. All meet the same conditions, which are drawn afresh."""
    manoeuvres = manoeuvres_of(gaits[0])
    seeds = random.integers(2**63, size=len(manoeuvres)).tolist()
    walks = [
        plan_walk(gait, manoeuvre, _CYCLES, seed)
        for gait in gaits
        for manoeuvre, seed in zip(manoeuvres, seeds, strict=True)
    ]
    measured = iter(simulator.measure(walks, seeds * len(gaits)))
    scores = []
    speeds_m_s = []
    for gait in gaits:
        measures = {manoeuvre: next(measured) for manoeuvre in manoeuvres}
        violations = _geometry_violations(gait, constraints)
        for manoeuvre in manoeuvres:
            violations += constraints.of_walk(measures[manoeuvre], manoeuvre)
        speeds_m_s.append(measures[FORWARD].forward_m_s)
        scores.append(score(speeds_m_s[-1], violations))
    return scores, speeds_m_s


def _geometry_violations(gait: Gait, constraints: Constraints) -> list[Violation]:
    """Among the longest strides of each axis only, which is quick."""
    table = gait.actions.table
    moves = moves_between(table, np.abs(table.levels).max(axis=1) == gait.steps.levels)
    check = check_moves(
        gait.actions, gait.body, constraints.clearance, moves, constraints.min_gap_m
    )
    return constraints.of_moves(gait.body, check)
