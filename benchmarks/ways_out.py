"""Every way in which a program can end, at random moments, on each virtual device.

Signals go to the program's process group, as a terminal's do. The robot counts as lowered if its
body was on the floor when the last servo was released. The gait has stopped when no goal moves
away from the rest pose any more.

python -m benchmarks.ways_out [--quick] [endings] [device_process]
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.rates import print_table, run_parts
from firmware_sim import VirtualDevice
from robomdp.config import load_config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.poses import rest_pose

CONFIGS = ["servo2040", "chica", "feetech", "dynamixel-ax", "dynamixel-x"]
SIGNALS = {
    "1 to 10 Ctrl-Cs": signal.SIGINT,
    "SIGTERM": signal.SIGTERM,
    "SIGHUP": signal.SIGHUP,
    "SIGQUIT": signal.SIGQUIT,
    "SIGTSTP": signal.SIGTSTP,
    "`kill -9`": signal.SIGKILL,
    "an exception": signal.SIGUSR1,
    "`os._exit`": signal.SIGUSR2,
}
DEVICE_PROCESS = "`kill -9` of the device process"
LATEST_S = 3.5  # after the first servo is powered; getting up takes half of that
PATIENCE_S = 30
ON_THE_FLOOR_M = 0.01  # above the height at which it lay before
UNLIMITED = """
extends = "{config}"
hardware.max_distance_m = 1e99
episode.max_steps = 1_000_000
"""

# It never closes its environment. Its own exception is expected, so it prints no traceback.
SCRIPT = """
import itertools, os, signal, sys
import gymnasium, robomdp
signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
signal.signal(signal.SIGUSR2, lambda *_: os._exit(1))
sys.excepthook = lambda kind, *rest: kind is ZeroDivisionError or sys.__excepthook__(kind, *rest)
env = gymnasium.make("robomdp/Hexapod-v0", robot=sys.argv[1], config=sys.argv[2])
env.reset()
for action in itertools.cycle(env.unwrapped.description.gaits["tripod"]):
    env.step(action)
"""


@dataclass(frozen=True)
class Trial:
    config: str
    way: str
    came_down: bool  # and stayed down
    gait_s: float
    errors: str


@contextmanager
def walking(port: str, config: str, way: str, served: bool) -> Iterator[subprocess.Popen[str]]:
    """The program that holds the port: a script, `run`, or `serve` with a client."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def start(*arguments: str) -> subprocess.Popen[str]:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                cwd=folder,
                env=os.environ | {"HOME": folder},
                process_group=0,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        # Only the signal may end the walk.
        Path(folder, "unlimited.toml").write_text(UNLIMITED.format(config=config))
        config = "unlimited.toml"
        robot = ("--robot", port, "--config", config)
        run = ("-m", "robomdp", "run")
        if SIGNALS.get(way) in (signal.SIGUSR1, signal.SIGUSR2):
            yield start("-c", SCRIPT, port, config)
        elif served:
            server = start("-m", "robomdp", "serve", *robot, "--listen", "127.0.0.1:0", "--json")
            url = json.loads(server.stdout.readline())["url"]
            start(*run, "--robot", url, "--policy", "tripod")
            yield server
        else:
            yield start(*run, *robot, "--policy", "tripod")


def wait_for(condition: Callable[[], bool]) -> bool:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.002)
    return True


def send(program: subprocess.Popen[str], way: str, generator: random.Random) -> None:
    if way == DEVICE_PROCESS:
        [child] = psutil.Process(program.pid).children()
        child.kill()
        return
    for _ in range(generator.randint(1, 10) if SIGNALS[way] == signal.SIGINT else 1):
        with suppress(ProcessLookupError):
            os.killpg(program.pid, SIGNALS[way])
        time.sleep(generator.uniform(0, 0.25))


def trial(device: VirtualDevice, name: str, way: str, served: bool, seed: str) -> Trial:
    generator = random.Random(seed)
    config = load_config(name)
    body = Body(config.body)
    rest_rad = rest_pose(body, config.hardware.crouch, body.lower_rad, body.upper_rad)
    lying_m = device.snapshot().pose[2]
    with walking(device.port, name, way, served) as program:
        if not wait_for(lambda: device.snapshot().powered.any()):
            raise RuntimeError(f"{name} did not get up: {program.communicate(timeout=1)[1]}")
        time.sleep(generator.uniform(0, LATEST_S))
        sender = threading.Thread(target=send, args=[program, way, generator])
        last = device.snapshot()
        gait_s = 0.0
        start_s = time.perf_counter()
        sender.start()

        def is_released() -> bool:
            nonlocal last, gait_s
            now = device.snapshot()
            receded_rad = np.abs(now.goals_rad - rest_rad) - np.abs(last.goals_rad - rest_rad)
            if (receded_rad[now.powered & last.powered] > 0.01).any():
                gait_s = time.perf_counter() - start_s
            if now.powered.any():
                last = now
            return not now.powered.any()

        came_down = wait_for(is_released)
        came_down &= last.pose[2] < lying_m + ON_THE_FLOOR_M
        sender.join()
        if way == "SIGTSTP":
            program.send_signal(signal.SIGCONT)
        ends_at_s = time.monotonic() + 1  # a server lives on, and must not get up
        while time.monotonic() < ends_at_s or (program.poll() is None and not served):
            came_down &= not device.snapshot().powered.any()
            time.sleep(0.01)
        program.terminate()
        return Trial(name, way, bool(came_down), gait_s, program.communicate()[1])


def trials_on(name: str, ways: list[str], rounds: int) -> list[Trial]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores these
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with VirtualDevice(load_config(name), tuned=True) as device:
        return [
            trial(device, name, way, served=turn == 1, seed=f"{name} {way} {turn}")
            for turn in range(rounds)
            for way in ways
        ]


def measure(ways: list[str], quick: bool) -> None:
    configs, rounds = (["chica"], 1) if quick else (CONFIGS, 5)
    with ProcessPoolExecutor(2) as pool:
        runs = pool.map(partial(trials_on, ways=ways, rounds=rounds), configs)
        trials = [trial for run in runs for trial in run]
    rows = []
    for way in ways:
        own = [trial for trial in trials if trial.way == way]
        came_down = f"{sum(trial.came_down for trial in own)} of {len(own)}"
        tracebacks = sum("Traceback" in trial.errors for trial in own)
        rows.append([way, came_down, tracebacks, round(1000 * max(trial.gait_s for trial in own))])
    print_table(["Way out", "Lowered and released", "Tracebacks", "Gait stops, worst ms"], rows)
    for failed in (trial for trial in trials if not trial.came_down or "Traceback" in trial.errors):
        print(failed, file=sys.stderr)


def endings(quick: bool) -> None:
    measure(list(SIGNALS), quick)


def device_process(quick: bool) -> None:
    measure([DEVICE_PROCESS], quick)


if __name__ == "__main__":
    run_parts(__doc__, endings, device_process)
