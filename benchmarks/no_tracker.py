"""Learning on robots that have only leg odometry. Speeds in the tables are the true ones.

The robots are simulated, and the learners get none of the simulator's true motion.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import robomdp
from benchmarks.fitting_robots import BASE, true_physics
from benchmarks.rates import print_table

SLOW_HEAVY_SLIPPERY = {
    "servo": {"max_torque_nm": 1.0},
    "simulation": {"lag_scale": 2.5, "mass_scale": 1.4, "friction": 0.3},
}
ENGINE = "mujoco"


def bases() -> dict[str, dict]:
    omni = robomdp.load_config("omni").model_dump(mode="json")
    steps = {"steps": omni["steps"], "body": omni["body"], "timing": omni["timing"]}
    angles = {"sensing": {"angles": "measured", "contacts": "estimated"}}
    return {
        "16 actions, switches": {"extends": BASE},
        "16 actions, angles": {"extends": BASE} | angles,
        "steps, switches": {"extends": BASE} | steps,
        "steps, angles": {"extends": BASE} | steps | angles,
    }


def learn_by_odometry(out: Path, steps: int, config: dict, **options):
    with patch("robomdp.learning.training_run._CHANNELS", ("command",)):
        return robomdp.learn(out, steps, robot=ENGINE, config=config, **options)


def speed_m_s(policy, config: dict) -> float:
    return robomdp.run(policy, robot=ENGINE, config=config, episodes=2, seed=1000).speed


def with_prior(given: argparse.Namespace, folder: Path) -> None:
    """200 steps and hardware's trial, after learning in the unfitted simulator."""
    rows = []
    for name, base in given.bases.items():
        simulated = folder / name
        prior = robomdp.learn(simulated, 500, robot=ENGINE, config=base, seed=0, trial_steps=0)
        for kind in ("slow, heavy and slippery", "drawn"):
            shares = []
            for seed in given.seeds:
                config = base | (true_physics(seed) if kind == "drawn" else SLOW_HEAVY_SLIPPERY)
                options = {
                    "prior": prior.model,
                    "seed": seed,
                    "trial_steps": 0 if "steps" in base else 50,
                }
                after = learn_by_odometry(simulated / f"{kind}{seed}", 200, config, **options)
                shares.append(speed_m_s(after.policy, config) / speed_m_s(prior.policy, config))
            rows.append([name, kind, f"{min(shares):.1%}", " ".join(f"{s:.2f}" for s in shares)])
    print_table(["Learner", "Robot", "Lowest speed after, of before", "By seed"], rows)


def from_nothing(given: argparse.Namespace, folder: Path) -> None:
    """The best speed is the highest of all runs, of which half are taught by the true speed."""
    rows = []
    for name, base in given.bases.items():
        config = base | {"simulation": {"friction": 1.5}}
        taught = config | {"sensing": base.get("sensing", {}) | {"speed": "measured"}}
        by_odometry_m_s = []
        by_truth_m_s = []
        for seed in given.seeds:
            options = {"seed": seed, "trial_steps": 0 if "steps" in base else 50}
            learned = learn_by_odometry(folder / f"{name} {seed}", 500, config, **options)
            by_odometry_m_s.append(speed_m_s(learned.policy, config))
            out = folder / f"{name} {seed} taught"
            learned = robomdp.learn(out, 500, robot=ENGINE, config=taught, **options)
            by_truth_m_s.append(speed_m_s(learned.policy, taught))
        best_m_s = max(*by_odometry_m_s, *by_truth_m_s)
        shares = " ".join(f"{speed / best_m_s:.2f}" for speed in by_odometry_m_s)
        rows.append([name, f"{best_m_s:.3f}", f"{min(by_odometry_m_s) / best_m_s:.1%}", shares])
    print_table(["Learner", "Best, m/s", "Lowest share by odometry", "By seed"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (with_prior, from_nothing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10)))
    parser.add_argument("--only", default="", help="the learners with this text in their name")
    given = parser.parse_args()
    given.bases = {name: base for name, base in bases().items() if given.only in name}
    if given.quick:
        given.seeds = [0]
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.parts:
            parts[name](given, Path(scratch))


if __name__ == "__main__":
    main()
