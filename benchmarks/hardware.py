"""The virtual robot over its serial link: walking, lost frames and faults.

python -m benchmarks.hardware [--quick] [walking] [loss] [faults]
"""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import robomdp
from benchmarks.rates import run_parts
from firmware_sim import FAULTS, VirtualDevice, VirtualRobot
from robomdp.config import Config, load_config
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions
from robomdp.robots.sensors.odometry import travel_between
from robomdp.runtime.actor import Actor, Behaviour, action_set_for
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.gaits import GAITS
from robomdp.task.task import Task

# Neither the distance nor the episode's length may end a run early.
UNLIMITED = {"hardware": {"max_distance_m": 1e99}, "episode": {"max_steps": "unlimited"}}
CONFIG = load_config(UNLIMITED | {"extends": "servo2040"})
SLUGGISH = load_config(
    UNLIMITED | {"extends": "servo2040", "servo": {"lag_s": 2 * CONFIG.servo.lag_s}}
)
FALSE_RAD = 0.1  # a logged angle this far from the true one is false; a stride spans 0.5
LASTING = ("lost", "corrupt", "split", "late", "echo")  # made frequent, so that they do occur


@contextmanager
def plugged(action_set: str, actual: Config = CONFIG) -> Iterator[tuple[LocalWorld, VirtualRobot]]:
    """The host uses `CONFIG`, while the virtual robot follows `actual`."""
    task = Task(CONFIG, action_set)
    with VirtualDevice(actual) as device:
        robot = VirtualRobot(device, CONFIG, task.body)
        with LocalWorld(task, robot) as world:
            yield world, robot


def episode(world: LocalWorld, behaviour: Behaviour, steps: int) -> Iterator[Transitions | None]:
    """Yields None once the robot stands, and then each step."""
    actor = Actor(behaviour, world.description)
    states = world.reset([0])
    random = np.random.default_rng(0)
    yield None
    for step in range(steps):
        row = world.step(*actor(states, step, random))
        yield row
        states = row.next_state
        if row.terminated[0]:
            return


def walk(behaviour: Behaviour, actual: Config, steps: int) -> tuple[float, float]:
    """The true speed by the wall clock, and the error of odometry."""
    with plugged(action_set_for(behaviour), actual) as (world, robot):
        poses = []
        rows = []
        for row in episode(world, behaviour, steps):
            poses.append(robot.device.snapshot().pose)
            if row:
                rows.append(row)
    if len(rows) < steps:
        raise RuntimeError(f"The robot fell after {len(rows)} of {steps} steps.")
    done = Transitions.join(rows)
    true_m = travel_between(np.array([poses]))[..., 0].sum()
    return true_m / done.duration_s.sum(), done.speed_m_s.sum() * CONFIG.timing.step_s / true_m - 1


def walking(quick: bool) -> None:
    steps = 8 if quick else 100
    with tempfile.TemporaryDirectory() as folder:
        solved = robomdp.learn(folder, 300 if quick else 3000, config=CONFIG, seed=0).policy
    print(
        "| Policy | Simulated, m/s | Over the link, m/s | Share | Odometry error "
        "| With twice the lag |\n" + "|---" * 6 + "|"
    )
    for name, behaviour in {"solved in simulation": solved, **{g: g for g in GAITS}}.items():
        with open_world(None, CONFIG, action_set_for(behaviour)) as world:
            simulated = np.mean([r.speed_m_s for r in episode(world, behaviour, steps) if r])
        speed, error = walk(behaviour, CONFIG, steps)
        print(
            f"| {name} | {simulated:.3f} | {speed:.3f} | {speed / simulated:.0%} | {error:+.1%} "
            f"| {walk(behaviour, SLUGGISH, steps)[1]:+.1%} |"
        )


def loss(quick: bool) -> None:
    episodes, steps = (1, 8) if quick else (5, 100)
    with plugged("tripod") as (world, robot):
        robot.device.inject("lost", 0.01)
        lengths = [len(list(episode(world, "tripod", steps))) - 1 for _ in range(episodes)]
        link = robot.host.link_counts()
    print("| Frames lost | Episodes finished | Requests | Repeated |\n" + "|---" * 4 + "|")
    print(f"| 1% | {lengths.count(steps)} of {episodes} | {link.requests:,} | {link.retries} |")


def walk_with_fault(fault: str, delay_s: float, steps: int) -> tuple[str, int, int]:
    """How it ended, how many transitions the log holds, and how many of those are false."""
    ending = "recovered"
    truths = []
    with tempfile.TemporaryDirectory() as log:
        with plugged("tripod") as (world, robot):
            world.log_to(log)
            timer = threading.Timer(
                delay_s, robot.device.inject, [fault, 0.1 if fault in LASTING else None]
            )
            try:
                for row in episode(world, "tripod", steps):
                    if row:
                        truths.append(robot.device.snapshot().angles_rad)
                    else:  # the robot has just stood up
                        timer.start()
            except RobotError as error:
                ending = str(error).replace(robot.device.port, "PORT").split(". ")[0]
            timer.join()
        logged = Transitions.join([batch for file in open_log(log) for batch in file])
    misses_rad = np.abs(logged.next_state[:, : len(truths[0])] - truths).max(axis=1)
    return ending, len(truths), int((misses_rad > FALSE_RAD).sum())


def faults(quick: bool) -> None:
    delays_s = [0.5] if quick else [0.43, 0.5, 0.59]  # early, midway and late in the third step
    print("| Fault | Ends in | Transitions logged | False ones |\n" + "|---" * 4 + "|")
    for fault in ["restart"] if quick else FAULTS:
        endings, logged, false = zip(
            *(walk_with_fault(fault, s, 15) for s in delays_s), strict=True
        )
        print(f"| {fault} | {'; '.join(sorted(set(endings)))} | {sum(logged)} | {sum(false)} |")


if __name__ == "__main__":
    run_parts(__doc__, walking, loss, faults)
