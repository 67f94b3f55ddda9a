"""How good the policies of `estimate --smooth` and `solve --safe` are, and their lower bounds.

python -m benchmarks.offline [--quick] [--part policies|bounds|peers|time] [--seeds N]
                             [--tasks NAME ...] [--loggers NAME ...]

Returns are undiscounted, and normalized so that a random policy has 0 and the expert 1. Times are
CPU times. `peers` needs d3rlpy, and runs only when it is named.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import robomdp
from benchmarks.calibration import show
from benchmarks.families import MARKOV
from benchmarks.offline_logs import (
    HELD_OUT,
    HEXAPOD,
    STEPS,
    TASKS,
    TOY_TEXT,
    BatchPolicy,
    GymnasiumTask,
    Log,
    OfflineTask,
    add_log_options,
    seeds_of,
)
from benchmarks.offline_peers import LoggedArrays, cloned, trained
from robomdp.estimation.policy import Policy
from robomdp.mdp import SafeSolution

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Plan:
    tasks: list[str]
    loggers: list[str]
    seeds: range
    steps: int  # of each log
    updates: int  # of each network

    def groups(self) -> Iterator[tuple[OfflineTask, str]]:
        return ((TASKS[name], logger) for name, logger in product(self.tasks, self.loggers))


def episodes_for(task: OfflineTask) -> int:
    if task.name in HEXAPOD:
        return 30
    return 100 if task.binning else 2000  # a table is cheap, and its returns vary the most


@cache
def logger_return(name: str, logger: str) -> float:
    return TASKS[name].logger_returns(logger, episodes_for(TASKS[name])).total


def normalized(task: OfflineTask, total: float) -> float:
    random = logger_return(task.name, "random")
    return (total - random) / (logger_return(task.name, "expert") - random)


def score(task: OfflineTask, policy: Policy | BatchPolicy) -> float:
    return normalized(task, task.returns(policy, episodes=episodes_for(task)).total)


def smooth_and_safe(task: OfflineTask, log: Log | Path) -> tuple[Policy, SafeSolution]:
    model = robomdp.estimate(log, smooth=True, **task.keywords)
    solution = robomdp.solve(model, task.discount, safe=True)
    assert isinstance(solution, SafeSolution)
    return Policy.from_solution(model, solution), solution


def one_run(task: OfflineTask, logger: str, log: Log | Path) -> dict[str, float]:
    policy, solution = smooth_and_safe(task, log)
    earned = task.returns(policy, episodes=episodes_for(task))
    truth = task.true_value(policy, 0) if task.name in TOY_TEXT else earned.discounted
    binned = robomdp.estimate(log, **task.keywords, **task.binning)
    return {
        "Logger": normalized(task, logger_return(task.name, logger)),
        "Cloning": score(task, cloned(task, LoggedArrays.of(task, log))),
        "Bins": score(task, Policy.from_solution(binned, robomdp.solve(binned, task.discount))),
        "Smooth, safe": normalized(task, earned.total),
        "True value": truth,
        "Predicted": solution.objective,
        "Lower bound": solution.lower_bound,
        "Holds": solution.lower_bound <= truth + _ROUNDING,
    }


def policies(plan: Plan) -> None:
    """Means over seeds. The values are discounted, and not normalized."""
    runs: dict[str, list[dict[str, float]]] = {logger: [] for logger in plan.loggers}
    rows = []
    for task, logger in plan.groups():
        logs = (task.log(logger, seed, plan.steps) for seed in plan.seeds)
        new = [one_run(task, logger, log) for log in logs]
        runs[logger] += new
        name = task.name + " (held out)" * (task.name in HELD_OUT)
        worst = min(run["Smooth, safe"] for run in new)
        rows.append([name, logger, *(f"{figure:.3f}" for figure in (*means(new), worst))])
        print(*rows[-1], sep="  ", file=sys.stderr)
    keys = list(runs[plan.loggers[0]][0])
    show([["Task", "Log", *keys, "Worst seed"], *rows])
    rows = [
        [logger, str(len(some)), *(f"{mean:.2f}" for mean in means(some)[:4]), *bound_figures(some)]
        for logger, some in runs.items()
    ]
    show([["Log", "Runs", *keys[:4], *BOUND_HEADINGS], *rows])


BOUND_HEADINGS = ("Bound holds", "Median distance below the truth")


def means(runs: list[dict[str, float]]) -> np.ndarray:
    return np.mean([list(run.values()) for run in runs], axis=0)


def bound_figures(runs: list[dict[str, float]]) -> list[str]:
    truth = np.array([run["True value"] for run in runs])
    below = truth - [run["Lower bound"] for run in runs]
    share = np.median(below / np.abs(truth).clip(1e-9))
    return [f"{np.mean(below >= -_ROUNDING):.1%}", f"{share:.0%}"]


def bounds(logs: int) -> None:
    """On small MDPs whose values are known exactly."""
    rows = []
    everything = []
    for number, (name, family) in enumerate(MARKOV.items()):
        runs = []
        for seed in range(logs):
            case = family(np.random.default_rng([number, seed]))
            model = robomdp.estimate(case.log)
            safe = robomdp.solve(model, case.discount, safe=True)
            assert isinstance(safe, SafeSolution)
            truth = case.true_value(Policy.from_solution(model, safe))
            runs.append({"True value": truth, "Lower bound": safe.lower_bound})
        rows.append([name, str(logs), *bound_figures(runs)])
        everything += runs
    rows.append(["all", str(len(everything)), *bound_figures(everything)])
    show([["Family", "Logs", *BOUND_HEADINGS], *rows])


def peers(plan: Plan) -> None:
    """The time covers reading the log and fitting, but no import."""
    methods: dict[str, Callable[..., Policy | BatchPolicy]] = {
        "Smooth, safe": lambda task, log, _: smooth_and_safe(task, log)[0],
        "CQL": partial(network, "CQL", plan.updates),
        "BCQ": partial(network, "BCQ", plan.updates),
    }
    warm_up = TASKS["CartPole"], TASKS["CartPole"].log("epsilon", 0, 5000)
    smooth_and_safe(*warm_up)
    network("CQL", 1, *warm_up, 0)
    rows = []
    figures = []
    for (task, logger), seed in product(plan.groups(), plan.seeds):
        log = task.log(logger, seed, plan.steps)
        row = []
        for method in methods.values():
            start_s = time.process_time()
            policy = method(task, log, seed)
            elapsed_s = time.process_time() - start_s
            row += [score(task, policy), elapsed_s]
        figures.append(row)
        rows.append([task.name, logger, *(f"{figure:.2f}" for figure in row)])
        print(*rows[-1], sep="  ", file=sys.stderr)
    rows.append(["mean", "", *(f"{figure:.2f}" for figure in np.mean(figures, axis=0))])
    show([["Task", "Log", *(text for name in methods for text in (name, "s"))], *rows])


def network(name: str, updates: int, task: OfflineTask, log: Log | Path, seed: int) -> BatchPolicy:
    return trained(name, task, LoggedArrays.of(task, log), updates, seed)


def timing(sizes: tuple[int, ...]) -> None:
    """From a Parquet file of CartPole. The command's time includes starting Python."""
    task = TASKS["CartPole"]
    assert isinstance(task, GymnasiumTask)
    flags = [f"--{key.replace('_', '-')}={','.join(names)}" for key, names in task.keywords.items()]
    smooth_and_safe(task, task.log("epsilon", 0, 5000))  # loads the libraries
    rows = []
    for steps in sizes:
        with tempfile.TemporaryDirectory() as folder:
            table = f"{folder}/log.parquet"
            saved = f"{folder}/model.npz"
            pq.write_table(pa.table(task.log("epsilon", 0, steps)), table)
            start_s = time.process_time()
            model = robomdp.estimate(table, smooth=True, **task.keywords)
            estimated_s = time.process_time()
            robomdp.solve(model, task.discount, safe=True)
            solved_s = time.process_time()
            times_s = [
                estimated_s - start_s,
                command_s("estimate", table, "--smooth", *flags, "--out", saved),
                solved_s - estimated_s,
                command_s("solve", saved, "--safe", "--discount=0.99", "--out", f"{folder}/p.npz"),
            ]
        rows.append([f"{steps:,}", *(f"{time_s:.2f}" for time_s in times_s)])
    show(
        [["Steps", "estimate(), s", "robomdp estimate, s", "solve(), s", "robomdp solve, s"], *rows]
    )


def command_s(*arguments: str) -> float:
    def children_s() -> float:
        times = psutil.Process().cpu_times()
        return times.children_user + times.children_system

    start_s = children_s()
    subprocess.run([sys.executable, "-m", "robomdp", *arguments], check=True, capture_output=True)
    return children_s() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    parser.add_argument("--part", choices=["policies", "bounds", "peers", "time"])
    add_log_options(parser)
    parser.add_argument("--updates", type=int, default=10_000, help="of each of d3rlpy's networks")
    options = parser.parse_args()
    plan = Plan(options.tasks, options.loggers, seeds_of(options), STEPS, options.updates)
    if options.quick:
        plan = Plan(["FrozenLake", "Pendulum"], ["epsilon"], seeds=range(1), steps=2000, updates=20)
    if options.part in (None, "policies"):
        policies(plan)
    if options.part in (None, "bounds"):
        bounds(2 if options.quick else 100)
    if options.part in (None, "time"):
        timing((1000,) if options.quick else (1000, 50_000, 1_000_000))
    if options.part == "peers":
        peers(plan)


if __name__ == "__main__":
    main()
