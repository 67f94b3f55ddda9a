"""What the bank is compared with: CMA-ES on one fault, and Cully's trial and error.

Cully, Clune, Tarapore and Mouret, "Robots that can adapt like animals", Nature 521, 2015.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from cmaes import CMA

import robomdp
from benchmarks.faults_walks import TEST_ENGINE
from robomdp.config.simulation import SimulationConfig
from robomdp.learning.tuning.constraints import Constraint, Constraints, violated
from robomdp.learning.tuning.manoeuvres import FORWARD
from robomdp.learning.tuning.search import by_key, score
from robomdp.learning.tuning.simulation import Walk, WalkSimulator
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import open_simulator
from robomdp.task.step_checks import MoveCheck
from robomdp.task.step_paths import group_of_leg

POPULATION = 16
# What a robot that drags two legs cannot keep to. The constraints that protect servos remain.
POSTURE = (Constraint.SUPPORT, Constraint.TILT, Constraint.LIFT, Constraint.SLIP)
TRIAL_S = 3.0  # Cully's trials took 5 s
_ARCHIVE_BATCH = 128
_ARCHIVE_WALK_S = 1.5
# The paper's settings: the kernel's length, the noise, the optimism and the stopping rule.
_LENGTH, _NOISE, _KAPPA, _ALPHA = 0.4, 0.001, 0.05, 0.9
_MOST_TRIALS = 20


def with_physics(config: robomdp.Config, changes: dict[str, Any]) -> robomdp.Config:
    physics = SimulationConfig.model_validate(config.simulation.model_dump() | changes)
    return config.model_copy(update={"simulation": physics})


@dataclass(frozen=True)
class PeriodicGait:
    """An open-loop gait that walks forward. Each array has a row for each leg."""

    cycle_ticks: int
    strokes_m: np.ndarray
    lifts_m: np.ndarray
    duties: np.ndarray
    phases: np.ndarray
    shifts_m: np.ndarray  # [leg, 3]

    def targets_rad(self, body: Body, cycles: int) -> np.ndarray:
        """It eases in from standing during a first cycle, which comes before these."""
        time = np.arange(1, self.cycle_ticks + 1)[:, None] / self.cycle_ticks
        since = (time - self.phases) % 1
        swing = np.minimum(since / (1 - self.duties), 1)
        offsets_m = np.tile(self.shifts_m, (self.cycle_ticks, 1, 1))
        offsets_m[..., 0] += self.strokes_m * ((swing - since) / self.duties - 0.5)
        offsets_m[..., 2] += self.lifts_m * np.sin(np.pi * swing)
        both_m = np.stack([offsets_m * time[..., None], offsets_m])
        first, steady = body.reach_quickly(body.stand_feet_m + both_m)
        return np.concatenate([first, *[steady] * cycles])


def best_gait(
    config: robomdp.Config,
    faults: Sequence[dict[str, str]],
    budget: int,
    keeps_posture: bool = True,
) -> PeriodicGait | None:
    """The fastest gait that CMA-ES finds for exactly these faults, within `tune`'s constraints.

    It starts from the tuned gait for the first fault, and need only walk forward. It may also
    choose its cycle's length. None if no gait met the constraints.
    """
    assert config.steps
    body = Body(config.body)
    constraints = Constraints(config, body)
    spared = tuple(body.leg_names.index(fault["leg"]) for fault in faults)
    works = ~np.isin(range(len(body.leg_names)), spared)
    tuned = config.steps.fault_gaits[faults[0]["leg"]]
    ticks = tuned.steps_per_cycle * config.timing.ticks_per_step
    phases = np.insert(tuned.phases, spared[0], 0)
    shifts_m = np.insert(tuned.shifts_m, spared[0], 0, axis=0)
    duty = tuned.duty
    stroke_m = tuned.forward_m * tuned.steps_per_cycle * duty
    if len(spared) > 1 and keeps_posture:  # a crawl, in the same order
        phases[works] = phases[works].argsort().argsort() / works.sum()
        duty = 0.78
        ticks *= 2

    def gait(point: np.ndarray) -> PeriodicGait:
        period, stroke, lift, duty_change, height = point[:5]
        phase_changes, forward, left = point[5:].reshape(3, -1)
        up_m = np.full(len(works), -tuned.raise_m - 0.005 * height)
        own_shifts_m = np.column_stack([shifts_m + 0.01 * np.transpose([forward, left]), up_m])
        return PeriodicGait(
            cycle_ticks=max(round(ticks * np.exp(0.1 * period)), 8),
            strokes_m=works * stroke_m * np.exp(0.1 * stroke),
            lifts_m=works * tuned.lift_m * np.exp(0.1 * lift),
            duties=np.full(len(works), np.clip(duty + 0.02 * duty_change, 0.4, 0.9)),
            phases=phases + 0.025 * phase_changes,
            shifts_m=own_shifts_m * works[:, None],
        )

    optimizer = CMA(
        np.zeros(5 + 3 * len(works)), 0.5 * len(spared), seed=0, population_size=POPULATION
    )
    best: tuple[float, PeriodicGait | None] = (0.0, None)
    damaged = with_physics(config, {"faults": faults})
    with closing(WalkSimulator("mujoco", damaged, body)) as simulator:
        for _ in range(max(budget // POPULATION, 1)):
            points = [optimizer.ask() for _ in range(POPULATION)]
            gaits = [gait(point) for point in points]
            walks = [
                Walk(
                    body.stand_rad,
                    one.targets_rad(body, 2),
                    one.cycle_ticks,
                    one.cycle_ticks,
                    spared,
                )
                for one in gaits
            ]
            scores = []
            for one, walk, measures in zip(
                gaits, walks, simulator.measure(walks, [0] * POPULATION), strict=True
            ):
                cycle_rad = walk.targets_rad[-one.cycle_ticks :]
                gap = constraints.clearance.smallest(cycle_rad)
                check = MoveCheck(gap, (0, 0), 0, "", (0, 0), body.to_limits_rad(cycle_rad))
                margins = constraints.of_walk(measures, FORWARD) + constraints.of_geometry(
                    body, check
                )
                margins = [
                    each for each in margins if keeps_posture or each.constraint not in POSTURE
                ]
                scores.append(score(measures.forward_m_s, by_key(margins)))
                if not violated(margins) and measures.forward_m_s > best[0]:
                    best = measures.forward_m_s, one
            optimizer.tell([(point, -value) for point, value in zip(points, scores, strict=True)])
    return best[1]


def gait_speeds_m_s(
    config: robomdp.Config,
    physics: dict[str, Any],
    gait: PeriodicGait,
    seeds: Sequence[int],
    walk_s: float = 2,
) -> np.ndarray:
    """Forward along its own heading, on the test engine, so that veering costs it nothing."""
    body = Body(config.body)
    cycles = max(round(walk_s / config.timing.tick_s / gait.cycle_ticks) - 1, 2)
    walk = Walk(body.stand_rad, gait.targets_rad(body, cycles), gait.cycle_ticks, gait.cycle_ticks)
    with closing(WalkSimulator(TEST_ENGINE, with_physics(config, physics), body)) as simulator:
        return np.array([one.forward_m_s for one in simulator.measure([walk] * len(seeds), seeds)])


class TrialAndError:
    """MAP-Elites over each foot's share of contact on the sound robot, then Bayesian optimization.

    The archive starts from the tuned tripod. It ignores all of `tune`'s constraints.
    """

    def __init__(self, config: robomdp.Config, simulated_s: float) -> None:
        from ribs.archives import GridArchive
        from ribs.emitters import IsoLineEmitter
        from ribs.schedulers import Scheduler

        self._config = config
        self._body = body = Body(config.body)
        legs = len(body.leg_names)
        archive = GridArchive(
            solution_dim=7 * legs, dims=[5] * legs, ranges=[(0, 1)] * legs, seed=0
        )
        emitter = IsoLineEmitter(
            archive,
            x0=np.zeros(7 * legs),
            iso_sigma=0.08,
            line_sigma=0.2,
            bounds=[(-1, 1)] * (7 * legs),
            batch_size=_ARCHIVE_BATCH,
            seed=0,
        )
        scheduler = Scheduler(archive, [emitter])
        with closing(open_simulator("mujoco", config, body, _ARCHIVE_BATCH)) as simulator:
            for _ in range(max(round(simulated_s / _ARCHIVE_WALK_S / _ARCHIVE_BATCH), 1)):
                gaits = [self._gait(solution) for solution in scheduler.ask()]
                first = gaits[0].cycle_ticks
                cycles = round(_ARCHIVE_WALK_S / config.timing.tick_s / first) - 1
                for robot in range(_ARCHIVE_BATCH):
                    simulator.place(robot, 0, body.stand_rad)
                truth = simulator.drive(np.array([one.targets_rad(body, cycles) for one in gaits]))
                walked_m = truth.pose[:, -1, 0] - truth.pose[:, first - 1, 0]
                is_down = truth.foot_forces_n[:, first:] > config.simulation.contact_force_n
                scheduler.tell(
                    walked_m / (cycles * first * config.timing.tick_s), is_down.mean(axis=1)
                )
        self.elites = archive.data()

    def trials(self, physics: dict[str, Any], seed: int) -> Iterator[float]:
        """The speed in each trial on the damaged robot, until the paper's rule stops it."""
        measures = self.elites["measures"]
        prior = self.elites["objective"]
        tried: list[int] = []
        speeds: list[float] = []
        means = prior
        spreads = np.ones(len(prior))
        for _ in range(_MOST_TRIALS):
            tried.append(int(np.argmax(means + _KAPPA * spreads)))
            gait = self._gait(self.elites["solution"][tried[-1]])
            speeds.append(gait_speeds_m_s(self._config, physics, gait, [seed], TRIAL_S).item())
            yield speeds[-1]
            distances = (
                np.sqrt(5) / _LENGTH * np.linalg.norm(measures[:, None] - measures[tried], axis=2)
            )
            kernel = (1 + distances + distances**2 / 3) * np.exp(-distances)  # Matérn 5/2
            weights = kernel @ np.linalg.inv(kernel[tried] + _NOISE * np.eye(len(tried)))
            means = prior + weights @ (speeds - prior[tried])
            spreads = np.sqrt(np.maximum(1 - (weights * kernel).sum(axis=1), 0))
            if max(speeds) >= _ALPHA * means.max():
                return

    def _gait(self, solution: np.ndarray) -> PeriodicGait:
        """Zero is the tuned tripod."""
        steps = self._config.steps
        assert steps
        strokes, lifts, duties, phases, *shifts = solution.reshape(7, -1)
        return PeriodicGait(
            cycle_ticks=2 * self._config.timing.ticks_per_step,
            strokes_m=2 * steps.forward_m * steps.duty * (1 + strokes),
            lifts_m=steps.lift_m * (1 + lifts),
            duties=steps.duty + 0.3 * duties,
            phases=(group_of_leg(self._config, self._body) + phases) / 2,
            shifts_m=np.transpose(shifts) * (0.05, 0.05, 0.03),
        )
