"""Gymnasium's toy-text and classic control tasks, stepped in batches, each with an expert."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

import robomdp

Step = tuple[np.ndarray, np.ndarray, np.ndarray]  # next states, rewards, terminated


class BatchTask(ABC):
    """States are `[episode, entry]`. Actions are indices, or `[episode]` numbers within ±2."""

    names: tuple[str, ...]  # of the observation's entries
    n_actions: int | None  # None if the action is continuous
    time_limit: int

    @abstractmethod
    def start(self, count: int, random: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step: ...

    @abstractmethod
    def expert(self, observation: np.ndarray) -> np.ndarray: ...

    def observe(self, state: np.ndarray) -> np.ndarray:
        return state

    def random_actions(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self.n_actions is None:
            return random.uniform(-2, 2, count)
        return random.integers(self.n_actions, size=count)


class ToyText(BatchTask):
    """A task that Gymnasium gives as a table. The expert is optimal at a discount of 0.99."""

    names = ("state",)

    def __init__(self, name: str, n_actions: int, time_limit: int) -> None:
        self._name = name
        self.n_actions = n_actions
        self.time_limit = time_limit

    @cached_property
    def _env(self) -> Any:
        newest = max(name for name in gymnasium.registry if name.startswith(f"{self._name}-v"))
        return gymnasium.make(newest).unwrapped

    @cached_property
    def mdp(self) -> robomdp.FiniteMDP:
        return robomdp.FiniteMDP.from_gymnasium(self._env)

    @cached_property
    def _table(self) -> np.ndarray:
        """`[state, action, outcome]` of (probability, next state, reward, terminated)."""
        table = np.zeros((*self.mdp.available.shape, 3, 4))
        for state, action in np.ndindex(table.shape[:2]):
            outcomes = self._env.P[state][action]
            table[state, action, : len(outcomes)] = outcomes
        return table

    @cached_property
    def _best_actions(self) -> np.ndarray:
        return robomdp.solve(self.mdp, 0.99).policy.clip(0)

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.choice(self.mdp.n_states, (count, 1), p=self._env.initial_state_distrib)

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step:
        outcomes = self._table[state[:, 0], action]
        drawn = (outcomes[..., 0].cumsum(axis=1) > random.random((len(state), 1))).argmax(axis=1)
        _, next_state, reward, terminated = outcomes[np.arange(len(state)), drawn].T
        return next_state.astype(int)[:, None], reward, terminated > 0

    def expert(self, observation: np.ndarray) -> np.ndarray:
        return self._best_actions[observation[:, 0]]


@dataclass
class _Control(BatchTask):
    noise: tuple[float, ...] | float = 0.0  # the standard deviation added to each next state

    def _disturbed(self, state: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return state + self.noise * random.standard_normal(state.shape)


class CartPole(_Control):
    names = ("position", "velocity", "angle", "spin")
    n_actions = 2
    time_limit = 500

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-0.05, 0.05, (count, 4))

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step:
        _, velocity, angle, spin = state.T
        push = (20.0 * action - 10 + 0.05 * spin**2 * np.sin(angle)) / 1.1
        inertia = 0.5 * (4 / 3 - 0.1 * np.cos(angle) ** 2 / 1.1)
        turning = (9.8 * np.sin(angle) - np.cos(angle) * push) / inertia
        speeding = push - 0.05 * turning * np.cos(angle) / 1.1
        state = state + 0.02 * np.column_stack([velocity, speeding, spin, turning])
        state = self._disturbed(state, random)
        ended = (np.abs(state[:, 0]) > 2.4) | (np.abs(state[:, 2]) > np.radians(12))
        return state, np.ones(len(state)), ended

    def expert(self, observation: np.ndarray) -> np.ndarray:
        return (observation @ [0.1, 0.3, 5.0, 1.0] > 0).astype(int)


class MountainCar(_Control):
    names = ("position", "velocity")
    n_actions = 3
    time_limit = 200

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return np.column_stack([random.uniform(-0.6, -0.4, count), np.zeros(count)])

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step:
        position, velocity = self._disturbed(state, random).T
        velocity = velocity + 0.001 * (action - 1) - 0.0025 * np.cos(3 * position)
        velocity = velocity.clip(-0.07, 0.07)
        position = (position + velocity).clip(-1.2, 0.6)
        velocity[(position == -1.2) & (velocity < 0)] = 0
        ended = (position >= 0.5) & (velocity >= 0)
        return np.column_stack([position, velocity]), -np.ones(len(state)), ended

    def expert(self, observation: np.ndarray) -> np.ndarray:
        return np.where(observation[:, 1] >= 0, 2, 0)


class Pendulum(_Control):
    """It is observed as an angle from upright, so that estimation has one to wrap."""

    names = ("angle", "spin")
    n_actions = None
    time_limit = 200

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform([-np.pi, -1], [np.pi, 1], (count, 2))

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step:
        angle, spin = state.T
        torque = action.clip(-2, 2)
        reward = -(angle**2 + 0.1 * spin**2 + 0.001 * torque**2)
        spin = (spin + 0.05 * (15 * np.sin(angle) + 3 * torque)).clip(-8, 8)
        state = self._disturbed(np.column_stack([angle + 0.05 * spin, spin]), random)
        state[:, 0] = _wrapped(state[:, 0])
        return state, reward, np.zeros(len(state), bool)

    def expert(self, observation: np.ndarray) -> np.ndarray:
        """Pumps energy in until the pole can reach the top, and balances it there."""
        angle, spin = observation.T
        missing_energy = 15 * (1 - np.cos(angle)) - spin**2 / 2
        pumping = missing_energy * np.where(spin >= 0, 1, -1)
        return np.where(np.cos(angle) > 0.85, -10 * angle - 2 * spin, pumping).clip(-2, 2)


class Acrobot(_Control):
    """It is observed as Gymnasium does: each angle as its cosine and sine."""

    names = (
        "cos_shoulder",
        "sin_shoulder",
        "cos_elbow",
        "sin_elbow",
        "shoulder_spin",
        "elbow_spin",
    )
    n_actions = 3
    time_limit = 500

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-0.1, 0.1, (count, 4))

    def observe(self, state: np.ndarray) -> np.ndarray:
        circles = [function(angle) for angle in state.T[:2] for function in (np.cos, np.sin)]
        return np.column_stack([*circles, state[:, 2:]])

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> Step:
        torque = action - 1.0
        k1 = self._rates(state, torque)  # one Runge-Kutta step of 0.2 s
        k2 = self._rates(state + 0.1 * k1, torque)
        k3 = self._rates(state + 0.1 * k2, torque)
        k4 = self._rates(state + 0.2 * k3, torque)
        state = self._disturbed(state + 0.2 / 6 * (k1 + 2 * k2 + 2 * k3 + k4), random)
        top_speeds = np.array([4, 9]) * np.pi
        state[:, 2:] = state[:, 2:].clip(-top_speeds, top_speeds)
        ended = -np.cos(state[:, 0]) - np.cos(state[:, 0] + state[:, 1]) > 1
        return state, ended - 1.0, ended

    def _rates(self, state: np.ndarray, torque: np.ndarray) -> np.ndarray:
        shoulder, elbow, shoulder_spin, elbow_spin = state.T
        inertia = 3.5 + np.cos(elbow)
        coupling = 1.25 + 0.5 * np.cos(elbow)
        on_elbow = 4.9 * np.sin(shoulder + elbow)
        coriolis = np.sin(elbow) * elbow_spin * (0.5 * elbow_spin + shoulder_spin)
        on_shoulder = 14.7 * np.sin(shoulder) + on_elbow - coriolis
        centrifugal = 0.5 * shoulder_spin**2 * np.sin(elbow)
        net_torque = torque + coupling / inertia * on_shoulder - centrifugal - on_elbow
        elbow_rate = net_torque / (1.25 - coupling**2 / inertia)
        shoulder_rate = -(coupling * elbow_rate + on_shoulder) / inertia
        return np.column_stack([shoulder_spin, elbow_spin, shoulder_rate, elbow_rate])

    def expert(self, observation: np.ndarray) -> np.ndarray:
        return np.where(observation[:, 5] - 2 * observation[:, 4] > 0, 2, 0)


def _wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi
