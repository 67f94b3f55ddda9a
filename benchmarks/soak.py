"""A million steps from 16 clients that connect, stall and vanish, over TLS on loopback. For Linux.

The server runs in this process, and each client in one of its own. After each round, once every
client has gone, the server is measured. At the end its log is held against what clients were told.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
import time
import weakref
from collections import Counter
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from benchmarks.rates import print_table
from robomdp.envs.opening import open_world
from robomdp.errors import ServiceError
from robomdp.logs.reader import open_log
from robomdp.service import limits
from robomdp.service.credentials import CLIENT_FILE, VARIABLE, server_credentials
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds

FATES = ("closes", "stalls", "exits", "is killed", "freezes")
GROWTH = 1.1  # the most that memory may grow over the second half of the rounds
_STEP = np.dtype([("episode", np.int64), ("step", np.int64)])


@dataclass(frozen=True)
class Life:
    fate: str
    robots: int
    steps: int
    seed: int


@dataclass(frozen=True)
class Use:
    resident_mib: int  # wanders, with the free pages that malloc keeps for each thread
    memory_mib: int  # once those are given back
    threads: int  # beside gRPC's two pools, which are bounded
    descriptors: int
    processes: int


class CountedWorlds(ServedWorlds):
    """Knows which of its worlds are still in memory."""

    def __init__(self) -> None:
        super().__init__("mujoco")
        self.alive = weakref.WeakSet()

    def open(self, action_set, count):
        self.alive.add(world := super().open(action_set, count))
        return world


def live(life: Life, url: str, folder: Path) -> None:
    """One client. It notes each step in a file as soon as the server has acknowledged it."""
    os.environ[VARIABLE] = str(folder / "keys" / CLIENT_FILE)
    chance = np.random.default_rng(life.seed)
    with (folder / f"{life.seed}.told").open("wb", buffering=0) as told:
        try:
            world = open_world(url, count=life.robots)
            ended = np.ones(life.robots, bool)
        except ServiceError:  # full of frozen clients
            os._exit(2)
        for step in range(life.steps):
            if life.fate == "stalls" and step == life.steps // 2:
                time.sleep(life.steps / 30)
            if life.fate in ("is killed", "freezes") and step == life.steps - 2:  # in mid-call
                blow = signal.SIGKILL if life.fate == "is killed" else signal.SIGSTOP
                (timer := threading.Timer(0.002, os.kill, (os.getpid(), blow))).start()
            if ended.any():
                world.reset(chance.integers(1 << 32, size=life.robots), ended)
            row = world.step(chance.integers(16, size=life.robots))
            told.write(np.column_stack([row.episode, row.step]).tobytes())
            ended = row.terminated | row.truncated
    if life.fate in ("is killed", "freezes"):
        timer.join()
    elif life.fate == "exits":
        os._exit(0)
    world.close()


def is_frozen(process) -> bool:
    try:
        return Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2][0] == "T"
    except OSError:
        return False


def play_round(lives: list[Life], clients: int, worlds: CountedWorlds, *place) -> Counter:
    """Frozen clients keep their sockets to the end, so only keepalive can free their worlds."""
    context = multiprocessing.get_context("forkserver")
    waiting = list(lives)
    started = []
    try:
        while (busy := sum(p.is_alive() and not is_frozen(p) for p in started)) or waiting:
            if waiting and busy < clients:
                started.append(context.Process(target=live, args=(waiting.pop(0), *place)))
                started[-1].start()
            else:
                time.sleep(0.05)
        give_up_at_s = time.monotonic() + 60
        while worlds.alive:
            assert time.monotonic() < give_up_at_s, f"{len(worlds.alive)} worlds were never freed"
            time.sleep(0.1)
            gc.collect()
        assert 1 not in [process.exitcode for process in started], "a client has failed"
        ends = zip(lives, started, strict=True)
        return Counter("is refused" if p.exitcode == 2 else life.fate for life, p in ends)
    finally:
        for process in started:
            process.kill()
            process.join()
            process.close()


def resident_mib() -> int:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") >> 20


def measure() -> Use:
    time.sleep(0.5)  # for the last sockets to close
    own = Path("/proc/self")
    pooled = {t.native_id for t in threading.enumerate() if t.name.startswith("grpc_")}
    tasks = [task for task in (own / "task").iterdir() if int(task.name) not in pooled]
    names = [(task / "comm").read_text().strip() for task in tasks if task.exists()]
    untrimmed_mib = resident_mib()
    ctypes.CDLL(None).malloc_trim(0)
    return Use(
        resident_mib=untrimmed_mib,
        memory_mib=resident_mib(),
        threads=sum(name != "event_engine" for name in names),
        descriptors=len(list((own / "fd").iterdir())),
        processes=len(multiprocessing.active_children()),
    )


def audit(folder: Path) -> tuple[int, int]:
    """Require each acknowledged step in the log exactly once. Returns both numbers of steps."""
    told = np.concatenate([np.fromfile(path, _STEP) for path in folder.glob("*.told")])
    batches = (batch for file in open_log(folder / "log") for batch in file)
    logged = np.concatenate([np.column_stack([b.episode, b.step]) for b in batches]).view(_STEP)
    assert len(np.unique(logged)) == len(logged), "a step is logged twice"
    assert len(np.intersect1d(told, logged)) == len(told), "an acknowledged step is not logged"
    return len(told), len(logged)


def soak(folder: Path, steps: int, rounds: int, clients: int, size: int, seed: int) -> None:
    chance = random.Random(seed)
    fates = Counter()
    uses = []
    rows = []
    multiprocessing.set_forkserver_preload(
        [
            "robomdp.service.client.remote_world",
            "robomdp.service.server.server",
            "robomdp.envs.opening",
        ]
    )
    keys = server_credentials(folder / "keys")
    born = 0

    def acknowledged() -> int:
        return sum(path.stat().st_size for path in folder.glob("*.told")) // _STEP.itemsize

    with (
        closing(CountedWorlds()) as worlds,
        Server(worlds, "127.0.0.1:0", folder / "log", keys) as server,
    ):
        while acknowledged() < steps or len(uses) < rounds:
            lives: list[Life] = []
            while len(lives) < clients or sum(x.robots * x.steps for x in lives) < steps / rounds:
                robots = chance.choice([1, size // 4, size])
                length = chance.randint(4, 3 * size)
                lives.append(Life(FATES[born % len(FATES)], robots, length, born := born + 1))
            fates += play_round(lives, clients, worlds, server.url, folder)
            uses.append(measure())
            rows.append([len(uses), f"{acknowledged():,}", *astuple(uses[-1])])
            print(*rows[-1], file=sys.stderr)
        done, logged = audit(folder)
    heads = [
        "Round",
        "Steps",
        "Resident, MiB",
        "In use, MiB",
        "Threads",
        "Descriptors",
        "Processes",
    ]
    print_table(heads, rows)
    print(f"{born} clients: {dict(fates)}. {done:,} steps acknowledged, and each logged once.")
    print(f"{logged - done:,} more were taken and logged, for clients that did not hear of them.")
    first = uses[0]
    middle = uses[(len(uses) - 1) // 2]
    last = uses[-1]
    assert last.memory_mib <= GROWTH * middle.memory_mib, "memory grows"
    assert last.threads <= first.threads, "threads leak"
    assert last.descriptors <= first.descriptors, "descriptors leak"
    assert last.processes == 0, "processes leak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    if asked.quick:
        limits.PING_PERIOD_S = 0.2
        limits.PING_TIMEOUT_S = 3
    sizes = (300, 2, 5, 8) if asked.quick else (1_000_000, 10, 16, 64)
    with tempfile.TemporaryDirectory() as name:
        soak(Path(name), *sizes, asked.seed)


if __name__ == "__main__":
    main()
