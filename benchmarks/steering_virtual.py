"""Tuned configs on the five virtual devices: the learned top speed, beside that in simulation.

Each bundled hardware config is tuned, and learns in simulation. Its speed cap and distance limit
are raised. A speed is the true distance from start to end, over the time that the steps took.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import robomdp
from benchmarks.rates import print_table
from benchmarks.steering import learned
from robomdp.envs.opening import open_world
from robomdp.learning.tuning.tune import DEFAULT_BUDGET, SHORT_BUDGET
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import RunObserver

CONFIGS = ("servo2040", "chica", "feetech", "dynamixel-ax", "dynamixel-x")
RAISED = {"max_speed_m_s": 10, "max_distance_m": 1000}


class Ends(RunObserver):
    """The true positions at the start and after the last step, before the robot lies down."""

    def __init__(self, world) -> None:
        self._device = getattr(world.robot, "device", None)
        self.positions_m = []

    def on_reset(self, readings) -> None:
        self._keep(readings.get("true_pose"))

    def on_step(self, rows) -> None:
        if rows.truncated[0] or rows.terminated[0]:
            self._keep(rows.channels.get("pose"))

    def _keep(self, poses) -> None:
        pose = self._device.snapshot().pose if self._device else poses.reshape(-1, 6)[-1]
        self.positions_m.append(pose[:2])


def walk(robot: str | None, config: dict, policy, steps: int, seed: int) -> tuple[float, int]:
    """The speed, and the number of late steps."""
    with open_world(robot, config) as world:
        ends = Ends(world)
        (episode,) = EpisodeLoop(world, ends).run(Actor(policy, world.description), [seed], steps)
    start_m, end_m = ends.positions_m
    return np.linalg.norm(end_m - start_m) / episode.duration_s, episode.late_steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--tuned", type=Path, help="a folder with NAME.toml, tuned already")
    given = parser.parse_args()
    steps = 8 if given.quick else 100
    seeds = range(1 if given.quick else 3)
    rows = []
    for name in CONFIGS:
        with tempfile.TemporaryDirectory() as folder:
            tuned = (given.tuned or Path(folder)) / f"{name}.toml"
            if not given.tuned:
                robomdp.tune(
                    name, out=tuned, budget=SHORT_BUDGET if given.quick else DEFAULT_BUDGET
                )
            config = {"extends": str(tuned), "hardware": RAISED}
            policy = learned(config, None, 0, trial_steps=0).policy
            simulated = np.mean([walk(None, config, policy, steps, seed)[0] for seed in seeds])
            speeds, late = np.array([walk("virtual", config, policy, steps, 0) for _ in seeds]).T
        share = f"{speeds.mean() / simulated:.0%}"
        lateness = f"{late.sum():.0f} of {steps * len(seeds)}"
        rows.append((name, f"{simulated:.3f}", f"{speeds.mean():.3f}", share, lateness))
        print(*rows[-1], sep="  ", file=sys.stderr)
    print_table(
        ["Config", "Simulated, m/s", "Virtual, m/s", "Share (aim: 90%)", "Steps late"], rows
    )


if __name__ == "__main__":
    main()
