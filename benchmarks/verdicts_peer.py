"""d3rlpy's fitted Q evaluation, for `benchmarks.verdicts`.

d3rlpy pins an older Gymnasium, so install it apart, with `--no-deps`, and add it to PYTHONPATH.
"""

import contextlib
import io
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.offline_logs import TOY_TEXT, Log
from benchmarks.offline_peers import LoggedArrays
from robomdp.estimation.policy import Policy

_BACKUPS_IN_HORIZONS = 4  # the target network is updated 4 / (1 - γ) times


def fitted_q_value(task: Any, source: Log | Path, seed: int, updates: int) -> float:
    """The expert's mean Q at the logged starts. Inputs are standardized, or else one-hot.

    The default learning rate and target interval are for far more updates, so both are raised.
    """
    import d3rlpy
    import torch

    log = LoggedArrays.of(task, source)
    is_table = task.name in TOY_TEXT
    mean = log.states.mean(axis=0)
    spread = log.states.std(axis=0) + 1e-6
    if is_table:
        inputs = np.eye(task.dynamics.mdp.n_states, dtype=np.float32)[log.states[:, 0]]
    else:
        inputs = ((log.states - mean) / spread).astype(np.float32)

    def expert(inputs: np.ndarray) -> np.ndarray:
        states = inputs.argmax(axis=1)[:, None] if is_table else inputs * spread + mean
        is_policy = isinstance(task.expert, Policy)
        actions = np.ravel(task.expert.act(states)[0] if is_policy else task.expert(states))
        return actions.astype(np.int64) if task.n_actions else actions[:, None].astype(np.float32)

    is_last = np.append(np.diff(log.episode) != 0, True)
    reward_size = np.abs(log.rewards).mean() or 1.0
    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = d3rlpy.dataset.MDPDataset(
            inputs,
            log.actions,
            log.rewards / reward_size,
            log.terminated,
            is_last & ~log.terminated,
            action_space=d3rlpy.ActionSpace["DISCRETE" if task.n_actions else "CONTINUOUS"],
            action_size=task.n_actions or 1,
        )
        interval = max(round(updates * (1 - task.discount) / _BACKUPS_IN_HORIZONS), 1)
        config = d3rlpy.ope.FQEConfig(
            gamma=task.discount, learning_rate=1e-3, target_update_interval=interval
        )
        # This is all that it asks of the algorithm whose policy it evaluates.
        acting = SimpleNamespace(predict_best_action=lambda x: torch.tensor(expert(x.numpy())))
        kind = d3rlpy.ope.DiscreteFQE if task.n_actions else d3rlpy.ope.FQE
        fitted = kind(SimpleNamespace(impl=acting), config)
        silent = d3rlpy.logging.NoopAdapterFactory()
        fitted.fit(dataset, updates, updates, logger_adapter=silent, show_progress=False)
    starts = inputs[np.roll(is_last, 1)]
    return float(reward_size * fitted.predict_value(starts, expert(starts)).mean())
