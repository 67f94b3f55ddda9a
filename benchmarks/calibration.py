"""How often `check` is right, on logs whose truth is known. Nothing here is timed.

python -m benchmarks.calibration [--quick] [--logs N] [--part intervals|power|physical]
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import robomdp
from robomdp.estimation.policy import Policy

DISCOUNT = 0.9
# A step of 60 ms, and servos that need 150 ms to get most of the way.
FAST_MOVES = {"timing": {"ticks_per_step": 3}, "servo": {"lag_s": 0.15}}
POSITIONS_ONLY = {"a_swing": [0.0], "b_swing": [0.0], "a_lift": [0.015], "b_lift": [0.015]}


@dataclass(frozen=True)
class Family:
    """Random MDPs of one shape, logged under uniform actions."""

    states: int
    actions: int
    successors: int
    episodes: int
    length: int
    ending: float = 0.0  # the mean chance that a step terminates
    spread: float = 1.0  # of the mean rewards; their noise is always 0.5
    memory: float = 0.0  # the chance that a step leaves from the previous state's row


MARKOV = {
    "dense": Family(5, 2, 5, episodes=100, length=40),
    "episodes that end": Family(10, 3, 3, episodes=200, length=50, ending=0.05),
    "one long episode": Family(6, 2, 3, episodes=1, length=2000),
    "all actions nearly tied": Family(8, 4, 4, episodes=50, length=40, spread=0.05),
    "sparse: 8 visits a pair": Family(40, 3, 6, episodes=50, length=20),
    "sparse: 2 visits a pair": Family(60, 4, 4, episodes=25, length=20),
    "sparse chain": Family(50, 1, 3, episodes=1, length=300),
    "tiny log": Family(3, 2, 3, episodes=6, length=10),
}


def draw(family: Family, random: np.random.Generator) -> tuple[Any, ...]:
    """A log as columns, and the P, R and chances of ending that made it. It starts in state 0."""
    S, A = family.states, family.actions
    P = np.zeros((S, A, S))
    landings = random.random((S, A, S)).argsort()[..., : family.successors]
    np.put_along_axis(P, landings, random.dirichlet([1] * family.successors, (S, A)), axis=2)
    R = 1 + family.spread * random.normal(size=(S, A))
    ending = 2 * family.ending * random.random((S, A))
    episode, cumulative, steps = np.arange(family.episodes), P.cumsum(axis=2), []
    state = previous = np.zeros(family.episodes, int)
    for _ in range(family.length):
        action, (recall, landing, end) = (
            random.integers(A, size=len(state)),
            random.random((3, len(state))),
        )
        row = cumulative[np.where(recall < family.memory, previous, state), action]
        next_state = (row > landing[:, None] * row[:, -1:]).argmax(axis=1)
        reward = R[state, action] + random.normal(0, 0.5, len(state))
        ended = end < ending[state, action]
        steps.append((episode, state, action, reward, next_state, ended))
        episode, previous, state = episode[~ended], state[~ended], next_state[~ended]
    names = ("episode", "state", "action", "reward", "next_state", "terminated")
    return (
        dict(zip(names, map(np.concatenate, zip(*steps, strict=True)), strict=True)),
        P,
        R,
        ending,
    )


def judge_one(family: Family, random: np.random.Generator) -> dict[str, float]:
    log, P, R, ending = draw(family, random)
    found = robomdp.check(log, discount=DISCOUNT, seed=int(random.integers(1 << 30)))
    model, value = found.model, found.value
    states, actions = np.array(model.states[:]), np.array(model.actions)

    # Every transition that can happen from a pair that was tried, whether it was seen or not.
    possible = np.argwhere((P[np.ix_(states, actions, states)] > 0) & model.available[..., None])
    some = random.permutation(possible)[:20]
    s, a, t = states[some[:, 0]], actions[some[:, 1]], states[some[:, 2]]
    low, high = np.array([*map(model.interval, s.tolist(), a.tolist(), t.tolist())]).T

    # The truth is the worth of the policy that a user would run: the one solved from all the data.
    policy, every = np.zeros(family.states, int), np.arange(family.states)
    policy[states] = actions[robomdp.solve(model, DISCOUNT).policy.clip(0)]
    chain = DISCOUNT * (1 - ending[every, policy, None]) * P[every, policy]
    truth = np.linalg.solve(np.eye(family.states) - chain, R[every, policy])[0]
    return {
        "Probability covered": np.mean((low <= P[s, a, t]) & (P[s, a, t] <= high)),
        "Probability width": np.mean(high - low),
        "Value covered": value.low <= truth <= value.high,
        "Value width / scale": (value.high - value.low) / value.scale,
        "p ≤ 0.05": (found.markov.p_value or 1) <= 0.05,
        "Markov fails": found.markov.verdict == "fail",
        "Markov abstains": found.markov.verdict == "inconclusive",
        "Markov passes": found.markov.verdict == "pass",
        "Verdict fails": found.verdict == "fail",
        "Verdict abstains": found.verdict == "inconclusive",
    }


def judge_many(families: dict[str, Family], logs: int, seed: int) -> dict[str, dict[str, list]]:
    random = np.random.default_rng(seed)
    results: dict[str, dict[str, list]] = {name: defaultdict(list) for name in families}
    for name, family in families.items():
        for _ in range(logs):
            for key, figure in judge_one(family, random).items():
                results[name][key].append(figure)
    return results


def show(rows: list[list[str]]) -> None:
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def show_means(results: dict[str, dict[str, list]], keys: list[str]) -> None:
    def mean(key: str, figures: list) -> str:
        return f"{np.mean(figures):.2f}" if "width" in key else f"{np.mean(figures):.1%}"

    rows = [
        [name, str(len(figures[keys[0]])), *(mean(key, figures[key]) for key in keys)]
        for name, figures in results.items()
    ]
    show([["Family", "Logs", *keys], *rows])


def intervals(logs: int, seed: int) -> None:
    results = judge_many(MARKOV, logs, seed)
    keys = [key for key in results["dense"] if key != "Markov passes"]
    results["all"] = {key: [x for row in results.values() for x in row[key]] for key in keys}
    show_means(results, keys)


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
    position, velocity = random.uniform(-np.pi, np.pi, episodes), random.normal(0, 2, episodes)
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
    parser.add_argument("--logs", type=int, default=125, help="for each of the families")
    parser.add_argument("--part", choices=["intervals", "power", "physical"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logs, seed = 2 if options.quick else options.logs, options.seed
    if options.part in (None, "intervals"):
        intervals(logs, seed)
    if options.part in (None, "power"):
        power(logs, seed)
    if options.part in (None, "physical"):
        physical(range(seed, seed + (1 if options.quick else 3)), 200 if options.quick else 6000)


if __name__ == "__main__":
    main()
