"""How far the engines agree: scripted gaits, the motor model, and policies carried across.

Nothing here is timed.
"""

import argparse
import tempfile
from statistics import mean

import robomdp
from benchmarks.rates import print_table
from robomdp.robots.sim.engines import ENGINES
from robomdp.task.gaits import GAITS

AT_1_KHZ = {"simulation": {"mujoco_step_s": 0.001}}
# For each engine, a fifth of the motor model's physics step of 5 ms.
FINE_STEPS = {"mujoco_step_s": 0.001, "physics_steps_per_tick": 20}
# These servos cannot keep up with the bundled `omni` gait, so they also get a slower one.
SLOWER_GAIT = {
    "timing": {"ticks_per_step": 12},
    "steps": {"forward_m": 0.07, "left_m": 0, "turn_rad": 0, "lift_m": 0.015, "duty": 0.58},
}


def gait_row(gait: str, steps: int) -> list[str]:
    ours, fine, bullet = (
        robomdp.run(gait, robot=robot, config=config, steps=steps, seed=0).speed
        for robot, config in [("mujoco", None), ("mujoco", AT_1_KHZ), ("pybullet", None)]
    )
    others = (f"{speed:.4f} ({ours / speed - 1:+.1%})" for speed in (fine, bullet))
    return [gait, f"{ours:.4f}", *others]


def motor_configs() -> dict[str, dict]:
    sts3215 = {"servo": robomdp.load_config("feetech").servo.model_dump()}
    return {
        "omni": {"extends": "omni"},
        "omni with STS3215": {"extends": "omni"} | sts3215,
        "slower steps with STS3215": SLOWER_GAIT | sts3215,
        "feetech, 16 actions": {"extends": "feetech"},
    }


def motor_row(name: str, config: dict, seeds: int, steps: int) -> list[str]:
    """The scripted tripod's true speed and support, with the speed against that on MuJoCo."""
    speeds = []
    cells = []
    for settings in (config, config | {"simulation": FINE_STEPS}):
        for engine in ("mujoco", "pybullet"):
            runs = [
                robomdp.run("tripod", robot=engine, config=settings, steps=steps, seed=seed)
                for seed in range(seeds)
            ]
            speeds.append(mean(run.speed for run in runs))
            supported = mean(run.supported for run in runs)
            cells.append(f"{speeds[-1]:.3f} ({speeds[-1] / speeds[0] - 1:+.1%}), {supported:.0%}")
    return [name, *cells]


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
    quick = parser.parse_args().quick
    seeds, learning_steps, steps = (1, 100, 12) if quick else (3, 2000, 500)
    motor_seeds, motor_steps = (1, 6) if quick else (10, 40)
    print_table(
        ["Gait, m/s", "MuJoCo", "MuJoCo at 1 kHz (target: 5%)", "pybullet (target: 10%)"],
        [gait_row(gait, steps) for gait in GAITS],
    )
    print_table(
        [
            "Motor model: m/s, supported",
            "MuJoCo",
            "pybullet (target: 5%)",
            "MuJoCo at 1 kHz",
            "pybullet at 1 kHz",
        ],
        [motor_row(*named, motor_seeds, motor_steps) for named in motor_configs().items()],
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
