"""How often `check` trusts a prediction that is right, and how well `--policy` values a policy.

python -m benchmarks.verdicts [--quick] [--part verdicts|policy|remedies] [--seeds N]
                              [--tasks NAME ...] [--fqe-steps N]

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
    WITHOUT_REMEDIES,
    WRONG,
    Figures,
    Results,
    show,
    show_trust,
    with_total,
)
from benchmarks.offline_logs import LOGGERS, STEPS, TASKS, OfflineTask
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
    """Exact for a toy-text task, and otherwise the mean of many episodes."""
    dynamics = getattr(task, "dynamics", None)
    if dynamics is None:
        return task.returns(policy, episodes=_ROBOT_TRUTH_EPISODES).discounted
    if not hasattr(dynamics, "mdp"):
        return task.returns(policy, episodes=_TRUTH_EPISODES).discounted
    states = np.arange(dynamics.mdp.n_states)[:, None]
    actions = policy.act(states)[0] if isinstance(policy, Policy) else policy(states)
    return robomdp.evaluate(dynamics.mdp, np.ravel(actions), task.discount).objective


def solved(model: Any, discount: float, **keywords: Any) -> Policy:
    return Policy.from_solution(model, robomdp.solve(model, discount, **keywords))


def verdicts(cases: Iterator[LoggedTask]) -> None:
    """The prediction is that of plain `estimate` and `solve`, with automatic bins if needed."""
    results: Results = {}
    for case in cases:
        found = case.check(**case.task.binning, **WITHOUT_REMEDIES)
        truth = true_value(case.task, solved(found.model, case.task.discount))
        error = abs(found.value.predicted - truth)
        case.note(f"{found.verdict}, predicted {found.value.predicted:.3g}, true {truth:.3g}")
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
        case.note(f"{found.verdict}, {text}")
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
    parser.add_argument("--part", choices=["verdicts", "policy", "remedies"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--loggers", nargs="+", choices=LOGGERS, default=list(LOGGERS))
    parser.add_argument("--fqe-steps", type=int, default=0, help="gradient steps of each fit")
    options = parser.parse_args()
    if options.quick:
        options.seeds = 1
        options.tasks = ["FrozenLake", "MountainCar"]
        options.loggers = ["epsilon"]

    def cases(seeds: int) -> Iterator[LoggedTask]:
        for seed in range(options.first_seed, options.first_seed + seeds):
            for task in map(TASKS.__getitem__, options.tasks):
                for logger in options.loggers:
                    log = task.log(logger, seed, 2_000 if options.quick else STEPS)
                    yield LoggedTask(task, logger, seed, log)

    if options.part in (None, "verdicts"):
        verdicts(cases(options.seeds))
    if options.part in (None, "policy"):
        policy_values(cases(options.seeds), options.fqe_steps)
    if options.part in (None, "remedies"):
        remedies(cases(1))


if __name__ == "__main__":
    main()
