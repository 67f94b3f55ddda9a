"""How long `tune` takes, and how near it comes to the best gait of a richer family.

python -m benchmarks.tuning [--quick] [--config C] [--forward-only] [--part P] [--keep FOLDER]
"""

import argparse
import tempfile
import time
from pathlib import Path

import robomdp
from benchmarks.tuning_peer import RichFamily, best_open_loop_m_s
from robomdp.learning.tuning.manoeuvres import BACKWARD, FORWARD, SIDEWAYS, TURNING
from robomdp.learning.tuning.search import POPULATION
from robomdp.learning.tuning.tune import DEFAULT_BUDGET

HARDWARE = ("servo2040", "chica", "feetech", "dynamixel-ax", "dynamixel-x")


def timed_tune(config: str, out: Path, budget: int, seed: int) -> tuple[robomdp.TuneResult, str]:
    """The result, and the table's cells for the wall-clock and the processor's time."""
    began_s = time.perf_counter()
    began_cpu_s = time.process_time()
    result = robomdp.tune(config, out=out, budget=budget, seed=seed, force=True)
    return result, f"{time.perf_counter() - began_s:.0f} | {time.process_time() - began_cpu_s:.0f}"


def print_search(
    config: robomdp.Config, manoeuvres: tuple[str, ...], folder: Path, budget: int, seeds: int
) -> None:
    print(f"| Seed | tune, m/s | Seconds | CPU seconds | Best of {10 * budget} gaits | Share |")
    print("|---|---|---|---|---|---|")
    for seed in range(seeds):
        result, times = timed_tune(config, folder / f"seed-{seed}.toml", budget, seed)
        family = RichFamily(robomdp.load_config(result.config), manoeuvres)
        best_m_s = best_open_loop_m_s(family, 10 * budget, seed)
        share = result.speed_m_s / best_m_s
        print(
            f"| {seed} | {result.speed_m_s:.3f} | {times} | {best_m_s:.3f} | {share:.0%} |",
            flush=True,
        )


def print_hardware(names: tuple[str, ...], folder: Path, budget: int) -> None:
    print("\n| Config | Untuned, m/s | Forward | Sideways | Turn, rad/s | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        result, times = timed_tune(name, folder / f"{name}.toml", budget, seed=0)
        print(
            f"| {name} | {result.untuned_m_s:.3f} | {result.speed_m_s:.3f} "
            f"| {result.left_m_s:.3f} | {result.turn_rad_s:.2f} | {times} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--config", help="by default the bundled body with omni's servos")
    parser.add_argument(
        "--forward-only", action="store_true", help="the richer family need only walk forward"
    )
    parser.add_argument("--part", choices=["search", "hardware"], help="by default, both")
    parser.add_argument("--keep", type=Path, help="a folder for the tuned configs")
    given = parser.parse_args()
    budget, seeds = (2 * POPULATION, 1) if given.quick else (DEFAULT_BUDGET, 3)
    untuned_body = robomdp.load_config("hexapod").body.model_dump(mode="json")
    config = robomdp.load_config(given.config or {"extends": "omni", "body": untuned_body})
    manoeuvres = (FORWARD,) if given.forward_only else (FORWARD, BACKWARD, SIDEWAYS, TURNING)

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if given.part != "hardware":
            print_search(config, manoeuvres, folder, budget, seeds)
        if given.part != "search":
            print_hardware(HARDWARE[:1] if given.quick else HARDWARE, folder, budget)


if __name__ == "__main__":
    main()
