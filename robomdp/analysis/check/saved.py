"""The model and the policy that `learn` saved in its folder, with the steps that test them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from robomdp.analysis.check.held_out import Half, Score, score
from robomdp.analysis.check.model_error import model_error
from robomdp.analysis.check.value import (
    NO_SPLIT,
    TOLERANCE,
    TRIAL,
    Value,
    scored_value,
    value_scale,
)
from robomdp.analysis.steps import Steps, renumbered
from robomdp.errors import FileError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.estimation.model import EstimatedModel, load_model
from robomdp.estimation.policy import Policy, load_policy
from robomdp.logs.reader import log_paths
from robomdp.mdp import Evaluation

_FIRST_TRIAL_EPISODE = 1 << 30  # the trial's episodes are numbered from here, after the log's


@dataclass(frozen=True)
class Saved:
    folder: Path
    model: EstimatedModel
    policy: Policy

    @classmethod
    def load(cls, folder: Path) -> Self:
        model, policy = load_model(folder / "model.npz"), load_policy(folder / "policy.npz")
        cells = policy.discretizer.to_dict() if policy.discretizer else None
        if cells != model.discretizer.to_dict() or policy.horizon is not None:
            raise FileError(
                f"{folder / 'policy.npz'} is not a discounted policy of {folder / 'model.npz'}. "
                f"Solve that model again, or check {folder / 'log'} alone."
            )
        return cls(folder, model, policy)

    def batches(self, keywords: Mapping[str, Any]) -> Iterator[IndexedTransitions]:
        """The log's steps and then the trial's, but for those in cells that the model lacks."""
        for name, first in (("log", 0), ("trial", _FIRST_TRIAL_EPISODE)):
            if not log_paths(source := self.folder / name):
                continue
            cells = {"discretizer": self.model.discretizer}
            own, batches = indexed_transitions(source, **{**keywords, **cells})
            for rows in renumbered(batches(), own, self.model):
                rows = replace(rows, episode=rows.episode.astype(np.int64) + first)
                yield rows[(rows.next_state >= 0) | ~rows.is_counted]


def learn_folder(source: Any) -> Path | None:
    """The source, if it is one folder with a log, a model and a policy."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if not isinstance(source, str | os.PathLike):
        return None
    folder = Path(source)
    has_files = (folder / "model.npz").is_file() and (folder / "policy.npz").is_file()
    return folder if has_files and not log_paths(folder) and log_paths(folder / "log") else None


def policy_actions(policy: Policy, model: EstimatedModel, wanted: np.ndarray) -> np.ndarray:
    """The policy's action in each `wanted` state. Elsewhere, or if the model lacks it, -1."""
    assert policy.discretizer
    # New texts renumber the cells, so they go by way of their labels.
    labels = map(policy.discretizer.state_label, policy.cells.tolist())
    known = np.array([model.discretizer.state_cell(label) for label in labels])
    row = CellIndex(known).find(model.cells)
    for state in np.flatnonzero((row < 0) & wanted):
        row[state] = model.discretizer.nearest(model.cells[state], known)
    index = {label: place for place, label in enumerate(model.actions)}
    actions = np.array([index.get(label, -1) for label in policy.actions])
    return np.where(wanted, actions[policy.table[0, row]], -1)


def saved_value(model: EstimatedModel, best: Evaluation, steps: Steps) -> Value:
    """Score the policy on its trial or, with none, on the counts that it was fitted to."""
    rows = steps.rows
    ours = best.policy[rows.state]
    strays = rows.episode[(rows.action != ours) & (ours >= 0)]  # other policies' trials
    is_trial = (rows.episode >= _FIRST_TRIAL_EPISODE) & ~np.isin(rows.episode, strays)
    has_trial = bool((is_trial & rows.is_counted).any())
    held = is_trial if has_trial else np.ones(len(steps), bool)
    wanted_margin = TOLERANCE / 2 * value_scale(model, best, steps)
    error = model_error(best, replace(steps, rows=rows[held]), wanted_margin, has_trial)
    if error and has_trial and error.run_length is None:  # several whole episodes
        scored = Score(best.objective + error.estimate, error.margin, 0.0, 1 - error.seen)
    else:
        scored = score(model, best, steps, best.policy, Half(model, steps, held))
    return scored_value(
        model, best, steps, scored, -np.inf, error, TRIAL if has_trial else NO_SPLIT
    )
