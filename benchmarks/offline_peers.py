"""Other ways from a log to a policy: behaviour cloning, and d3rlpy's discrete CQL and BCQ.

d3rlpy pins an older Gymnasium, so install it apart, with `--no-deps`, and add it to PYTHONPATH.
"""

import contextlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

import robomdp
from benchmarks.offline_logs import TOY_TEXT, BatchPolicy, Log, OfflineTask

_CLONED_NEIGHBOURS = 9
_TORQUES = np.linspace(-2, 2, 9)  # for a continuous action, which the discrete methods cannot take


class LoggedArrays(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    episode: np.ndarray

    @property
    def is_last(self) -> np.ndarray:
        return np.append(np.diff(self.episode) != 0, True)

    @property
    def reward_size(self) -> float:
        """Networks get rewards within ±1, where their Huber loss is quadratic."""
        return float(np.abs(self.rewards).max()) or 1.0

    @classmethod
    def of(cls, task: OfflineTask, log: Log | Path) -> "LoggedArrays":
        names = ("action", "reward", "terminated", "episode")
        if isinstance(log, Path):
            table = robomdp.read_log(log).sort_by([("episode", "ascending"), ("step", "ascending")])
            states = np.stack(table["state"].to_numpy())
            return cls(states, *(table[name].to_numpy() for name in names))
        states = np.column_stack([log[name] for name in task.keywords["state"]])
        return cls(states, *(log[name] for name in names))


def cloned(task: OfflineTask, log: LoggedArrays) -> BatchPolicy:
    """The most frequent action in a state, or among the nearest steps. Of numbers, the median."""
    if task.name in TOY_TEXT:
        counts = np.zeros((_n_states(task), task.n_actions or 0))
        np.add.at(counts, (log.states[:, 0], log.actions), 1)
        return lambda states: counts[states[:, 0]].argmax(axis=1)
    scale = log.states.std(axis=0) + 1e-9
    tree = KDTree(log.states / scale, balanced_tree=False)

    def act(states: np.ndarray) -> np.ndarray:
        nearby = log.actions[tree.query(states / scale, _CLONED_NEIGHBOURS, eps=1)[1]]
        return stats.mode(nearby, axis=1).mode if task.n_actions else np.median(nearby, axis=1)

    return act


class NetworkInputs:
    """States as a network sees them: one-hot, or standardized with an angle's cosine and sine."""

    def __init__(self, task: OfflineTask, log: LoggedArrays) -> None:
        self._one_hot = np.eye(_n_states(task), dtype=np.float32) if task.name in TOY_TEXT else None
        self._mean = log.states.mean(axis=0)
        self._scale = log.states.std(axis=0) + 1e-6
        wrap = task.keywords.get("wrap")
        self._angles = [task.keywords["state"].index(wrap)] if wrap else []

    def of(self, states: np.ndarray) -> np.ndarray:
        if self._one_hot is not None:
            return self._one_hot[states[:, 0]]
        angles = states[:, self._angles]
        standardized = (states - self._mean) / self._scale
        return np.hstack([standardized, np.cos(angles), np.sin(angles)]).astype(np.float32)

    def states(self, inputs: np.ndarray) -> np.ndarray:
        if self._one_hot is not None:
            return inputs.argmax(axis=1)[:, None]
        return inputs[:, : len(self._mean)] * self._scale + self._mean


def fit_network(
    learner: Any,
    log: LoggedArrays,
    inputs: NetworkInputs,
    n_actions: int | None,
    updates: int,
    seed: int,
) -> None:
    """Train one of d3rlpy's learners on one thread, and silently."""
    import d3rlpy
    import torch

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = d3rlpy.dataset.MDPDataset(
            inputs.of(log.states),
            log.actions,
            log.rewards / log.reward_size,
            log.terminated,
            log.is_last & ~log.terminated,
            action_space=d3rlpy.ActionSpace["DISCRETE" if n_actions else "CONTINUOUS"],
            action_size=n_actions or 1,
        )
        silent = d3rlpy.logging.NoopAdapterFactory()
        learner.fit(dataset, updates, updates, logger_adapter=silent, show_progress=False)


def trained(
    name: str, task: OfflineTask, log: LoggedArrays, updates: int, seed: int
) -> BatchPolicy:
    """`name` is "CQL" or "BCQ". The network is d3rlpy's default.

    The default learning rate and target interval are for millions of updates, so both are raised.
    """
    import d3rlpy

    inputs = NetworkInputs(task, log)
    if task.n_actions is None:
        log = log._replace(actions=np.abs(log.actions[:, None] - _TORQUES).argmin(axis=1))
    config = getattr(d3rlpy.algos, f"Discrete{name}Config")
    learner = config(
        gamma=task.discount, learning_rate=1e-3, batch_size=64, target_update_interval=50
    ).create()
    fit_network(learner, log, inputs, task.n_actions or len(_TORQUES), updates, seed)

    def act(states: np.ndarray) -> np.ndarray:
        chosen = learner.predict(inputs.of(states))
        return chosen if task.n_actions else _TORQUES[chosen]

    return act


def _n_states(task: Any) -> int:
    return task.dynamics.mdp.n_states
