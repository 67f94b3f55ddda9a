"""Walking every gait in simulation, in each condition."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import FAULT_KINDS, LegFault
from robomdp.estimation.bank.conditions import NO_LEG, SLIPPERY, SOUND, fault_condition
from robomdp.estimation.bank.tables import TRIPOD_GAIT
from robomdp.estimation.command_tracker import STAND
from robomdp.learning.faults.layout import BankLayout
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.robots.sim.engines import open_simulator
from robomdp.task.mirror import opposite_legs
from robomdp.task.steps import StepActions
from robomdp.task.task import Task

STEPS = 36  # of each robot
_LEAD_IN_STEPS = 4  # of the tripod, in the second half of which a fault strikes
# How many robots walk each gait. A condition's own gait is the one that spares its leg.
_ROBOTS_IN_TRIPOD = 64
_ROBOTS_IN_OWN_GAIT = 32
_ROBOTS_IN_OTHER_GAIT = 4
_SOUND_FACTOR = 3  # false alarms depend on rare observations, so a sound robot walks more
_ROBOTS_AT_ONCE = {"mujoco": 256, "pybullet": 16}  # each takes 30 MB in pybullet
_HELD_CYCLES = 2
_TOP_SPEED_SHARE = 0.25
_DITHER_SHARE = 0.3
# The config's own ranges are widened to these, so that no such robot is taken for a damaged one.
_RANGES = {
    "friction": (0.4, 1),
    "mass_scale": (0.8, 1.3),
    "lag_scale": (0.5, 2),
    "latency_s": (0, 0.03),
}
_ZERO_ERROR_RAD = 0.015
_SLIPPERY_FRICTION = (0.03, 0.2)
_BUMPS = (0.3, 0.7, 1.3)  # in heights of the tripod's swing


class Experience(NamedTuple):
    """The steps of some robots in one hidden state, as `[robot, step, ...]`."""

    actions: np.ndarray
    features: np.ndarray  # [robot, step, feature, leg], after the step
    velocities: np.ndarray

    def mirrored(self, actions: np.ndarray, legs: tuple[int, ...]) -> "Experience":
        velocities = self.velocities * PLANAR_MIRROR
        return Experience(actions[self.actions], self.features[..., list(legs)], velocities)

    def joined(self, other: "Experience") -> "Experience":
        return Experience(*map(np.concatenate, zip(self, other, strict=True)))


class SimulatedCondition(NamedTuple):
    condition: int
    varied: Experience  # under a wide range of physics
    nominal: Experience | None = None  # of its own gait, under the config's physics


class ConditionSimulator:
    """All conditions walk the same steps, so that their targets are worked out once."""

    def __init__(self, task: Task, layout: BankLayout, engine: str, seed: int) -> None:
        self._task = task
        self._layout = layout
        self._engine = engine
        self._random = np.random.default_rng(seed)
        gaits = range(len(layout.spared_legs))
        most = [_SOUND_FACTOR * _ROBOTS_IN_TRIPOD] + [_ROBOTS_IN_OWN_GAIT] * len(gaits[1:])
        self._plans = [np.array([self._plan(gait) for _ in range(most[gait])]) for gait in gaits]
        self._targets_rad = [self._targets(plans) for plans in self._plans]
        self._opposite = opposite_legs(task.config, task.body)
        self._images = layout.mirrored_actions(self._opposite) if self._opposite else None

    @property
    def count(self) -> int:
        """How many hidden states `simulate` yields."""
        return 2 + len(_BUMPS) + len(self._layout.legs) * len(FAULT_KINDS)

    def simulate(self, symmetry: bool) -> Iterator[SimulatedCondition]:
        """The sound robot on flat ground comes first. Mirror images save half of the work."""
        opposite = self._opposite if symmetry and self._images is not None else None

        def mirrored(experience: Experience) -> Experience:
            assert opposite
            assert self._images is not None
            return experience.mirrored(self._images, opposite)

        for condition, changes in self._floors():
            varied = self._walk(self._varied() | changes, self._robots(NO_LEG))
            yield SimulatedCondition(
                condition, varied.joined(mirrored(varied)) if opposite else varied
            )
        for leg, name in enumerate(self._layout.legs):
            if opposite and opposite[leg] < leg:
                continue
            for index, kind in enumerate(FAULT_KINDS):
                end_s = _LEAD_IN_STEPS * self._task.config.timing.step_s
                fault = {"faults": (LegFault(leg=name, kind=kind, at_s=(end_s / 2, end_s)),)}
                varied = self._walk(self._varied() | fault, self._robots(leg))
                nominal = self._walk(fault, {self._layout.gait_sparing(leg): _ROBOTS_IN_OWN_GAIT})
                yield SimulatedCondition(fault_condition(leg, index), varied, nominal)
                if opposite and opposite[leg] != leg:
                    image = fault_condition(opposite[leg], index)
                    yield SimulatedCondition(image, mirrored(varied), mirrored(nominal))

    def _floors(self) -> list[tuple[int, dict[str, Any]]]:
        assert self._task.config.steps
        heights_m = np.multiply(_BUMPS, self._task.config.steps.lift_m)
        rough = [(SOUND, {"roughness_m": height_m}) for height_m in heights_m.tolist()]
        return [(SOUND, {}), *rough, (SLIPPERY, {"friction": _SLIPPERY_FRICTION})]

    def _varied(self) -> dict[str, Any]:
        simulation = self._task.config.simulation
        ends = {key: (*getattr(simulation, key), *wide) for key, wide in _RANGES.items()}
        return {key: (min(values), max(values)) for key, values in ends.items()} | {
            "zero_error_rad": max(simulation.zero_error_rad, _ZERO_ERROR_RAD),
            "zero_error_seed": None,
        }

    def _robots(self, failed_leg: int) -> dict[int, int]:
        """How many walk each gait."""
        robots = dict.fromkeys(range(len(self._plans)), _ROBOTS_IN_OTHER_GAIT)
        robots[self._layout.gait_sparing(failed_leg)] = _ROBOTS_IN_OWN_GAIT
        robots[TRIPOD_GAIT] = _ROBOTS_IN_TRIPOD * (_SOUND_FACTOR if failed_leg == NO_LEG else 1)
        return robots

    def _walk(self, changes: Mapping[str, Any], robots: Mapping[int, int]) -> Experience:
        task = self._task
        actions = np.concatenate([self._plans[gait][:count] for gait, count in robots.items()])
        targets_rad = np.concatenate([self._targets_rad[g][:count] for g, count in robots.items()])
        simulation = task.config.simulation.model_copy(update={"faults": (), **changes})
        config: Config = task.config.model_copy(update={"simulation": simulation})
        batches = np.array_split(
            targets_rad, math.ceil(len(actions) / _ROBOTS_AT_ONCE[self._engine])
        )
        features, velocities = zip(*(self._play(config, batch) for batch in batches), strict=True)
        whole = actions, np.concatenate(features), np.concatenate(velocities)
        return Experience(*(array[:, _LEAD_IN_STEPS:] for array in whole))

    def _play(self, config: Config, targets_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features and the true velocities, each as `[robot, step, ...]`."""
        task = self._task
        count = len(targets_rad)
        features = []
        velocities = []
        with closing(open_simulator(self._engine, config, task.body, count)) as simulator:
            sensors = SensorSuite(config, task.body, count, simulator.info.channels)
            everyone = np.ones(count, bool)
            seeds = self._random.integers(2**63, size=count)
            sensors.reset(simulator.reset(seeds, everyone), everyone)
            for step_rad in targets_rad.swapaxes(0, 1):
                readings = simulator.move(step_rad) | {"targets": step_rad}
                sensors.read(readings)
                features.append(np.stack([readings[name] for name in self._layout.features], 1))
                velocities.append(readings["true_velocity"])
        return np.stack(features, axis=1), np.stack(velocities, axis=1)

    def _plan(self, gait: int) -> list[int]:
        """A few steps of the tripod, and then random strides of this gait."""
        lead_in = self._random_steps(TRIPOD_GAIT, _LEAD_IN_STEPS)
        return lead_in + self._random_steps(gait, STEPS)

    def _random_steps(self, gait: int, count: int) -> list[int]:
        """Each stride is held for a while. A tripod may dither, as a policy does."""
        cycles = self._layout.cycles
        random = self._random
        strides = np.flatnonzero(cycles.gaits == gait)
        shares = self._layout.shares[strides]
        actions: list[int] = []
        while len(actions) < count:
            is_top = random.random() < _TOP_SPEED_SHARE
            held = shares[:, 0].argmax() if is_top else random.integers(len(strides))
            nearest = np.linalg.norm(shares - shares[held], axis=1).argsort(kind="stable")
            dithers = gait == TRIPOD_GAIT and random.random() < 0.5
            for part in [*range(cycles.lengths[strides[0]])] * _HELD_CYCLES:
                is_other = dithers and random.random() < _DITHER_SHARE
                stride = strides[random.choice(nearest[:7]) if is_other else held]
                actions.append(cycles.actions[stride, part])
        return actions[:count]

    def _targets(self, plans: np.ndarray) -> np.ndarray:
        """`[robot, step, tick, joint]`."""
        actions = self._task.actions
        assert isinstance(actions, StepActions)
        paths_m = (actions.feet_m(np.r_[STAND, plan[:-1]], plan) for plan in plans)
        return np.array([self._task.body.reach_quickly(feet_m) for feet_m in paths_m])
