"""Logged steps as they were before binning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel


@dataclass(frozen=True)
class RawSteps:
    """The arrays have a row for each of `steps`. A text is held as its code."""

    model: EstimatedModel
    steps: Steps
    state: np.ndarray  # [row, entry]
    next_state: np.ndarray  # [row, entry]. It may be meaningless if the step terminated
    action: np.ndarray  # [row, column] if actions are continuous, or else [row] indices

    @property
    def has_continuous_actions(self) -> bool:
        return self.action.ndim == 2

    @property
    def reward(self) -> np.ndarray:
        assert self.steps.rows.reward is not None
        return self.steps.rows.reward


def raw_steps(model: EstimatedModel, steps: Steps) -> RawSteps:
    """`steps` must have been sampled with `keep_raw`."""
    rows = steps.rows
    names = model.meaning.state_names
    actions = model.discretizer.actions
    return RawSteps(
        model,
        steps,
        state=_stacked(rows.columns, names),
        next_state=_stacked(rows.next_columns, names),
        action=_stacked(rows.action_columns, actions.state_names)
        if actions.binned
        else rows.action,
    )


def _stacked(columns: Mapping[str, np.ndarray], names: Sequence[str]) -> np.ndarray:
    return np.column_stack([columns[name] for name in names]).astype(np.float64)
