"""`fit` on random "real" robots, beside `mujoco.sysid`.

`values` and `peer` take a minute for each robot, and `transfer` about five.
"""

import argparse
import pickle
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import robomdp
from benchmarks.fitting_robots import BASE, SENSING, TRUE_ENGINE, record, true_physics
from benchmarks.rates import print_table
from robomdp.learning.fitting.windows import read_windows
from robomdp.logs.reader import open_log
from robomdp.robots.body.kinematics import Body

MAIN_CHANNEL = {"angles": "angles", "switches": "contacts"}
KEYS = ("lag_scale", "speed_scale", "latency_s", "torque_scale", "mass_scale", "friction")


def fitted(seed: int, sensing: str, folder: Path) -> tuple[robomdp.FitResult, float, float]:
    """The result, and the wall-clock and the CPU time that it took. It is kept for other parts."""
    kept = folder / f"{sensing}-{seed}.pickle"
    if not kept.exists():
        log = record(seed, sensing, folder)
        starts_s = time.perf_counter(), time.process_time()
        result = robomdp.fit(log, BASE, out=kept.with_suffix(".toml"), engine="mujoco", force=True)
        times_s = time.perf_counter() - starts_s[0], time.process_time() - starts_s[1]
        kept.write_bytes(pickle.dumps((replace(result, traces=None), *times_s)))
    return pickle.loads(kept.read_bytes())


def true_value(seed: int, key: str) -> float:
    value = true_physics(seed)["simulation"]
    for part in key.split("."):
        value = value.get(part, 1.0)
    return value


def with_physics(config: str | Path, physics: dict) -> robomdp.Config:
    """This config's gait and sensors, on another robot."""
    own = robomdp.load_config(config)
    other = robomdp.load_config({"extends": BASE} | physics)
    return own.model_copy(update={"simulation": other.simulation})


def simulation_of(config: Path) -> dict:
    return {"simulation": robomdp.load_config(config).simulation.model_dump()}


def speed_m_s(policy, config: robomdp.Config, engine: str, episodes: int) -> float:
    """The true speed at full command, over episodes of 50 steps."""
    config = config.model_copy(
        update={"episode": config.episode.model_copy(update={"max_steps": 50})}
    )
    return robomdp.run(policy, robot=engine, config=config, episodes=episodes, seed=0).speed


def spread(values, form: str = ".1%") -> str:
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def values(given: argparse.Namespace) -> None:
    """The top speed is that of the tripod of `omni`, whose steps were tuned for ideal servos."""
    true_m_s = [
        speed_m_s("tripod", with_physics("omni", true_physics(seed)), TRUE_ENGINE, 1)
        for seed in given.seeds
    ]
    columns = []
    for sensing in given.sensing:
        channel = MAIN_CHANNEL[sensing]
        results, walls_s, cpus_s = zip(*(fitted(s, sensing, given.folder) for s in given.seeds))  # noqa: B905
        predicted_m_s = [
            speed_m_s("tripod", with_physics("omni", simulation_of(each.config)), "mujoco", 16)
            for each in results
        ]
        ratios = [each.errors_before[channel] / each.errors_after[channel] for each in results]
        column = {
            "Seconds": spread(walls_s, ".0f"),
            "CPU seconds": spread(cpus_s, ".0f"),
            "Held-out error after": spread([each.errors_after[channel] for each in results], ".4f"),
            "Times smaller than before": spread(ratios, ".1f"),
            "Error of the top speed": spread(np.abs(np.divide(predicted_m_s, true_m_s) - 1)),
        }
        pairs = list(zip(given.seeds, results, strict=True))
        for key in KEYS:
            errors = [abs(each.values[key].value / true_value(s, key) - 1) for s, each in pairs]
            determined = sum(each.values[key].interval is not None for each in results)
            column[f"Error of {key}"] = f"{spread(errors)}; determined in {determined}"
        covered = [
            (value.interval[0] <= true_value(seed, key) <= value.interval[1], "joints" in key)
            for seed, each in pairs
            for key, value in each.values.items()
            if value.interval
        ]
        for title, of_joints in (("the whole robot", False), ("single joints", True)):
            hits = [hit for hit, is_of_joint in covered if is_of_joint == of_joints]
            column[f"Intervals that cover, of {title}"] = f"{sum(hits)} of {len(hits)}"
        column["Joints wrongly said to stand out"] = sum(bool(each.odd_joint) for each in results)
        columns.append(column)
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print_table([f"Median (range) of {len(given.seeds)} robots", *given.sensing], rows)
    unfitted_m_s = speed_m_s("tripod", with_physics("omni", {}), "mujoco", 16)
    errors = np.abs(unfitted_m_s / np.array(true_m_s) - 1)
    print(f"Unfitted, the top speed is off by {spread(errors)}.\n")


def peer(given: argparse.Namespace) -> None:
    from benchmarks.fitting_peer import Peer

    config = robomdp.load_config(BASE)
    body = Body(config.body)
    rows = []
    for sensing in given.sensing:
        channel = MAIN_CHANNEL[sensing]
        ours = []
        theirs = []
        for seed in given.seeds:
            result, *times_s = fitted(seed, sensing, given.folder)
            ours.append((*times_s, result.errors_after[channel]))
            logs = open_log(record(seed, sensing, given.folder))
            training, held_out = read_windows(logs, config, body).split()
            starts_s = time.perf_counter(), time.process_time()
            model = Peer(config, body)
            model.fit(training)
            times_s = [time.perf_counter() - starts_s[0], time.process_time() - starts_s[1]]
            theirs.append((*times_s, model.error(held_out)))
        for name, figures in (("robomdp fit", ours), ("mujoco.sysid", theirs)):
            forms = zip(np.transpose(figures), (".0f", ".0f", ".4f"), strict=True)
            rows.append([sensing, name, *(spread(column, form) for column, form in forms)])
    print_table(["Log", "Fitted by", "Seconds", "CPU seconds", "Held-out error"], rows)


def transfer(given: argparse.Namespace) -> None:
    """Tune and learn in each simulator, and then walk on the truth."""

    def trained(name: str, config, engine: str) -> tuple[Path, Path]:
        tuned = given.folder / f"tuned-{name}.toml"
        policy = given.folder / f"learned-{name}" / "policy.npz"
        if not tuned.exists():
            robomdp.tune(config, out=tuned, budget=given.budget)
        if not policy.exists():
            steps = 50 if given.quick else 500
            robomdp.learn(policy.parent, steps, robot=engine, config=tuned, seed=0, trial_steps=0)
        return policy, tuned

    rows = []
    for seed in given.seeds:
        physics = true_physics(seed)
        sources = {"truth": trained(f"truth-{seed}", {"extends": BASE} | physics, TRUE_ENGINE)}
        for sensing in given.sensing:
            config = fitted(seed, sensing, given.folder)[0].config
            sources[sensing] = trained(f"{sensing}-{seed}", config, "mujoco")
        sources["unfitted"] = trained("unfitted", BASE, "mujoco")
        speeds_m_s = {
            name: speed_m_s(policy, with_physics(tuned, physics), TRUE_ENGINE, 2)
            for name, (policy, tuned) in sources.items()
        }
        row = [seed, f"{speeds_m_s['truth']:.3f} m/s"]
        for name in (*given.sensing, "unfitted"):
            policy, tuned = sources[name]
            predicted_m_s = speed_m_s(policy, robomdp.load_config(tuned), "mujoco", 16)
            share = speeds_m_s[name] / speeds_m_s["truth"]
            row.append(f"{share:.0%}, forecast {predicted_m_s / speeds_m_s[name] - 1:+.1%}")
        rows.append(row)
    heads = ["Robot", "Tuned and learned on the truth", *given.sensing]
    print_table([*heads, "Unfitted"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (values, peer, transfer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10)))
    parser.add_argument("--sensing", nargs="+", choices=SENSING, default=list(SENSING))
    parser.add_argument("--budget", type=int, default=720, help="of `tune`")
    parser.add_argument("--folder", type=Path, help="keeps logs and results for a later run")
    given = parser.parse_args()
    if given.quick:
        given.seeds = [0]
        given.budget = 12
    with tempfile.TemporaryDirectory() as scratch:
        given.folder = (given.folder or Path(scratch)).resolve()
        for name in given.parts:
            parts[name](given)


if __name__ == "__main__":
    main()
