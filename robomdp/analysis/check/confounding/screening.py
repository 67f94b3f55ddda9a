"""Screening the omitted variables for those that predict both the action and the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.confounding.adjustment import propensities
from robomdp.analysis.check.confounding.consequences import is_derived, residual_given_outcome
from robomdp.analysis.check.independence import permutation_test
from robomdp.analysis.check.omitted import OmittedVariable, is_clock, stratify
from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.grouping import group_rows

Z_THRESHOLD = 3.5  # in standard deviations of the G statistic under permutation
TREND_Z_THRESHOLD = 2.6  # in standard errors: a two-sided normal test at 1%
_PERMUTATIONS = 39
_MAX_NUMBERS = 600_000  # rows times columns, in one test
_MIN_ROWS = 10_000  # however many columns there are


@dataclass(frozen=True)
class Screening:
    """The variables that predict the action. The best predictors of the outcome come first."""

    confounders: list[OmittedVariable]  # they predict the outcome too
    action_only: list[OmittedVariable]  # there is no evidence that they predict the outcome
    consequences: list[OmittedVariable]  # results of the action, and so harmless


def screen(
    omitted: Sequence[OmittedVariable],
    steps: Steps,
    probabilities: np.ndarray,
    actions: Mapping[str, np.ndarray],
    outcomes: Mapping[str, np.ndarray],
    residuals: np.ndarray | None,
    random: np.random.Generator,
) -> Screening:
    """`actions` and `outcomes` each hold several categorizations of the rows, by name.

    `residuals` holds each row's r + γ V(s'), minus the mean of that over its pair.
    """
    state = steps.rows.state
    variables = [variable for variable in omitted if not is_clock(variable.values)]
    scores = z_scores(_values(variables), state, actions, steps, random)
    variables = [variables[index] for index in np.flatnonzero(scores > Z_THRESHOLD)]

    may_follow_action = [variable for variable in variables if not variable.is_state_entry]
    consequences = _consequences(may_follow_action, steps, probabilities, actions, random)
    variables = [variable for variable in variables if variable not in consequences]

    # Each score is divided by its threshold, so that those above 1 are significant.
    scores = z_scores(_values(variables), steps.pair, outcomes, steps, random) / Z_THRESHOLD
    if residuals is not None:
        trends = [
            trend_z_score(propensities(steps, stratify(values, state)), residuals, steps)
            for values in _values(variables)
        ]
        scores = np.maximum(scores, np.array(trends) / TREND_Z_THRESHOLD)
    ranked = [variables[index] for index in np.argsort(-scores, kind="stable")]
    n_significant = int((scores > 1).sum())
    return Screening(ranked[:n_significant], ranked[n_significant:], consequences)


def trend_z_score(propensity: np.ndarray, residuals: np.ndarray, steps: Steps) -> float:
    """Test whether an action did better, or worse, where it was more likely to be chosen.

    This is one correlation over all pairs, so it needs far less data than a table for each pair.
    """
    products = residuals * centred(propensity, steps.pair)
    return float(abs(products.sum()) / max(np.linalg.norm(products), 1e-300))


def z_scores(
    columns: Sequence[np.ndarray],
    given: np.ndarray,
    outcomes: Mapping[str, np.ndarray],
    steps: Steps,
    random: np.random.Generator,
) -> np.ndarray:
    """Each column's highest z-score as a predictor of any outcome, conditional on `given`."""
    if not columns:
        return np.zeros(0)
    rows = np.flatnonzero(steps.rows.is_counted)
    max_rows = max(_MAX_NUMBERS // (len(columns) + 5), _MIN_ROWS)
    if len(rows) > max_rows:
        rows = np.sort(random.choice(rows, max_rows, replace=False))
    state = steps.rows.state[rows]
    predictors = {str(index): stratify(values[rows], state) for index, values in enumerate(columns)}
    outcomes = {name: values[rows] for name, values in outcomes.items()}
    test = permutation_test(given[rows], outcomes, predictors, random, _PERMUTATIONS)
    # Permuting may hardly change G, so its standard deviation is given a floor of one nat in total.
    return (test.effects / np.maximum(test.null_std, 1 / len(rows))).max(axis=0)


def propensity_scores(
    variables: Sequence[OmittedVariable], steps: Steps, policy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two scores that rank the rows by how likely the variables make the action `policy[state]`.

    The first sums that action's frequency in each variable's stratum, which suits categories and
    nonlinear effects. The second is a linear regression, which is less noisy for many variables.
    """
    state = steps.rows.state
    is_on_policy = steps.is_on_policy(policy)
    additive = np.zeros(len(steps))
    for values in _values(variables):
        _, stratum = group_rows([state, stratify(values, state)])
        additive += (np.bincount(stratum, is_on_policy) / np.bincount(stratum))[stratum]

    inputs = np.column_stack([centred(_imputed(values), state) for values in _values(variables)])
    inputs /= inputs.std(axis=0).clip(1e-300)
    linear = np.zeros(len(steps))
    for action in np.unique(policy[state]):
        rows = np.flatnonzero(policy[state] == action)
        coefficients = np.linalg.lstsq(inputs[rows], is_on_policy[rows].astype(float))[0]
        linear[rows] = inputs[rows] @ coefficients
    return additive, linear


def _consequences(
    variables: Sequence[OmittedVariable],
    steps: Steps,
    probabilities: np.ndarray,
    actions: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> list[OmittedVariable]:
    """Of variables that predict the action, those that are its results rather than its causes."""
    if (probabilities < 1).all():
        # Anything that a stochastic logging policy acted on must predict its probabilities.
        outcomes = {"probability": stratify(probabilities.round(6), steps.pair)}
        scores = z_scores(_values(variables), steps.pair, outcomes, steps, random)
    else:
        residuals = [
            np.zeros(len(steps))
            if is_derived(values, steps)
            else residual_given_outcome(values, steps)
            for values in map(_imputed, _values(variables))
        ]
        scores = z_scores(residuals, steps.rows.state, actions, steps, random)
    return [variables[index] for index in np.flatnonzero(scores <= Z_THRESHOLD)]


def _values(variables: Sequence[OmittedVariable]) -> list[np.ndarray]:
    return [variable.values for variable in variables]


def _imputed(values: np.ndarray) -> np.ndarray:
    """As floats, with missing values replaced by the mean."""
    is_finite = np.isfinite(values)
    mean = values[is_finite].mean(dtype=np.float64)
    return np.where(is_finite, values, mean).astype(np.float64)
