"""`tune --faults`: for each leg, CMA-ES finds the fastest safe gait that spares it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import FaultKind, LegFault
from robomdp.config.steps import FaultGait
from robomdp.errors import ConfigError
from robomdp.learning.tuning.constraints import (
    MIN_SUPPORTED,
    Constraint,
    Constraints,
    Margin,
    violated,
)
from robomdp.learning.tuning.fault_space import (
    FaultGaitSpace,
    first_guesses,
    mirrored_gait,
    with_scaled_strides,
)
from robomdp.learning.tuning.gait import MAX_DUTY
from robomdp.learning.tuning.manoeuvres import BACKWARD, FORWARD, SIDEWAYS, TURNING
from robomdp.learning.tuning.search import by_key, score
from robomdp.learning.tuning.simulation import Walk, WalkMeasures
from robomdp.learning.tuning.trials import GaitTrial, on_level_floor, open_trials
from robomdp.learning.tuning.tuner import Progress
from robomdp.robots.body.kinematics import Body
from robomdp.task.actions import FEET
from robomdp.task.fault_steps import LEVELS
from robomdp.task.mirror import opposite_legs
from robomdp.task.step_checks import check_moves, fault_moves
from robomdp.task.step_table import StepTable
from robomdp.task.steps import StepActions

if TYPE_CHECKING:
    from cmaes import CMA

POPULATION = 16
BUDGET_FACTOR = 2  # each leg's search tries this many times as many gaits as the sound robot's
MOST_LEGS = 8
_GUESSES = 3
_RACE_SHARE = 0.08  # of the generations, for each guess
_SEARCH_CYCLES = 2
# The search's walks are short and on one engine, so it asks for these margins to spare.
_RESERVES = {Constraint.SUPPORT: 0.03, Constraint.LIFT: 0.04, Constraint.SLIP: 0.03}
_DRIFT_COST = 2.0
_FINALISTS = 10
_MAX_ATTEMPTS = 15
# Feet land one by one. Another engine, or a locked foot that grazes the floor,
# delays some of them by a tick.
_MIN_SUPPORTED_ELSEWHERE = 0.9
_PENALTY = 4.0
_KINDS: tuple[FaultKind, ...] = ("limp", "locked")
_DIRECTIONS = {
    FORWARD: [(1, 0, 0)],
    BACKWARD: [(-1, 0, 0)],
    SIDEWAYS: [(0, 1, 0), (0, -1, 0)],
    TURNING: [(0, 0, 1), (0, 0, -1)],
}


class JudgedGait(NamedTuple):
    gait: FaultGait
    speed_m_s: float
    margins: list[Margin]


def _score(judged: JudgedGait) -> float:
    margins = by_key(judged.margins)
    reduced = {key: size - _RESERVES.get(key[0], 0) for key, size in margins.items()}
    return score(judged.speed_m_s, reduced, _PENALTY)


def _more_cautious(gait: FaultGait, failed: set[Constraint]) -> FaultGait:
    """Keep the feet down for longer, lift them higher, or else shorten the strides."""
    if Constraint.SUPPORT in failed:
        gait = gait.model_copy(update={"duty": round(min(gait.duty + 0.012, MAX_DUTY), 3)})
    if Constraint.LIFT in failed:
        gait = gait.model_copy(update={"lift_m": round(1.06 * gait.lift_m, 4)})
    if failed - {Constraint.SUPPORT, Constraint.LIFT}:
        gait = with_scaled_strides(gait, 0.95)
    return gait


def searched_legs(config: Config, body: Body) -> list[int]:
    """One of each pair of legs if the robot is symmetric, and otherwise all."""
    legs = len(body.leg_names)
    fewest = max(config.reward.min_feet_down, 3) + 2
    if not fewest <= legs <= MOST_LEGS:
        raise ConfigError(
            f"--faults needs {fewest} to {MOST_LEGS} legs, and this body has {legs}. With one leg "
            "spared and one in the air, the rest must carry it. Tune without it."
        )
    opposite = opposite_legs(config, body)
    return [leg for leg in range(legs) if not opposite or leg <= opposite[leg]]


def find_fault_gaits(
    config: Config, body: Body, budget: int, seed: int, progress: Progress
) -> dict[str, JudgedGait]:
    """By the name of the spared leg. `config` is tuned, and `body` stands as it says."""
    opposite = opposite_legs(config, body)
    found = {}
    for leg in searched_legs(config, body):
        with FaultGaitSearch(config, body, leg, seed) as search:
            best = search.run(budget, progress)
        if opposite:
            found[opposite[leg]] = best._replace(gait=mirrored_gait(best.gait, leg, opposite))
        found[leg] = best
    return {body.leg_names[leg]: found[leg] for leg in sorted(found)}


class FaultGaitSearch(ExitStack):
    """The search for one spared leg. Each gait must work with that leg limp, and with it locked."""

    def __init__(self, config: Config, body: Body, spared: int, seed: int) -> None:
        super().__init__()
        self._config = on_level_floor(config)
        self._body = body
        self._spared = spared
        self._name = body.leg_names[spared]
        self._constraints = Constraints(config, body)
        self._tried: list[JudgedGait] = []
        self._random = np.random.default_rng([seed, spared])
        seeds = self._random.integers(2**63, size=2).tolist()
        self._limp, self._locked = (
            self.enter_context(open_trials(self._with_fault(kind), body, seeds)) for kind in _KINDS
        )

    def run(self, budget: int, progress: Progress) -> JudgedGait:
        """The best gait that passes every trial. A few guesses race first, and the best goes on."""
        from cmaes import CMA

        generations = max(budget // POPULATION, _GUESSES)
        race = max(int(_RACE_SHARE * generations), 1)
        runners = []
        for guess in first_guesses(self._config, self._body, self._spared, _GUESSES):
            space = FaultGaitSpace(guess, self._body)
            seed = int(self._random.integers(2**32))
            optimizer = CMA(np.zeros(space.size), 0.7, seed=seed, population_size=POPULATION)
            runners.append((self._advance(space, optimizer, race, progress), space, optimizer))
        _, space, optimizer = max(runners, key=lambda runner: runner[0])
        self._advance(space, optimizer, generations - len(runners) * race, progress)

        finalists = sorted(self._tried, key=_score, reverse=True)[:_FINALISTS]
        verified = (self._verify(finalist.gait) for finalist in finalists)
        passed = next((one for one in verified if not violated(one.margins)), None)
        return passed or self._backed_off(finalists[0].gait)

    def _backed_off(self, gait: FaultGait) -> JudgedGait:
        """Make the gait more cautious until it passes every trial."""
        for _ in range(_MAX_ATTEMPTS):
            verified = self._verify(gait)
            failures = violated(verified.margins)
            if not failures:
                return verified
            gait = _more_cautious(gait, {failure.constraint for failure in failures})
        raise ConfigError(
            f"No safe gait was found without {self._name}. In the last one, {failures[0].text}. "
            "Try a larger --budget or another --seed, or tune without --faults."
        )

    def _advance(
        self, space: FaultGaitSpace, optimizer: "CMA", generations: int, progress: Progress
    ) -> float:
        """Returns the best score of the last generation."""
        scores = [-np.inf]
        for _ in range(generations):
            points = [optimizer.ask() for _ in range(POPULATION)]
            judged = self._try([space.gait(point) for point in points])
            scores = list(map(_score, judged))
            optimizer.tell([(point, -value) for point, value in zip(points, scores, strict=True)])
            self._tried += judged
            speed_m_s = judged[np.argmax(scores)].speed_m_s
            progress(POPULATION, f"without {self._name}: {speed_m_s:.2f} m/s")
        return max(scores)

    def _verify(self, gait: FaultGait) -> JudgedGait:
        """Longer trials on every engine, until one fails. The speed is with the leg limp."""
        actions = self._actions(gait)
        margins = self._geometry(actions, fault_moves(actions))
        speeds_m_s = []
        trials = [*self._limp.of_first_engine, *self._locked.nominal, *self._limp.nominal[1:]]
        for trial in trials:
            if violated(margins):
                break
            least = (
                MIN_SUPPORTED if trial in self._limp.of_first_engine else _MIN_SUPPORTED_ELSEWHERE
            )
            (measures,) = self._measure([actions], trial, list(_DIRECTIONS), trial.cycles)
            for manoeuvre, walk in measures:
                margins += self._constraints.of_walk(walk, manoeuvre, least)
            if trial in self._limp.nominal:
                speeds_m_s.append(measures[0][1].forward_m_s)
        return JudgedGait(gait, float(np.mean(speeds_m_s or 0)), margins)

    def _try(self, gaits: Sequence[FaultGait]) -> list[JudgedGait]:
        actions = [self._actions(gait) for gait in gaits]
        varied = self._limp.randomized[0]
        forward = self._measure(actions, varied, [FORWARD], _SEARCH_CYCLES)
        locked = self._measure(actions, self._locked.nominal[0], [FORWARD], _SEARCH_CYCLES)
        others = self._measure(actions, self._limp.nominal[0], [*_DIRECTIONS][1:], _SEARCH_CYCLES)
        judged = []
        for index, gait in enumerate(gaits):
            margins = self._geometry(actions[index], fault_moves(actions[index]))
            for manoeuvre, walk in forward[index] + locked[index] + others[index]:
                margins += self._constraints.of_walk(walk, manoeuvre)
            speed_m_s = min(self._straight_m_s(walk) for _, walk in forward[index] + locked[index])
            judged.append(JudgedGait(gait, speed_m_s, margins))
        return judged

    def _straight_m_s(self, walk: WalkMeasures) -> float:
        """About the speed that is left once a policy steers against the drift."""
        radius_m = np.hypot(*self._body.stand_feet_m[:, :2].T).mean()
        return walk.forward_m_s - _DRIFT_COST * np.hypot(walk.left_m_s, radius_m * walk.turn_rad_s)

    def _measure(
        self, gaits: Sequence[StepActions], trial: GaitTrial, manoeuvres: Sequence[str], cycles: int
    ) -> list[list[tuple[str, WalkMeasures]]]:
        """For each gait and each direction of these manoeuvres, the mean over the trial's seeds."""
        assert self._config.steps
        runs = [
            (name, direction)
            for name in manoeuvres
            for direction in _DIRECTIONS[name]
            if np.dot(direction, self._config.steps.longest_strides)
        ]
        walks = [self._walk(gait, direction, cycles) for gait in gaits for _, direction in runs]
        repeated = [walk for walk in walks for _ in trial.seeds]
        measured = iter(trial.simulator.measure(repeated, [*trial.seeds] * len(walks)))
        return [
            [(name, WalkMeasures.mean([next(measured) for _ in trial.seeds])) for name, _ in runs]
            for _ in gaits
        ]

    def _walk(self, actions: StepActions, direction: Sequence[int], cycles: int) -> Walk:
        """From standing. The step that shifts the stance is not measured."""
        assert actions.fault_table
        cycle = actions.fault_table.cycle(0, [LEVELS * sign for sign in direction])
        taken = np.r_[StepTable.STAND, cycle[-1], cycle]
        targets_rad = self._body.reach_quickly(actions.feet_m(taken[:-1], taken[1:]))
        cycle_rad = np.concatenate(targets_rad[1:])
        return Walk(
            self._body.stand_rad,
            np.concatenate([targets_rad[0], *[cycle_rad] * cycles]),
            len(cycle_rad),
            unmeasured_ticks=len(targets_rad[0]),
            spared_legs=(self._spared,),
        )

    def _geometry(self, actions: StepActions, moves: np.ndarray) -> list[Margin]:
        constraints = self._constraints
        wide_m = 2 * constraints.min_gap_m
        check = check_moves(actions, self._body, constraints.clearance, moves, wide_m)
        return constraints.of_geometry(self._body, check)

    def _actions(self, gait: FaultGait) -> StepActions:
        assert self._config.steps
        steps = self._config.steps.model_copy(update={"fault_gaits": {self._name: gait}})
        return StepActions(FEET, self._config.model_copy(update={"steps": steps}), self._body)

    def _with_fault(self, kind: FaultKind) -> Config:
        faults = {"faults": (LegFault(leg=self._name, kind=kind),)}
        simulation = self._config.simulation.model_copy(update=faults)
        return self._config.model_copy(update={"simulation": simulation})
