"""Preparing a user's policy and discount for evaluation on an estimated model."""

import numbers

import numpy as np

from robomdp.errors import ConfigError
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.estimation.policy_in_model import policy_table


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
    return policy_table(policy, model, is_needed)[0]
