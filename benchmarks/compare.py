"""Does `compare` name a disabled leg, and stay silent about two logs of one robot?

Each try in a row of the table uses its own logs, so the tries are independent. Nothing is timed.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import robomdp

LEGS = tuple(robomdp.load_config().body.legs)


def rows(folder: Path, robot: str | None, steps: int, tries: int) -> Iterator[tuple[str, ...]]:
    seeds = itertools.count()

    def log(policy: str = "tripod", length: int = steps, **config: Any) -> Path:
        seed = next(seeds)
        path = folder / str(seed)
        epsilon = 0.3 if policy == "tripod" else 0
        robomdp.run(
            policy, epsilon=epsilon, steps=length, seed=seed, log=path, robot=robot, config=config
        )
        return path

    def row(case: str, verdict: str, cases: list[tuple[Path, Path, str | None]]) -> tuple[str, ...]:
        found = [(robomdp.compare(a, b), leg) for a, b, leg in cases]
        right = sum((result.verdict, result.leg) == (verdict, leg) for result, leg in found)
        answer = "names that leg" if cases[0][2] else f"{verdict}, no leg named"
        return case, answer, f"{right} of {len(cases)}"

    intact = [log() for _ in range(tries)]
    for sensing, config in [("measured", "hexapod"), ("commanded", "servo2040")]:
        cases = [
            (log(extends=config), log(extends=config, simulation={"disabled_legs": [leg]}), leg)
            for leg in LEGS[:tries]
        ]
        yield row(f"Each leg disabled, {sensing} angles", "different", cases)
    alike: dict[str, dict[str, Any]] = {
        "Same robot": {},
        "Same robot, a quarter of the steps": {"length": steps // 4},
        "Same robot, tripod against random actions": {"policy": "random"},
    }
    unlike: dict[str, dict[str, Any]] = {
        "Servo lag of 40 ms against 30": {"servo": {"lag_s": 0.04}},
        "Friction of 0.3 to 0.4 against 0.8 to 1": {"simulation": {"friction": [0.3, 0.4]}},
    }
    for verdict, changes in [("no difference", alike), ("different", unlike)]:
        for case, change in changes.items():
            yield row(case, verdict, [(a, log(**change), None) for a in intact])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one try on short logs")
    parser.add_argument("--robot", help="pybullet or mujoco")
    arguments = parser.parse_args()
    steps, tries = (500, 1) if arguments.quick else (2000, 10)
    print(f"| Logs of {steps:,} steps | Right answer | Given in |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), arguments.robot, steps, tries):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
