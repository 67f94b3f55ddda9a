"""How often `check` trusts a prediction that is right, and how well `--policy` values a policy.

python -m benchmarks.verdicts [--quick] [--part verdicts|smooth|policy|remedies]
                              [--seeds N] [--tasks NAME ...] [--fqe-steps N]

The logs are those of `benchmarks.offline_logs`. Nothing here is timed. `--fqe-steps` also values
each policy by d3rlpy's fitted Q evaluation, which must be installed.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import robomdp
from benchmarks.calibration import (
    ACCURATE,
    WRONG,
    Figures,
    Results,
    show,
    show_trust,
    with_total,
)
from benchmarks.offline_logs import (
    HEXAPOD,
    STEPS,
    TASKS,
    TOY_TEXT,
    OfflineTask,
    add_log_options,
    seeds_of,
)
from robomdp.estimation.policy import Policy

_TRUTH_EPISODES = 400
_ROBOT_TRUTH_EPISODES = 40


class LoggedTask(NamedTuple):
    task: OfflineTask
    logger: str
    seed: int
    log: Any

    def check(self, **keywords: Any) -> Any:
        task = self.task
        return robomdp.check(self.log, discount=task.discount, **task.keywords, **keywords)

    def note(self, text: str) -> None:
        print(f"{self.task.name}, {self.logger}, seed {self.seed}: {text}", flush=True)


def true_value(task: OfflineTask, policy: Any) -> float:
    episodes = _ROBOT_TRUTH_EPISODES if task.name in HEXAPOD else _TRUTH_EPISODES
    return task.true_value(policy, episodes)


def solved(model: Any, discount: float, **keywords: Any) -> Policy:
    return Policy.from_solution(model, robomdp.solve(model, discount, **keywords))


def verdicts(cases: Iterator[LoggedTask], smooth: bool) -> None:
    """The prediction is that of `--smooth` and `--safe`, or of counts and a plain `solve`."""
    results: Results = {}
    for case in cases:
        found = case.check(**({"smooth": True} if smooth else case.task.binning), remedies=False)
        solution = robomdp.solve(found.model, case.task.discount, safe=found.model.is_smooth)
        truth = true_value(case.task, Policy.from_solution(found.model, solution))
        error = abs(solution.objective - truth)
        case.note(f"{found.verdict}, predicted {solution.objective:.4g}, true {truth:.4g}")
        results.setdefault(case.task.name, []).append(
            {
                "Trusted": found.verdict in ("pass", "qualified"),
                "Accurate": error <= ACCURATE * abs(truth),
                "Wrong": error > WRONG * abs(truth),
            }
        )
    show_trust(results, {})


def policy_values(cases: Iterator[LoggedTask], fqe_steps: int) -> None:
    """The expert is valued from each log. Errors are relative to its lead over random actions."""
    results: Results = {}
    truths: dict[str, tuple[float, float]] = {}
    for case in cases:
        task = case.task
        if task.name not in truths:
            truth = true_value(task, task.expert)
            truths[task.name] = truth, truth - task.logger_returns("random").discounted
        truth, lead = truths[task.name]
        found = case.check(policy=_as_function(task.expert))
        value = found.value
        figures: Figures = {
            "Error": abs(value.predicted - truth) / lead,
            "Interval holds": value.low - 1e-6 <= truth <= value.high + 1e-6,
            "Interval width": (value.high - value.low) / lead,
            "Covered": value.covered,
            "Trusted": found.verdict in ("pass", "qualified"),
        }
        figures["Trusted, over 15% off"] = figures["Trusted"] and (
            abs(value.predicted - truth) > WRONG * abs(truth)
        )
        text = f"{value.predicted:.3g} ({value.low:.3g} to {value.high:.3g}), true {truth:.3g}"
        if fqe_steps:
            from benchmarks.verdicts_peer import fitted_q_value

            peer = fitted_q_value(task, case.log, case.seed, fqe_steps)
            figures["FQE's error"] = abs(peer - truth) / lead
            text += f", FQE {peer:.3g}"
        case.note(f"{found.verdict}, {text}, error {figures['Error']:.4f}")
        results.setdefault(f"{case.logger} logs", []).append(figures)
    keys = list(figures)
    rows = [
        [name, str(len(logs)), *(f"{np.mean([log[key] for log in logs]):.1%}" for key in keys)]
        for name, logs in with_total(results).items()
    ]
    show([["From", "Logs", *keys], *rows])


def _as_function(expert: Any) -> Policy | Callable[[Any], np.ndarray]:
    return expert if isinstance(expert, Policy) else lambda states: expert(states.array)


def remedies(cases: Iterator[LoggedTask]) -> None:
    """What the policy of the recommended remedy really earns, beside that of the checked model."""
    rows = [["Task", "Log", "Seed", "Remedy", "True return before", "After"]]
    for case in cases:
        found = case.check(**case.task.binning)
        if found.command:
            task = case.task
            best = found.remedies[0]
            model = robomdp.estimate(case.log, **best.options)
            model = model.cautious(best.min_count) if best.min_count > 1 else model
            keywords = {"safe": True} if best.options.get("smooth") else {}
            before = true_value(task, solved(found.model, task.discount))
            after = true_value(task, solved(model, task.discount, **keywords))
            returns = [f"{before:.3g}", f"{after:.3g}"]
            case.note(f"{best.advice}: from {' to '.join(returns)}")
            rows.append([task.name, case.logger, str(case.seed), best.advice, *returns])
    show(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    parser.add_argument("--part", choices=["verdicts", "smooth", "policy", "remedies"])
    add_log_options(parser)
    parser.add_argument("--fqe-steps", type=int, default=0, help="gradient steps of each fit")
    options = parser.parse_args()
    if options.quick:
        options.seeds = 1
        options.tasks = ["FrozenLake", "MountainCar"]
        options.loggers = ["epsilon"]

    seeds = seeds_of(options)

    def cases(seeds: range) -> Iterator[LoggedTask]:
        for seed in seeds:
            for task in map(TASKS.__getitem__, options.tasks):
                for logger in options.loggers:
                    log = task.log(logger, seed, 2_000 if options.quick else STEPS)
                    yield LoggedTask(task, logger, seed, log)

    if options.part in (None, "verdicts"):
        verdicts(cases(seeds), smooth=False)
    if options.part in (None, "smooth"):
        verdicts((case for case in cases(seeds) if case.task.name not in TOY_TEXT), smooth=True)
    if options.part in (None, "policy"):
        policy_values(cases(seeds), options.fqe_steps)
    if options.part in (None, "remedies"):
        remedies(cases(seeds[:1]))


if __name__ == "__main__":
    main()
