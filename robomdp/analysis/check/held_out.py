"""Scoring a policy on steps that it was not fitted to.

The standard error is the first-order one of Mannor, Simester, Sun and Tsitsiklis (2007): with w
the discounted visits to a pair, n its count and σ² the variance of r + γ V(s') over those counts,
the value's variance is Σ w² σ² / n.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.counting.group_statistics import GroupStatistics
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation, Solution, solve
from robomdp.mdp.solvers.linear import sum_over_time

Z = 1.96


class Score(NamedTuple):
    value: float
    margin: float  # half the width of a 95% interval
    unknown_margin: float  # what more the states that were never left may be worth
    unscored: float  # the share of the policy's time in pairs that the held-out half lacks


class Half:
    """A model of some of the steps, and where its states stand in the whole model."""

    def __init__(self, whole: EstimatedModel, steps: Steps, chosen: np.ndarray) -> None:
        rows = steps.rows
        self.counted = np.flatnonzero(chosen & rows.is_counted)
        next_state = np.where(rows.next_state < 0, rows.state, rows.next_state)
        keys = [rows.state, rows.action, next_state, rows.terminated, ~rows.is_counted]
        assert rows.reward is not None
        counts = GroupStatistics.merge(
            [GroupStatistics.of([key[chosen] for key in keys], rows.reward[chosen])]
        )
        state, action, next_state, terminated, late = counts.keys
        tally = TransitionCounts(
            cells=whole.cells,
            start_count=np.zeros(whole.n_states, np.int64),
            action_cells=whole.action_cells,
            action_sum=np.zeros(whole.action_cells.shape),
            state=state,
            action=action,
            next_state=next_state,
            terminated=terminated,
            late=late,
            count=counts.count,
            reward_sum=counts.total,
            reward_spread=counts.spread,
        )
        self.model = EstimatedModel(tally, whole.discretizer, whole.provenance)
        self.places = whole.states.find(self.model.cells)
        self._states = whole.n_states

    def without_prior(self) -> EstimatedModel:
        model, origin = self.model, self.model.provenance
        if not origin.prior:
            return model
        return EstimatedModel(
            model.transition_counts, model.discretizer, origin.model_copy(update={"prior": 0})
        )

    def spread_out(self, by_state: np.ndarray, elsewhere: float) -> np.ndarray:
        """Lay an array over this half's states out over the whole model's."""
        array = np.full((self._states, *by_state.shape[1:]), elsewhere, by_state.dtype)
        array[self.places] = by_state
        return array


def solved(model: EstimatedModel, discount: float, min_count: int) -> Solution:
    planned = model.cautious(min_count) if min_count > 1 else model
    return solve(planned, discount, solver_tolerance(model, discount))


def solver_tolerance(model: EstimatedModel, discount: float) -> float:
    """A millionth of the rewards at stake, so that those may have any scale."""
    assert model.R is not None
    best_rewards = np.where(model.available, model.R, -np.inf)[model.acting].max(axis=1)
    size = max(np.abs(best_rewards).max(), 1e-4 * np.abs(model.R).max()) or 1.0
    return float(1e-6 * size * max(1, 1e-6 / (1 - discount) ** 2))


def score(
    model: EstimatedModel, best: Evaluation, steps: Steps, policy: np.ndarray, held: Half
) -> Score:
    """Evaluate `policy[s]`, which has -1 where it has no opinion, on the tables of `held`.

    Where those cannot score it, the whole model's policy and tables stand in. They have seen the
    data, so the margin grows by what such steps could be worth.
    """
    assert model.R is not None
    assert model.start is not None
    states, discount, tables = np.arange(model.n_states), best.discount, held.without_prior()
    acts = best.policy >= 0
    action = np.where(policy >= 0, policy, best.policy).clip(0)
    has_choice = model.available.sum(axis=1) > 1
    is_scored = held.spread_out(tables.available, False)[states, action] & (
        (policy >= 0) | ~has_choice
    )
    own = np.flatnonzero(is_scored[held.places])
    assert tables.R is not None
    reward = np.where(
        is_scored, held.spread_out(tables.R, 0)[states, action], model.R[states, action]
    )
    reward = np.where(model.unknown, best.values, reward)
    other = np.flatnonzero(acts & ~is_scored)
    chain = discount * (
        _chain(tables, own, action[held.places[own]], held.places, model.n_states)
        + _chain(model, other, action[other], states, model.n_states)
    )
    values, visits = sum_over_time(chain, reward), sum_over_time(chain.T, model.start).clip(0)

    targets = steps.targets(values, discount)
    overall = overall_variance(steps, targets, action, visits)
    used = held.counted[steps.taking(action)[held.counted]]
    count, variance = variances(steps.rows.state[used], targets[used], model.n_states, overall)
    is_open = acts & ~model.is_known[states, action]
    sampling = (visits**2 * variance / np.maximum(count, 1))[is_open & is_scored].sum()
    sampling += _variance_of_start(model, values)
    unscored = visits[is_open & ~is_scored].sum()
    return Score(
        float(model.start @ values),
        float(Z * (np.sqrt(sampling) + unscored * np.sqrt(overall))),
        float(visits[model.unknown] @ (values[acts].max() - values[model.unknown]).clip(0)),
        float(unscored / visits[acts].sum()),
    )


def fitted_margin(model: EstimatedModel, best: Evaluation, steps: Steps) -> float:
    """Half the width of a 95% interval around the whole model's prediction, but for its bias."""
    visits, action = best.occupancy.sum(axis=1), best.policy.clip(0)
    targets, used = steps.targets(best.values, best.discount), steps.taking(best.policy)
    overall = overall_variance(steps, targets, best.policy, visits)
    variance = variances(steps.rows.state[used], targets[used], model.n_states, overall)[1]
    pairs = np.arange(model.n_states), action
    sampling = (visits**2 * variance / model.visits[pairs].clip(1))[~model.is_known[pairs]].sum()
    return float(Z * np.sqrt(sampling + _variance_of_start(model, best.values)))


def overall_variance(
    steps: Steps, targets: np.ndarray, actions: np.ndarray, visits: np.ndarray
) -> float:
    """How much r + γ V(s') could vary in a pair that the policy takes, going by all pairs.

    Its own steps show the rewards. Those of any action show that a step may end the episode or lead
    to another of its states. What other actions cost, or where else they lead, does not count.
    """
    rows, is_visited = steps.rows, visits > 1e-9
    assert rows.reward is not None
    is_own = steps.taking(actions) & is_visited[rows.state]
    if is_own.sum() < 2:
        return float(targets[rows.is_counted].var())
    stays = rows.is_counted & (rows.terminated | is_visited[rows.next_state])
    return float(max(targets[is_own].var(), (targets - rows.reward)[is_own | stays].var()))


def _variance_of_start(model: EstimatedModel, values: np.ndarray) -> float:
    assert model.start is not None
    spread = model.start @ (values - model.start @ values) ** 2
    return float(spread / max(model.transition_counts.start_count.sum(), 1))


def variances(
    groups: np.ndarray, targets: np.ndarray, size: int, overall: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's count and variance.

    A few visits that happen to agree do not prove an outcome certain, so each group gets one more
    observation, with the `overall` variance.
    """
    count = np.bincount(groups, minlength=size)
    squares = np.bincount(groups, centred(targets, groups) ** 2, size)
    return count, (squares + overall) / np.maximum(count, 1)


def _chain(
    model: EstimatedModel, states: np.ndarray, actions: np.ndarray, places: np.ndarray, size: int
) -> sparse.csr_array:
    """The probabilities of going on from some pairs, between the `places` of their states."""
    rows = model.table().matrix[states * model.n_actions + actions].tocoo()
    return sparse.csr_array((rows.data, (places[states[rows.row]], places[rows.col])), (size, size))
