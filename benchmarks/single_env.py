"""The time of one step of one MuJoCo environment, with logging on, and the engine's part of it.

With --released, another checkout is measured too, in turns with this one.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
from mujoco.batch import Batch

import robomdp  # noqa: F401, registers the environments
from benchmarks.rates import best_s, on_cores, print_table, random_actions
from benchmarks.released import HERE, in_checkout


def step_and_physics_us(steps: int) -> tuple[float, float]:
    """Under random actions on one core. Resets and writing the log are part of the time."""
    actions = random_actions(steps, 1)[:, 0].tolist()
    physics_s = 0.0

    def walk() -> None:
        with (
            tempfile.TemporaryDirectory() as log,
            gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", log=log) as env,
        ):
            env.reset(seed=0)
            for action in actions:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()

    def timed_step(batch: Batch, *arguments: object) -> None:
        nonlocal physics_s
        start_s = time.perf_counter()
        untimed_step(batch, *arguments)
        physics_s += time.perf_counter() - start_s

    with on_cores(1):
        total_s = best_s(walk)
        untimed_step = Batch.step
        Batch.step = timed_step
        walk()
    return 1e6 * total_s / steps, 1e6 * physics_s / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--released", type=Path, metavar="CHECKOUT")
    given = parser.parse_args()
    steps, turns = (20, 1) if given.quick else (3000, 3)
    checkouts = {"This checkout": HERE} | ({"Released": given.released} if given.released else {})
    times_us = {name: [] for name in checkouts}
    for _ in range(turns):
        for name, checkout in checkouts.items():
            times_us[name].append(in_checkout(checkout, step_and_physics_us, steps))
    rows = []
    for name, times in times_us.items():
        step_us, physics_us = map(min, zip(*times, strict=True))
        rows.append([name, f"{1e6 / step_us:,.0f}", f"{step_us:.0f}", f"{physics_us:.0f}"])
    print_table(["", "Steps a second", "µs a step", "Of which in MuJoCo"], rows)


if __name__ == "__main__":
    main()
