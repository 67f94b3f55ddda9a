"""Transitions a second on the default task, under random actions, with robomdp's logging on.

The peers log nothing. Each is timed under `SyncVectorEnv` and `AsyncVectorEnv`, at several sizes,
and its best counts. The bare engine replays the very calls that the environment made of it.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import robomdp
from benchmarks.plain_env import PlainEnv
from benchmarks.plain_mujoco_env import PlainMujocoEnv
from benchmarks.rates import best_s, on_cores, print_ratios, random_actions, rate, walk
from benchmarks.workers import states_in
from robomdp.cores import usable_cores
from robomdp.envs.opening import open_world
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.mujoco.engine import MujocoEngine
from robomdp.robots.sim.simulator import Simulator
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task

TRIPOD_M_S = 0.15  # a stride of 6 cm in each stance of 0.4 s


def ours(robots: int, log: Path | None, robot: str = "mujoco"):
    return gymnasium.make_vec("robomdp/Hexapod-v0", robots, robot=robot, log=log)


def bare_rate(robots: int, steps: int) -> float:
    config, calls = robomdp.load_config(), []

    class Taped(MujocoEngine):
        def place(self, *arguments):
            calls.append(partial(super().place, *arguments))
            return calls[-1]()

        def track(self, *arguments):
            calls.append(partial(super().track, *arguments))
            return calls[-1]()

    body = Body(config.body)
    simulator = Simulator(config, body, Taped(config, body, robots), robots)
    envs = ours(robots, log=None)
    envs.world.close()
    envs.world = LocalWorld(Task(config), simulator)
    walk(envs, random_actions(steps, robots))
    return robots * steps / best_s(lambda: [call() and None for call in calls])


def require_walking(make) -> None:
    """A peer that is fast because its robot does not walk would prove nothing."""
    env, gait = make(), Task(robomdp.load_config()).actions.gaits["tripod"]
    env.reset(seed=0)
    speed = np.mean([env.step(action)[4]["speed_m_s"] for action in gait * 10])
    assert abs(speed / TRIPOD_M_S - 1) < 0.15, f"the peer's tripod gait makes {speed:.3f} m/s"
    env.close()


def peer_rate(make, cores: int, steps: int) -> float:
    require_walking(make)
    spawned = partial(AsyncVectorEnv, context="spawn")
    setups = [(SyncVectorEnv, 8), *((spawned, cores * each) for each in (1, 4) if cores > 1)]
    return max(rate(vector([make] * size), steps) for vector, size in setups)


def engine_rows(folder: Path, robots: int, steps: int) -> list[tuple[str, float, float, str]]:
    cores, step_s = usable_cores(), robomdp.load_config().simulation.mujoco_step_s
    same_step = partial(PlainMujocoEnv, step_s)
    with on_cores(1):
        plain = peer_rate(PlainEnv, 1, steps // 2)
        single = rate(ours(1, folder), steps)
        bullet = rate(ours(8, folder, "pybullet"), steps)
        # These are close, and the machine's speed drifts, so they take turns.
        turns = [
            (
                rate(ours(robots, folder), steps // 2),
                bare_rate(robots, steps // 2),
                peer_rate(same_step, 1, 4 * steps),
            )
            for _ in range(5)
        ]
        one, bare, peer = np.max(turns, axis=0)
    every = rate(ours(robots, folder), steps)
    peers = [peer_rate(make, cores, steps) for make in (same_step, PlainMujocoEnv)]
    batch = f"MuJoCo, {robots} robots"
    return [
        (f"{batch}, against plain pybullet, one core", one, plain, "15"),
        ("MuJoCo, one robot, against plain pybullet, one core", single, plain, ""),
        ("pybullet, 8 robots, against plain pybullet, one core", bullet, plain, ""),
        (f"{batch}, against the bare engine, one core", one, bare, "0.8"),
        (f"{batch}, against plain MuJoCo at the same step, one core", one, peer, "1"),
        (f"{batch}, against plain MuJoCo at the same step, {cores} cores", every, peers[0], "1"),
        (f"{batch}, against plain MuJoCo at its defaults, {cores} cores", every, peers[1], "2"),
    ]


def batched_run_row(folder: Path, steps: int) -> tuple[str, float, float, str]:
    def singly():
        with open_world("mujoco") as world:
            world.log_to(folder / "singly")
            list(
                EpisodeLoop(world).run(Actor("random", world.description), episode_seeds(0), steps)
            )

    at_once = partial(robomdp.run, robot="mujoco", steps=steps, seed=0, log=folder / "at once")
    with on_cores(1):
        rates = [steps / best_s(play) for play in (at_once, singly)]
    np.testing.assert_equal(states_in(folder / "at once"), states_in(folder / "singly"))
    return f"`run` on MuJoCo, against one episode at a time, {steps:,} steps, one core", *rates, "2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = engine_rows(folder / "batches", *((4, 4) if quick else (64, 200)))
        rows.append(batched_run_row(folder, 150 if quick else 12_800))
    print_ratios(rows)


if __name__ == "__main__":
    main()
