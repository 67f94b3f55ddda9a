"""The simulator's speed and accuracy, what the demo learns, and how soon commands answer."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import gymnasium
import numpy as np

import robomdp
from benchmarks.plain_env import PlainEnv
from robomdp.task.gaits import GAITS

FINE = {"simulation": {"physics_steps_per_tick": 20, "solver_iterations": 200}}  # 1 kHz


def steps_per_second(env: gymnasium.Env, actions: list[int]) -> float:
    """Resets and the closing of the log are timed too."""
    began = time.perf_counter()
    with env:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
    return len(actions) / (time.perf_counter() - began)


def command(*arguments: str) -> bytes:
    line = [Path(sys.executable).with_name("robomdp"), *arguments]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(line, cwd=folder, capture_output=True, check=True).stdout


def command_s(*arguments: str, repeats: int) -> float:
    return statistics.median(timeit.repeat(lambda: command(*arguments), number=1, repeat=repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    steps, repeats = (100, 1) if parser.parse_args().quick else (1000, 5)

    print("| Actions | robomdp, steps/s | Plain pybullet | Ratio |\n|---|---|---|---|")
    with gymnasium.make("robomdp/Hexapod-v0") as env:
        tripod = list(env.unwrapped.description.gaits["tripod"]) * (steps // 4)
    random = np.random.default_rng(0).integers(16, size=steps).tolist()
    for name, actions in {"random": random, "tripod": tripod}.items():
        ours = []
        plain = []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as log:
                env = gymnasium.make("robomdp/Hexapod-v0", robot="pybullet", log=log)
                ours.append(steps_per_second(env, actions))
            plain.append(steps_per_second(PlainEnv(), actions))
        rate = statistics.median(ours)
        base = statistics.median(plain)
        print(f"| {name} | {rate:.0f} | {base:.0f} | {rate / base:.2f} |")

    print("\n| Gait | m/s | At 1 kHz, 200 iterations | Difference |\n|---|---|---|---|")
    for gait in GAITS:
        speed, fine = (
            robomdp.run(gait, robot="pybullet", config=config, episodes=repeats, seed=0).speed
            for config in (None, FINE)
        )
        print(f"| {gait} | {speed:.4f} | {fine:.4f} | {speed / fine - 1:+.1%} |")

    print("\n| Demo's seed | Learned, m/s | Tripod | Supported | Measured over predicted return |")
    print("|---|---|---|---|---|")
    for seed in range(2 * repeats):
        shown = json.loads(command("demo", "--seed", str(seed), "--json"))
        ours = shown["learned"]
        tripod = shown["scripted"]
        kept = ours["discounted_return"] / ours["predicted_return"]
        print(
            f"| {seed} | {ours['speed']:.3f} | {tripod['speed']:.3f} | {ours['supported']:.1%} "
            f"| {kept:.3f} |"
        )

    print("\n| Command | Seconds |\n|---|---|")
    print(f"| robomdp --help | {command_s('--help', repeats=3 * repeats):.3f} |")
    print(f"| robomdp demo | {command_s('demo', repeats=1):.1f} |")


if __name__ == "__main__":
    main()
