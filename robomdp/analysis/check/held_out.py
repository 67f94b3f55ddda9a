"""Evaluating a policy on steps that it was not fitted to.

The standard error is the first-order one of Mannor, Simester, Sun and Tsitsiklis (2007). The
value's variance is Σ w² σ² / n over the state-action pairs, where w is the policy's discounted
occupancy of a pair, n the pair's visits, and σ² the variance of r + γ V(s') over those visits.
docs/methods/value-interval.md gives the formulas.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from robomdp.analysis.steps import Steps, centred, equal_blocks
from robomdp.estimation.counting.group_statistics import GroupStatistics
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation, Solution, solve
from robomdp.mdp.finite import solver_arrays
from robomdp.mdp.solvers.linear import sum_over_time

Z_95 = 1.96  # the half-width of a 95% confidence interval, in standard errors
_MIN_EPISODES_TO_SPLIT = 10
_MIN_HALF_SHARE = 0.35  # of the rows, in each half of a split by episodes
_SPLIT_BLOCKS = 20


class HeldOutScore(NamedTuple):
    value: float
    margin: float  # the half-width of a 95% confidence interval
    unknown_margin: float  # how much higher the value may be through states that were never left
    unscored: float  # the share of the policy's occupancy in pairs with no held-out data


def split_in_halves(steps: Steps, random: np.random.Generator) -> tuple[np.ndarray, str]:
    """Split the rows at random. Returns a mask of the second half, and the unit of the split.

    The unit is "episodes" or, if those are too few or too uneven, "stretches" of consecutive rows.
    Of each two neighbouring units one goes to either half, so that both halves span the whole log.
    """

    def assign(unit: np.ndarray) -> np.ndarray:
        is_swapped = random.random(unit[-1] // 2 + 1) < 0.5
        return (unit % 2 == 1) ^ is_swapped[unit // 2]

    episodes, episode = np.unique(steps.rows.episode, return_inverse=True)
    if len(episodes) >= _MIN_EPISODES_TO_SPLIT:
        in_second = assign(episode)
        if _MIN_HALF_SHARE < in_second.mean() < 1 - _MIN_HALF_SHARE:
            return in_second, "episodes"
    return assign(equal_blocks(len(steps), _SPLIT_BLOCKS)), "stretches"


class Fold:
    """A subset of the steps, with the model that is estimated from them alone.

    Attributes:
        rows: The indices of the subset's steps that the model counts.
        model: The subset's model. It may lack some states of the full model.
        full_states: For each state of `model`, its index in the full model.
    """

    def __init__(self, full_model: EstimatedModel, steps: Steps, mask: np.ndarray) -> None:
        rows = steps.rows
        assert rows.reward is not None
        next_state = np.where(rows.next_state < 0, rows.state, rows.next_state)
        keys = [rows.state, rows.action, next_state, rows.terminated, ~rows.is_counted]
        counts = GroupStatistics.merge(
            [GroupStatistics.of([key[mask] for key in keys], rows.reward[mask])]
        )
        state, action, next_state, terminated, late = counts.keys
        transition_counts = TransitionCounts(
            cells=full_model.cells,
            start_count=np.zeros(full_model.n_states, np.int64),
            action_cells=full_model.action_cells,
            action_sum=np.zeros(full_model.action_cells.shape),
            state=state,
            action=action,
            next_state=next_state,
            terminated=terminated,
            late=late,
            count=counts.count,
            reward_sum=counts.total,
            reward_spread=counts.spread,
        )
        self.rows = np.flatnonzero(mask & rows.is_counted)
        self.model = EstimatedModel(
            transition_counts, full_model.discretizer, full_model.provenance
        )
        self.full_states = full_model.states.find(self.model.cells)
        self._n_full_states = full_model.n_states

    def model_without_prior(self) -> EstimatedModel:
        model = self.model
        if not model.provenance.prior:
            return model
        provenance = model.provenance.model_copy(update={"prior": 0})
        return EstimatedModel(model.transition_counts, model.discretizer, provenance)

    def expand(self, by_state: np.ndarray, fill: float) -> np.ndarray:
        """Reindex an array from this fold's states to the full model's, filling in the others."""
        array = np.full((self._n_full_states, *by_state.shape[1:]), fill, by_state.dtype)
        array[self.full_states] = by_state
        return array


def solve_policy(model: EstimatedModel, discount: float, min_count: int) -> Solution:
    planning_model = model.cautious(min_count) if min_count > 1 else model
    return solve(planning_model, discount, solver_tolerance(model, discount))


def solver_tolerance(model: EstimatedModel, discount: float) -> float:
    """A tolerance relative to the size of the rewards, so that those may be in any unit."""
    assert model.R is not None
    best_rewards = np.where(model.available, model.R, -np.inf)[model.acting].max(axis=1)
    reward_size = max(np.abs(best_rewards).max(), 1e-4 * np.abs(model.R).max()) or 1.0
    rounding_factor = max(1, 1e-6 / (1 - discount) ** 2)  # above 1 for discounts over 0.999
    return float(1e-6 * reward_size * rounding_factor)


def held_out_score(
    model: EstimatedModel, evaluation: Evaluation, steps: Steps, policy: np.ndarray, held_out: Fold
) -> HeldOutScore:
    """Evaluate a policy on the model of the held-out steps.

    `policy[state]` is -1 where the policy has no action. There, and where the held-out steps lack
    its action, the full `model` and the policy of its `evaluation` are used instead. Those are not
    independent of the data, so the margin grows with the occupancy of such states.
    """
    test_model = held_out.model_without_prior()
    assert model.R is not None
    assert model.start is not None
    assert test_model.R is not None
    states = np.arange(model.n_states)
    acts = evaluation.policy >= 0
    action = np.where(policy >= 0, policy, evaluation.policy).clip(0)
    has_choice = model.available.sum(axis=1) > 1
    has_test_data = held_out.expand(test_model.available, False)[states, action]
    is_scored = has_test_data & ((policy >= 0) | ~has_choice)

    test_reward = held_out.expand(test_model.R, 0)[states, action]
    reward = np.where(is_scored, test_reward, model.R[states, action])
    reward = np.where(model.unknown, evaluation.values, reward)
    full_states = held_out.full_states
    scored = np.flatnonzero(is_scored[full_states])  # as the test model numbers them
    others = np.flatnonzero(acts & ~is_scored)
    chain = evaluation.discount * (
        _transitions(test_model, scored, action[full_states[scored]], full_states, model.n_states)
        + _transitions(model, others, action[others], states, model.n_states)
    )
    values = sum_over_time(chain, reward)
    occupancy = sum_over_time(chain.T, model.start).clip(0)

    targets = steps.td_targets(values, evaluation.discount)
    pooled = pooled_variance(steps, targets, action, occupancy)
    rows = held_out.rows[steps.is_on_policy(action)[held_out.rows]]
    count, variance = counts_and_variances(
        steps.rows.state[rows], targets[rows], model.n_states, pooled
    )
    is_estimated = acts & ~model.is_known[states, action]
    terms = occupancy**2 * variance / np.maximum(count, 1)
    value_variance = terms[is_estimated & is_scored].sum() + start_variance(model, values)
    unscored = occupancy[is_estimated & ~is_scored].sum()
    room_above = (values[acts].max() - values[model.unknown]).clip(0)
    return HeldOutScore(
        value=float(model.start @ values),
        margin=float(Z_95 * (np.sqrt(value_variance) + unscored * np.sqrt(pooled))),
        unknown_margin=float(occupancy[model.unknown] @ room_above),
        unscored=float(unscored / occupancy[acts].sum()),
    )


def in_sample_margin(
    model: EstimatedModel, evaluation: Evaluation, steps: Steps, random_share: float = 1.0
) -> float:
    """The half-width of a 95% interval around the full model's prediction, ignoring its bias.

    `random_share` is the share of pairs that may have other outcomes than those seen.
    """
    occupancy = evaluation.occupancy.sum(axis=1)
    targets = steps.td_targets(evaluation.values, evaluation.discount)
    pooled = random_share * pooled_variance(steps, targets, evaluation.policy, occupancy)
    rows = steps.is_on_policy(evaluation.policy)
    _, variance = counts_and_variances(
        steps.rows.state[rows], targets[rows], model.n_states, pooled
    )
    pairs = np.arange(model.n_states), evaluation.policy.clip(0)
    terms = occupancy**2 * variance / model.visits[pairs].clip(1)
    value_variance = terms[~model.is_known[pairs]].sum() + start_variance(model, evaluation.values)
    return float(Z_95 * np.sqrt(value_variance))


def pooled_variance(
    steps: Steps, targets: np.ndarray, actions: np.ndarray, occupancy: np.ndarray
) -> float:
    """A cautious variance of the TD target, pooled over pairs, for use where a pair has few visits.

    It is the larger of two variances: that of r + γ V(s') over the policy's own steps, and that of
    γ V(s') over the steps of any action that terminate or lead to a state that the policy visits.
    So a costly action that the policy never takes does not widen the interval.
    """
    rows = steps.rows
    assert rows.reward is not None
    is_visited = occupancy > 1e-9
    is_on_policy = steps.is_on_policy(actions) & is_visited[rows.state]
    if is_on_policy.sum() < 2:
        return float(targets[rows.is_counted].var())
    has_relevant_end = rows.is_counted & (rows.terminated | is_visited[rows.next_state])
    next_values = (targets - rows.reward)[is_on_policy | has_relevant_end]
    return float(max(targets[is_on_policy].var(), next_values.var()))


def counts_and_variances(
    groups: np.ndarray, values: np.ndarray, n_groups: int, pooled: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's number of values, and their variance, shrunk towards the `pooled` variance.

    A few equal values do not prove a variance of zero, so each group gets one pseudo-observation.
    """
    count = np.bincount(groups, minlength=n_groups)
    sum_of_squares = np.bincount(groups, centred(values, groups) ** 2, n_groups)
    return count, (sum_of_squares + pooled) / np.maximum(count, 1)


def start_variance(model: EstimatedModel, values: np.ndarray) -> float:
    """The variance that comes from estimating the start distribution."""
    assert model.start is not None
    variance = model.start @ (values - model.start @ values) ** 2
    return float(variance / max(model.transition_counts.start_count.sum(), 1))


def _transitions(
    model: EstimatedModel,
    states: np.ndarray,
    actions: np.ndarray,
    full_states: np.ndarray,
    n_full_states: int,
) -> sparse.csr_array:
    """The non-terminating transitions of some pairs, as a matrix over the full model's states."""
    entries = solver_arrays(model).matrix[states * model.n_actions + actions].tocoo()
    indices = full_states[states[entries.row]], full_states[entries.col]
    return sparse.csr_array((entries.data, indices), (n_full_states, n_full_states))
