"""How often `check` is right, on logs whose truth is known. Nothing here is timed.

python -m benchmarks.calibration [--quick] [--logs N] [--part verdicts|power|physical]

`--save FILE` keeps each log's figures. `--baseline FILE` reads those of another version, run with
the same seed, and counts the accurate models that have lost their verdict since.
"""

import argparse
import json
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import robomdp
from benchmarks.families import CONFOUNDED, HARMLESS, MARKOV, Family
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy

# A step of 60 ms, and servos that need 150 ms to get most of the way.
FAST_MOVES = {"timing": {"ticks_per_step": 3}, "servo": {"lag_s": 0.15}}
POSITIONS_ONLY = {"a_swing": [0.0], "b_swing": [0.0], "a_lift": [0.015], "b_lift": [0.015]}
# Both are the prediction's error, as a share of the true value.
ACCURATE = 0.1
WRONG = 0.15

# Trying remedies changes no verdict. Version 0.1.0, which may be the baseline, has no such option.
WITHOUT_REMEDIES: dict[str, Any] = {"remedies": False} if hasattr(robomdp, "TriedRemedy") else {}

Figures = dict[str, float]
Results = dict[str, list[Figures]]  # by family, for each log


def judge_one(family: Family, random: np.random.Generator) -> Figures:
    case = family(random)
    seed = int(random.integers(1 << 30))
    found = robomdp.check(
        case.log, discount=case.discount, seed=seed, **case.keywords, **WITHOUT_REMEDIES
    )
    model = found.model
    value = found.value
    # The truth is the worth of the policy that a user would run: the one solved from all the data.
    truth = case.true_value(Policy.from_solution(model, robomdp.solve(model, case.discount)))
    error = abs(value.predicted - truth)
    figures = {
        "Value covered": value.low - 1e-9 <= truth <= value.high + 1e-9,
        "Value width": value.high - value.low,
        "True value": truth,
        "p ≤ 0.05": (found.markov.p_value or 1) <= 0.05,
        "Markov fails": found.markov.verdict == "fail",
        "Markov abstains": found.markov.verdict == "inconclusive",
        "Markov passes": found.markov.verdict == "pass",
        "Verdict fails": found.verdict == "fail",
        "Verdict abstains": found.verdict == "inconclusive",
        "Trusted": found.verdict in ("pass", "qualified"),
        "Accurate": error <= ACCURATE * abs(truth),
        "Wrong": error > WRONG * abs(truth),
    }
    if case.P is not None:
        figures |= probability_figures(model, case.P, random)
    return {key: float(figure) for key, figure in figures.items()}


def probability_figures(
    model: EstimatedModel, P: np.ndarray, random: np.random.Generator
) -> Figures:
    """Of 20 transitions that can happen from pairs that were tried, whether seen or not."""
    states = np.array(model.states[:])
    actions = np.array(model.actions)
    possible = np.argwhere((P[np.ix_(states, actions, states)] > 0) & model.available[..., None])
    some = random.permutation(possible)[:20]
    s = states[some[:, 0]]
    a = actions[some[:, 1]]
    t = states[some[:, 2]]
    low, high = np.array([*map(model.interval, s.tolist(), a.tolist(), t.tolist())]).T
    return {
        "Probability covered": np.mean((low <= P[s, a, t]) & (P[s, a, t] <= high)),
        "Probability width": np.mean(high - low),
    }


def judge_many(families: Mapping[str, Family], logs: int, seed: int) -> Results:
    """Each log has its own seed, so that it is the same whatever else is run."""
    return {
        name: [
            judge_one(family, np.random.default_rng([seed, zlib.crc32(name.encode()), number]))
            for number in range(logs)
        ]
        for name, family in families.items()
    }


def show(rows: list[list[str]]) -> None:
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def with_total(results: Results) -> Results:
    return results | {"all": [log for logs in results.values() for log in logs]}


def show_means(results: Results, keys: list[str]) -> None:
    def mean(key: str, logs: list[Figures]) -> str:
        figure = np.mean([log[key] for log in logs])
        return f"{figure:.2f}" if "width" in key or key == "True value" else f"{figure:.1%}"

    rows = [
        [name, str(len(logs)), *(mean(key, logs) for key in keys)] for name, logs in results.items()
    ]
    show([["Family", "Logs", *keys], *rows])


def show_trust(results: Results, baseline: Results) -> None:
    """A model is trusted if its verdict is `pass` or `qualified`."""

    def count(logs: list[Figures], *keys: str) -> str:
        return str(sum(all(log.get(key) for key in keys) for log in logs))

    columns = {
        "Logs": (),
        "Over 15% off": ("Wrong",),
        "Of those, trusted": ("Wrong", "Trusted"),
        "Within 10%": ("Accurate",),
        "Of these, trusted": ("Accurate", "Trusted"),
    }
    if baseline:
        columns |= {
            "Baseline: off and trusted": ("Wrong", "Was trusted"),
            "Baseline: accurate and trusted": ("Accurate", "Was trusted"),
            "No longer trusted": ("Accurate", "Was trusted", "Lost"),
        }
        results = {
            name: [
                log | {"Was trusted": old["Trusted"], "Lost": not log["Trusted"]}
                for log, old in zip(logs, baseline[name], strict=True)
            ]
            for name, logs in results.items()
        }
    rows = [
        [name, *(count(logs, *keys) for keys in columns.values())]
        for name, logs in with_total(results).items()
    ]
    show([["Family", *columns], *rows])


def verdicts(logs: int, seed: int, save: Path | None, baseline: Path | None) -> None:
    """The families that test for confounding need fewer logs, as they report no coverage."""
    earlier = json.loads(baseline.read_text()) if baseline else {}
    markov = judge_many(MARKOV, logs, seed)
    keys = ["Probability covered", "Probability width", "Value covered", "Value width"]
    keys += ["True value", "p ≤ 0.05", "Markov fails", "Markov abstains", "Verdict fails"]
    show_means(with_total(markov), keys)
    harmless = judge_many(HARMLESS, max(logs // 3, 1), seed)
    show_trust(markov | harmless, earlier)
    confounded = judge_many(CONFOUNDED, max(logs // 3, 1), seed)
    show_trust(confounded, earlier)
    if save:
        save.write_text(json.dumps(markov | harmless | confounded))


def power(logs: int, seed: int) -> None:
    families = {
        f"{name}, memory {memory:.0%}": replace(MARKOV[name], memory=memory)
        for name in ("dense", "sparse: 8 visits a pair", "tiny log")
        for memory in (0.1, 0.25, 0.5)
    }
    keys = ["p ≤ 0.05", "Markov fails", "Markov abstains", "Markov passes"]
    show_means(judge_many(families, logs, seed), keys)


def pendulum_log(episodes: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """A damped pendulum under random torques, logged every 0.1 s."""
    position = random.uniform(-np.pi, np.pi, episodes)
    velocity = random.normal(0, 2, episodes)
    rows = []
    for _ in range(100):
        torque = random.integers(-1, 2, episodes)
        rows.append((np.arange(episodes), position, velocity, torque, -np.cos(position)))
        for _ in range(10):
            velocity = velocity + 0.01 * (2 * torque - 9.81 * np.sin(position) - 0.1 * velocity)
            position = position + 0.01 * velocity
    names = ("episode", "position", "velocity", "action", "reward")
    return dict(zip(names, np.concatenate(rows, axis=1), strict=True))


def physical(seeds: range, hexapod_steps: int) -> None:
    rows = [["System", "Seed", "Verdict", "Markov", "Nats", "Best remedy", "Predicted", "Earned"]]

    def add(system: str, seed: int, found: Any, earned: float | None = None) -> None:
        markov = found.markov
        remedy = markov.remedies[0].advice if markov.remedies else ""
        returns = ["", ""] if earned is None else [f"{found.value.predicted:.2f}", f"{earned:.2f}"]
        effect = f"{markov.effect:.3f}"
        rows.append([system, str(seed), found.verdict, markov.verdict, effect, remedy, *returns])

    def earned(found: Any, config: dict | None, seed: int) -> float:
        policy = Policy.from_solution(found.model, robomdp.solve(found.model))
        return robomdp.run(policy, config=config, episodes=5, seed=seed + 1000).discounted_return

    for seed in seeds:
        log = pendulum_log(100, np.random.default_rng(seed))
        found = robomdp.check(log, bins={"position": 12}, wrap="position", discount=0.95)
        add("pendulum, velocity left out", seed, found)
        with tempfile.TemporaryDirectory() as folder:
            robomdp.run(steps=hexapod_steps, config=FAST_MOVES, seed=seed, log=folder)
            found = robomdp.check(folder, bins=POSITIONS_ONLY)
            add("hexapod, fast moves, positions only", seed, found, earned(found, FAST_MOVES, seed))
        with tempfile.TemporaryDirectory() as folder:
            robomdp.learn(folder, min(hexapod_steps, 500), seed=seed)
            found = robomdp.check(folder)
            add("hexapod, default, after learn", seed, found, earned(found, None, seed))
    show([rows[0], *sorted(rows[1:])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    parser.add_argument("--logs", type=int, default=90, help="for each of the families")
    parser.add_argument("--part", choices=["verdicts", "power", "physical"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, metavar="FILE")
    parser.add_argument("--baseline", type=Path, metavar="FILE")
    options = parser.parse_args()
    logs = 2 if options.quick else options.logs
    seed = options.seed
    if options.part in (None, "verdicts"):
        verdicts(logs, seed, options.save, options.baseline)
    if options.part in (None, "power"):
        power(logs, seed)
    if options.part in (None, "physical"):
        physical(range(seed, seed + (1 if options.quick else 3)), 200 if options.quick else 6000)


if __name__ == "__main__":
    main()
