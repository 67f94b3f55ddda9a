"""Every command and public function, on a small and a large input, through each interface.

There is no peer here. The table shows what start-up costs, and whether anything grows faster than
its input. A command's time is that of its whole process, and Python's that of a repeated call.
With --released, another checkout is measured too, and each of its times follows ours in brackets.
Jobs that version 0.1.0 cannot do have a table of their own.
`benchmarks.tuning` and `benchmarks.fitting` time `tune` and `fit`.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import gymnasium
import numpy as np

import robomdp
from benchmarks.rates import print_table
from benchmarks.released import HERE, in_checkout
from benchmarks.service import our_server
from robomdp import mdp

URDF = robomdp.load_config().body.urdf
Job = tuple[str, Callable[[], object] | None, str | None, Callable[[], object] | None]
_names = (f"out{number}" for number in itertools.count())


def jobs(steps: int, client: robomdp.Client) -> Iterator[Job]:
    """What is done, then how in Python, on the command line and over gRPC. OUT is a new name."""
    few, gait = max(steps // 50, 200), {"epsilon": 0.5, "seed": 0}
    flags = "--policy tripod --epsilon 0.5 --seed 0"
    yield (
        "run on MuJoCo, n steps",
        lambda: robomdp.run("tripod", robot="mujoco", steps=steps, log=next(_names), **gait),
        f"run --robot mujoco --steps {steps} --log OUT {flags}",
        lambda: client.rollout("tripod", steps=steps, **gait),
    )
    yield (
        "run on pybullet, n / 50",
        lambda: robomdp.run("tripod", robot="pybullet", steps=few, log=next(_names), **gait),
        f"run --robot pybullet --steps {few} --log OUT {flags}",
        None,
    )
    yield (
        "learn on MuJoCo, n / 50",
        lambda: robomdp.learn(next(_names), few, robot="mujoco", seed=0),
        f"learn --robot mujoco --steps {few} --out OUT --seed 0",
        lambda: robomdp.learn(next(_names), few, robot=client.url, seed=0),
    )
    for seed, name in enumerate("ab"):
        robomdp.run("tripod", robot="mujoco", steps=steps, log=name, epsilon=0.5, seed=seed)
    (model := robomdp.estimate("a")).save("model.npz")
    robomdp.Policy.from_solution(model, robomdp.solve(model)).save("policy.npz")
    policy, states = robomdp.load_policy("policy.npz"), np.zeros((steps, 44), np.float32)
    yield "estimate a log", lambda: robomdp.estimate("a"), "estimate a --out OUT", client.estimate
    yield "solve it", lambda: robomdp.solve(model), "solve model.npz --out OUT", None
    yield "check it", lambda: robomdp.check("a"), "check a", None
    yield "check it, with a page", None, "check a --html OUT.html", None
    yield "compare two", lambda: robomdp.compare("a", "b"), "compare a b", None
    for to in ("parquet", "csv", "minari"):
        out = "OUT" if to == "minari" else f"OUT.{to}"
        export = lambda to=to, out=out: robomdp.export("a", to, _named(out))  # noqa: E731
        yield f"export to {to}", export, f"export a --to {to} --out {out}", None
    robomdp.export("a", "csv", "a.csv")
    yield "estimate that CSV", lambda: robomdp.estimate("a.csv"), "estimate a.csv --out OUT", None
    yield "load_model", lambda: robomdp.load_model("model.npz"), None, None
    yield "load_policy", lambda: robomdp.load_policy("policy.npz"), None, None
    yield "model.intervals", model.intervals, None, None
    yield "a policy on n states at once", lambda: policy.act(states), None, None
    yield "and one by one", lambda: [policy(state) for state in states], None, None


def steering_jobs(steps: int, client: robomdp.Client) -> Iterator[Job]:
    few = max(steps // 50, 200)
    omni = {"robot": "mujoco", "config": "omni", "seed": 0}
    flags = "--robot mujoco --config omni --seed 0"
    yield (
        "learn on omni, n / 50",
        lambda: robomdp.learn(next(_names), few, **omni),
        f"learn --steps {few} --out OUT {flags}",
        lambda: robomdp.learn(next(_names), few, robot=client.url, seed=0),
    )
    policy = robomdp.learn("steered", 200, trial_steps=0, **omni).policy
    commanded = {"steps": steps, "command": (0.2, 0, 0.3)}
    yield (
        "run with a command, n steps",
        lambda: robomdp.run(policy, **commanded, **omni),
        f"run --policy steered/policy.npz --steps {steps} --command 0.2,0,0.3 {flags}",
        lambda: client.rollout(policy, **commanded),
    )


def log_jobs(steps: int) -> Iterator[Job]:
    ticks = {"log": {"channels": ["targets", "angles"]}}
    exploring = {"robot": "mujoco", "epsilon": 0.5, "seed": 0}
    robomdp.run("tripod", steps=steps, log="a", **exploring)
    robomdp.run("tripod", config=ticks, steps=steps // 10, log="ticks", **exploring)
    robomdp.export("ticks", "mcap", "ticks.mcap")
    (model := robomdp.estimate("a", smooth=True)).save("smooth.npz")
    policy = robomdp.Policy.from_solution(model, robomdp.solve(model, safe=True))
    policy.save("safe.npz")
    targets = "/joint_targets/position"
    yield (
        "estimate --smooth",
        lambda: robomdp.estimate("a", smooth=True),
        "estimate a --smooth --out OUT",
        None,
    )
    yield (
        "solve --safe",
        lambda: robomdp.solve(model, safe=True),
        "solve smooth.npz --safe --out OUT",
        None,
    )
    yield (
        "check --policy",
        lambda: robomdp.check("a", policy=policy),
        "check a --policy safe.npz",
        None,
    )
    yield (
        "export ticks to MCAP, n / 10",
        lambda: robomdp.export("ticks", "mcap", _named("OUT.mcap")),
        "export ticks --to mcap --out OUT.mcap",
        None,
    )
    yield (
        "import that bag",
        lambda: robomdp.import_bag("ticks.mcap", targets=targets, out=next(_names)),
        f"import ticks.mcap --targets {targets} --out OUT",
        None,
    )


def table_jobs(steps: int) -> Iterator[tuple[str, Callable[[], object]]]:
    forest = mdp.examples.forest(steps)
    chain, wait = robomdp.MarkovChain.under(forest), np.zeros(steps, int)
    env, learning = robomdp.FiniteEnv(mdp.examples.forest()), {"discount": 0.9, "steps": steps}

    def logged() -> None:
        with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), next(_names)) as cart:
            cart.reset(seed=0)
            for step in range(steps):
                if any(cart.step(step % 2)[2:4]):
                    cart.reset()

    yield "LogTransitions on CartPole", logged
    yield "FiniteMDP of n states", lambda: robomdp.FiniteMDP(forest.P, forest.R)
    yield "solve, discounted", lambda: robomdp.solve(forest, 0.95)
    yield "solve, average", lambda: robomdp.solve(forest, criterion="average")
    yield "solve, 100 steps", lambda: robomdp.solve(forest, 1, horizon=100)
    yield "evaluate", lambda: robomdp.evaluate(forest, wait, 0.95)
    yield "stationary_distribution", chain.stationary_distribution
    yield "distribution after 1,000 steps", lambda: chain.distribution(1000, start=0)
    yield "sample n steps", lambda: chain.sample(steps, start=0, seed=0)
    yield "q_learning", lambda: mdp.q_learning(env, seed=0, **learning)
    yield "sarsa", lambda: mdp.sarsa(env, seed=0, **learning)
    yield "td_zero", lambda: mdp.td_zero(env, "uniform", seed=0, **learning)
    yield "monte_carlo", lambda: mdp.monte_carlo(env, "uniform", seed=0, **learning)


def _named(text: str) -> str:
    return text.replace("OUT", next(_names))


def seconds(job: Callable[[], object] | str | None, warm_up: bool) -> str:
    if job is None:
        return ""
    for _ in range(1 + warm_up):
        start_s = time.perf_counter()
        if isinstance(job, str):
            line = [sys.executable, "-m", "robomdp", *_named(job).split()]
            subprocess.run(line, check=True, capture_output=True)
        else:
            job()
    return f"{time.perf_counter() - start_s:.3f}"


def column(steps: int, warm_up: bool) -> dict[str, list[str]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        our_server(Path(folder, "served")) as url,
        robomdp.Client(url) as client,
    ):
        tables = ((name, job, None, None) for name, job in table_jobs(steps))
        return timed(itertools.chain(jobs(steps, client), tables), warm_up)


def newer_column(steps: int, warm_up: bool) -> dict[str, list[str]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        our_server(Path(folder, "served"), "--config", "omni") as url,
        robomdp.Client(url) as client,
    ):
        return timed(itertools.chain(steering_jobs(steps, client), log_jobs(steps)), warm_up)


def timed(every: Iterator[Job], warm_up: bool) -> dict[str, list[str]]:
    times = {}
    for name, *ways in every:
        times[name] = [seconds(way, warm_up) for way in ways]
        print(name, *times[name], file=sys.stderr)
    return times


def fixed_size() -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        ways = {
            "--help": (None, "--help"),
            "load_config": (robomdp.load_config, None),
            "gymnasium.make": (lambda: gymnasium.make("robomdp/Hexapod-v0").close(), None),
            "init": (
                lambda: robomdp.init(URDF, out=_named("OUT.toml")),
                f"init {URDF} --out OUT.toml",
            ),
            "demo": (None, "demo"),
            "robot ports": (None, "robot ports"),
            "robot doctor": (None, "robot doctor --robot virtual"),
        }
        return {name: [seconds(way, True) for way in both] for name, both in ways.items()}


def measured(released: Path | None, function: Callable, *arguments: object) -> dict[str, list[str]]:
    ours = in_checkout(HERE, function, *arguments)
    if released is None:
        return ours
    theirs = in_checkout(released, function, *arguments)
    return {
        name: [own and f"{own} ({other})" for own, other in zip(times, theirs[name], strict=True)]
        for name, times in ours.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--released", type=Path, metavar="CHECKOUT")
    given = parser.parse_args()
    sizes = (200, 400) if given.quick else (1000, 100_000)
    heads = [f"{way}, n = {n:,}" for n in sizes for way in ("Python", "CLI", "gRPC")]
    for released, function in ((None, newer_column), (given.released, column)):
        small = measured(released, function, sizes[0], True)
        large = measured(released, function, sizes[1], False)
        print_table(["Seconds", *heads], [[name, *small[name], *large[name]] for name in small])
    fixed = measured(given.released, fixed_size)
    print_table(["Seconds", "Python", "CLI"], [[name, *times] for name, times in fixed.items()])


if __name__ == "__main__":
    main()
