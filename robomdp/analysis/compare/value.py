"""One policy's value in the model of each of two logs, with an interval for the difference."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.analysis.policies import policy_actions
from robomdp.display import Displayable
from robomdp.errors import ConfigError
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.mdp.solvers.linear import sum_over_time


@dataclass(frozen=True, repr=False)
class ValueChange(Displayable):
    """One policy's discounted return in the models of two logs, from the same start states.

    Attributes:
        discount: The discount factor.
        a: The return in the model of log A, in units of reward.
        b: The return in the model of log B.
        low: The lower end of a 95% confidence interval of `b - a`.
        high: Its upper end.
        covered: The fraction of the policy's discounted occupancy for which a log has data of its
            own. It is the lower of the two logs' fractions.

    Example:
        >>> a = {"state": [0, 1] * 100, "reward": [1, 1] * 100}
        >>> b = {"state": [0, 1] * 100, "reward": [2, 2] * 100}
        >>> value = robomdp.compare(a, b, discount=0.9).value
        >>> round(value.a), round(value.b)
        (10, 20)
    """

    discount: float
    a: float
    b: float
    low: float
    high: float
    covered: float

    def overview(self) -> dict[str, object]:
        return {
            "Discount": f"{self.discount:g}",
            "Value": f"{self.a:.5g} in A's model, {self.b:.5g} in B's",
            "Change": f"{self.b - self.a:+.3g} (95%: {self.low:+.3g} to {self.high:+.3g})",
            "Covered": f"{self.covered:.0%} of the policy's occupancy, in the log that covers less",
        }


class _ValueInLog(NamedTuple):
    value: float
    block_errors: np.ndarray  # [block]: its first-order contribution to the value's error
    covered: float


def value_change(logs: TwoLogs, policy: Policy | None, discount: float) -> ValueChange:
    """The interval is the first-order one of Mannor et al. (2007), with errors summed by block."""
    action_probability, has_policy_data = _action_probabilities(logs, policy)
    a = _value_in_log(logs, ~logs.in_b, action_probability, has_policy_data, discount)
    b = _value_in_log(logs, logs.in_b, action_probability, has_policy_data, discount)
    first_block_of_b = logs.block[logs.in_b][0]
    errors_by_log = np.split(b.block_errors - a.block_errors, [first_block_of_b])
    variance = sum(len(errors) * errors.var(ddof=1) for errors in errors_by_log)
    degrees_of_freedom = min(map(len, errors_by_log)) - 1
    margin = float(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance))
    change = b.value - a.value
    covered = min(a.covered, b.covered)
    return ValueChange(discount, a.value, b.value, change - margin, change + margin, covered)


def _value_in_log(
    logs: TwoLogs,
    in_log: np.ndarray,
    action_probability: np.ndarray,
    has_policy_data: np.ndarray,
    discount: float,
) -> _ValueInLog:
    """For a pair that this log never tried, the other log's steps are used."""
    model = logs.model
    rows = logs.steps.rows
    assert rows.reward is not None
    assert model.start is not None

    def pair_sum(values: np.ndarray) -> np.ndarray:
        """For each row, the sum of the values over its pair."""
        return np.bincount(logs.pair, values)[logs.pair]

    # Each row's probability within its pair. Late steps are treated as `estimate` treats them.
    continues = ~rows.terminated
    is_available = in_log | (pair_sum(rows.is_counted & in_log) == 0)
    is_used = is_available & rows.is_counted
    # If all of a pair's counted steps terminated, its late steps are the only ones that continue.
    only_terminates = (pair_sum(is_used) > 0) & (pair_sum(is_used & continues) == 0)
    is_used |= is_available & only_terminates & (rows.next_state >= 0)
    # Otherwise the continuing steps that ran on time are weighted up, to replace the late ones.
    upweight = pair_sum(is_available & continues) / np.maximum(pair_sum(is_used & continues), 1)
    probability_in_pair = is_used * np.where(continues, upweight, 1)
    probability_in_pair /= np.maximum(pair_sum(probability_in_pair), 1)

    probability = action_probability * probability_in_pair
    edges = rows.state, rows.next_state.clip(0)
    shape = model.n_states, model.n_states
    chain = discount * sparse.csr_array((probability * continues, edges), shape)
    reward = np.bincount(rows.state, probability * rows.reward, model.n_states)
    is_unknown = np.bincount(rows.state, probability, model.n_states) == 0
    reward[is_unknown] = rows.reward[rows.is_counted].mean() / (1 - discount)
    values = sum_over_time(chain, reward)
    occupancy = sum_over_time(chain.T, model.start)
    row_occupancy = occupancy[rows.state] * probability

    # A single step has no variance of its own, so it is compared with the steps of both logs.
    in_mean = np.where(pair_sum(is_used) > 1, is_used, rows.is_counted)
    count = np.maximum(pair_sum(in_mean), 1)
    targets = logs.steps.td_targets(values, discount)
    bessel_correction = np.sqrt(count / (count - 1).clip(1))
    residual = (targets - pair_sum(in_mean * targets) / count) * bessel_correction
    total_occupancy = row_occupancy.sum() + occupancy[is_unknown].sum()
    return _ValueInLog(
        value=float(model.start @ values),
        block_errors=np.bincount(logs.block, row_occupancy * residual),
        covered=float(row_occupancy[in_log & has_policy_data].sum() / total_occupancy),
    )


def _action_probabilities(logs: TwoLogs, policy: Policy | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the probability of its action, and whether its state has data on the policy.

    With no policy, or where its action was never tried, actions have their frequencies in log A.
    In states that A never left, they have their frequencies in log B.
    """
    model = logs.model
    rows = logs.steps.rows
    preferences = [rows.is_counted & ~logs.in_b, rows.is_counted]
    is_on_policy = rows.is_counted
    if policy:
        actions = policy_actions(policy, model, model.visits.sum(axis=1) > 0)
        is_on_policy = logs.steps.is_on_policy(actions)
        preferences.insert(0, is_on_policy)
    is_selected = np.zeros(len(rows), bool)
    for candidates in preferences:
        state_has_none = np.bincount(rows.state, is_selected)[rows.state] == 0
        is_selected |= candidates & state_has_none
    probability = np.bincount(logs.pair, is_selected)[logs.pair]
    probability /= np.bincount(rows.state, is_selected).clip(1)[rows.state]
    return probability, np.bincount(rows.state, is_on_policy)[rows.state] > 0


def require_compatible(policy: Policy, model: EstimatedModel) -> None:
    if policy.meaning is None or policy.horizon is not None:
        raise ConfigError(
            "The policy has a horizon, or comes from a hand-written model. Give one that was "
            "solved with a discount from an estimated model."
        )
    meaning = policy.meaning.without_settings().with_period_of(model.meaning)
    remedy = "Give a policy made for this task."
    meaning.require_same(model.meaning, "The policy and the logs", remedy)
