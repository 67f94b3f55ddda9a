"""Preparing a user's policy and discount for evaluation on an estimated model."""

import numbers

import numpy as np

from robomdp.errors import ConfigError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy


def require_discount(discount: float | None) -> None:
    if discount is not None and not (isinstance(discount, numbers.Real) and 0 <= discount < 1):
        raise ConfigError(
            f"The discount is {discount!r}. Give a number from 0 to below 1. For the total reward "
            "of episodes that end, take one close to 1, such as 0.999."
        )


def policy_actions(policy: Policy, model: EstimatedModel, is_needed: np.ndarray) -> np.ndarray:
    """For each state of the model, the index in the model of the policy's action.

    It is -1 where `is_needed[state]` is False, or the model lacks that action.
    """
    assert policy.discretizer
    # The two may number text values differently, so cells are matched through their labels.
    labels = map(policy.discretizer.state_label, policy.cells.tolist())
    policy_cells = np.array([model.discretizer.state_cell(label) for label in labels])
    policy_row = CellIndex(policy_cells).find(model.cells)
    for state in np.flatnonzero((policy_row < 0) & is_needed):
        policy_row[state] = model.discretizer.nearest(model.cells[state], policy_cells)
    index_of_action = {label: index for index, label in enumerate(model.actions)}
    actions = np.array([index_of_action.get(label, -1) for label in policy.actions])
    return np.where(is_needed, actions[policy.table[0, policy_row]], -1)
