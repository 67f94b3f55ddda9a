"""A lower confidence bound on a policy's value. See docs/methods/safe-improvement.md."""

import numpy as np
from scipy import sparse, special

from robomdp.mdp.safe.evidence import Evidence, ListedOutcomes
from robomdp.mdp.solvers.linear import sum_over_time

_STANDARD_ERRORS = 2.0  # more than the 1.645 of a normal error, since rare outcomes skew it
# An outcome of chance p is missing from n steps with chance (1 - p)ⁿ. Their product is at most
# 1 / (e n). With 95% confidence p is under 3 / n, which (1 / e + 2 √2) / n covers.
_UNSEEN_STEPS = 1 / np.e
_UNSEEN_VARIANCE_STEPS = 2


def lower_bound(
    evidence: Evidence, start: np.ndarray, policy: np.ndarray, discount: float, forecast: float
) -> float:
    """From the observed steps in which the logger did what `policy[s]` does.

    `forecast` is the model's value of the policy. It can only lower the bound of pooled states.
    """
    n_states, n_actions = evidence.support.shape
    observed = evidence.observed
    state, action = np.divmod(observed.pair, n_actions)
    agrees = action == policy[state]
    is_known = evidence.is_known[np.arange(n_states), policy]
    n_choices = (evidence.support > 0).sum(axis=1)
    lowest_reward = float(observed.reward.min())
    agreeing = observed.where(agrees)._replace(pair=state[agrees])
    poolings = [np.arange(n_states)]
    highest = np.inf
    if evidence.poolings:
        # Pooling spreads out the time of an ending, which flatters a task that costs until then.
        highest = forecast
        poolings = list(evidence.poolings(np.bincount(agreeing.pair, agreeing.weight, n_states)))
    bounds = []
    for group in poolings:
        chain = agreeing._replace(pair=group[agreeing.pair], next_state=group[agreeing.next_state])
        sizes = np.bincount(group)
        bounds.append(
            _chain_bound(
                chain,
                np.bincount(group, is_known) == sizes,
                np.bincount(group, _expected_maximum(n_choices)) / sizes,
                np.bincount(group, start),
                evidence.n_starts,
                discount,
                lowest_reward,
                highest,
            )
        )
    return min(bounds)


def _chain_bound(
    steps: ListedOutcomes,  # whose `pair` is the state
    is_exact: np.ndarray,
    selection: np.ndarray,  # [state]: how many standard errors choosing an action may have gained
    start: np.ndarray,
    n_starts: int,
    discount: float,
    lowest_reward: float,
    highest_value: float,
) -> float:
    n_states = len(start)
    worst = min(0, lowest_reward) / (1 - discount)
    count = np.bincount(steps.pair, steps.weight, n_states)
    is_seen = count > 0

    def evaluated(total: np.ndarray, fallback: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The values, if each row has `total` steps and those that it lacks earn `fallback`."""
        share = steps.weight / total[steps.pair]
        going_on = discount * share * ~steps.terminated
        matrix = sparse.csr_array((going_on, (steps.pair, steps.next_state)), (n_states, n_states))
        rewards = np.bincount(steps.pair, share * steps.reward, n_states)
        return sum_over_time(matrix, rewards + (1 - count / total) * fallback), matrix

    plain, _ = evaluated(np.where(is_seen, count, 1), np.full(n_states, worst))
    # Each row gets a part of a bad step, for the outcomes that it has not shown yet.
    bad = max(worst, min(0, lowest_reward + discount * plain[is_seen].min(initial=0)))
    fallback = np.where(is_seen, bad, worst)
    total = count + _UNSEEN_STEPS * ~is_exact
    values, matrix = evaluated(total, fallback)
    deviations = steps.backups(values, discount) - values[steps.pair]
    squares = np.bincount(steps.pair, steps.weight * (deviations**2 + steps.variance), n_states)
    unseen = (fallback - values) ** 2 * ~is_exact
    squares *= ~is_exact
    visits_per_step = sum_over_time(sparse.csr_array(matrix.T), start) / total
    luck = selection * visits_per_step @ np.sqrt(squares + _UNSEEN_STEPS * unseen)
    variance = visits_per_step**2 @ (squares + _UNSEEN_VARIANCE_STEPS * unseen)

    value = start @ values
    start_variance = start @ (values - value) ** 2 / max(n_starts, 1)
    standard_error = np.sqrt(variance + start_variance)
    return float(max(worst, min(value, highest_value) - luck - _STANDARD_ERRORS * standard_error))


def _expected_maximum(counts: np.ndarray) -> np.ndarray:
    """Of that many standard normal draws, by Blom's approximation. It is 0 for one draw."""
    counts = counts.clip(1)
    return special.ndtri((counts - 0.375) / (counts + 0.25))
