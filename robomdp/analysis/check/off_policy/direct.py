"""What a model of the log says about a policy, before any doubly robust correction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.off_policy.raw_steps import RawSteps


@dataclass(frozen=True)
class DirectValue:
    """Returns are discounted, from the log's start states."""

    value: float
    margin: float  # the half-width of a 95% confidence interval, where the log covers the policy
    most_lost: float  # if the policy earns the least possible once it has left the data
    most_gained: float  # and if it earns the most
    covered: float  # the share of the policy's discounted steps that come before it leaves
    discounted_steps: float  # in an episode, on average
    absolute_return: float  # the return if all rewards were positive
    residuals_of: Callable[[np.ndarray], np.ndarray]  # r + γ V(s') - Q(s, a) of these logged rows
    unseen_share: float = 0.0  # of episodes that may lose their return, though none was seen to


def value_limits(raw: RawSteps, discount: float) -> tuple[float, float]:
    """The lowest and highest return that the logged rewards allow. An ending pays only once."""
    terminated = raw.steps.rows.terminated
    going_on = np.r_[0, raw.reward[~terminated]] / (1 - discount)
    returns = np.r_[going_on, raw.reward[terminated]]
    return float(returns.min()), float(returns.max())
