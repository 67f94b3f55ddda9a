"""How good `learn`'s walk is and how many steps it needs, beside what needs no learning.

The learner is given the body's geometry and Stable-Baselines3 is not, so the baseline that tells
what was learned is geometry alone. Where that is over the target, a count of steps shows nothing.

These are counts and not timings. Every run is cached, so the script can be stopped and started.
A task's best known return comes from long runs of every method, before any steps are counted, and
then stays fixed in the cache. A run counts as there at the first checkpoint that reaches the share.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import robomdp
from benchmarks.learning_cycles import best_cycle, cycle_return
from benchmarks.learning_peers import drawn_settings
from benchmarks.learning_runs import JUDGE_SEED, OURS, Bench, Run, judge_baselines
from robomdp.learning.baselines import TITLES
from robomdp.learning.loop import DEFAULT_STEPS
from robomdp.runtime.results import Summary

LEGS = tuple(robomdp.load_config().body.legs)
TASKS = {name: {"extends": name} for name in ("hexapod", "pairs")} | {
    leg: {"simulation": {"disabled_legs": [leg]}} for leg in LEGS
}
# Each with the number of episodes that judge a policy.
FAST_CONFIG = "fast-tripod"
WALKS = {"hexapod": 3, "backward": 3, "turn": 3, "slippery": 10, FAST_CONFIG: 3}
BEST_KNOWN = {("mujoco", "hexapod"): 3.42}  # where all of `long_runs` agree, so they need no repeat
SHARE = 0.9
BASELINES = tuple(TITLES.values())
BUDGETS = {
    "hexapod": {OURS: 1000, "DQN": 2500, "PPO": 10_000},
    "pairs": {OURS: 2500, "DQN": 10_000, "PPO": 10_000},
}
LONG_RUNS = {
    OURS: (2000, {}),
    "DQN": (
        12_000,
        {"net_arch": [64, 64], "learning_rate": 1e-3, "gamma": 0.95, "batch_size": 64}
        | {"target_update_interval": 100, "exploring_steps": 2000, "exploration_final_eps": 0.1},
    ),
    "PPO": (
        32_000,
        {"net_arch": [64, 64], "learning_rate": 1e-3, "gamma": 0.95, "n_steps": 256}
        | {"gae_lambda": 0.9, "ent_coef": 0.01},
    ),
}


@dataclass(frozen=True)
class Plan:
    bench: Bench
    robot: str
    seeds: int
    quick: bool
    methods: list[str]

    def run(self, method: str, task: str, budget: int, seed: int = 0, **settings) -> Run:
        config = TASKS.get(task, {"extends": task})
        return Run(method, self.robot, config, seed, 20 if self.quick else budget, None, settings)

    def aimed(self, method: str, task: str, budget: int, **settings) -> Run:
        return replace(self.run(method, task, budget, **settings), target=SHARE * self.best(task))

    def best(self, task: str) -> float:
        return BEST_KNOWN.get((self.robot, task)) or max(self.long_runs(task))

    def long_runs(self, task: str) -> list[float]:
        """The highest return of the cycle search and of each method."""

        def work() -> list[float]:
            returns = [self.cycle_return(task, self.cycle(task, 1), 3)]
            for method, (budget, settings) in LONG_RUNS.items():
                curve = self.bench.curve(self.run(method, task, budget, 1000, **settings))
                returns.append(max(point["return"] for point in curve))
            return returns

        return self.bench.remembered(["long runs", self.robot, task, self.quick], work)

    def needed(self, run: Run, seeds=None) -> list[float]:
        return [self.bench.steps_needed(replace(run, seed=s)) for s in seeds or range(self.seeds)]

    def final(self, run: Run, key: str) -> np.ndarray:
        curves = [self.bench.curve(replace(run, seed=seed)) for seed in range(self.seeds)]
        return np.array([curve[-1][key] for curve in curves])

    def unlearned(self, task: str, episodes: int = 3) -> dict[str, Summary]:
        """The baselines by title, on the very episodes that judge a policy."""
        return judge_baselines(self.robot, self.run(OURS, task, 0).config, episodes)

    def unlearned_returns(self, task: str, episodes: int = 3) -> list[str]:
        """A cell for each of BASELINES."""
        found = self.unlearned(task, episodes)
        return [f"{found[b].discounted_return:.3f}" if b in found else "" for b in BASELINES]

    def cycle(self, task: str, episodes: int) -> list[int]:
        where = self.robot, self.run(OURS, task, 0).config
        effort = (1, 1) if self.quick else (episodes, 12)
        return self.bench.remembered(["cycle", where, effort], lambda: best_cycle(*where, *effort))

    def cycle_return(self, task: str, cycle: list[int], episodes: int) -> float:
        """On the very episodes that judge a policy."""
        config = self.run(OURS, task, 0).config
        return cycle_return(cycle, self.robot, config, episodes, JUDGE_SEED)


def tuned(plan: Plan, peer: str, task: str) -> Run:
    """Try 16 drawn settings on one seed, and the best 4 on two more. No judged seed is used."""
    drawn = drawn_settings(peer, 1 if plan.quick else 16)
    runs = [plan.aimed(peer, task, BUDGETS[task][peer], **settings) for settings in drawn]

    def cost(run: Run, seeds: list[int]) -> tuple[float, float]:
        curves = [plan.bench.curve(replace(run, seed=seed)) for seed in seeds]
        best = np.mean([max(point["return"] for point in curve) for curve in curves])
        return np.minimum(plan.needed(run, seeds), 2 * run.budget).mean(), -best

    finalists = sorted(runs, key=lambda run: cost(run, [100]))[:4]
    return min(finalists, key=lambda run: cost(run, [100, 101, 102]))


def steps(plan: Plan, task: str) -> None:
    table(f"{task}: steps to {SHARE:.0%} of {plan.best(task):.3f}", "Median", "By seed", "Settings")
    for title, summary in plan.unlearned(task).items():
        share = summary.discounted_return / plan.best(task)
        row(title, 0 if share >= SHARE else "never", "", f"earns {share:.1%}")
    for method in plan.methods:
        if method == OURS:
            budget = BUDGETS[task][OURS]
            runs = [plan.aimed(OURS, task, budget, symmetry=on) for on in (True, False)]
        else:
            runs = [tuned(plan, method, task)]
        for run in runs:
            row(method, *counts(plan.needed(run), run.budget), run.settings)


def baselines(plan: Plan) -> None:
    """What needs no learning. It takes seconds."""
    table("Task", "Baseline", "Return", "m/s", "rad/s", "Supported")
    for task, episodes in (WALKS | {"rough": 20} | dict.fromkeys(TASKS, 3)).items():
        for title, found in plan.unlearned(task, 1 if plan.quick else episodes).items():
            figures = found.discounted_return, found.speed, found.turning_rate, found.supported
            row(task, title, *(f"{figure:.3f}" for figure in figures))


def walk(plan: Plan) -> None:
    """What the demo learns, and the same settings on the other tasks."""
    table("Task", "Return", *BASELINES, "m/s", "Supported", "Worst forecast")
    for task, episodes in WALKS.items():
        run = replace(plan.run(OURS, task, DEFAULT_STEPS), episodes=episodes)
        earned = plan.final(run, "return")
        row(
            task,
            spread(earned),
            *plan.unlearned_returns(task, episodes),
            spread(plan.final(run, "speed")),
            spread(plan.final(run, "supported")),
            f"{np.abs(plan.final(run, 'predicted') / earned - 1).max():.1%} off",
        )


def rough(plan: Plan) -> None:
    run = replace(plan.run(OURS, "rough", 3000), episodes=2 if plan.quick else 20)
    cycle = plan.cycle("rough", 4)
    fixed = plan.cycle_return("rough", cycle, run.episodes)
    earned = plan.final(run, "return")
    table("Rough ground", "Return", "Predicted", "Seeds that beat the cycle")
    row(f"Best fixed cycle {cycle}", f"{fixed:.3f}", "", "")
    forecast = spread(plan.final(run, "predicted"))
    for title, summary in plan.unlearned("rough", run.episodes).items():
        row(title, f"{summary.discounted_return:.3f}", "", "")
    row(f"Learned in {run.budget} steps", spread(earned), forecast, (earned > fixed).sum())


def damage(plan: Plan) -> None:
    learned = "Median with prior", "By seed", "Without", "By seed"
    table("Disabled leg", "Best known", *BASELINES, *learned)
    for leg in LEGS:
        cells = []
        for settings in ({"prior": TASKS["hexapod"]}, {}):
            run = plan.aimed(OURS, leg, 1000, **settings)
            cells += counts(plan.needed(run), run.budget)
        row(leg, f"{plan.best(leg):.3f}", *plan.unlearned_returns(leg), *cells)


def wrong_prior(plan: Plan) -> None:
    table("Prior", f"Return after {DEFAULT_STEPS} steps", *BASELINES)
    for name in (None, "backward"):
        settings = {"prior": {"extends": name}} if name else {}
        run = plan.run(OURS, "hexapod", DEFAULT_STEPS, **settings)
        row(name, spread(plan.final(run, "return")), *plan.unlearned_returns("hexapod"))


def best_known(plan: Plan) -> None:
    table("Task", "Cycle search", *LONG_RUNS)
    for task in TASKS:
        row(task, *(f"{value:.3f}" for value in plan.long_runs(task)))


def counts(needed: list[float], budget: int) -> list[str]:
    texts = [f"{n:g}" if np.isfinite(n) else f">{budget}" for n in (np.median(needed), *needed)]
    return [texts[0], " ".join(texts[1:])]


def spread(values: np.ndarray) -> str:
    return f"{np.median(values):.3f} ({values.min():.3f} to {values.max():.3f})"


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


PARTS = {
    "baselines": baselines,
    "steps": lambda plan: steps(plan, "hexapod"),
    "pairs": lambda plan: steps(plan, "pairs"),
    "walk": walk,
    "rough": rough,
    "damage": damage,
    "wrong-prior": wrong_prior,
    "best-known": best_known,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS][:-1])
    parser.add_argument("--methods", nargs="+", choices=LONG_RUNS, default=[*LONG_RUNS])
    parser.add_argument("--robot", default="mujoco")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "robomdp-runs"))
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    seeds = 1 if given.quick else given.seeds
    plan = Plan(Bench(given.cache), given.robot, seeds, given.quick, given.methods)
    print(f"On {plan.robot}, over {seeds} seeds: medians, and the range in brackets.")
    for part in given.parts:
        PARTS[part](plan)


if __name__ == "__main__":
    main()
