"""`robomdp run --workers 2` against one worker: whole commands, start-up and logging included.

The commands take turns, since the machine's speed drifts, and the best time of each counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.rates import print_ratios
from benchmarks.released import HERE
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions

RUNS = [("pybullet", 3000), ("pybullet", 5000), ("mujoco", 51_200)]
QUICK_RUNS = [("pybullet", 5), ("mujoco", 5)]
TURNS = 3


def command_s(checkout: Path, engine: str, steps: int, workers: int, log: Path) -> float:
    options = f"--robot {engine} --steps {steps} --workers {workers} --seed 0 --log"
    command = [sys.executable, "-P", "-m", "robomdp", "run", *options.split(), log]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start_s = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start_s


def states_in(log: Path) -> np.ndarray:
    return Transitions.join(list(open_log(log)[0])).next_state


def workers_rows(
    checkouts: dict[str, Path], engine: str, steps: int, turns: int
) -> list[tuple[str, float, float, str]]:
    times_s = defaultdict(list)
    for _ in range(turns):
        for name, checkout in checkouts.items():
            with tempfile.TemporaryDirectory() as folder:
                logs = {workers: Path(folder, str(workers)) for workers in (2, 1)}
                for workers, log in logs.items():
                    times_s[name, workers].append(command_s(checkout, engine, steps, workers, log))
                np.testing.assert_equal(*map(states_in, logs.values()))
    return [
        (
            f"`run --workers 2` against 1, {engine}, {steps:,} steps, {name}",
            steps / min(times_s[name, 2]),
            steps / min(times_s[name, 1]),
            "1.8" if engine == "pybullet" else "",
        )
        for name in checkouts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--released", type=Path, help="also measure this other checkout")
    arguments = parser.parse_args()
    checkouts = {"this checkout": HERE}
    if arguments.released:
        checkouts["released"] = arguments.released
    rows = []
    for engine, steps in QUICK_RUNS if arguments.quick else RUNS:
        rows += workers_rows(checkouts, engine, steps, 1 if arguments.quick else TURNS)
    print_ratios(rows)


if __name__ == "__main__":
    main()
