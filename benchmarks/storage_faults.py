"""Writers that are killed, and files that are cut short or have a bit flipped.

python -m benchmarks.storage_faults [--quick]
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import robomdp
from robomdp.errors import FileError
from robomdp.logs.header import Header, Meaning
from robomdp.logs.reader import LogFile, log_paths
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions

MEANING = Meaning(
    state_names=("x",), state_units=("m",), action_names=("a", "b"), finite_actions=True
)
HEADER = Header(meaning=MEANING, robot="counter", grid={"x": [0.5, 1.5]})
LOADERS: dict[str, Any] = {"model": robomdp.load_model, "policy": robomdp.load_policy}
WRITERS = 2  # in one log at once


def rows(episode: int, first: int, count: int) -> Transitions:
    """Each follows from its episode and step, so a reader can tell what it should be."""
    step = np.arange(first, first + count, dtype=np.int32)
    never = np.zeros(count, bool)
    return Transitions(
        episode=np.full(count, episode),
        step=step,
        seed=np.full(count, -1),
        state=(step[:, None] % 3).astype(np.float32),
        action=step % 2,
        action_probability=np.full(count, 0.5),
        reward=step / 8,
        next_state=((step[:, None] + 1) % 3).astype(np.float32),
        terminated=never,
        truncated=never,
        duration_s=np.full(count, 0.2),
        late=never,
    )


def save_originals(folder: Path) -> None:
    model = robomdp.estimate((HEADER, rows(0, 0, 12)))
    model.save(folder / "model.npz")
    robomdp.Policy.from_solution(model, robomdp.solve(model, 0.9)).save(folder / "policy.npz")


def contents(path: Path) -> object:
    loaded: Any = LOADERS[path.stem](path)
    facts, arrays = loaded.to_record() if path.stem == "model" else loaded._record()[1:]
    return facts, {name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()}


def whole_steps(log: Path) -> tuple[dict[int, int], Counter[str]]:
    """How many steps each writer has in the log, all right and none skipped; what was left out."""
    steps: dict[int, int] = {}
    left_out: Counter[str] = Counter()
    for file in map(LogFile, log_paths(log)):
        assert file.header == HEADER or not list(file)
        for batch in file:
            writer = int(batch.episode[0])
            expected = rows(writer, steps.get(writer, 0), len(batch)).columns()
            assert batch.columns().keys() == expected.keys()
            assert all(np.array_equal(getattr(batch, n), column) for n, column in expected.items())
            steps[writer] = steps.get(writer, 0) + len(batch)
        left_out += file.left_out
    return steps, left_out


def write_until_killed(folder: Path, writer: int) -> None:
    """Log, printing the count of rows after each flush, while a thread saves over and over."""
    saved = {kind: load(folder / f"{kind}.npz") for kind, load in LOADERS.items()}

    def save() -> None:
        for kind in itertools.cycle(saved):
            saved[kind].save(folder / f"{kind}.npz")

    chance = random.Random(writer)
    count = 0
    recorder = Recorder(folder / "log", HEADER)
    threading.Thread(target=save, daemon=True).start()
    print(0, flush=True)
    sys.stdin.readline()
    while count < 2_000_000:  # so that one that is forgotten cannot fill the disk
        recorder.record(rows(writer, count, size := chance.choice([1, 30, 30_000])))
        count += size
        if chance.random() < 0.5:
            recorder.flush()
            print(count, flush=True)


def kill_trial(kills: int, seed: int) -> Counter[str]:
    """Raises if a file does not open, is wrong, or lacks a row that `flush` had returned for."""
    chance = random.Random(seed)
    seen = Counter[str]()
    for first in range(0, kills, WRITERS):
        with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
            save_originals(folder := Path(name))
            originals = {path: contents(path) for path in folder.iterdir()}
            children = {}
            for writer in range(first, first + WRITERS):
                line = [sys.executable, "-m", __spec__.name, "--write", name, str(writer)]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                children[writer] = stack.enter_context(subprocess.Popen(line, **pipes))
                stack.callback(children[writer].kill)
            assert all(child.stdout.readline() for child in children.values())
            for child in children.values():
                child.stdin.close()
            flushed = {}
            for writer, child in children.items():
                time.sleep(chance.uniform(0, 0.08))
                child.kill()
                flushed[writer] = int([0, *child.stdout.read().split()][-1])
                steps, left_out = whole_steps(folder / "log")  # at first, beside a live writer
                assert all(steps.get(dead, 0) >= count for dead, count in flushed.items())
                assert {path: contents(path) for path in originals} == originals
                seen["kills"] += 1
            with Recorder(folder / "log", HEADER) as recorder:
                recorder.record(rows(-1, 0, 1))
            assert robomdp.estimate(folder).n_transitions == sum(steps.values()) + 1
            seen["rows flushed and found"] += sum(flushed.values())
            seen["logs with a torn batch"] += any("bytes" in cause for cause in left_out)
            seen["stray drafts passed over"] += len(list(folder.rglob(".*")))
    return seen


def damaged(whole: bytes, every_bit: bool) -> Iterator[bytes]:
    """Cut at every byte and with each bit flipped, or cut at some and with one bit of each byte."""
    for place, byte in enumerate(whole):
        if every_bit or place % 31 == 0:
            yield whole[:place]
        for bit in range(8) if every_bit else [place % 8]:
            yield whole[:place] + bytes([byte ^ 1 << bit]) + whole[place + 1 :]


def outcomes(path: Path, judge: Callable[[bytes], str], every_bit: bool) -> Counter[str]:
    seen = Counter[str]()
    for data in damaged(whole := path.read_bytes(), every_bit):
        with path.open("r+b") as file:  # emptying it first would make ext4 wait for the disk
            file.truncate(file.write(data))
        try:
            seen[judge(data)] += 1
        except FileError:
            seen["refused"] += 1
    path.write_bytes(whole)
    return seen


def archive_damage(path: Path, every_bit: bool) -> Counter[str]:
    original = contents(path)
    return outcomes(
        path, lambda _: "unharmed" if contents(path) == original else "misread", every_bit
    )


def log_damage(log: Path, closed: bool, every_bit: bool) -> Counter[str]:
    with Recorder(log, HEADER) as recorder:
        for first in (0, 2, 4):
            recorder.record(rows(0, first, 2))
            recorder.flush()
        unclosed = recorder.path.read_bytes()
    if not closed:
        recorder.path.write_bytes(unclosed)
    size = recorder.path.stat().st_size

    def judge(data: bytes) -> str:
        """A flipped bit may pass for a cut only in the last batch of a file that was not closed."""
        steps, left_out = whole_steps(log)
        if (count := steps.get(0, 0)) == 6:
            return "unharmed"
        is_cut = len(data) < size or (not closed and count == 4)
        return "tail reported" if left_out and is_cut else "misread"

    return outcomes(recorder.path, judge, every_bit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        return write_until_killed(Path(arguments.write[0]), int(arguments.write[1]))
    every_bit = not arguments.quick
    kinds = ("refused", "tail reported", "unharmed", "misread")
    print(f"| Cut or flipped at every place | {' | '.join(kinds)} |\n|{'---|' * 5}")
    with tempfile.TemporaryDirectory() as name:
        save_originals(folder := Path(name))
        results = {
            "log": log_damage(folder / "closed", True, every_bit),
            "log of a killed writer": log_damage(folder / "killed", False, every_bit),
            **{kind: archive_damage(folder / f"{kind}.npz", every_bit) for kind in LOADERS},
        }
    for file, seen in results.items():
        print(f"| {file} | {' | '.join(f'{seen[kind]:,}' for kind in kinds)} |")
    print("\n| Writers killed while logging and saving | |\n|---|---|")
    for what, count in kill_trial(4 if arguments.quick else 200, arguments.seed).items():
        print(f"| {what} | {count:,} |")
    sys.exit(any(seen["misread"] for seen in results.values()))


if __name__ == "__main__":
    main()
