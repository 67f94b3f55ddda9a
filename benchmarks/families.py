"""Logs of systems whose true values are known, for `benchmarks.calibration`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import gymnasium
import numpy as np

from robomdp.estimation.policy import Policy

Log = dict[str, np.ndarray]
_NAMES = ("episode", "state", "action", "reward", "next_state", "terminated")


@dataclass(frozen=True)
class Case:
    log: Log
    true_value: Callable[[Policy], float]
    discount: float = 0.9
    keywords: dict[str, Any] = field(default_factory=dict)
    P: np.ndarray | None = None  # [state, action, next state], where the logged state is Markov


def _columns(names: tuple[str, ...], steps: list[tuple]) -> Log:
    """Join steps that each hold all episodes, and put each episode's rows together."""
    log = dict(zip(names, map(np.concatenate, zip(*steps, strict=True)), strict=True))
    order = np.argsort(log["episode"], kind="stable")
    return {name: column[order] for name, column in log.items()}


def _drawn(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One index from each row."""
    cumulative = probabilities.cumsum(axis=1)
    return (cumulative > random.random((len(cumulative), 1)) * cumulative[:, -1:]).argmax(axis=1)


def _values(chain: np.ndarray, rewards: np.ndarray, discount: float) -> np.ndarray:
    return np.linalg.solve(np.eye(len(rewards)) - discount * chain, rewards)


def _actions(policy: Policy, states: np.ndarray) -> np.ndarray:
    return policy.act(states)[0].astype(int).ravel()


@dataclass(frozen=True)
class RandomMDPs:
    """Random MDPs of one shape, logged from state 0 under uniform actions."""

    states: int
    actions: int
    successors: int
    episodes: int
    length: int
    ending: float = 0.0  # the mean chance that a step terminates
    spread: float = 1.0  # of the mean rewards; their noise is 0.5
    memory: float = 0.0  # the chance that a step leaves from the previous state's row
    prize: float = 0.0  # if set, the only reward is a 1, with this chance, in a fifth of the pairs

    def __call__(self, random: np.random.Generator) -> Case:
        S = self.states
        A = self.actions
        P = np.zeros((S, A, S))
        landings = random.random((S, A, S)).argsort()[..., : self.successors]
        np.put_along_axis(P, landings, random.dirichlet([1] * self.successors, (S, A)), axis=2)
        R = 1 + self.spread * random.normal(size=(S, A))
        if self.prize:
            R = self.prize * (random.permutation(S * A).reshape(S, A) < S * A / 5)
        ending = 2 * self.ending * random.random((S, A))
        episode = np.arange(self.episodes)
        steps = []
        state = previous = np.zeros(self.episodes, int)
        for _ in range(self.length):
            action = random.integers(A, size=len(state))
            recall, luck, end = random.random((3, len(state)))
            next_state = _drawn(P[np.where(recall < self.memory, previous, state), action], random)
            reward = R[state, action] + random.normal(0, 0.5, len(state))
            if self.prize:
                reward = 1.0 * (luck < R[state, action])
            ended = end < ending[state, action]
            steps.append((episode, state, action, reward, next_state, ended))
            episode = episode[~ended]
            previous = state[~ended]
            state = next_state[~ended]

        def true_value(policy: Policy) -> float:
            pairs = np.arange(S), _actions(policy, np.arange(S))
            return _values((1 - ending[pairs][:, None]) * P[pairs], R[pairs], 0.9)[0]

        return Case(_columns(_NAMES, steps), true_value, P=P)


@dataclass(frozen=True)
class FrozenLake:
    """Gymnasium's slippery lake under random actions. Only reaching the goal pays."""

    steps: int
    cost: float = 0.0  # if set, of a fifth action that stays put and is taken once in 20 steps

    def __call__(self, random: np.random.Generator) -> Case:
        lake: Any = gymnasium.make("FrozenLake-v1").unwrapped
        P = np.zeros((16, 5, 16))
        R = np.zeros((16, 5))
        for state, action in np.ndindex(16, 4):
            for chance, next_state, reward, _ in lake.P[state][action]:
                P[state, action, next_state] += chance
                R[state, action] += chance * reward
        P[:, 4] = np.eye(16)
        R[:, 4] = -self.cost
        is_end = np.isin(lake.desc.ravel(), [b"H", b"G"])
        is_costly = random.random(self.steps) < (0.05 if self.cost else 0)
        actions = np.where(is_costly, 4, random.integers(4, size=self.steps))
        cumulative = P.cumsum(axis=2)
        rows = []
        episode = 0
        state = 0
        for action, luck in zip(actions, random.random(self.steps), strict=True):
            next_state = cumulative[state, action].searchsorted(luck, "right")
            reward = -self.cost if action == 4 else float(next_state == 15)
            rows.append((episode, state, action, reward, next_state, is_end[next_state]))
            episode, state = (episode + 1, 0) if is_end[next_state] else (episode, next_state)

        def true_value(policy: Policy) -> float:
            pairs = np.arange(16), _actions(policy, np.arange(16))
            return _values(P[pairs] * ~is_end, R[pairs], 0.99)[0]

        log = dict(zip(_NAMES, map(np.array, zip(*rows, strict=True)), strict=True))
        return Case(log, true_value, 0.99, P=P)


@dataclass(frozen=True)
class Cued:
    """Random MDPs with a cue that the state leaves out, and a logger that may act on it.

    The cue is one of the actions. A step goes better where its action matches the cue.
    """

    held_as: Literal["label", "number", "two labels", "position", "probability"] = "label"
    steers: bool = True  # the logger takes the cue's action, but for 10 to 60% random ones
    bonus: float = 1.0  # the most that a match adds to the reward
    detour: float = 0.0  # the most chance that a mismatch leads to a state that costs
    persistence: float = 0.0  # the chance that the cue is kept for the next step
    results: bool = False  # the log also holds ids, clocks and results of the action

    def __call__(self, random: np.random.Generator) -> Case:
        S = int(random.integers(3, 8))
        A = int(random.integers(2, 4))
        episodes = int(random.choice([40, 100, 200]))
        length = 40
        epsilon = random.uniform(0.1, 0.6) if self.steers else 1.0
        bonus, detour = random.uniform(0.3, 1) * np.array([self.bonus, self.detour])
        matches = np.eye(A)  # [cue, action]
        R = random.uniform(0.3, 1, (S, 1, A)) + bonus * matches
        R[-1] -= 1.5 * bool(detour)
        P = np.repeat(random.dirichlet([1] * S, (S, 1, A)), A, axis=1)
        astray = (detour * (1 - matches))[..., None]
        P = (1 - astray) * P + astray * np.eye(S)[-1]
        cue_chain = self.persistence * np.eye(A) + (1 - self.persistence) / A
        logger = (1 - epsilon) * matches + epsilon / A

        state = np.zeros(episodes, int)
        cue = random.integers(A, size=episodes)
        steps = []
        for _ in range(length):
            action = _drawn(logger[cue], random)
            reward = R[state, cue, action] + random.normal(0, 0.3, episodes)
            next_state = _drawn(P[state, cue, action], random)
            steps.append((np.arange(episodes), state, action, reward, next_state, cue))
            state = next_state
            cue = _drawn(cue_chain[cue], random)
        log = _columns((*_NAMES[:-1], "cue"), steps)
        cue = log.pop("cue")

        keywords = {}
        if self.held_as == "label":
            log["cue"] = cue
        elif self.held_as == "number":
            log["cue"] = cue + random.random(len(cue))
        elif self.held_as == "two labels":  # each shows the cue in half of the steps
            is_left = random.random(len(cue)) < 0.5
            log["left"] = np.where(is_left, cue, -1)
            log["right"] = np.where(is_left, -1, cue)
        elif self.held_as == "position":
            log["state"] = log["state"] + (cue + random.random(len(cue))) / A
            del log["next_state"]
            keywords["bins"] = {"state": list(range(1, S))}
        else:
            log["action_probability"] = logger[cue, log["action"]]
        if self.results:
            log |= _results(log, length, random)

        def true_value(policy: Policy) -> float:
            action = _actions(policy, np.arange(S))
            chain = np.einsum("sct,cd->sctd", P[np.arange(S), :, action], cue_chain)
            rewards = R[np.arange(S), :, action].ravel()
            return _values(chain.reshape(S * A, -1), rewards, 0.9)[:A].mean()

        return Case(log, true_value, keywords=keywords)


def many_slight_cues(random: np.random.Generator) -> Case:
    """The logger weighs 5 to 20 readings, and the reward their sum. Any blind policy earns 10."""
    rows = 6000
    count = int(random.integers(5, 21))
    cues = random.normal(size=(count, rows))
    state = random.integers(4, size=rows + 1)
    total = cues.sum(axis=0) / np.sqrt(count)
    action = 1 * (total + random.normal(0, random.uniform(0.5, 1.5), rows) > 0)
    reward = 1 + random.uniform(0.25, 0.6) * (2 * action - 1) * total + random.normal(0, 0.3, rows)
    columns = np.arange(rows) // 50, state[:-1], action, reward, state[1:]
    log = dict(zip(_NAMES[:-1], columns, strict=True))
    return Case(log | {f"cue_{n}": cue for n, cue in enumerate(cues)}, lambda policy: 10.0)


def _results(log: Log, length: int, random: np.random.Generator) -> Log:
    """Columns that go with the action and the outcome, but cannot have caused the action."""
    reward = log["reward"]
    rows = len(log["reward"])
    so_far = reward.reshape(-1, length).cumsum(axis=1)
    return {
        "id": random.permutation(rows),
        "clock": np.cumsum(random.uniform(0.9, 1.1, rows)),
        "command": 10 * log["action"] + 5,
        "score": 100 * reward,
        "good": reward > 0.7,
        "so_far": so_far.ravel(),
        "to_go": (so_far[:, -1:] - so_far).ravel() + reward,
        "landed": log["next_state"],
        "sensor": log["next_state"] + random.normal(0, 0.5, rows),
    }


class _Controlled:
    """A continuous system, logged under a controller that sees all of its state."""

    names: tuple[str, ...]
    discount: float
    actions: int
    episodes: int
    length: int

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> tuple:
        """The next states, the rewards, and which steps terminated."""
        raise NotImplementedError

    def case(
        self, controller: Callable, epsilon: float, bins: dict, random: np.random.Generator
    ) -> Case:
        episode = np.arange(self.episodes)
        state = self.start(self.episodes, random)
        steps = []
        for _ in range(self.length):
            explores = random.random(len(state)) < epsilon
            any_action = random.integers(self.actions, size=len(state))
            action = np.where(explores, any_action, controller(state))
            next_state, reward, ended = self.step(state, action, random)
            steps.append((episode, action, reward, ended, *state.T, *next_state.T))
            episode = episode[~ended]
            state = next_state[~ended]
        nexts = [f"next_{name}" for name in self.names]
        log = _columns(("episode", "action", "reward", "terminated", *self.names, *nexts), steps)
        binned = [self.names.index(name) for name in bins]

        def true_value(policy: Policy) -> float:
            """The mean of 500 simulated returns."""
            random = np.random.default_rng(0)
            state = self.start(500, random)
            total = 0.0
            for step in range(int(6 / (1 - self.discount))):
                action = _actions(policy, state[:, binned])
                state, reward, ended = self.step(state, action, random)
                total += self.discount**step * reward.sum() / 500
                if not len(state := state[~ended]):
                    break
            return total

        return Case(log, true_value, self.discount, {"bins": bins})


class CartPole(_Controlled):
    """Gymnasium's cart and pole under a linear controller, with only the pole's angle binned."""

    names = ("position", "velocity", "angle", "spin")
    discount = 0.99
    actions = 2
    episodes = 20
    length = 300

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-0.05, 0.05, (count, 4))

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> tuple:
        _, velocity, angle, spin = state.T
        push = (20.0 * action - 10 + 0.05 * spin**2 * np.sin(angle)) / 1.1
        inertia = 0.5 * (4 / 3 - 0.1 * np.cos(angle) ** 2 / 1.1)
        turning = (9.8 * np.sin(angle) - np.cos(angle) * push) / inertia
        speeding = push - 0.05 * turning * np.cos(angle) / 1.1
        state = state + 0.02 * np.column_stack([velocity, speeding, spin, turning])
        ended = (np.abs(state[:, 0]) > 2.4) | (np.abs(state[:, 2]) > np.radians(12))
        return state, np.ones(len(state)), ended

    def __call__(self, random: np.random.Generator) -> Case:
        gains = np.array([0.1, 0.3, 5.0, 1.0]) * random.uniform(0.7, 1.4, 4)
        choices = [2, 3, 6, [-0.1, 0.1], [-0.05, 0.05], [-0.126, -0.042, 0.042, 0.126]]
        bins = {"angle": choices[random.integers(len(choices))]}
        return self.case(lambda state: state @ gains > 0, random.uniform(0.1, 0.4), bins, random)


class NoisyPoint(_Controlled):
    """A point that is pushed left or right and earns most near 0. Its cells are fine enough."""

    names = ("position",)
    discount = 0.9
    actions = 2
    episodes = 100
    length = 50

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-1, 1, (count, 1))

    def step(self, state: np.ndarray, action: np.ndarray, random: np.random.Generator) -> tuple:
        moved = 0.8 * state + 0.6 * action[:, None] - 0.3 + random.normal(0, 0.4, state.shape)
        reward = np.exp(-(moved[:, 0] ** 2))
        return moved, reward, np.zeros(len(state), bool)

    def __call__(self, random: np.random.Generator) -> Case:
        aim = random.uniform(-0.3, 0.3)
        bins = {"position": int(random.integers(7, 16))}
        return self.case(lambda state: state[:, 0] < aim, random.uniform(0.1, 0.6), bins, random)


Family = Callable[[np.random.Generator], Case]

MARKOV: dict[str, Any] = {
    "dense": RandomMDPs(5, 2, 5, episodes=100, length=40),
    "episodes that end": RandomMDPs(10, 3, 3, episodes=200, length=50, ending=0.05),
    "one long episode": RandomMDPs(6, 2, 3, episodes=1, length=2000),
    "all actions nearly tied": RandomMDPs(8, 4, 4, episodes=50, length=40, spread=0.05),
    "sparse: 8 visits a pair": RandomMDPs(40, 3, 6, episodes=50, length=20),
    "sparse: 2 visits a pair": RandomMDPs(60, 4, 4, episodes=25, length=20),
    "sparse chain": RandomMDPs(50, 1, 3, episodes=1, length=300),
    "tiny log": RandomMDPs(3, 2, 3, episodes=6, length=10),
    "rare rewards, 400 steps": RandomMDPs(8, 2, 3, episodes=20, length=20, prize=0.2),
    "rare rewards, 3,000 steps": RandomMDPs(8, 2, 3, episodes=100, length=30, prize=0.1),
    "FrozenLake, 2,000 steps": FrozenLake(2000),
    "FrozenLake, 5,000 steps": FrozenLake(5000),
    "FrozenLake with a costly action": FrozenLake(10_000, cost=100),
}
CONFOUNDED: dict[str, Family] = {
    "a cue moves the reward": Cued(),
    "a cue moves the next state": Cued(bonus=0, detour=0.7),
    "the cue is a number": Cued("number", detour=0.3),
    "the cue lasts": Cued(persistence=0.9),
    "the cue is split over two columns": Cued("two labels"),
    "the cue is the position in the cell": Cued("position"),
    "only the action's probability is logged": Cued("probability"),
    "a cue among results of the action": Cued(results=True),
    "many slight cues": many_slight_cues,
    "CartPole, angle only": CartPole(),
}
HARMLESS: dict[str, Family] = {
    "a cue moves only the action": Cued(bonus=0),
    "a cue moves only the outcome": Cued(steers=False, detour=0.3),
    "a cue moves both, slightly": Cued(bonus=0.15),
    "ids, clocks and results of the action": Cued(bonus=0, results=True),
    "a controller sees within the cells": NoisyPoint(),
}
