"""How soon a bank names a failed leg, how well the robot walks on, and what that costs.

python -m benchmarks.faults [--quick] [--part P ...] [--seeds N] [--keep FOLDER]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import robomdp
from benchmarks.faults_peers import TRIAL_S, TrialAndError, best_gait, gait_speeds_m_s
from benchmarks.faults_walks import RANDOMIZED, TEST_ENGINE, TOP_SPEED, Walker, sensing_config
from robomdp.config.simulation import FAULT_KINDS
from robomdp.learning.tuning.tune import DEFAULT_BUDGET

BASE = "omni-faults"
SENSINGS = ("servo2040", "feetech")
PARTS = ("naming", "alarms", "walking", "outside", "times")
NAMING_S = 1.5
RECOVERY_S = 3.0
ADAPTING_S = 60.0
FLOORS = {"flat": 0.0, "bumps of 1 cm": 0.01, "bumps of 2.5 cm": 0.025}
# `tune --faults` walks 3 × 1,440 gaits for 8 × 1.2 s, and `learn` 3,240 robots for 6.4 s.
SIMULATED_S = 62_000
# Two faults in the bank, and two outside it.
COMPARED = (
    {"left_front": "limp"},
    {"right_middle": "locked"},
    {"left_front": "limp", "right_rear": "limp"},
    {"left_middle": "limp", "right_middle": "limp"},
)


def faults_of(kinds: dict[str, str], at_s: float = 0) -> list[dict[str, Any]]:
    return [{"leg": leg, "kind": kind, "at_s": at_s} for leg, kind in kinds.items()]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


class FaultBenchmark:
    def __init__(self, folder: Path, seeds: int, scale: float) -> None:
        self._folder = folder
        self._seeds = range(seeds)
        self._scale = scale  # of the searches' budgets and the long walks
        self._config = robomdp.load_config(BASE)
        self._legs = list(self._config.body.legs)
        self._step_s = self._config.timing.step_s
        self.walkers = cache(self._walkers)
        self.best_m_s = cache(self._best_m_s)

    def naming(self) -> None:
        """Under a random command, at 30% to 100% of the reach."""
        heading(
            "Sensing",
            "Fault",
            "Runs",
            "Leg named in 1.5 s",
            "In 3 s",
            "Median, s",
            "Right kind",
            "Wrong leg or early",
        )
        for sensing, kind in itertools.product(SENSINGS, FAULT_KINDS):
            walker, _ = self.walkers(sensing)
            delays_s = []
            right_kinds = wrong = 0
            for leg, seed in itertools.product(self._legs, self._seeds):
                seed, at_s, random = self._draw(leg, seed)
                commands = np.tile(
                    walker.random_command(random, 0.3), (self._steps(at_s + RECOVERY_S), 1)
                )
                named = walker.walk(
                    RANDOMIZED | {"faults": faults_of({leg: kind}, at_s)}, seed, commands
                ).conditions
                legs = np.array([str(condition).split()[0] for condition in named])
                after_s = (1 + np.arange(len(named))) * self._step_s - at_s
                is_right = (legs == leg) & (after_s > 0)
                delays_s.append(after_s[is_right].min(initial=np.inf))
                right_kinds += named[-1] == f"{leg} {kind}"
                wrong += (np.isin(legs, self._legs) & ~is_right).any()
            shares = (
                f"{np.mean(np.less_equal(delays_s, limit_s)):.0%}"
                for limit_s in (NAMING_S, RECOVERY_S)
            )
            runs = len(delays_s)
            row(
                sensing,
                kind,
                runs,
                *shares,
                f"{np.median(delays_s):.2f}",
                f"{right_kinds / runs:.0%}",
                wrong,
            )

    def alarms(self) -> None:
        """Ten minutes on each floor, as ten robots, under a new command every 2 s."""
        heading(
            "Sensing",
            "Floor",
            "Minutes",
            "False alarms",
            "Steps called slippery",
            "Speed, of no bank's",
        )
        for sensing, (floor, height_m) in itertools.product(SENSINGS, FLOORS.items()):
            bank, plain = self.walkers(sensing)
            physics = RANDOMIZED | {"roughness_m": height_m}
            named: list[list[str | None]] = []
            speeds = []
            for seed in self._seeds:
                random = np.random.default_rng(seed)
                held = [
                    bank.random_command(random, 0.1) for _ in range(max(round(30 * self._scale), 1))
                ]
                commands = np.repeat(held, self._steps(2.08), axis=0)
                named.append(bank.walk(physics, seed, commands).conditions)
                top = np.tile(TOP_SPEED, (self._steps(4), 1))
                speeds.append(
                    [
                        each.walk(physics, seed, top).velocities[:, 0].mean()
                        for each in (bank, plain)
                    ]
                )
            alarms = sum(not set(walk) <= {"sound", "slippery floor"} for walk in named)
            every = np.concatenate(named)
            minutes = f"{len(every) * self._step_s / 60:.1f}"
            ratio = np.divide(*np.mean(speeds, axis=0))
            row(
                sensing,
                floor,
                minutes,
                alarms,
                f"{np.mean(every == 'slippery floor'):.1%}",
                f"{ratio:.1%}",
            )

    def walking(self) -> None:
        """The speed in the third second after the fault, and then the error under a command."""
        heading(
            "Sensing",
            "Fault",
            "Leg",
            "m/s",
            "CMA-ES",
            "Share",
            "No bank, m/s",
            "Error, m/s",
            "No bank's",
            "Falls",
        )
        for sensing, kind, place in itertools.product(
            SENSINGS, FAULT_KINDS[:2], ("front", "middle", "rear")
        ):
            runs = [
                [
                    self._recover(walker, f"{side}_{place}", kind, seed)
                    for walker in self.walkers(sensing)
                ]
                for side, seed in itertools.product(("left", "right"), self._seeds)
            ]
            (speed, error, falls), (plain_speed, plain_error, _) = np.mean(runs, axis=0)
            best = self.best_m_s(((f"left_{place}", kind),), True)
            figures = (f"{value:.3f}" for value in (plain_speed, error, plain_error))
            row(
                sensing,
                kind,
                place,
                f"{speed:.3f}",
                f"{best:.3f}",
                f"{speed / best:.0%}",
                *figures,
                round(falls * len(runs)),
            )

    def outside(self) -> None:
        """With `feetech` sensing. A time is the median until the share of the best is reached."""
        cully = TrialAndError(self._config, SIMULATED_S * self._scale)
        print(f"\nCully's archive holds {len(cully.elites['objective'])} gaits.")
        heading(
            "Fault",
            "CMA-ES, m/s",
            "With any posture",
            "Ours, m/s",
            "Robot s",
            "Named",
            "Cully's, m/s",
            "Robot s to stop",
            "To match ours",
        )
        bank, _ = self.walkers("feetech")
        for kinds in COMPARED:
            physics = RANDOMIZED | {"faults": faults_of(kinds)}
            is_inside = len(kinds) == 1
            top = np.tile(TOP_SPEED, (self._steps(RECOVERY_S), 1))
            walks = [bank.walk(physics, seed, top) for seed in self._seeds]
            named = [str(walk.conditions[-1]) for walk in walks]
            ours = [
                self._recovery(walk.velocities[:, 0]) if is_inside else self._adapt(kinds, seed)
                for seed, walk in zip(self._seeds, walks, strict=True)
            ]
            speeds_m_s, times_s = np.transpose(ours)
            trials = [np.array(list(cully.trials(physics, seed))) for seed in self._seeds]
            matched = [
                np.append(one >= speed, True) for one, speed in zip(trials, speeds_m_s, strict=True)
            ]
            match_s = [
                TRIAL_S * (one.argmax() + 1) if one[:-1].any() else np.inf for one in matched
            ]
            commonest = max(set(named), key=named.count)
            row(
                ", ".join(f"{leg} {kind}" for leg, kind in kinds.items()),
                *(f"{self.best_m_s(tuple(kinds.items()), keeps):.3f}" for keeps in (True, False)),
                f"{speeds_m_s.mean():.3f}",
                f"{np.median(times_s):.1f}",
                f"{commonest} in {named.count(commonest)} of {len(named)}",
                f"{np.mean([one.max() for one in trials]):.3f}",
                f"{np.median([TRIAL_S * len(one) for one in trials]):.0f}",
                f"{np.median(match_s):.0f}",
            )

    def times(self) -> None:
        heading("Task", "Seconds", "CPU seconds")
        budget = max(round(DEFAULT_BUDGET * self._scale), 240)
        out = self._folder / "tuned.toml"
        self._time(
            "`tune --faults`",
            lambda: robomdp.tune("omni", out=out, budget=budget, faults=True, force=True),
        )
        with tempfile.TemporaryDirectory() as folder:
            self._time("`learn`", lambda: robomdp.learn(folder, config=BASE, seed=0))
            policy = robomdp.load_policy(Path(folder, "policy.npz"))
        heading("Condition", "Belief update and action, median ms", "99th percentile")
        for kinds in ({}, COMPARED[0]):
            log = self._folder / f"timed-{time.time_ns()}"
            config = {"extends": BASE, "simulation": {"faults": faults_of(kinds)}}
            robomdp.run(policy, robot="mujoco", config=config, seed=0, log=log)
            states = np.array(robomdp.read_log(log)["state"].to_pylist())
            times_s = []
            for step, state in [*enumerate(states)] * 10:
                began_s = time.perf_counter()
                policy(state, step)
                times_s.append(time.perf_counter() - began_s)
            row(
                policy.condition,
                *(f"{1000 * value:.2f}" for value in np.percentile(times_s, [50, 99])),
            )

    def _walkers(self, sensing: str) -> tuple[Walker, Walker]:
        """The bank, and the sound robot's policy that it was built on."""
        folder = self._folder / sensing
        config = sensing_config(BASE, sensing)
        if not (folder / "policy.npz").exists():
            robomdp.learn(folder, robot="mujoco", config=config, seed=0, trial_steps=0)
        plain = robomdp.load_policy(folder / "sound" / "policy.npz")
        return Walker(robomdp.load_policy(folder / "policy.npz"), config), Walker(
            plain, sensing_config("omni", sensing)
        )

    def _best_m_s(self, kinds: tuple[tuple[str, str], ...], keeps_posture: bool) -> float:
        """On the same engine and randomized robots as the policy. NaN if no gait was found."""
        faults = faults_of(dict(kinds))
        gait = best_gait(
            self._config, faults, round(2 * DEFAULT_BUDGET * self._scale), keeps_posture
        )
        if gait is None:
            return float("nan")
        is_paired = len(kinds) == 1
        seeds = [self._draw(kinds[0][0], seed)[0] if is_paired else seed for seed in self._seeds]
        return float(
            gait_speeds_m_s(self._config, RANDOMIZED | {"faults": faults}, gait, seeds).mean()
        )

    def _recover(self, walker: Walker, leg: str, kind: str, seed: int) -> tuple[float, float, bool]:
        seed, at_s, random = self._draw(leg, seed)
        fast = self._steps(at_s + RECOVERY_S)
        command = random.uniform([0.05, -0.03, -0.1], [0.15, 0.03, 0.1])
        commands = np.repeat([TOP_SPEED, command], [fast, 15], axis=0)
        walked = walker.walk(RANDOMIZED | {"faults": faults_of({leg: kind}, at_s)}, seed, commands)
        assert walker.policy.tracker
        missed = (
            walked.velocities[-12:].mean(axis=0) - command
        ) * walker.policy.tracker.tables.weights
        return (
            walked.velocities[fast - 6 : fast, 0].mean(),
            float(np.linalg.norm(missed)),
            walked.fell,
        )

    def _recovery(self, speeds_m_s: np.ndarray) -> tuple[float, float]:
        """The last speed, and the end of the first cycle from which it keeps within 20% of it."""
        by_cycle = np.convolve(speeds_m_s, np.ones(3) / 3, "valid")
        final_m_s = speeds_m_s[-6:].mean()
        unsettled = np.flatnonzero(np.abs(by_cycle - final_m_s) > 0.2 * final_m_s)
        return final_m_s, (unsettled.max(initial=-1) + 4) * self._step_s

    def _adapt(self, kinds: dict[str, str], seed: int) -> tuple[float, float]:
        """On one randomized robot, whose physics stays the same from episode to episode."""
        random = np.random.default_rng(seed)
        physics = {key: random.uniform(*ends) for key, ends in RANDOMIZED.items()}
        config = sensing_config(BASE, "feetech") | {
            "simulation": physics | {"faults": faults_of(kinds)}
        }
        with tempfile.TemporaryDirectory() as folder:
            prior = self._folder / "feetech"
            steps = self._steps(ADAPTING_S)
            learned = robomdp.learn(
                folder, steps, robot=TEST_ENGINE, config=config, prior=prior, seed=seed
            )
        assert learned.trial
        return learned.trial.speed, ADAPTING_S

    def _draw(self, leg: str, seed: int) -> tuple[int, float, np.random.Generator]:
        """A seed of this leg's own, the time of its fault, and a generator for its commands."""
        own_seed = 1000 * self._legs.index(leg) + seed
        random = np.random.default_rng([1, own_seed])
        return own_seed, round(random.uniform(1, 1.5), 2), random

    def _steps(self, seconds: float) -> int:
        return int(round(seconds / self._step_s, 6))

    @staticmethod
    def _time(title: str, task: Callable[[], object]) -> None:
        began_s = time.perf_counter()
        began_cpu_s = time.process_time()
        task()
        row(
            title,
            f"{time.perf_counter() - began_s:.0f}",
            f"{time.process_time() - began_cpu_s:.0f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--part", nargs="+", choices=PARTS, help="by default all")
    parser.add_argument("--seeds", type=int, help="for each leg or floor; by default 10")
    parser.add_argument("--keep", type=Path, help="a folder for the banks, which later runs reuse")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = given.seeds or (1 if given.quick else 10)
        benchmark = FaultBenchmark(given.keep or Path(scratch), seeds, 0.05 if given.quick else 1)
        for part in given.part or (PARTS[:3] if given.quick else PARTS):
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
