"""From a source to counts and reward sums, beside DuckDB and Polars, on many shapes of data.

Also: `check`, automatic bins and clusters on those shapes; time at ten times the size; memory;
a whole command; and the libraries that could parse a table. `--draw SEED` draws other sizes and
data. Ten times the size and memory take a few shapes, unless `--shape` or `--all-shapes` is given.

`estimate` does more than its peers: it checks every value, finds the episodes and the start
distribution, and builds P and R.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow.csv
import pyarrow.parquet

import robomdp
from benchmarks.released import HERE
from benchmarks.table_peers import with_duckdb, with_polars
from benchmarks.table_shapes import SHAPES, Shape
from robomdp.errors import RobomdpError

PARTS = ("speed", "others", "scaling", "memory", "command", "parsers")
SCALING_SHAPES = ("CSV series of numbers", "Parquet series, many transitions", "robomdp log")
MEMORY_SHAPES = ("Parquet series, many transitions", "Parquet series of numbers")
# `check` takes minutes on this one, so by default it gets a tenth of its rows.
WIDE_STATE = "Parquet of 100 columns, all in the state"
MEMORY_ROWS = 100_000_000


@dataclass(frozen=True)
class Run:
    shapes: list[Shape]
    takes_every_shape: bool  # also in the parts that need the most time
    scale: float
    repeats: int
    draw: int
    clock: Callable[[], float]
    released: Path | None
    folder: Path
    _written: dict[str, Any] = field(default_factory=dict)

    def rows(self, shape: Shape) -> int:
        factor = self._random(shape).uniform(0.6, 1.6) if self.draw else 1
        return int(shape.rows * self.scale * factor)

    def source(self, shape: Shape) -> Any:
        """At its usual size. It is written once for all the parts."""
        if shape.name not in self._written:
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            self._written[shape.name] = shape.write(folder, self.rows(shape), self._random(shape))
        return self._written[shape.name]

    @contextmanager
    def resized(self, shape: Shape, rows: int) -> Iterator[Any]:
        with tempfile.TemporaryDirectory() as folder:
            yield shape.write(Path(folder), rows, self._random(shape))

    def few(self, names: Collection[str]) -> list[Shape]:
        return [shape for shape in self.shapes if self.takes_every_shape or shape.name in names]

    def timed(self, job: Callable[[], Any]) -> tuple[float, Any]:
        start = self.clock()
        result = job()
        return self.clock() - start, result

    def best(self, job: Callable[[], Any]) -> float:
        return min(self.timed(job)[0] for _ in range(self.repeats))

    def _random(self, shape: Shape) -> np.random.Generator:
        return np.random.default_rng([self.draw, SHAPES.index(shape)])


def require_same_counts(model: Any, theirs: Any) -> None:
    """The peers number their cells differently, so the transitions are matched by reward sum."""
    counts = model.transition_counts
    np.testing.assert_array_equal(np.sort(counts.count), np.sort(theirs["n"]))
    np.testing.assert_allclose(np.sort(counts.reward_sum), np.sort(theirs["total"]), atol=1e-7)


def speed(run: Run) -> None:
    """A first run of each loads its libraries. It also picks the better form of a peer's query."""
    print("| Shape | Rows | Distinct | robomdp | DuckDB | Polars | Time over the faster's |")
    print("|---|---|---|---|---|---|---|")
    for shape in run.shapes:
        source = run.source(shape)
        estimate = partial(robomdp.estimate, source, **shape.keywords)
        model = estimate()
        ours = run.best(estimate)
        peers = []
        for peer in (with_duckdb, with_polars):
            first_s = {}
            for one_key in (False, True):
                first_s[one_key], result = run.timed(partial(peer, shape, source, one_key))
                require_same_counts(model, result)
            better = partial(peer, shape, source, first_s[True] < first_s[False])
            peers.append(min(run.best(better), *first_s.values()))
        print(
            f"| {shape.name} | {run.rows(shape):,} | {len(model.transition_counts.count):,} "
            f"| {ours:.3f} s | {peers[0]:.3f} s | {peers[1]:.3f} s | {ours / min(peers):.2f} |",
            flush=True,
        )


def _other_jobs(shape: Shape, source: Any) -> list[Callable[[], Any]]:
    keywords = shape.keywords
    action_bins = {"action": [0.0]} if "action" in shape.binned else None
    return [
        partial(robomdp.estimate, source, **keywords),
        partial(robomdp.estimate, source, **keywords | {"bins": "auto"}),
        partial(robomdp.estimate, source, **keywords | {"bins": action_bins}, clusters=100),
        partial(robomdp.check, source, **keywords, discount=0.9),
    ]


def others(run: Run) -> None:
    with run.resized(SHAPES[0], 5000) as source:
        for job in _other_jobs(SHAPES[0], source):  # loads and compiles what they need
            job()
    print("| Shape | Rows | `estimate` | `bins='auto'` | `clusters=100` | `check` |")
    print("|---|---|---|---|---|---|")
    for shape in run.shapes:
        rows = run.rows(shape)
        opened: AbstractContextManager[Any] = nullcontext(run.source(shape))
        if shape.name == WIDE_STATE and not run.takes_every_shape:
            rows //= 10
            opened = run.resized(shape, rows)
        cells = []
        with opened as source:
            for job in _other_jobs(shape, source):
                try:
                    cells.append(f"{run.timed(job)[0]:.2f} s")
                except RobomdpError:  # such as clusters of text
                    cells.append("refused")
        print(f"| {shape.name} | {rows:,} | {' | '.join(cells)} |", flush=True)


def scaling(run: Run) -> None:
    print("| Shape | Rows | Time | At ten times the rows | Ratio |\n|---|---|---|---|---|")
    for shape in run.few(SCALING_SHAPES):
        rows = run.rows(shape)
        estimate = partial(robomdp.estimate, **shape.keywords)
        short = run.best(partial(estimate, run.source(shape)))
        with run.resized(shape, 10 * rows) as source:
            long = min(run.timed(partial(estimate, source))[0] for _ in range(2))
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
    """Frames are in memory anyway, and 100 million rows of 100 columns would fill the disk."""
    print("| Shape | Transitions | Distinct | Peak memory |\n|---|---|---|---|")
    for shape in run.few(MEMORY_SHAPES):
        if shape.storage == "frame" or "100 columns" in shape.name:
            continue
        with run.resized(shape, int(MEMORY_ROWS * run.scale)) as path:
            code = PEAK.format(keywords=shape.keywords)
            result = subprocess.check_output([sys.executable, "-c", code, path], text=True)
        print(f"| {shape.name} | {result.strip()} |", flush=True)


def _python(run: Run, checkout: Path, *arguments: Any) -> float:
    """The time of a new process whose robomdp is that checkout's."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    line = [sys.executable, "-P", *arguments]
    return run.timed(partial(subprocess.check_output, line, env=environment))[0]


def command(run: Run) -> None:
    checkouts = {"This one": HERE} | ({"Released": run.released} if run.released else {})
    seconds: dict[str, list[float]] = {name: [] for name in checkouts}
    with run.resized(SHAPES[0], 1000) as path:
        line = ["-m", "robomdp", "estimate", path, "--state", "x,v", "--bins", "4", "--out"]
        for _ in range(3 * run.repeats):
            for name, checkout in checkouts.items():
                seconds[name].append(_python(run, checkout, *line, path.with_name(f"{name}.npz")))
    print("| Version | `robomdp estimate` on a CSV of 1,000 rows |\n|---|---|")
    for name, times in seconds.items():
        print(f"| {name} | {min(times):.3f} s |")


def parsers(run: Run) -> None:
    """What each library would cost: to load beside Arrow, which logs need, and to parse a file."""
    csv = str(run.source(SHAPES[0]))
    parquet = str(run.source(SHAPES[4]))
    jobs = {
        "pyarrow.csv": (pyarrow.csv.read_csv, pyarrow.parquet.read_table),
        "polars": (pl.read_csv, pl.read_parquet),
        "duckdb": [lambda path: duckdb.sql(f"FROM '{path}'").fetchnumpy()] * 2,
    }

    def load_s(module: str) -> float:
        code = f"import numpy, pyarrow, {module}"
        return min(_python(run, HERE, "-c", code) for _ in range(run.repeats))

    base_s = load_s("pyarrow")
    print("| Library | Loading | Parsing the CSV of numbers | The Parquet |\n|---|---|---|---|")
    for module, (read_csv, read_parquet) in jobs.items():
        times = [run.best(partial(read_csv, csv)), run.best(partial(read_parquet, parquet))]
        cells = [f"{seconds:.3f} s" for seconds in (load_s(module) - base_s, *times)]
        print(f"| {module} | {' | '.join(cells)} |")


def _cpu_time() -> float:
    """Of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run at a tiny size")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shape", default="", help="only the shapes whose names contain this")
    parser.add_argument("--all-shapes", action="store_true", help="also for scaling and memory")
    parser.add_argument("--draw", type=int, default=0, metavar="SEED", help="vary sizes and data")
    parser.add_argument("--repeats", type=int, default=3, help="the shortest time counts")
    parser.add_argument("--released", type=Path, help="a checkout to time the command beside")
    parser.add_argument("--cpu", action="store_true", help="take CPU time, on a busy machine")
    options = parser.parse_args()
    parts = (speed, others, scaling, memory, command, parsers)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(
            shapes=[shape for shape in SHAPES if options.shape in shape.name],
            takes_every_shape=options.all_shapes or bool(options.shape),
            scale=0.002 if options.quick else 1,
            repeats=1 if options.quick else options.repeats,
            draw=options.draw,
            clock=_cpu_time if options.cpu else time.perf_counter,
            released=options.released,
            folder=Path(folder),
        )
        for name, part in zip(PARTS, parts, strict=True):
            if name in options.only:
                seconds, _ = run.timed(partial(part, run))
                print(f"\n({name} took {seconds:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
