"""Learning from nothing over the serial link, in a minute of the virtual robot's time.

The minute is wall-clock time from the first reset, so standing up, resets and fits all count.
Nobody is charged for carrying the robot back. Each policy's true speed is then measured in the
simulator that stands behind the virtual board.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import robomdp
from benchmarks.learning_runs import JUDGE_SEED, judge_baselines
from robomdp.logs.reader import open_log
from robomdp.runtime.observers import RunObserver

CONFIG = "servo2040"


class TimeLimit(RunObserver):
    """Keeps the latest policy that was ready in time, and then stops the run."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder = folder
        self._seconds = seconds
        self.policy = None
        self.steps = 0
        self.at_s = 0.0
        self.carries = 0
        self._steps_so_far = 0

    def on_begin(self, *_: object) -> None:
        self._began = time.perf_counter()

    def on_progress(self, steps: int) -> None:
        self._steps_so_far += steps
        self._elapsed_s()

    def on_status(self, text: str) -> None:
        self.at_s = self._elapsed_s()
        self.steps = self._steps_so_far
        self.policy = robomdp.load_policy(self._folder / "policy.npz")

    def wait_until_carried_back(self, reason: str) -> bool:
        self.carries += 1
        return True

    def _elapsed_s(self) -> float:
        if (elapsed_s := time.perf_counter() - self._began) > self._seconds:
            raise KeyboardInterrupt
        return elapsed_s


def speed(policy) -> float:
    return robomdp.run(policy, config=CONFIG, episodes=3, seed=JUDGE_SEED).speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    seeds, seconds = (1, 12) if given.quick else (given.seeds, 60)
    for title, baseline in judge_baselines(None, CONFIG, episodes=3).items():
        print(f"{title}, with no learning: {baseline.speed:.3f} m/s.\n")
    print("| Seed | Steps | Robot time, s | Carried back | Late steps | True m/s |")
    print("|---|---|---|---|---|---|")
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as out:
            limit = TimeLimit(Path(out), seconds)
            with suppress(KeyboardInterrupt):
                robomdp.learn(out, 1000, robot="virtual", config=CONFIG, seed=seed, observer=limit)
            late = sum(batch.late.sum() for file in open_log(Path(out, "log")) for batch in file)
        learned = f"{speed(limit.policy):.3f}" if limit.policy else "no policy yet"
        cells = seed, limit.steps, f"{limit.at_s:.1f}", limit.carries, late, learned
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
