"""How long `tune` takes, and how near it comes to the best gait of a richer family.

python -m benchmarks.tuning [--quick] [--config C] [--forward-only] [--part P] [--keep FOLDER]
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cmaes import CMA

import robomdp
from robomdp.learning.tuning.constraints import Constraints, Margin, violated
from robomdp.learning.tuning.manoeuvres import BACKWARD, FORWARD, SIDEWAYS, TURNING
from robomdp.learning.tuning.search import POPULATION, by_key, score
from robomdp.learning.tuning.simulation import Walk, WalkMeasures, servo_speeds
from robomdp.learning.tuning.space import OTHER_AXES_SPEED, Coordinates, GaitSpace
from robomdp.learning.tuning.trials import GaitTrial, on_level_floor, open_trials
from robomdp.learning.tuning.tune import DEFAULT_BUDGET
from robomdp.robots.body.kinematics import Body
from robomdp.task.step_checks import MoveCheck
from robomdp.task.step_paths import group_of_leg, placed_feet

HARDWARE = ("servo2040", "chica", "feetech", "dynamixel-ax", "dynamixel-x")
RICH_POPULATION = 16
SEARCH_CYCLES = 3
FINALISTS = 40


class RichFamily:
    """Periodic gaits that include all of `tune`'s.

    They add a phase and a foot offset for each leg, a free stride, a skewed lift, and a time in
    the air that may differ from the time of the forward swing: 29 numbers for six legs.
    """

    def __init__(self, config: robomdp.Config, manoeuvres: tuple[str, ...]) -> None:
        self.config = on_level_floor(config)
        self.body = Body(config.body)
        self.space = GaitSpace(self.config, self.body)
        self.constraints = Constraints(config, self.body)
        self.manoeuvres = manoeuvres
        self.legs = len(self.body.leg_names)
        self.size = len(Coordinates._fields) + 3 + 3 * self.legs
        self.servos = config.servo.per_joint(self.body.joint_names)

    def gait(self, point: np.ndarray) -> "RichGait":
        shared, shape, per_leg = np.split(point, np.cumsum([len(Coordinates._fields), 3]))
        base = self.space.gait(Coordinates(*shared))
        stretch, skew, air = shape
        phases, forward, left = per_leg.reshape(3, self.legs)
        offsets_m = 0.015 * self.space.leg_m * np.column_stack([forward, left, 0 * left])
        stand_rad = self.body.reach_quickly(base.body.stand_feet_m + offsets_m)
        return RichGait(
            body=self.body.standing_at(stand_rad),
            cycle_ticks=2 * base.ticks,
            stride_m=base.steps.forward_m * np.exp(0.05 * stretch),
            lift_m=base.steps.lift_m,
            swing_share=1 - base.steps.duty,
            air_share=(1 - base.steps.duty) * np.exp(0.04 * air),
            skew=np.exp(0.1 * skew),
            phases=group_of_leg(self.config, self.body) / 2 + 0.01 * phases,
        )

    def judge(
        self, gaits: list["RichGait"], trial: GaitTrial, cycles: int, is_search: bool = False
    ) -> list[tuple[float, list[Margin]]]:
        """Each gait's forward speed and margins. The search uses its seeds as `tune`'s does."""
        seeds = dict.fromkeys([FORWARD] if trial.is_long else self.manoeuvres, trial.seeds)
        if is_search:
            seeds |= {name: [trial.seeds[index]] for index, name in enumerate(self.manoeuvres[1:])}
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
    """The speed of the best gait found that passes the same trials as `tune`'s, or NaN."""
    seeds = np.random.default_rng(seed).integers(2**63, size=4).tolist()
    optimizer = CMA(np.zeros(family.size), 0.8, seed=seed, population_size=RICH_POPULATION)
    best_of_generations = []
    with open_trials(family.config, family.body, seeds) as trials:
        for _ in range(max(1, budget // RICH_POPULATION)):
            points = [optimizer.ask() for _ in range(RICH_POPULATION)]
            gaits = [family.gait(point) for point in points]
            judged = family.judge(gaits, trials.randomized[0], SEARCH_CYCLES, is_search=True)
            scores = [score(speed_m_s, by_key(margins)) for speed_m_s, margins in judged]
            optimizer.tell([(point, -value) for point, value in zip(points, scores, strict=True)])
            best = int(np.argmax(scores))
            best_of_generations.append((judged[best][0], gaits[best]))

        # The fastest are all tried, and then ever fewer of the slower ones.
        best_of_generations.sort(key=lambda entry: -entry[0])
        ranks = np.unique(np.geomspace(1, len(best_of_generations), FINALISTS).astype(int)) - 1
        for rank in ranks:
            finalist = [best_of_generations[rank][1]]
            outcomes = (
                family.judge(finalist, trial, trial.cycles)[0] for trial in trials.of_all_engines
            )
            if not any(violated(margins) for _, margins in outcomes):
                return statistics.mean(
                    family.judge(finalist, trial, trial.cycles)[0][0] for trial in trials.nominal
                )
    return float("nan")


def timed_tune(config: str, out: Path, budget: int, seed: int) -> tuple[robomdp.TuneResult, str]:
    """The result, and the table's cells for the wall-clock and the processor's time."""
    began_s = time.perf_counter()
    began_cpu_s = time.process_time()
    result = robomdp.tune(config, out=out, budget=budget, seed=seed, force=True)
    return result, f"{time.perf_counter() - began_s:.0f} | {time.process_time() - began_cpu_s:.0f}"


def print_search(
    config: robomdp.Config, family: RichFamily, folder: Path, budget: int, seeds: int
) -> None:
    print(f"| Seed | tune, m/s | Seconds | CPU seconds | Best of {10 * budget} gaits | Share |")
    print("|---|---|---|---|---|---|")
    for seed in range(seeds):
        result, times = timed_tune(config, folder / f"seed-{seed}.toml", budget, seed)
        best_m_s = best_open_loop_m_s(family, 10 * budget, seed)
        share = result.speed_m_s / best_m_s
        print(
            f"| {seed} | {result.speed_m_s:.3f} | {times} | {best_m_s:.3f} | {share:.0%} |",
            flush=True,
        )


def print_hardware(names: tuple[str, ...], folder: Path, budget: int) -> None:
    print("\n| Config | Untuned, m/s | Forward | Sideways | Turn, rad/s | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        result, times = timed_tune(name, folder / f"{name}.toml", budget, seed=0)
        print(
            f"| {name} | {result.untuned_m_s:.3f} | {result.speed_m_s:.3f} "
            f"| {result.left_m_s:.3f} | {result.turn_rad_s:.2f} | {times} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--config", help="by default the bundled body with omni's servos")
    parser.add_argument(
        "--forward-only", action="store_true", help="the richer family need only walk forward"
    )
    parser.add_argument("--part", choices=["search", "hardware"], help="by default, both")
    parser.add_argument("--keep", type=Path, help="a folder for the tuned configs")
    given = parser.parse_args()
    budget, seeds = (2 * POPULATION, 1) if given.quick else (DEFAULT_BUDGET, 3)
    # Both searches start from the untuned stance.
    untuned_body = robomdp.load_config("hexapod").body.model_dump(mode="json")
    config = robomdp.load_config(given.config or {"extends": "omni", "body": untuned_body})
    manoeuvres = (FORWARD,) if given.forward_only else (FORWARD, BACKWARD, SIDEWAYS, TURNING)
    family = RichFamily(config, manoeuvres)

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if given.part != "hardware":
            print_search(config, family, folder, budget, seeds)
        if given.part != "search":
            print_hardware(HARDWARE[:1] if given.quick else HARDWARE, folder, budget)


if __name__ == "__main__":
    main()
