"""What the action probabilities in a log say about its logger."""

import numpy as np

from robomdp.analysis.check.omitted import PROBABILITY_COLUMNS
from robomdp.analysis.steps import Steps
from robomdp.estimation.grouping import group_rows

_SHORTEST_EPISODES = 20  # in steps, on average, for an episode to show which logger made it


def logged_probabilities(steps: Steps) -> np.ndarray:
    """The probability that the logger gave each row's action, or NaN."""
    for name in PROBABILITY_COLUMNS:
        if (values := steps.rows.columns.get(name)) is not None:
            return np.where((values > 0) & (values <= 1), values, np.nan)
    return np.full(len(steps), np.nan)


def depend_on_cell_alone(
    probabilities: np.ndarray, steps: Steps, logger: np.ndarray | None = None
) -> bool:
    """They must also add up to at most 1. A logger that is sure of each of two actions does not."""
    state = steps.rows.state if logger is None else group_rows([logger, steps.rows.state])[1]
    first, pair = group_rows([state, steps.rows.action])
    is_steady = np.abs(probabilities - probabilities[first][pair]) < 1e-6
    return bool(is_steady.all() and np.bincount(state[first], probabilities[first]).max() < 1.01)


def pools_loggers_of_cells(probabilities: np.ndarray, steps: Steps) -> bool:
    """Whether the log joins runs, such as a random and a greedy one, that each saw only the cell.

    Runs are told apart by the highest probability in each episode.
    """
    first, episode = group_rows([steps.rows.episode])
    if len(steps) < _SHORTEST_EPISODES * len(first) or np.isnan(probabilities).any():
        return False
    highest = np.maximum.reduceat(probabilities, first)
    logger = np.unique(highest.round(6), return_inverse=True)[1]
    return depend_on_cell_alone(probabilities, steps, logger[episode])


def importance_weights(probabilities: np.ndarray, steps: Steps) -> np.ndarray | None:
    """Inverse probabilities, with a mean of 1 in each pair, or None if they would change nothing.

    Episodes of a uniform or a deterministic logger keep a weight of 1. Otherwise a log of the
    policy itself would count for next to nothing beside a random one.
    """
    is_plain = np.isclose(probabilities, 1) | np.isclose(probabilities, 1 / steps.n_actions)
    is_known, episode = np.isfinite(probabilities), group_rows([steps.rows.episode])[1]
    is_weighted = is_known & (np.bincount(episode, is_known & ~is_plain) > 0)[episode]
    if not is_weighted.any():
        return None
    inverse, pair = 1 / probabilities[is_weighted], group_rows([steps.pair[is_weighted]])[1]
    weights = np.ones(len(steps))
    weights[is_weighted] = inverse / (np.bincount(pair, inverse) / np.bincount(pair))[pair]
    return None if np.allclose(weights, 1) else weights
