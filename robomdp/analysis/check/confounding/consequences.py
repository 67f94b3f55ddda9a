"""Recognizing columns that record a step's action or outcome, and so cannot have caused them.

Such a column is correlated with both the action and the outcome, just as a confounder is.
"""

import numpy as np

from robomdp.analysis.steps import Steps, centred

_ROUNDING_SHARE = 1e-4  # of a variance: what rounding in a text file may leave unexplained
_MAX_THRESHOLD_GAP = 0.1  # in standard deviations of the reward
_MIN_POINTS = 10  # for a linear fit to count


def is_derived(values: np.ndarray, steps: Steps) -> bool:
    """Whether a column can be computed from the actions or the rewards."""
    variance_given_state = centred(values, steps.rows.state).var()
    if centred(values, steps.pair).var() <= _ROUNDING_SHARE * variance_given_state:
        return True
    reward = steps.rows.reward
    if reward is None or not np.ptp(reward):
        return False
    has_previous = steps.has_previous
    previous = np.roll(values, 1)
    following = np.where(steps.has_next, np.roll(values, -1), 0)
    episodes, episode = np.unique(steps.rows.episode, return_inverse=True)
    episode_return = np.bincount(episode, reward)[episode]
    is_running_sum = _is_linear(reward[has_previous], values[has_previous], previous[has_previous])
    is_return_to_go = _is_linear(reward, values, following)
    is_episode_return = len(episodes) >= _MIN_POINTS and _is_linear(values, episode_return)
    return is_running_sum or is_return_to_go or is_episode_return or _is_threshold(values, reward)


def residual_given_outcome(values: np.ndarray, steps: Steps) -> np.ndarray:
    """The residual of a column after a regression on the next state and the reward.

    For a measurement of the outcome this is pure noise, which does not predict the action.
    """
    residual = centred(values, steps.outcome)
    if steps.rows.reward is not None:
        residual = _residual(residual, centred(steps.rows.reward, steps.outcome))
    is_more_than_rounding = residual.var() > _ROUNDING_SHARE * values.var()
    return residual if is_more_than_rounding else np.zeros(len(values))


def _residual(target: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    """The residual of a least-squares fit with an intercept."""
    matrix = np.column_stack([values - values.mean() for values in inputs])
    target = target - target.mean()
    return target - matrix @ np.linalg.lstsq(matrix, target)[0]


def _is_linear(target: np.ndarray, *inputs: np.ndarray) -> bool:
    """Whether the target is a linear function of the inputs, up to rounding."""
    if len(target) < _MIN_POINTS:
        return False
    return bool(_residual(target, *inputs).var() < _ROUNDING_SHARE * target.var())


def _is_threshold(values: np.ndarray, reward: np.ndarray) -> bool:
    """Whether a column is a monotone step function of a continuous reward, such as reward > 0.7."""
    order = np.argsort(reward)
    changes = np.diff(values[order])
    is_monotone = (changes >= 0).all() or (changes <= 0).all()
    reward_gaps = np.diff(reward[order])[changes != 0]
    if not (is_monotone and (reward_gaps > 0).all()):
        return False
    return bool(np.median(reward_gaps) < _MAX_THRESHOLD_GAP * reward.std())
