"""What gRPC costs, with MuJoCo behind it, each server in a process of its own, and logging on.

A single remote step is compared with the same step in the client's process, and with a bare stream
whose handler takes that step, which is the least that gRPC can add. Batches are compared with
dm_env_rpc, whose usual connection steps one robot. A second one is given whole batches.

The things compared take turns, since the machine's speed drifts by more than they differ. This
module imports only robomdp's public API, so that it can also measure another checkout.
"""

import argparse
import json
import queue
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import grpc
import gymnasium
import numpy as np

import robomdp
from benchmarks import echo_server
from benchmarks.rates import best_s, print_ratios, print_table, random_actions, rate, walk
from benchmarks.released import HERE, in_checkout

TURNS = 9


@contextmanager
def serving(*arguments: object) -> Iterator[str]:
    """Run Python with these arguments as a server, and give the first line that it prints."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def our_server(log: Path, *flags: str) -> Iterator[str]:
    # With -P, PYTHONPATH decides which robomdp runs, and not the current folder.
    options = ["--robot", "mujoco", "--listen", "127.0.0.1:0", "--json", "--log", log]
    with serving("-P", "-m", "robomdp", "serve", *options, *flags) as line:
        yield json.loads(line)["url"]


def make(robot: str, robots: int, log: Path | None = None):
    return gymnasium.make_vec("robomdp/Hexapod-v0", robots, robot=robot, log=log)


def echo_s(address: str, method: str, trips: int) -> float:
    requests = queue.SimpleQueue()
    with grpc.insecure_channel(address) as channel:
        replies = channel.stream_stream(method)(iter(requests.get, None))
        total_s = best_s(lambda: [requests.put(bytes(8)) or next(replies) for _ in range(trips)])
        requests.put(None)
    return total_s / trips


def single_step_times_s(steps: int) -> list[float]:
    """A local step, a remote step, a step in a bare stream, and a bare echo."""
    with (
        tempfile.TemporaryDirectory() as log,
        our_server(Path(log)) as url,
        serving("-P", echo_server.__file__) as port,
    ):
        return [
            1 / rate(make("mujoco", 1, Path(log)), steps),
            1 / rate(make(url, 1), steps),
            echo_s(f"127.0.0.1:{port}", echo_server.STEPPING_ECHO, steps),
            echo_s(f"127.0.0.1:{port}", echo_server.ECHO, steps),
        ]


def print_single_steps(checkouts: dict[str, Path], steps: int, turns: int) -> None:
    times_s = [
        [in_checkout(checkout, single_step_times_s, steps) for checkout in checkouts.values()]
        for _ in range(turns)
    ]
    local, remote, bare, echo = 1e6 * np.median(times_s, axis=0).T
    quantities = [
        ("A local step", local, ""),
        ("A remote step", remote, "1.5"),
        ("A step in a bare stream", bare, ""),
        ("Remote less the step in a bare stream", remote - bare, "2"),
        ("Remote less local", remote - local, ""),
        ("A bare echo", echo, ""),
    ]
    heads = ["Time, µs", *checkouts]
    rows = [[what, *(f"{time:,.0f}" for time in times)] for what, times, _ in quantities]
    if len(checkouts) > 1:
        heads += ["Speed-up", "Target"]
        for row, (_, (ours, released), target) in zip(rows, quantities, strict=True):
            row += [f"{released / ours:.2f}" if ours > 0 else "nothing added", target]
    print_table(heads, rows)


def batch_rate(robots: int, steps: int) -> float:
    with tempfile.TemporaryDirectory() as log, our_server(Path(log)) as url:
        return rate(make(url, robots), steps)


def batch_rows(
    url: str, released: Path | None, robots: int, steps: int, turns: int
) -> list[tuple[str, float, float, str]]:
    from benchmarks.peer_servers import DmEnvRpcClient  # needs more than the public API

    with serving("-m", "benchmarks.peer_servers") as port:
        peer = f"127.0.0.1:{port}"
        actions = random_actions(3, robots)
        with closing(make(url, robots)) as envs, closing(DmEnvRpcClient(peer, robots)) as theirs:
            np.testing.assert_equal(walk(envs, actions), walk(theirs, actions))
        one_robot = rate(DmEnvRpcClient(peer, 1), 5 * steps)
        rates = [
            (
                rate(make(url, robots), steps),
                rate(DmEnvRpcClient(peer, robots), steps),
                in_checkout(released, batch_rate, robots, steps) if released else np.nan,
            )
            for _ in range(turns)
        ]
    ours, batches, earlier = np.median(rates, axis=0)
    what = f"Batches of {robots}, against"
    rows = [
        (f"{what} dm_env_rpc with one robot", ours, one_robot, "2"),
        (f"{what} dm_env_rpc with batches too", ours, batches, "1"),
    ]
    if released:
        rows.append((f"{what} the released version", ours, earlier, ""))
    return rows


def rollout_row(url: str, log: Path, steps: int) -> tuple[str, float, float, str]:
    asked = {"steps": steps, "seed": 0}
    results = set()
    with robomdp.Client(url) as client:
        served_s = best_s(lambda: results.add(client.rollout(**asked)))
    local_s = best_s(lambda: results.add(robomdp.run(robot="mujoco", log=log, **asked)))
    assert len(results) == 1, results
    return "A rollout in the server, against `run`", steps / served_s, steps / local_s, "0.9"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--released", type=Path, help="also measure this other checkout")
    arguments = parser.parse_args()
    robots, steps, turns = (4, 3, 1) if arguments.quick else (64, 200, TURNS)
    checkouts = {"This checkout": HERE}
    if arguments.released:
        checkouts["Released"] = arguments.released
    print_single_steps(checkouts, 2 * steps, turns)
    with tempfile.TemporaryDirectory() as log, our_server(Path(log)) as url:
        rows = batch_rows(url, arguments.released, robots, steps, turns)
        rows.append(rollout_row(url, Path(log), 15 * steps))
    print_ratios(rows)


if __name__ == "__main__":
    main()
