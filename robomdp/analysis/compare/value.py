"""What one policy is worth in the model of each of two logs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from robomdp.analysis.check.saved import policy_actions
from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.errors import ConfigError
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.mdp.solvers.linear import sum_over_time


@dataclass(frozen=True)
class ValueChange:
    """One policy's discounted return in the model of A and in that of B, from the same starts."""

    discount: float
    a: float
    b: float
    low: float  # a 95% interval of b - a
    high: float
    covered: float  # the share of the policy's time that rests on a log's own steps; the lower one


def value_change(logs: TwoLogs, policy: Policy | None, discount: float) -> ValueChange:
    """Where one log never tried a pair, the other stands in, which hides any change there.

    The interval is the first-order one of Mannor et al. (2007), with errors summed by block.
    """
    model, steps, rows = logs.model, logs.steps, logs.steps.rows
    assert rows.reward is not None
    assert model.start is not None

    def total(values: np.ndarray) -> np.ndarray:
        """Each row's sum over its pair."""
        return np.bincount(logs.pair, values)[logs.pair]

    counted, goes_on = rows.is_counted, ~rows.terminated
    chance, is_followed = _chances(logs, policy)
    values, errors, covered = [], [], []
    for side in (~logs.in_b, logs.in_b):
        used = side | (total(counted & side) == 0)
        kept = used & counted
        # As in `estimate`, punctual steps stand in for the late ones that did not terminate.
        # Beside terminations alone, the late ones stand for themselves.
        only_ends = (total(kept) > 0) & (total(kept & goes_on) == 0)
        kept |= used & only_ends & (rows.next_state >= 0)
        stand_in = total(used & goes_on) / np.maximum(total(kept & goes_on), 1)
        share = kept * np.where(goes_on, stand_in, 1)
        share /= np.maximum(total(share), 1)
        weight = chance * share
        onward = (weight * goes_on, (rows.state, rows.next_state.clip(0)))
        chain = discount * sparse.csr_array(onward, (model.n_states,) * 2)
        reward = np.bincount(rows.state, weight * rows.reward, model.n_states)
        is_unknown = np.bincount(rows.state, weight, model.n_states) == 0
        reward[is_unknown] = rows.reward[counted].mean() / (1 - discount)
        worth, stay = sum_over_time(chain, reward), sum_over_time(chain.T, model.start)
        time = stay[rows.state] * weight

        # A lone step has no spread of its own, so it is measured against both logs' steps.
        target, peers = steps.targets(worth, discount), np.where(total(kept) > 1, kept, counted)
        count = np.maximum(total(peers), 1)
        surprise = (target - total(peers * target) / count) * np.sqrt(count / (count - 1).clip(1))
        errors.append(np.bincount(logs.block, time * surprise))
        values.append(float(model.start @ worth))
        covered.append(time[side & is_followed].sum() / (time.sum() + stay[is_unknown].sum()))

    sides = np.split(errors[1] - errors[0], [logs.block[logs.in_b][0]])
    variance = sum(len(side) * side.var(ddof=1) for side in sides)
    margin = float(stdtrit(min(map(len, sides)) - 1, 0.975) * np.sqrt(variance))
    a, b = values
    return ValueChange(discount, a, b, b - a - margin, b - a + margin, float(min(covered)))


def _chances(logs: TwoLogs, policy: Policy | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the chance of its action in its state, and whether that is the policy's own.

    With no policy, or where its action was never tried, it acts as A did, or else as B did.
    """
    model, rows = logs.model, logs.steps.rows
    counted = rows.is_counted
    choices = [counted & ~logs.in_b, counted]
    if policy:
        choices.insert(
            0, logs.steps.taking(policy_actions(policy, model, model.visits.sum(axis=1) > 0))
        )
    taken = np.zeros(len(rows), bool)
    for choice in choices:
        taken |= choice & (np.bincount(rows.state, taken)[rows.state] == 0)
    chance = np.bincount(logs.pair, taken)[logs.pair]
    chance /= np.bincount(rows.state, taken).clip(1)[rows.state]
    return chance, np.bincount(rows.state, choices[0] if policy else counted)[rows.state] > 0


def require_fit(policy: Policy, model: EstimatedModel) -> None:
    if policy.meaning is None or policy.horizon is not None:
        raise ConfigError(
            "The policy has a horizon, or comes from a hand-written model. Give one that was "
            "solved with a discount from an estimated model."
        )
    ours = policy.meaning.without_settings().with_period_of(model.meaning)
    ours.require_same(model.meaning, "The policy and the logs", "Give a policy made for this task.")
