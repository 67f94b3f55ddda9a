"""A policy's value from the counts of the log's cells, weighted by any logged probabilities.

docs/methods/off-policy-evaluation.md gives the formulas.
"""

import numpy as np
from scipy import sparse

from robomdp.analysis.check.confounding.probabilities import (
    depend_on_state_alone_in_each_run,
    importance_weights,
)
from robomdp.analysis.check.determinism import share_of_random_pairs
from robomdp.analysis.check.held_out import Z_95, start_variance
from robomdp.analysis.check.off_policy.direct import DirectValue, value_limits
from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.mdp.solvers.linear import sum_over_time


def tabular_value(
    raw: RawSteps, policy: sparse.csr_array, logged: np.ndarray, discount: float
) -> DirectValue:
    """`policy` is π[row, action], and `logged` the probability of each row's action, or NaN."""
    model = raw.model
    steps = raw.steps
    rows = steps.rows
    assert model.start is not None
    n_states = model.n_states
    counted = np.flatnonzero(rows.is_counted)
    state = rows.state[counted]
    next_state = rows.next_state[counted]
    reward = raw.reward[counted]
    goes_on = ~rows.terminated[counted]
    _, pair = np.unique(steps.pair[counted], return_inverse=True)
    in_pair, share = _row_shares(raw, policy, logged, counted, pair)

    # Where the log lacks the policy's action, the estimate takes the logged actions instead.
    visits = np.bincount(state, minlength=n_states)
    is_unknown = (visits == 0) & ~model.terminal
    missing = np.where(model.terminal, 0, 1 - np.bincount(state, share, n_states))
    missing[missing < 1e-9] = 0
    filled_share = share + missing[state] / visits[state]

    def chain(shares: np.ndarray) -> sparse.csr_array:
        entries = (discount * shares[goes_on], (state[goes_on], next_state[goes_on]))
        return sparse.csr_array(entries, (n_states, n_states))

    filled_chain = chain(filled_share)
    steps_if_unknown = is_unknown / (1 - discount * goes_on.mean())
    rewards = np.bincount(state, filled_share * reward, n_states) + steps_if_unknown * reward.mean()
    values = sum_over_time(filled_chain, rewards)
    occupancy = sum_over_time(filled_chain.T, model.start).clip(0)
    covered_occupancy = occupancy
    if missing.any():
        covered_occupancy = sum_over_time(chain(share).T, model.start).clip(0)

    targets = steps.td_targets(values, discount)[counted]
    residuals = np.zeros(len(steps))
    residuals[counted] = targets - np.bincount(pair, in_pair * targets)[pair]
    weight = occupancy[state] * filled_share
    variance = start_variance(model, values)
    if weight.any():
        # As in `held_out_score`, each pair gets a pseudo-observation with the pooled variance.
        pooled = np.average((targets - np.average(targets, weights=weight)) ** 2, weights=weight)
        is_reached = np.zeros(len(steps), bool)
        is_reached[counted] = occupancy[state] > 1e-9
        pooled *= share_of_random_pairs(steps, is_reached)
        variance += weight**2 @ (residuals[counted] ** 2 + in_pair * pooled)

    value = float(model.start @ values)
    covered_weight = covered_occupancy[state] * share
    departures = covered_occupancy @ missing
    value_after_leaving = value - covered_weight @ reward if departures else 0.0
    lowest, highest = value_limits(raw, discount)
    discounted_steps = float(weight.sum() + occupancy @ steps_if_unknown)
    return DirectValue(
        value=value,
        margin=float(Z_95 * np.sqrt(variance)),
        most_lost=max(float(value_after_leaving - departures * lowest), 0.0),
        most_gained=max(float(departures * highest - value_after_leaving), 0.0),
        covered=min(float(covered_weight.sum() / discounted_steps), 1.0),
        discounted_steps=discounted_steps,
        absolute_return=float(weight @ np.abs(reward)),
        residuals_of=residuals.__getitem__,
    )


def _row_shares(
    raw: RawSteps,
    policy: sparse.csr_array,
    logged: np.ndarray,
    counted: np.ndarray,
    pair: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each counted row's share of its pair, and of its state under the policy."""
    rows = raw.steps.rows
    state = rows.state[counted]
    action = rows.action[counted]
    by_state = sparse.csr_array(
        (1 / np.bincount(state)[state], (state, counted)), (raw.model.n_states, len(rows))
    )
    in_cell = (by_state @ policy)[state, action]
    weight = policy[counted, action] * _logged_weights(raw, logged)[counted]
    total = np.bincount(pair, weight)[pair]
    in_pair = np.where(total > 0, weight / np.where(total > 0, total, 1), 0)
    is_unused = total == 0
    in_pair[is_unused] = 1 / np.bincount(pair)[pair[is_unused]]
    return in_pair, np.where(is_unused, 0, in_cell * in_pair)


def _logged_weights(raw: RawSteps, logged: np.ndarray) -> np.ndarray:
    """Inverse-probability weights, which undo confounding. They are 1 where there can be none."""
    weights = None
    if not depend_on_state_alone_in_each_run(logged, raw.steps):
        weights = importance_weights(logged, raw.steps)
    return np.ones(len(logged)) if weights is None else weights
