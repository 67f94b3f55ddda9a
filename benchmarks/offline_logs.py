"""Random, ε-greedy and expert logs of tasks whose true values can be measured.

python -m benchmarks.offline_logs [--tasks NAME ...] [--seeds N]

That fills the cache ahead of time. The cache is the folder in $ROBOMDP_BENCHMARK_CACHE, by default
runs/benchmarks. Delete it when a task or an expert changes.
"""

import argparse
import os
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import robomdp
from benchmarks.offline_tasks import Acrobot, BatchTask, CartPole, MountainCar, Pendulum, ToyText
from robomdp.envs.opening import open_world
from robomdp.estimation.policy import Policy

CACHE = Path(os.environ.get("ROBOMDP_BENCHMARK_CACHE", "runs/benchmarks"))
STEPS = 50_000
LOGGERS = {"random": 1.0, "epsilon": 0.2, "expert": 0.0}  # the chance of a random action
_TEST_SEED = 1_000_000  # of the episodes that measure a policy. No log has them

FIRST_SEED = 10  # settings were chosen on the logs of earlier seeds

Log = dict[str, np.ndarray]
BatchPolicy = Callable[[np.ndarray], np.ndarray]  # from observations[row, entry] to actions[row]


class Returns(NamedTuple):
    """A policy's true worth, as means over episodes."""

    total: float  # undiscounted, up to the task's time limit
    discounted: float  # with no time limit: what a model predicts
    discounted_error: float  # the standard error of that mean


class OfflineTask(ABC):
    name: str
    discount: float
    keywords: dict[str, Any]  # that `estimate` needs for the task's logs
    binning: dict[str, Any]  # and that a plain `estimate` needs besides
    n_actions: int | None  # None if the action is one number from -2 to 2

    @abstractmethod
    def log(self, logger: str, seed: int, steps: int = STEPS) -> Log | Path:
        """A source for `estimate`. It has action probabilities, unless actions are continuous."""

    @property
    @abstractmethod
    def expert(self) -> Policy | BatchPolicy: ...

    def returns(
        self, policy: Policy | BatchPolicy, epsilon: float = 0, episodes: int = 100
    ) -> Returns:
        """Play a policy. All policies get the same start states."""
        rewards, time_limit = self._play(_batch_policy(policy), epsilon, episodes)
        discounted = self.discount ** np.arange(len(rewards)) @ rewards
        error = discounted.std() / np.sqrt(episodes)
        return Returns(rewards[:time_limit].sum() / episodes, discounted.mean(), error)

    def logger_returns(self, logger: str, episodes: int = 100) -> Returns:
        return self.returns(self.expert, LOGGERS[logger], episodes)

    def true_value(self, policy: Policy | BatchPolicy, episodes: int) -> float:
        """The discounted return: exact for a toy-text task, and otherwise a mean of episodes."""
        return self.returns(policy, episodes=episodes).discounted

    @abstractmethod
    def _play(self, act: BatchPolicy, epsilon: float, episodes: int) -> tuple[np.ndarray, int]:
        """The rewards `[step, episode]`, and the task's time limit."""

    def _cached(self, logger: str, seed: int, steps: int, suffix: str = "") -> Path:
        return CACHE / f"{self.name}-{logger}-{seed}-{steps}{suffix}"

    def _seed(self, logger: str, seed: int) -> int:
        return zlib.crc32(f"{self.name} {logger} {seed}".encode())


@dataclass
class GymnasiumTask(OfflineTask):
    """Its logs are dicts of columns. `dynamics.mdp` is a toy-text task's exact model."""

    name: str
    dynamics: BatchTask
    discount = 0.99

    def __post_init__(self) -> None:
        names = list(self.dynamics.names)
        self.n_actions = self.dynamics.n_actions
        self.keywords = {"state": names, "next_state": [f"next_{name}" for name in names]}
        if isinstance(self.dynamics, Pendulum):
            self.keywords["wrap"] = "angle"
        self.binning = {} if isinstance(self.dynamics, ToyText) else {"bins": "auto"}

    @property
    def expert(self) -> BatchPolicy:
        return self.dynamics.expert

    def log(self, logger: str, seed: int, steps: int = STEPS) -> Log:
        path = self._cached(logger, seed, steps, ".npz")
        if not path.exists():
            with _made_whole(path) as draft:
                np.savez(draft, allow_pickle=False, **self._new_log(logger, seed, steps))
        with np.load(path) as columns:
            return dict(columns)

    def true_value(self, policy: Policy | BatchPolicy, episodes: int) -> float:
        if not isinstance(self.dynamics, ToyText):
            return super().true_value(policy, episodes)
        mdp = self.dynamics.mdp
        actions = np.ravel(_batch_policy(policy)(np.arange(mdp.n_states)[:, None]))
        return robomdp.evaluate(mdp, np.where(mdp.acting, actions, -1), self.discount).objective

    def _new_log(self, logger: str, seed: int, steps: int) -> Log:
        random = np.random.default_rng(self._seed(logger, seed))
        limit = self.dynamics.time_limit
        at_once = steps // limit + 1
        parts: list[Log] = []
        first_episode = 0
        while sum(len(part["episode"]) for part in parts) < steps:
            for part in self._steps(self.expert, LOGGERS[logger], at_once, limit, random):
                parts.append(part | {"episode": part["episode"] + first_episode})
            first_episode += at_once
        log = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        rows = np.argsort(log["episode"], kind="stable")[:steps]
        return {name: column[rows] for name, column in log.items()}

    def _play(self, act: BatchPolicy, epsilon: float, episodes: int) -> tuple[np.ndarray, int]:
        length = max(self.dynamics.time_limit, round(6 / (1 - self.discount)))
        rewards = np.zeros((length, episodes))
        random = np.random.default_rng(_TEST_SEED)
        for step, part in enumerate(self._steps(act, epsilon, episodes, length, random)):
            rewards[step, part["episode"]] = part["reward"]
        return rewards, self.dynamics.time_limit

    def _steps(
        self, act: BatchPolicy, epsilon: float, count: int, length: int, random: np.random.Generator
    ) -> Iterator[Log]:
        """Each step of all the episodes that are still going."""
        dynamics = self.dynamics
        episode = np.arange(count)
        state = dynamics.start(count, random)
        for step in range(length):
            observation = dynamics.observe(state)
            chosen = np.ravel(act(observation))
            explores = random.random(len(state)) < epsilon
            action = np.where(explores, dynamics.random_actions(len(state), random), chosen)
            state, reward, terminated = dynamics.step(state, action, random)
            part = {"episode": episode, "action": action, "reward": reward}
            part |= zip(self.keywords["state"], observation.T, strict=True)
            part |= zip(self.keywords["next_state"], dynamics.observe(state).T, strict=True)
            part |= {"terminated": terminated, "truncated": ~terminated & (step == length - 1)}
            if self.n_actions:
                if_greedy = (1 - epsilon) * (action == chosen)
                part["action_probability"] = if_greedy + epsilon / self.n_actions
            yield part
            episode = episode[~terminated]
            state = state[~terminated]
            if not len(state):
                return


@dataclass
class HexapodTask(OfflineTask):
    """A bundled config on MuJoCo. Its logs are folders, and its expert is from `learn`."""

    name: str
    discount = 0.95
    n_actions = 16

    def __post_init__(self) -> None:
        self.keywords = {}
        self.binning = {}  # the config's own grid

    @cached_property
    def expert(self) -> Policy:
        path = CACHE / f"{self.name}-expert"
        if not path.exists():
            with _made_whole(path) as draft:
                robomdp.learn(draft, 1000, robot="mujoco", config=self.name, seed=0)
        return robomdp.load_policy(path / "policy.npz")

    def log(self, logger: str, seed: int, steps: int = STEPS) -> Path:
        path = self._cached(logger, seed, steps)
        if not path.exists():
            with _made_whole(path) as draft:
                robomdp.run(
                    "random" if logger == "random" else self.expert,
                    robot="mujoco",
                    config=self.name,
                    epsilon=LOGGERS[logger],
                    steps=steps,
                    seed=self._seed(logger, seed),
                    log=draft,
                )
        return path

    def _play(self, act: BatchPolicy, epsilon: float, episodes: int) -> tuple[np.ndarray, int]:
        """After an episode's 100 steps, less than 1% of a discounted return is left."""
        random = np.random.default_rng(_TEST_SEED)
        with open_world("mujoco", robomdp.load_config(self.name), "feet", episodes) as world:
            limit = world.description.max_steps or 0
            rewards = np.zeros((limit, episodes))
            seeds = range(_TEST_SEED, _TEST_SEED + episodes)
            states = world.reset(seeds)
            is_going = np.ones(episodes, bool)
            for step in range(limit):
                explores = random.random(episodes) < epsilon
                actions = np.where(explores, random.integers(16, size=episodes), act(states))
                rows = world.step(actions)
                rewards[step] = rows.reward * is_going
                is_going &= ~rows.terminated
                states = rows.next_state
                if rows.terminated.any():  # all robots step together, so a fallen one goes on
                    states = world.reset(seeds, rows.terminated)
        return rewards, limit


def _batch_policy(policy: Policy | BatchPolicy) -> BatchPolicy:
    return (lambda states: policy.act(states)[0]) if isinstance(policy, Policy) else policy


@contextmanager
def _made_whole(path: Path) -> Iterator[Path]:
    """A path to write, which then becomes `path`, so that no reader finds half of it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        draft = Path(folder) / path.name
        yield draft
        with suppress(OSError):  # another process has made the same folder meanwhile
            draft.rename(path)


def _by_name(*tasks: OfflineTask) -> dict[str, OfflineTask]:
    return {task.name: task for task in tasks}


TOY_TEXT = _by_name(
    GymnasiumTask("FrozenLake", ToyText("FrozenLake", 4, 100)),
    GymnasiumTask("FrozenLake8x8", ToyText("FrozenLake8x8", 4, 200)),
    GymnasiumTask("CliffWalking", ToyText("CliffWalking", 4, 200)),
    GymnasiumTask("Taxi", ToyText("Taxi", 6, 200)),
)
CLASSIC = _by_name(
    GymnasiumTask("CartPole", CartPole()),
    GymnasiumTask("MountainCar", MountainCar()),
    GymnasiumTask("Pendulum", Pendulum()),
    GymnasiumTask("Acrobot", Acrobot()),
)
# Each velocity is disturbed by about half of what the strongest action does to it in one step.
NOISY = _by_name(
    GymnasiumTask("NoisyCartPole", CartPole((0, 0.1, 0, 0.15))),
    GymnasiumTask("NoisyMountainCar", MountainCar((0, 0.0005))),
    GymnasiumTask("NoisyPendulum", Pendulum((0, 0.15))),
    GymnasiumTask("NoisyAcrobot", Acrobot((0, 0, 0.07, 0.17))),
)
HEXAPOD = _by_name(HexapodTask("slippery"), HexapodTask("rough"), HexapodTask("randomized"))
TASKS = TOY_TEXT | CLASSIC | NOISY | HEXAPOD
HELD_OUT = ("NoisyAcrobot", "randomized")  # no setting was chosen by looking at these


def add_log_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--loggers", nargs="+", choices=LOGGERS, default=list(LOGGERS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)


def seeds_of(options: argparse.Namespace) -> range:
    return range(options.first_seed, options.first_seed + options.seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_log_options(parser)
    options = parser.parse_args()
    for seed in seeds_of(options):
        for name in options.tasks:
            for logger in options.loggers:
                TASKS[name].log(logger, seed)


if __name__ == "__main__":
    main()
