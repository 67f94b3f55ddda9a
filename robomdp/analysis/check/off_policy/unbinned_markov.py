"""Whether the unbinned state is Markov: does anything else predict the local model's errors?"""

import math

import numpy as np

from robomdp.analysis.check.confounding.probabilities import logged_probabilities
from robomdp.analysis.check.markov import MarkovTest
from robomdp.analysis.check.off_policy.simulation import LogSimulator

MAX_EXPLAINED = 0.01  # of the variance of an outcome
_MIN_ROWS_PER_PREDICTOR = 20
_MAX_ACTION_INDICATORS = 16


def unbinned_markov_test(simulator: LogSimulator) -> MarkovTest:
    explained, cause, n_rows = _explained_variance(simulator)
    if explained is None:
        summary = (
            "There are too few consecutive steps to tell whether the unbinned state is Markov."
        )
        return MarkovTest("inconclusive", summary, n_rows)
    effect = -0.5 * math.log1p(-min(explained, 0.99))  # in nats, as if outcomes were Gaussian
    if explained > MAX_EXPLAINED:
        summary = (
            f"The unbinned state is not Markov: {cause} explains a further {explained:.0%} of the "
            "variance of a step's outcome."
        )
        return MarkovTest("fail", summary, n_rows, effect=effect)
    summary = (
        f"The unbinned state is close to Markov: the past explains only a further {explained:.1%} "
        "of the variance of a step's outcome."
    )
    return MarkovTest("pass", summary, n_rows, effect=effect)


def _explained_variance(simulator: LogSimulator) -> tuple[float | None, str, int]:
    """The largest share of an outcome's variance that a predictor adds, its name, and the rows."""
    raw = simulator.raw
    space = simulator.coordinates
    predicted = simulator.tested_predictions
    is_used = raw.steps.has_previous[simulator.tested_rows] & np.isfinite(predicted.distance)
    rows = simulator.tested_rows[is_used]
    outcomes = space.outcomes[rows]
    errors = outcomes - space.outcomes_of(
        raw.state[rows], predicted.next_state[is_used], predicted.reward[is_used]
    )
    last_action = raw.action[rows - 1]
    if not raw.has_continuous_actions:
        commonest = np.argsort(-np.bincount(raw.action))[:_MAX_ACTION_INDICATORS]
        last_action = last_action[:, None] == commonest
    last_change = space.of_states(raw.state[rows]) - space.of_states(raw.state[rows - 1])
    predictors = {
        "the previous step": np.column_stack([last_change, last_action, raw.reward[rows - 1]]),
        "the logged action probability": np.nan_to_num(logged_probabilities(raw.steps)[rows, None]),
        "the position in the log": rows[:, None] / len(raw.state),
    }
    if len(rows) < _MIN_ROWS_PER_PREDICTOR * predictors["the previous step"].shape[1]:
        return None, "", len(rows)
    variance = outcomes.var(axis=0)
    varies = variance > 1e-12 * (outcomes**2).mean(axis=0)
    shares = {
        name: (_explained(values, errors)[varies] / variance[varies]).max(initial=0)
        for name, values in predictors.items()
    }
    cause = max(shares, key=shares.__getitem__)
    return float(shares[cause]), cause, len(rows)


def _explained(predictors: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The variance of each column that a linear fit explains, less what it might by chance."""
    predictors = predictors - predictors.mean(axis=0)
    errors = errors - errors.mean(axis=0)
    coefficients, _, rank, _ = np.linalg.lstsq(predictors, errors)
    by_chance = (rank + 3 * math.sqrt(2 * rank)) / len(errors)  # the mean and 3 deviations of χ²
    return (predictors @ coefficients).var(axis=0) - errors.var(axis=0) * by_chance
