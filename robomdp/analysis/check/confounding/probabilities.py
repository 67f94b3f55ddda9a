"""What logged action probabilities show about the logging policy."""

import numpy as np

from robomdp.analysis.check.omitted import PROBABILITY_COLUMNS
from robomdp.analysis.steps import Steps
from robomdp.estimation.grouping import group_rows

_MIN_MEAN_EPISODE_STEPS = 20  # shorter episodes do not show which policy logged them


def logged_probabilities(steps: Steps) -> np.ndarray:
    """The probability with which the logging policy chose each row's action, or NaN if unknown."""
    for name in PROBABILITY_COLUMNS:
        values = steps.rows.columns.get(name)
        if values is not None:
            return np.where((values > 0) & (values <= 1), values, np.nan)
    return np.full(len(steps), np.nan)


def depend_on_state_alone(
    probabilities: np.ndarray, steps: Steps, policy_number: np.ndarray | None = None
) -> bool:
    """Whether each pair always has the same probability, under each of the numbered policies.

    A state's probabilities must also sum to at most 1. That excludes a deterministic policy that
    takes two different actions in one state.
    """
    state = steps.rows.state
    if policy_number is not None:
        _, state = group_rows([policy_number, state])
    first_row, pair = group_rows([state, steps.rows.action])
    pair_probability = probabilities[first_row]
    if not (np.abs(probabilities - pair_probability[pair]) < 1e-6).all():
        return False
    return bool(np.bincount(state[first_row], pair_probability).max() < 1.01)


def depend_on_state_alone_in_each_run(probabilities: np.ndarray, steps: Steps) -> bool:
    """Whether the log pools policies, such as a random and a greedy one, that saw only the state.

    Episodes with the same highest probability are taken to come from the same policy.
    """
    first_row, episode = group_rows([steps.rows.episode])
    if len(steps) < _MIN_MEAN_EPISODE_STEPS * len(first_row) or np.isnan(probabilities).any():
        return False
    highest = np.maximum.reduceat(probabilities, first_row)
    _, policy_number = np.unique(highest.round(6), return_inverse=True)
    return depend_on_state_alone(probabilities, steps, policy_number[episode])


def importance_weights(probabilities: np.ndarray, steps: Steps) -> np.ndarray | None:
    """Inverse-probability weights, scaled to a mean of 1 in each pair. None if they are all 1.

    Episodes of a uniform or a deterministic policy keep a weight of 1. Otherwise the steps of a
    greedy run would have almost no weight beside those of a random run.
    """
    is_known = np.isfinite(probabilities)
    is_trivial = np.isclose(probabilities, 1) | np.isclose(probabilities, 1 / steps.n_actions)
    _, episode = group_rows([steps.rows.episode])
    episode_needs_weights = np.bincount(episode, is_known & ~is_trivial) > 0
    is_weighted = is_known & episode_needs_weights[episode]
    if not is_weighted.any():
        return None
    inverse = 1 / probabilities[is_weighted]
    _, pair = group_rows([steps.pair[is_weighted]])
    weights = np.ones(len(steps))
    weights[is_weighted] = inverse / (np.bincount(pair, inverse) / np.bincount(pair))[pair]
    return None if np.allclose(weights, 1) else weights
