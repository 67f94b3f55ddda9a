"""d3rlpy's fitted Q evaluation, for `benchmarks.verdicts`.

d3rlpy pins an older Gymnasium, so install it apart, with `--no-deps`, and add it to PYTHONPATH.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.offline_logs import Log
from benchmarks.offline_peers import LoggedArrays, NetworkInputs, fit_network
from robomdp.estimation.policy import Policy

_BACKUPS_IN_HORIZONS = 4  # the target network is updated 4 / (1 - γ) times


def fitted_q_value(task: Any, source: Log | Path, seed: int, updates: int) -> float:
    """The expert's mean Q at the logged starts.

    The default learning rate and target interval are for far more updates, so both are raised.
    """
    import d3rlpy
    import torch

    log = LoggedArrays.of(task, source)
    inputs = NetworkInputs(task, log)

    def expert(seen: np.ndarray) -> np.ndarray:
        states = inputs.states(seen)
        is_policy = isinstance(task.expert, Policy)
        actions = np.ravel(task.expert.act(states)[0] if is_policy else task.expert(states))
        return actions.astype(np.int64) if task.n_actions else actions[:, None].astype(np.float32)

    interval = max(round(updates * (1 - task.discount) / _BACKUPS_IN_HORIZONS), 1)
    config = d3rlpy.ope.FQEConfig(
        gamma=task.discount, learning_rate=1e-3, target_update_interval=interval
    )
    # This is all that it asks of the algorithm whose policy it evaluates.
    acting = SimpleNamespace(predict_best_action=lambda x: torch.tensor(expert(x.numpy())))
    kind = d3rlpy.ope.DiscreteFQE if task.n_actions else d3rlpy.ope.FQE
    fitted = kind(SimpleNamespace(impl=acting), config)
    fit_network(fitted, log, inputs, task.n_actions, updates, seed)
    starts = inputs.of(log.states[np.roll(log.is_last, 1)])
    return float(log.reward_size * fitted.predict_value(starts, expert(starts)).mean())
