"""From a source to counts and reward sums, beside DuckDB and Polars, on many shapes of data.

Also: `check`, automatic bins and clusters on those shapes; time at ten times the size; memory;
and a whole command. `--draw SEED` draws other sizes and data.

`estimate` does more than its peers: it checks every value, finds the episodes and the start
distribution, and builds P and R.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import robomdp
from benchmarks.table_peers import with_duckdb, with_polars
from benchmarks.table_shapes import SHAPES, Shape
from robomdp.errors import RobomdpError

PARTS = ("speed", "others", "scaling", "memory", "command")
OTHERS_SHARE = 0.1  # of each shape's rows, on which `check`, automatic bins and clusters are timed


@dataclass(frozen=True)
class Run:
    shapes: list[Shape]
    scale: float
    repeats: int
    draw: int
    clock: Callable[[], float]

    def sources(self, share: float = 1) -> Iterator[tuple[Shape, int, Any]]:
        """Each shape, with its number of rows and its source."""
        for shape in self.shapes:
            random = np.random.default_rng([self.draw, SHAPES.index(shape)])
            factor = random.uniform(0.6, 1.6) if self.draw else 1
            rows = int(shape.rows * self.scale * share * factor)
            with tempfile.TemporaryDirectory() as folder:
                yield shape, rows, shape.write(Path(folder), rows, random)

    def best(self, job: Callable[[], Any], repeats: int | None = None) -> tuple[float, Any]:
        """The shortest time after a first run, which loads libraries and warms the file cache."""
        result = job()
        seconds = []
        for _ in range(repeats or self.repeats):
            start = self.clock()
            job()
            seconds.append(self.clock() - start)
        return min(seconds), result


def require_same_counts(model: Any, theirs: Any) -> None:
    """The peers number their cells differently, so the transitions are matched by reward sum."""
    counts = model.transition_counts
    np.testing.assert_array_equal(np.sort(counts.count), np.sort(theirs["n"]))
    np.testing.assert_allclose(np.sort(counts.reward_sum), np.sort(theirs["total"]), atol=1e-7)


def speed(run: Run) -> None:
    print("| Shape | Rows | Distinct | robomdp | DuckDB | Polars | Time over the faster's |")
    print("|---|---|---|---|---|---|---|")
    for shape, rows, source in run.sources():
        ours, model = run.best(partial(robomdp.estimate, source, **shape.keywords))
        peers = []
        for peer in (with_duckdb, with_polars):
            timed = [run.best(partial(peer, shape, source, one_key)) for one_key in (True, False)]
            for _, result in timed:
                require_same_counts(model, result)
            peers.append(min(seconds for seconds, _ in timed))
        print(
            f"| {shape.name} | {rows:,} | {len(model.transition_counts.count):,} | {ours:.3f} s "
            f"| {peers[0]:.3f} s | {peers[1]:.3f} s | {ours / min(peers):.2f} |",
            flush=True,
        )


def others(run: Run) -> None:
    print("| Shape | Rows | `estimate` | `bins='auto'` | `clusters=100` | `check` |")
    print("|---|---|---|---|---|---|")
    for shape, rows, source in run.sources(OTHERS_SHARE):
        keywords = shape.keywords
        action_bins = {"action": [0.0]} if "action" in shape.binned else None
        jobs = [
            partial(robomdp.estimate, source, **keywords),
            partial(robomdp.estimate, source, **keywords | {"bins": "auto"}),
            partial(robomdp.estimate, source, **keywords | {"bins": action_bins}, clusters=100),
            partial(robomdp.check, source, **keywords, discount=0.9),
        ]
        cells = []
        for job in jobs:
            try:
                cells.append(f"{run.best(job, repeats=1)[0]:.2f} s")
            except RobomdpError:  # such as clusters of text
                cells.append("refused")
        print(f"| {shape.name} | {rows:,} | {' | '.join(cells)} |", flush=True)


def scaling(run: Run) -> None:
    print("| Shape | Rows | Time | At ten times the rows | Ratio |\n|---|---|---|---|---|")
    for small, large in zip(run.sources(0.5), run.sources(5), strict=True):
        short, long = (
            run.best(partial(robomdp.estimate, source, **shape.keywords), repeats=1)[0]
            for shape, _, source in (small, large)
        )
        shape, rows, _ = small
        print(f"| {shape.name} | {rows:,} | {short:.2f} s | {long:.2f} s | {long / short:.1f} |")


# Linux only. `getrusage` will not do, since a child inherits its parent's peak.
PEAK = """
import re, sys, robomdp
model = robomdp.estimate(sys.argv[1], **{keywords})
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
distinct = len(model.transition_counts.count)
print(f"{{model.n_transitions:,}} | {{distinct:,}} | {{int(peak_kb) // 1000}} MB")
"""


def memory(run: Run) -> None:
    print("| Shape | Transitions | Distinct | Peak memory |\n|---|---|---|---|")
    for shape in (shape for shape in run.shapes if shape.is_memory_case):
        with tempfile.TemporaryDirectory() as folder:
            random = np.random.default_rng(run.draw)
            path = shape.write(Path(folder), int(100_000_000 * run.scale), random)
            code = PEAK.format(keywords=shape.keywords)
            result = subprocess.check_output([sys.executable, "-c", code, path], text=True)
        print(f"| {shape.name} | {result.strip()} |", flush=True)


def command(run: Run) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = SHAPES[0].write(Path(folder), 1000, np.random.default_rng(run.draw))
        line = [sys.executable, "-m", "robomdp", "estimate", path, "--state", "x,v", "--bins", "4"]
        line += ["--out", Path(folder) / "model.npz"]
        seconds, _ = run.best(partial(subprocess.check_output, line))
    print("| Whole command | Time |\n|---|---|")
    print(f"| `robomdp estimate` on a CSV of 1,000 rows | {seconds:.2f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run at a tiny size")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--shape", default="", help="only the shapes whose names contain this")
    parser.add_argument("--draw", type=int, default=0, metavar="SEED", help="vary sizes and data")
    parser.add_argument("--cpu", action="store_true", help="this process's CPU time, if it is busy")
    options = parser.parse_args()
    run = Run(
        shapes=[shape for shape in SHAPES if options.shape in shape.name],
        scale=0.002 if options.quick else 1,
        repeats=1 if options.quick else 3,
        draw=options.draw,
        clock=time.process_time if options.cpu else time.perf_counter,
    )
    for name, part in zip(PARTS, (speed, others, scaling, memory, command), strict=True):
        if options.only in (None, name):
            part(run)
            print()


if __name__ == "__main__":
    main()
