"""Checking the model and the policy that `learn` saved in its folder."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from robomdp.analysis.check.held_out import Fold, HeldOutScore, held_out_score
from robomdp.analysis.check.model_error import estimate_model_error
from robomdp.analysis.check.value import (
    NO_SPLIT,
    TOLERANCE,
    TRIAL,
    ValueEstimate,
    value_from_score,
    value_scale,
)
from robomdp.analysis.steps import Steps, renumber
from robomdp.errors import FileError
from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.estimation.model import EstimatedModel, load_model
from robomdp.estimation.policy import Policy, load_policy
from robomdp.logs.reader import log_paths
from robomdp.mdp import Evaluation

_FIRST_TRIAL_EPISODE = 1 << 30  # the trial's episodes are numbered from here, after the log's


@dataclass(frozen=True)
class SavedModelAndPolicy:
    folder: Path
    model: EstimatedModel
    policy: Policy

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = load_model(folder / "model.npz")
        policy = load_policy(folder / "policy.npz")
        policy_cells = policy.discretizer.to_dict() if policy.discretizer else None
        if policy_cells != model.discretizer.to_dict() or policy.horizon is not None:
            raise FileError(
                f"{folder / 'policy.npz'} is not a discounted policy of {folder / 'model.npz'}. "
                f"Solve that model again, or check {folder / 'log'} alone."
            )
        return cls(folder, model, policy)

    def batches(self, keywords: Mapping[str, Any]) -> Iterator[IndexedTransitions]:
        """The log's steps and then the trial's, except those that end in an unmodelled cell."""
        for name, first_episode in (("log", 0), ("trial", _FIRST_TRIAL_EPISODE)):
            source = self.folder / name
            if not log_paths(source):
                continue
            cells = {"discretizer": self.model.discretizer}
            source_model, batches = indexed_transitions(source, **{**keywords, **cells})
            for rows in renumber(batches(), source_model, self.model):
                rows = replace(rows, episode=rows.episode.astype(np.int64) + first_episode)
                yield rows[(rows.next_state >= 0) | ~rows.is_counted]


def single_path(source: object) -> Path | None:
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    return Path(source) if isinstance(source, str | os.PathLike) else None


def learn_folder(source: object) -> Path | None:
    """The source as a path, if it is a single folder with a log, a model and a policy."""
    folder = single_path(source)
    if folder is None:
        return None
    has_files = (folder / "model.npz").is_file() and (folder / "policy.npz").is_file()
    return folder if has_files and not log_paths(folder) and log_paths(folder / "log") else None


def saved_policy_value(
    saved: SavedModelAndPolicy, evaluation: Evaluation, steps: Steps
) -> ValueEstimate:
    """Evaluate the policy on its trial or, if it had none, on the steps that it was fitted to."""
    model = saved.model
    rows = steps.rows
    policy_action = evaluation.policy[rows.state]
    # The folder may also hold trials of earlier policies. But one that follows commands leaves its
    # own table now and then, to make up an error.
    is_off_policy = (rows.action != policy_action) & (policy_action >= 0)
    off_policy_episodes = rows.episode[is_off_policy & (not saved.policy.follows_commands)]
    is_trial = (rows.episode >= _FIRST_TRIAL_EPISODE) & ~np.isin(rows.episode, off_policy_episodes)
    has_trial = bool((is_trial & rows.is_counted).any())
    is_used = is_trial if has_trial else np.ones(len(steps), bool)

    target_margin = TOLERANCE / 2 * value_scale(model, evaluation, steps)
    used_steps = replace(steps, rows=rows[is_used])
    error = estimate_model_error(evaluation, used_steps, target_margin, has_trial)
    if error and has_trial and error.run_length is None:  # the trial has several whole episodes
        score = HeldOutScore(
            value=evaluation.objective + error.estimate,
            margin=error.margin,
            unknown_margin=0.0,
            unscored=1 - error.seen,
        )
    else:
        fold = Fold(model, steps, is_used)
        score = held_out_score(model, evaluation, steps, evaluation.policy, fold)
    split = TRIAL if has_trial else NO_SPLIT
    return value_from_score(model, evaluation, steps, score, error, split)
