"""The numbers behind the report's figures, reduced to what a figure can show."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robomdp.analysis.check.footfall import Footfall
from robomdp.analysis.check.held_out import Fold
from robomdp.analysis.naming import action_words, state_text
from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation, evaluate

_MAX_STATES = 30
_MAX_ACTIONS = 32
_RETURN_GROUPS = 12


@dataclass(frozen=True)
class ReturnCalibration:
    """Predicted against observed returns, for groups of steps with similar predictions."""

    predicted: np.ndarray  # [group]: the mean predicted return of the logged actions
    observed: np.ndarray  # [group]: the mean discounted return that followed
    lower_quartile: np.ndarray  # [group]: of the observed returns
    upper_quartile: np.ndarray


@dataclass(frozen=True)
class FigureData:
    """The tables cover the most visited states and the most used actions, in the model's order."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    share: float  # the fraction of all steps that start in these states
    visits: np.ndarray  # [state, action]
    transitions: np.ndarray  # [state, next state], under the logging policy
    termination: np.ndarray  # [state]: its probability, which `transitions` does not include
    values: np.ndarray | None  # [state]
    policy: tuple[str, ...] | None  # [state]
    policy_actions: np.ndarray | None  # for all the model's states, or -1
    returns: ReturnCalibration | None
    footfall: Footfall | None


def figure_data(
    model: EstimatedModel,
    evaluation: Evaluation | None,
    returns: ReturnCalibration | None,
    footfall: Footfall | None,
) -> FigureData:
    assert model.ending is not None
    state_visits = model.visits.sum(axis=1)
    non_terminal = np.flatnonzero(~model.terminal)
    states = non_terminal[_most_frequent(state_visits[non_terminal], _MAX_STATES)]
    actions = _most_frequent(model.visits.sum(axis=0), _MAX_ACTIONS)

    pairs = (states[:, None] * model.n_actions + np.arange(model.n_actions)).ravel()
    logging_policy = model.visits[states] / np.maximum(state_visits[states, None], 1)
    row_starts = np.arange(len(states) + 1) * model.n_actions
    average_over_actions = sparse.csr_array(
        (logging_policy.ravel(), np.arange(len(pairs)), row_starts)
    )
    # Many environments terminate without changing the state. That must not look like a self-loop.
    terminating = average_over_actions @ model.ending[pairs]
    continuing = average_over_actions @ model.P[pairs] - terminating
    policy = None
    if evaluation and model.n_actions > 1:
        policy = tuple(
            action_words(model, action) if action >= 0 else ""
            for action in evaluation.policy[states]
        )
    return FigureData(
        states=tuple(state_text(model, state) for state in states),
        actions=tuple(action_words(model, action) for action in actions),
        share=float(state_visits[states].sum() / state_visits.sum()),
        visits=model.visits[np.ix_(states, actions)],
        transitions=continuing[:, states].toarray().round(12),
        termination=terminating.sum(axis=1),
        values=evaluation.values[states] if evaluation else None,
        policy=policy,
        policy_actions=evaluation.policy if evaluation and policy else None,
        returns=returns,
        footfall=footfall,
    )


def _most_frequent(counts: np.ndarray, limit: int) -> np.ndarray:
    """The indices of the `limit` largest counts, in their original order."""
    return np.sort(np.argsort(-counts, kind="stable")[:limit])


def return_calibration(
    steps: Steps, folds: tuple[Fold, Fold], discount: float
) -> ReturnCalibration | None:
    """Compare each step's discounted return with what the other fold's model predicts.

    The two differ by the discounted sum of the TD errors r + γ V(s') - Q(s, a). In a correct model
    that has mean zero, even if the logging policy changes. Where the log is cut off, or reaches a
    pair that the other fold lacks, V replaces the rest of both returns.
    """
    rows = steps.rows
    assert rows.reward is not None
    tolerance = 1e-6 * (np.abs(rows.reward).max() or 1) / (1 - discount) ** 2
    targets = np.zeros(len(steps))
    action_values = np.zeros(len(steps))
    fold_number = np.zeros(len(steps))  # 1 or 2, or 0 for a step with no prediction
    for number, (training, test) in enumerate((folds, folds[::-1]), start=1):
        values, q = _logging_policy_values(training, discount, tolerance)
        test_q = q[rows.state[test.rows], rows.action[test.rows]]
        is_predicted = np.isfinite(test_q)
        predicted_rows = test.rows[is_predicted]
        action_values[predicted_rows] = test_q[is_predicted]
        targets[predicted_rows] = steps.td_targets(values, discount)[predicted_rows]
        fold_number[predicted_rows] = number
    is_used = fold_number > 0
    if not is_used.any():
        return None

    continues = steps.has_next & (fold_number == np.roll(fold_number, -1))
    terms = np.stack([np.where(continues, rows.reward, targets), targets - action_values])
    observed, td_error_sums = _discounted_sums(terms, discount * continues)[:, is_used]
    predicted = observed - td_error_sums
    # `predicted` depends on later outcomes, so grouping by it would bias even a correct model.
    first_q = action_values[is_used]
    edges = np.quantile(first_q, np.arange(1, _RETURN_GROUPS) / _RETURN_GROUPS)
    group_number = edges.searchsorted(first_q)
    groups = [group_number == number for number in np.unique(group_number)]
    lower, upper = np.array([np.quantile(observed[group], [0.25, 0.75]) for group in groups]).T
    return ReturnCalibration(
        predicted=np.array([predicted[group].mean() for group in groups]),
        observed=np.array([observed[group].mean() for group in groups]),
        lower_quartile=lower,
        upper_quartile=upper,
    )


def _logging_policy_values(
    fold: Fold, discount: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """V and Q of the fold's empirical policy, over the full model's states.

    A state that the fold never left gets the mean value, and a pair that it lacks a Q of -inf.
    """
    model = fold.model
    counts = np.maximum(model.visits, model.available)
    policy = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    evaluation = evaluate(model, policy, discount, tolerance, unknown_value=0)
    mean_value = float(np.average(evaluation.values, weights=counts.sum(axis=1)))
    if model.unknown.any():
        evaluation = evaluate(model, policy, discount, tolerance, unknown_value=mean_value)
    return fold.expand(evaluation.values, mean_value), fold.expand(evaluation.q, -np.inf)


def _discounted_sums(terms: np.ndarray, discounts: np.ndarray) -> np.ndarray:
    """Solve sums[:, t] = terms[:, t] + discounts[t] * sums[:, t + 1].

    Each round doubles the number of terms in every sum, so few rounds are needed.
    """
    sums = terms.copy()
    length = 1
    while discounts.max() > 1e-9:
        sums += discounts * np.roll(sums, -length, axis=1)
        discounts = discounts * np.roll(discounts, -length)
        length *= 2
    return sums
