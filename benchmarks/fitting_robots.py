"""Random "real" robots for the benchmarks of fitting. They run on pybullet, and fits on MuJoCo."""

from pathlib import Path

import numpy as np

import robomdp
from robomdp.robots.body.kinematics import Body

BASE = "servo2040"
TRUE_ENGINE = "pybullet"
LOG_STEPS = 300  # 60 s
# What the robot measures: angles at every tick and a tracker's pose, or foot switches alone.
SENSING = {
    "angles": {
        "sensing": {"angles": "measured", "contacts": "estimated", "speed": "measured"},
        "log": {"channels": ["angles"]},
    },
    "switches": {},
}


def true_physics(seed: int) -> dict[str, dict]:
    """`fit` does not model that all 18 servos differ, two zeros of each leg, or the feet."""
    random = np.random.default_rng([18, seed])
    speed = random.uniform(0.6, 1.1)
    torque = random.uniform(0.6, 1.2)
    stiffness = random.uniform(0.6, 1.4)
    motor_lag_scale = torque / speed / stiffness
    joints = {
        name: {"zero_rad": random.uniform(-0.035, 0.035)}
        | {key: random.uniform(0.95, 1.05) for key in ("lag_scale", "speed_scale", "torque_scale")}
        for name in Body(robomdp.load_config(BASE).body).joint_names
    }
    simulation = {
        "lag_scale": motor_lag_scale + random.uniform(0.1, 1),
        "latency_s": random.uniform(0.01, 0.04),
        "speed_scale": speed,
        "torque_scale": torque,
        "stiffness_scale": stiffness,
        "backlash_scale": random.uniform(1 / 3, 2),
        "dry_friction_scale": random.uniform(0.5, 1.7),
        "rotor_inertia_scale": random.uniform(0.7, 1.5),
        "mass_scale": random.uniform(0.9, 1.4),
        "friction": random.uniform(0.3, 1.0),
        "foot_stiffness_n_m": random.uniform(5000, 12_000),
        "joints": joints,
    }
    return {"simulation": simulation}


def record(seed: int, sensing: str, folder: Path) -> Path:
    log = folder / f"{sensing}-{seed}"
    if not log.exists():
        config = {"extends": BASE} | SENSING[sensing] | true_physics(seed)
        robomdp.run("excite", robot=TRUE_ENGINE, config=config, steps=LOG_STEPS, seed=seed, log=log)
    return log
