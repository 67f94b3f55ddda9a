"""50 Hz ticks for ten minutes, beside both of rtgym's environments in the same ten minutes.

Each contender has a process and a virtual robot of its own, and walks the tripod through the same
driver, which notes when each tick's targets reach it. Tick error is how far the time between two
ticks is from 20 ms. Only ours also computes states and rewards, and logs them.

python -m benchmarks.realtime [--quick] [ticks] [gil]
"""

import ctypes
import itertools
import multiprocessing
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
import numpy as np
import rtgym

from benchmarks import timed_driver
from benchmarks.rates import run_parts
from firmware_sim import VirtualDevice
from robomdp.config import load_config
from robomdp.robots.hardware.controller import SERVO_LAG_S
from robomdp.robots.hardware.driver import connect
from robomdp.robots.hardware.poses import ramp, rest_pose
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.hardware.wiring import find_wiring
from robomdp.runtime.local_world import LATE_FACTOR, LocalWorld
from robomdp.task.task import Task

CONFIG = {"extends": "servo2040", "episode": {"max_steps": "unlimited"}}
TICK_S = 0.02
TICKS_PER_STEP = 10
WARM_UP_STEPS = 15
GIL_HELD_S = 2
CONTENDERS = {
    "robomdp": None,
    "rtgym": "real-time-gym-v1",
    "rtgym, thread-safe": "real-time-gym-ts-v1",
}


class Contender(rtgym.RealTimeGymInterface):
    def __init__(self, port: str, task: Task) -> None:
        self.task = task
        self.link, self.driver = connect(port, task.config)
        self.wiring = find_wiring(self.link, self.driver.identify(), task.config, task.body)

    def walk_with_rtgym(self, name: str, steps: int) -> None:
        task = self.task
        body = task.body
        cycle = np.array(task.actions.gaits["tripod"])
        stride = task.actions.targets(np.roll(cycle, 1), cycle).reshape(-1, len(body.stand_rad))
        self.rest_rad = rest_pose(body, 0.85, body.lower_rad, body.upper_rad)
        rising = ramp(self.rest_rad, stride[0], 1.5 * TICK_S)
        goals = [self.wiring.goals(angles) for angles in [*rising, *stride]]
        path = itertools.chain(goals, itertools.cycle(goals[len(rising) :]))
        timing = {"time_step_duration": TICK_S, "start_obs_capture": TICK_S, "act_in_obs": False}
        settings = rtgym.DEFAULT_CONFIG_DICT | timing | {"interface": lambda: self}
        env = gymnasium.make(name, config=settings, disable_env_checker=True).unwrapped
        self.driver.arm(self.wiring.ranges(self.rest_rad))
        with warnings.catch_warnings(action="ignore"), closing(self.link):  # one for each late tick
            env.reset()
            for tick in itertools.islice(path, steps * TICKS_PER_STEP):
                env.step(tick)
            env.wait()
            self.driver.release()

    def send_control(self, control: Mapping[int, int]) -> None:
        self.reading = self.driver.exchange(control)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[list[Any], dict[str, Any]]:
        return [()], {}

    def wait(self) -> None:
        """Lets the last tick finish, and sends nothing."""

    def get_obs_rew_terminated_info(self) -> tuple[list[Any], float, bool, dict[str, Any]]:
        return [self.reading.switches], 0.0, False, {}

    def get_observation_space(self) -> gymnasium.Space[Any]:
        return gymnasium.spaces.Tuple([gymnasium.spaces.MultiBinary(6)])

    def get_action_space(self) -> gymnasium.Space[Any]:
        return gymnasium.spaces.Box(500, 2500, (18,))

    def get_default_action(self) -> Mapping[int, int]:
        return {}


def walk_with_ours(port: str, task: Task, steps: int, hold_gil: bool) -> None:
    cycle = task.actions.gaits["tripod"]
    robot = open_hardware(port, task.config, task.body)
    with tempfile.TemporaryDirectory() as log, LocalWorld(task, robot) as world:
        world.log_to(log)
        world.reset([0])
        for step in range(steps):
            if hold_gil:  # a function of a PyDLL is called with the GIL held
                threading.Timer(2.5 * TICK_S, ctypes.PyDLL(None).sleep, [GIL_HELD_S]).start()
            world.step([cycle[step % len(cycle)]])


@contextmanager
def timed_robot(times_s: list[float]) -> Iterator[tuple[str, Task]]:
    """A port and a task. Afterwards `times_s` has the moments of the ticks."""
    # A stall of the whole machine should show as late ticks, and not end anyone's run.
    hardware = {"max_silence_s": 2, "max_distance_m": 1e99}
    with (
        VirtualDevice(load_config(CONFIG | {"hardware": hardware})) as device,
        timed_driver.installed(times_s) as driver,
    ):
        yield device.port, Task(load_config(CONFIG | {"hardware": hardware | {"driver": driver}}))


def lowering_ticks(task: Task, steps: int) -> int:
    """How many ticks ours spends lying down after so many steps."""
    body = task.body
    cycle = np.array(task.actions.gaits["tripod"])
    last_rad = task.actions.targets(np.roll(cycle, 1), cycle)[(steps - 1) % len(cycle), -1]
    rest_rad = rest_pose(body, 0.85, body.lower_rad, body.upper_rad)
    return len(ramp(last_rad, rest_rad, 1.5 * TICK_S)) + round(SERVO_LAG_S / TICK_S)


def tick_times_s(rtgym_name: str | None, steps: int, hold_gil: bool = False) -> np.ndarray:
    times_s: list[float] = []
    total = steps + (1 if hold_gil else WARM_UP_STEPS)
    with timed_robot(times_s) as (port, task):
        if rtgym_name:
            Contender(port, task).walk_with_rtgym(rtgym_name, total)
        else:
            walk_with_ours(port, task, total, hold_gil)
    if not rtgym_name:
        del times_s[-lowering_ticks(task, total) :]
    return np.array(times_s[-steps * TICKS_PER_STEP - 1 :])


def table_row(name: str, times_s: np.ndarray) -> str:
    p50, p99, worst = 1e6 * np.percentile(np.abs(np.diff(times_s) - TICK_S), [50, 99, 100])
    late = np.diff(times_s[::TICKS_PER_STEP]) > LATE_FACTOR * TICKS_PER_STEP * TICK_S
    behind_s = times_s - TICK_S * np.arange(len(times_s))
    lost_s = np.median(behind_s[-25:]) - np.median(behind_s[:25])
    off_grid_s = (lost_s + TICK_S / 2) % TICK_S - TICK_S / 2
    return (
        f"| {name} | {len(times_s) - 1:,} | {p50:.0f} | {p99:.0f} | {worst:.0f} "
        f"| {late.mean():.2%} | {1000 * lost_s:.2f} | {1000 * off_grid_s:.2f} |"
    )


def ticks(quick: bool) -> None:
    steps = 10 if quick else 3000
    with ProcessPoolExecutor(len(CONTENDERS), multiprocessing.get_context("spawn")) as pool:
        runs = list(pool.map(tick_times_s, CONTENDERS.values(), itertools.repeat(steps)))
    print(
        "| Clock | Ticks | p50 error, µs | p99 error, µs | Worst, µs | Steps late "
        "| Lost to stalls and drift, ms | Off the first tick's grid, ms |\n" + "|---" * 8 + "|"
    )
    for name, times_s in zip(CONTENDERS, runs, strict=True):
        print(table_row(name, times_s))


def gil(quick: bool) -> None:
    """The program holds the GIL for 2 s from the third tick of every step on, or never."""
    steps = 2 if quick else 50
    print("| GIL | Ticks | p50 error, µs | p99 error, µs | Worst, µs |\n" + "|---" * 5 + "|")
    for name, hold_gil in {"free": False, f"held for {GIL_HELD_S} s in each step": True}.items():
        by_step_s = tick_times_s(None, steps, hold_gil)[1:].reshape(steps, TICKS_PER_STEP)
        errors_us = 1e6 * np.abs(np.diff(by_step_s[:, 1:]) - TICK_S)  # a step's first tick may wait
        p50, p99, worst = np.percentile(errors_us, [50, 99, 100])
        print(f"| {name} | {errors_us.size} | {p50:.0f} | {p99:.0f} | {worst:.0f} |")


if __name__ == "__main__":
    run_parts(__doc__, ticks, gil)
