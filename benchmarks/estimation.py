"""From a Parquet file to counts and reward sums, beside DuckDB and Polars; memory; start-up.

The peers count, and sum each reward and its square. They bin by arithmetic, since the edges are
evenly spaced, and each is timed at the better of two groupings. `estimate` also checks every
value, finds the start distribution and builds P and R.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import robomdp

STATES = 1000
ACTIONS = 4
FEATURES = ("x", "y", "vx", "vy")
EDGES = [-1.0, -0.5, 0.0, 0.5, 1.0]
BINS = 6
BINNED = {"state": FEATURES, "bins": dict.fromkeys(FEATURES, EDGES)}
GROUP_ROWS = 1_000_000


def discrete(rows: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """1,000 states, with 10 successors to each pair."""
    state = random.integers(STATES, size=rows)
    action = random.integers(ACTIONS, size=rows)
    next_state = (31 * state + 97 * action + random.integers(10, size=rows)) % STATES
    return {"state": state, "action": action, "next_state": next_state}


def continuous(rows: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Four coordinates that drift, each in 6 bins."""
    columns = {"action": random.integers(ACTIONS, size=rows)}
    for name in FEATURES:
        columns[name] = random.standard_normal(rows, np.float32)
        columns[f"next_{name}"] = columns[name] + random.standard_normal(rows, np.float32) / 10
    return columns


def table(kind: Callable[..., dict[str, np.ndarray]], rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    ends = {"reward": random.normal(size=rows), "terminated": random.random(rows) < 0.01}
    return pa.table(kind(rows, random) | ends)


def write(path: Path, kind: Callable[..., dict[str, np.ndarray]], rows: int) -> None:
    with pq.ParquetWriter(path, table(kind, 1, 0).schema) as writer:
        for start in range(0, rows, GROUP_ROWS):
            writer.write_table(table(kind, min(GROUP_ROWS, rows - start), start))


def cell_sql(prefix: str) -> str:
    bins = (f"(least(greatest(floor({prefix}{name} * 2), -3), 2)::INT + 3)" for name in FEATURES)
    return " + ".join(f"{index} * {BINS ** (3 - place)}" for place, index in enumerate(bins))


def with_duckdb(path: Path, is_binned: bool, one_key: bool) -> Any:
    state, after = (cell_sql(""), cell_sql("next_")) if is_binned else ("state", "next_state")
    key = f"((s * {ACTIONS} + action) * {BINS**4} + t) * 2 + terminated::INT"
    query = f"""
        SELECT {key} AS key, count(*) AS n, sum(reward) AS total, sum(reward * reward) AS squares
        FROM (SELECT {state} AS s, {after} AS t, action, terminated, reward FROM read_parquet(?))
        GROUP BY {"key" if one_key else "s, action, t, terminated"}
    """
    return duckdb.execute(query, [str(path)]).fetchnumpy()


def cell_expression(prefix: str) -> pl.Expr:
    bins = ((pl.col(prefix + name) * 2).floor().clip(-3, 2).cast(pl.Int32) + 3 for name in FEATURES)
    return pl.sum_horizontal(index * BINS ** (3 - place) for place, index in enumerate(bins))


def with_polars(path: Path, is_binned: bool, one_key: bool) -> Any:
    frame = pl.scan_parquet(path)
    if is_binned:
        frame = frame.with_columns(state=cell_expression(""), next_state=cell_expression("next_"))
    state, action, after, ended = map(pl.col, ("state", "action", "next_state", "terminated"))
    key = (((state * ACTIONS + action) * BINS**4 + after) * 2 + ended).alias("key")
    reward = pl.col("reward")
    sums = frame.group_by([key] if one_key else [state, action, after, ended]).agg(
        n=pl.len(), total=reward.sum(), squares=(reward * reward).sum()
    )
    return (sums if one_key else sums.with_columns(key)).collect(engine="streaming")


def require_same_counts(model: Any, theirs: Any) -> None:
    counts = model.transition_counts
    cell = counts.cells.astype(np.int64) @ BINS ** np.arange(counts.cells.shape[1])[::-1]
    pair = cell[counts.state] * ACTIONS + counts.action
    order = np.argsort(np.asarray(theirs["key"]))
    key, count, total = (np.asarray(theirs[name])[order] for name in ("key", "n", "total"))
    np.testing.assert_array_equal(
        (pair * BINS**4 + cell[counts.next_state]) * 2 + counts.terminated, key
    )
    np.testing.assert_array_equal(counts.count, count)
    np.testing.assert_allclose(counts.reward_sum, total, atol=1e-8)


def best_of(repeats: int, job: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest time after a first run, which loads libraries and warms the file cache."""
    result = job()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def speed(folder: Path, rows: int, repeats: int) -> None:
    print(f"| {rows:,} transitions | Distinct | robomdp | DuckDB | Polars | Against the faster |")
    print("|---|---|---|---|---|---|")
    for kind, keywords in [(discrete, {}), (continuous, BINNED)]:
        write(path := folder / "speed.parquet", kind, rows)
        ours, model = best_of(repeats, partial(robomdp.estimate, path, **keywords))
        peers = []
        for peer in (with_duckdb, with_polars):
            jobs = [partial(peer, path, bool(keywords), one_key) for one_key in (True, False)]
            runs = [best_of(repeats, job) for job in jobs]
            for _, result in runs:
                require_same_counts(model, result)
            peers.append(min(seconds for seconds, _ in runs))
        print(
            f"| {kind.__name__} | {len(model.transition_counts.count):,} | {ours:.3f} s "
            f"| {peers[0]:.3f} s | {peers[1]:.3f} s | {min(peers) / ours:.2f} times as fast |"
        )


# Linux only. `getrusage` will not do, since a child inherits its parent's peak.
PEAK = """
import re, sys, robomdp
model = robomdp.estimate(sys.argv[1], **{keywords})
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
distinct = len(model.transition_counts.count)
print(f"{{model.n_transitions:,}} | {{distinct:,}} | {{int(peak_kb) // 1000}} MB")
"""


def memory(folder: Path, rows: int) -> None:
    print("| Source | Rows | Distinct | Peak memory |\n|---|---|---|---|")
    for kind, keywords in [(discrete, {}), (continuous, BINNED)]:
        write(path := folder / "memory.parquet", kind, rows)
        code = PEAK.format(keywords=keywords)
        result = subprocess.check_output([sys.executable, "-c", code, path], text=True)
        print(f"| {kind.__name__} | {result.strip()} |")


def small_command(folder: Path, repeats: int) -> None:
    pyarrow.csv.write_csv(table(continuous, 1000, 0), path := folder / "small.csv")
    command = [sys.executable, "-m", "robomdp", "estimate", path, "--state", ",".join(FEATURES)]
    command += ["--bins", "4", "--out", folder / "model.npz"]
    seconds, _ = best_of(repeats, partial(subprocess.check_output, command))
    print("| Whole command | Time |\n|---|---|")
    print(f"| `robomdp estimate` on a CSV of 1,000 rows | {seconds:.2f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run at a tiny size")
    parser.add_argument("--only", choices=["speed", "memory", "command"])
    options = parser.parse_args()
    rows, repeats = (20_000, 1) if options.quick else (10_000_000, 5)
    with tempfile.TemporaryDirectory() as name:
        parts = {
            "speed": partial(speed, Path(name), rows, repeats),
            "memory": partial(memory, Path(name), 10 * rows),
            "command": partial(small_command, Path(name), repeats),
        }
        for part in [options.only] if options.only else parts:
            parts[part]()
            print()


if __name__ == "__main__":
    main()
