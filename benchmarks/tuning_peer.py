"""The baseline for `tune`: CMA-ES on a richer family of gaits, from `tune`'s own result on."""

import statistics
from dataclasses import dataclass

import numpy as np
from cmaes import CMA

import robomdp
from robomdp.learning.tuning.constraints import Constraint, Constraints, Margin
from robomdp.learning.tuning.manoeuvres import BACKWARD, FORWARD, SIDEWAYS, TURNING
from robomdp.learning.tuning.search import MarginKey, by_key, score
from robomdp.learning.tuning.simulation import Walk, WalkMeasures, servo_speeds
from robomdp.learning.tuning.space import OTHER_AXES_SPEED, GaitSpace
from robomdp.learning.tuning.trials import GaitTrial, on_level_floor, open_trials
from robomdp.robots.body.kinematics import Body
from robomdp.task.step_checks import MoveCheck
from robomdp.task.step_paths import group_of_leg, placed_feet

POPULATION = 16
SEARCH_CYCLES = 3
GENERATIONS_PER_TRIAL = 15
# Its best gaits lie on the bounds, and often miss one by a hair. In its favour they still count:
# with 95.5% of support in place of 97%, or 36% of the stall torque in place of 35%.
TOLERANCE = 0.03
CORRECTION = -0.015  # of a margin, each time that it fails a trial
LARGEST_SUPPORT_CORRECTION = -0.045  # full support has a margin of 0.06, which must stay enough


class RichFamily:
    """Periodic gaits around a tuned config's, which is the point zero.

    They add a phase and a foot offset for each leg, a free stride, a skewed lift, and a time in
    the air that may differ from the time of the forward swing: 27 numbers for six legs.
    """

    def __init__(self, tuned: robomdp.Config, manoeuvres: tuple[str, ...]) -> None:
        self.config = on_level_floor(tuned)
        self.body = Body(tuned.body)
        self.space = GaitSpace(self.config, self.body)
        self.constraints = Constraints(tuned, self.body)
        self.manoeuvres = manoeuvres
        self.legs = len(self.body.leg_names)
        self.size = 9 + 3 * self.legs
        self.servos = tuned.servo.per_joint(self.body.joint_names)

    def gait(self, point: np.ndarray) -> "RichGait":
        shared, per_leg = np.split(point, [9])
        duration, speed, lift, swing, air, skew, height, width, length = shared
        phases, forward, left = per_leg.reshape(3, self.legs)
        steps = self.config.steps
        tuned_ticks = self.config.timing.ticks_per_step
        ticks = self.space.ticks(self.config.timing.step_s * np.exp(0.12 * duration))
        feet_m = self.body.stand_feet_m * np.exp([0.03 * length, 0.03 * width, 0.08 * height])
        feet_m += 0.01 * self.space.leg_m * np.column_stack([forward, left, 0 * left])
        swing_share = (1 - steps.duty) * np.exp(0.02 * swing)
        return RichGait(
            body=self.body.standing_at(self.body.reach_quickly(feet_m)),
            cycle_ticks=2 * ticks,
            stride_m=steps.forward_m * ticks / tuned_ticks * np.exp(0.03 * speed),
            lift_m=steps.lift_m * np.exp(0.1 * lift),
            swing_share=swing_share,
            air_share=swing_share * np.exp(0.03 * air),
            skew=np.exp(0.1 * skew),
            phases=group_of_leg(self.config, self.body) / 2 + 0.005 * phases,
        )

    def judge(
        self, gaits: list["RichGait"], trial: GaitTrial, cycles: int, is_search: bool = False
    ) -> list[tuple[float, list[Margin]]]:
        """Each gait's forward speed and margins. The search gives slow manoeuvres one seed."""
        seeds = dict.fromkeys([FORWARD] if trial.is_long else self.manoeuvres, trial.seeds)
        if is_search:
            seeds |= {name: [trial.seeds[index]] for index, name in enumerate(self.manoeuvres[2:])}
        plans = [{name: self._plan(gait, name, cycles) for name in seeds} for gait in gaits]
        runs = [(plan[name][0], seed) for plan in plans for name in seeds for seed in seeds[name]]
        measured = iter(trial.simulator.measure(*zip(*runs, strict=True)))
        results = []
        for plan in plans:
            measures = {
                name: WalkMeasures.mean([next(measured) for _ in seeds[name]]) for name in plan
            }
            margins = []
            for name, (walk, geometry) in plan.items():
                # The start is not held against these gaits, since it is not searched.
                speeds = servo_speeds(
                    self.servos, self.config.timing.tick_s, walk.targets_rad[None]
                )
                steady = measures[name]._replace(servo_speed=speeds[0, -walk.cycle_ticks :].max())
                if is_search:
                    steady = steady._replace(supported=steady.firmly_supported)
                margins += geometry + self.constraints.of_walk(steady, name)
            results.append((measures[FORWARD].forward_m_s, margins))
        return results

    def _plan(self, gait: "RichGait", manoeuvre: str, cycles: int) -> tuple[Walk, list[Margin]]:
        direction = {
            FORWARD: (1, 0, 0),
            BACKWARD: (-1, 0, 0),
            SIDEWAYS: (0, OTHER_AXES_SPEED, 0),
            TURNING: (0, 0, OTHER_AXES_SPEED / self.space.radius_m),
        }[manoeuvre]
        feet_m = gait.feet_m(np.array(direction), cycles)
        body = gait.body
        angles_rad = body.reach_quickly(feet_m)
        check = MoveCheck(
            gap=self.constraints.clearance.smallest(angles_rad),
            gap_move=(0, 0),
            shortfall_m=np.abs(body.feet(angles_rad) - feet_m).max(),
            shortfall_leg="",
            shortfall_move=(0, 0),
            to_limits_rad=body.to_limits_rad(angles_rad),
        )
        walk = Walk(body.stand_rad, angles_rad, gait.cycle_ticks)
        return walk, self.constraints.of_geometry(body, check)


@dataclass(frozen=True)
class RichGait:
    """Shares and phases are of a whole cycle."""

    body: Body
    cycle_ticks: int
    stride_m: float  # in half a cycle
    lift_m: float
    swing_share: float
    air_share: float
    skew: float
    phases: np.ndarray  # [leg]

    def feet_m(self, direction: np.ndarray, cycles: int) -> np.ndarray:
        """`[tick, leg, 3]`. The stride grows smoothly during the first cycle."""
        time = np.arange(1, cycles * self.cycle_ticks + 1)[:, None] / self.cycle_ticks
        from_mid_swing = (time + self.phases + 0.25) % 1 - 0.5
        swing = np.clip(from_mid_swing / self.swing_share, -0.5, 0.5)
        growth = np.sin(np.pi / 2 * np.minimum(time, 1)) ** 2
        travel_m = 2 * self.stride_m * (swing - from_mid_swing) * growth
        own_groups = np.arange(len(self.phases))
        feet_m = placed_feet(self.body.stand_feet_m, own_groups, travel_m[..., None] * direction)
        air = np.clip(from_mid_swing / self.air_share + 0.5, 0, 1)
        feet_m[..., 2] += self.lift_m * np.sin(np.pi * air**self.skew)
        return feet_m


def best_open_loop_m_s(family: RichFamily, budget: int, seed: int) -> float:
    """The speed of the fastest gait found that passes the same trials as `tune`'s, or NaN.

    As in `tune`, a margin that fails a trial is corrected in all later scores.
    """
    seeds = np.random.default_rng(seed).integers(2**63, size=4).tolist()
    optimizer = CMA(np.zeros(family.size), 0.5, seed=seed, population_size=POPULATION)
    corrections: dict[MarginKey, float] = {}
    best_m_s = 0.0
    candidates = []  # those since the last trial
    with open_trials(family.config, family.body, seeds) as trials:
        for generation in range(1, max(budget // POPULATION, GENERATIONS_PER_TRIAL) + 1):
            points = [optimizer.ask() for _ in range(POPULATION)]
            gaits = [family.gait(point) for point in points]
            judged = family.judge(gaits, trials.randomized[0], SEARCH_CYCLES, is_search=True)
            costs = []
            for gait, (speed_m_s, margins) in zip(gaits, judged, strict=True):
                seen = by_key(margins)
                corrected = {key: size + corrections.get(key, 0) for key, size in seen.items()}
                costs.append(-score(speed_m_s, corrected))
                if min(corrected.values()) >= 0:
                    candidates.append((speed_m_s, gait))
            optimizer.tell(list(zip(points, costs, strict=True)))
            if generation % GENERATIONS_PER_TRIAL or not candidates:
                continue
            _, gait = max(candidates, key=lambda candidate: candidate[0])
            candidates.clear()
            failures = first_failures(family, gait, trials.of_all_engines)
            for key in by_key(failures):
                corrections[key] = corrections.get(key, 0) + CORRECTION
                if key[0] == Constraint.SUPPORT:
                    corrections[key] = max(corrections[key], LARGEST_SUPPORT_CORRECTION)
            if not failures:
                best_m_s = max(best_m_s, nominal_speed_m_s(family, gait, trials.nominal))
    return best_m_s or float("nan")


def nominal_speed_m_s(family: RichFamily, gait: RichGait, trials: list[GaitTrial]) -> float:
    walks = [family.judge([gait], trial, trial.cycles) for trial in trials]
    return statistics.mean(speed_m_s for ((speed_m_s, _),) in walks)


def first_failures(family: RichFamily, gait: RichGait, trials: list[GaitTrial]) -> list[Margin]:
    for trial in trials:
        ((_, margins),) = family.judge([gait], trial, trial.cycles)
        failures = [margin for margin in margins if margin.size < -TOLERANCE]
        if failures:
            return failures
    return []
