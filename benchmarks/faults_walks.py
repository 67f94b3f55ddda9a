"""Walking a policy on a damaged robot, for the benchmark of faults."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

import robomdp
from robomdp.config.simulation import SimulationConfig
from robomdp.learning.steering.exploration import random_direction
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sim.engines import open_simulator
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task

TEST_ENGINE = "pybullet"  # banks are made on MuJoCo
TOP_SPEED = (9.0, 0.0, 0.0)
RANDOMIZED = robomdp.load_config("randomized").simulation.model_dump(
    include={"friction", "mass_scale", "lag_scale", "latency_s"}
)


def sensing_config(base: str, sensing: str) -> dict[str, Any]:
    """The base's body and servos, with only the sensors of a bundled robot."""
    sensors = robomdp.load_config(sensing).sensing.model_dump()
    return {"extends": base, "sensing": sensors, "reward": {"tilt": 0.0}}


class Walked(NamedTuple):
    conditions: list[str | None]  # as named after each step
    velocities: np.ndarray  # [step, 3], true
    fell: bool


class Walker:
    """A policy on its task. The physics may differ from one walk to the next."""

    def __init__(self, policy: robomdp.Policy, config: dict[str, Any]) -> None:
        self.policy = policy
        self.task = Task(robomdp.load_config(config))
        self.step_s = self.task.config.timing.step_s
        self._steps = self.task.describe(RobotInfo(TEST_ENGINE, 1, is_hardware=False)).steps

    def random_command(self, random: np.random.Generator, slowest: float) -> np.ndarray:
        """In any direction, at `slowest` to 100% of the sound robot's reach."""
        assert self._steps
        fastest = self.policy.within_reach(random_direction(self._steps, random))
        return random.uniform(slowest, 1) * np.array(fastest)

    def walk(self, simulation: dict[str, Any], seed: int, commands: np.ndarray) -> Walked:
        """One step for each of `commands[step, 3]`, or until it falls."""
        task = self.task
        physics = SimulationConfig.model_validate(task.config.simulation.model_dump() | simulation)
        config = task.config.model_copy(update={"simulation": physics})
        policy = self.policy.copy()
        conditions = []
        velocities = np.zeros((len(commands), 3))
        with closing(LocalWorld(task, open_simulator(TEST_ENGINE, config, task.body))) as world:
            world.has_time_limit = False
            action = policy(world.reset([seed])[0], command=commands[0])
            for step in range(len(commands)):
                row = world.step([action])
                velocities[step] = row.channels["true_velocity"][0]
                action = policy(row.next_state[0], command=commands[(step + 1) % len(commands)])
                conditions.append(policy.condition)
                if row.terminated[0]:
                    return Walked(conditions, velocities, fell=True)
        return Walked(conditions, velocities, fell=False)
