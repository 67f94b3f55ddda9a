"""50 Hz ticks for ten minutes, beside both of rtgym's environments in the same ten minutes.

Each contender has a process and a virtual robot of its own, and walks the tripod through the same
driver, which notes when each tick's targets reach it. Tick error is how far the time between two
ticks is from 20 ms. Only ours also computes states and rewards, and logs them.

python -m benchmarks.realtime [--quick]
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
import rtgym

from firmware_sim import VirtualDevice
from robomdp.config import load_config
from robomdp.robots.hardware.driver import Reading, connect
from robomdp.robots.hardware.poses import ramp, rest_pose
from robomdp.robots.hardware.robot import HardwareRobot, find_wiring
from robomdp.task.stepper import LATE_FACTOR, Stepper
from robomdp.task.task import Task

CONFIG = {"extends": "servo2040", "episode": {"max_steps": "unlimited"}}
TICK_S, TICKS_PER_STEP, WARM_UP_STEPS = 0.02, 10, 15
CONTENDERS = {
    "robomdp": None,
    "rtgym": "real-time-gym-v1",
    "rtgym, thread-safe": "real-time-gym-ts-v1",
}


class Contender(rtgym.RealTimeGymInterface):
    def __init__(self, port: str, task: Task) -> None:
        self.task, self.times_s = task, list[float]()
        self.link, self.driver = connect(port, task.config)
        self.device = self.driver.identify()
        self.wiring = find_wiring(self.link, self.device, task.config, task.body)
        exchange = self.driver.exchange

        def timed_exchange(goals: Mapping[int, int]) -> Reading:
            if goals:
                self.times_s.append(time.perf_counter())
            return exchange(goals)

        self.driver.exchange = timed_exchange

    def walk_with_ours(self, steps: int) -> list[float]:
        task, cycle = self.task, self.task.actions.gaits["tripod"]
        robot = HardwareRobot(
            self.link, self.driver, self.device, self.wiring, task.config, task.body
        )
        with tempfile.TemporaryDirectory() as log, Stepper(task, robot) as world:
            world.log_to(log)
            world.reset([0])
            for step in range(steps):
                world.step([cycle[step % len(cycle)]])
            return self.times_s[:]

    def walk_with_rtgym(self, name: str, steps: int) -> list[float]:
        task, body = self.task, self.task.body
        cycle = np.array(task.actions.gaits["tripod"])
        stride = task.actions.targets(np.roll(cycle, 1), cycle).reshape(-1, len(body.stand_rad))
        self.rest_rad = rest_pose(body, 0.85, body.lower_rad, body.upper_rad)
        rising = ramp(self.rest_rad, stride[0], 1.5 * TICK_S)
        goals = [self.wiring.goals(angles) for angles in [*rising, *stride]]
        path = itertools.chain(goals, itertools.cycle(goals[len(rising) :]))
        timing = {"time_step_duration": TICK_S, "start_obs_capture": TICK_S, "act_in_obs": False}
        settings = rtgym.DEFAULT_CONFIG_DICT | timing | {"interface": lambda: self}
        env = gymnasium.make(name, config=settings, disable_env_checker=True).unwrapped
        self.driver.arm(self.wiring.spans(self.rest_rad))
        with warnings.catch_warnings(action="ignore"), closing(self.link):  # one for each late tick
            env.reset()
            for tick in itertools.islice(path, steps * TICKS_PER_STEP):
                env.step(tick)
            env.wait()
        return self.times_s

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


def tick_times_s(rtgym_name: str | None, steps: int) -> np.ndarray:
    # A stall of the whole machine should show as late ticks, and not end anyone's run.
    task = Task(load_config(CONFIG | {"hardware": {"max_silence_s": 2}}))
    with VirtualDevice(task.config) as device:
        contender, total = Contender(device.port, task), steps + WARM_UP_STEPS
        if rtgym_name:
            times_s = contender.walk_with_rtgym(rtgym_name, total)
        else:
            times_s = contender.walk_with_ours(total)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    steps = 10 if parser.parse_args().quick else 3000
    with ProcessPoolExecutor(len(CONTENDERS), multiprocessing.get_context("spawn")) as pool:
        runs = list(pool.map(tick_times_s, CONTENDERS.values(), itertools.repeat(steps)))
    print(
        "| Clock | Ticks | p50 error, µs | p99 error, µs | Worst, µs | Steps late "
        "| Lost to stalls and drift, ms | Off the first tick's grid, ms |\n" + "|---" * 8 + "|"
    )
    for name, times_s in zip(CONTENDERS, runs, strict=True):
        print(table_row(name, times_s))


if __name__ == "__main__":
    main()
