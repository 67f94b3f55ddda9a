"""How far the engines agree: distances of the scripted gaits, and policies carried across.

Nothing here is timed.
"""

import argparse
import tempfile

import robomdp
from benchmarks.rates import print_table
from robomdp.robots.sim.engines import ENGINES
from robomdp.task.gaits import GAITS

AT_1_KHZ = {"simulation": {"mujoco_step_s": 0.001}}


def gait_row(gait: str, steps: int) -> list[str]:
    ours, fine, bullet = (
        robomdp.run(gait, robot=robot, config=config, steps=steps, seed=0).speed
        for robot, config in [("mujoco", None), ("mujoco", AT_1_KHZ), ("pybullet", None)]
    )
    others = (f"{speed:.4f} ({ours / speed - 1:+.1%})" for speed in (fine, bullet))
    return [gait, f"{ours:.4f}", *others]


def transfer_row(home: str, away: str, seed: int, learning_steps: int, steps: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        policy = robomdp.learn(folder, learning_steps, robot=home, seed=seed).policy
    here, there = (
        robomdp.run(policy, robot=robot, steps=steps, seed=1000).speed for robot in (home, away)
    )
    return [home, seed, f"{here:.3f}", f"{there:.3f}", f"{there / here:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seeds, learning_steps, steps = (1, 100, 12) if parser.parse_args().quick else (3, 2000, 500)
    print_table(
        ["Gait, m/s", "MuJoCo", "MuJoCo at 1 kHz (target: 5%)", "pybullet (target: 10%)"],
        [gait_row(gait, steps) for gait in GAITS],
    )
    print_table(
        ["Learned on", "Seed", "m/s there", "m/s on the other", "Kept (target: 85%)"],
        [
            transfer_row(*engines, seed, learning_steps, steps)
            for engines in (ENGINES, ENGINES[::-1])
            for seed in range(seeds)
        ],
    )


if __name__ == "__main__":
    main()
